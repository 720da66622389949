"""NDCG at k, averaged over groups."""

from numbers import Integral

from aucplug.errors import InputError
from aucplug.inputs.labels import Label
from aucplug.kernels.gains import group_ndcgs
from aucplug.kernels.jit import Array
from aucplug.metrics.grouped import GroupedRowMetric
from aucplug.metrics.groups import Layout


class NDCG(GroupedRowMetric):
    """The discounted gain of each group's top `k` rows, over the best possible, averaged.

    Tied rows share their gains, as in scikit-learn. As for GAUC, a group that lacks a class is
    skipped: no ranking of it is better than another. A positive's gain is its `sample_weight`,
    and a row of weight zero takes no rank.

    Parameters
    ----------
    k : int
        How many ranks count.
    weighting : {"uniform", "impressions", "positives", "pairs"}
        How much each group counts; see `gauc`.
    pos_label : number or str, optional
        The label of the positive class.

    Examples
    --------
    >>> NDCG(1).update([1, 0, 1, 0], [0.9, 0.1, 0.2, 0.7], ["ann", "ann", "bo", "bo"]).compute()
    0.5
    """

    _base_name = _value_column = "ndcg"

    def __init__(
        self, k: int, weighting: str = "uniform", *, pos_label: Label | None = None
    ) -> None:
        if not isinstance(k, Integral) or k < 1:
            raise InputError(f"k is {k!r}; pass a whole number of ranks, 1 or more")
        self.k: int = int(k)
        super().__init__(weighting, pos_label=pos_label)

    def _score_groups(self, layout: Layout, scores: Array) -> Array:
        return group_ndcgs(scores, layout.edges, layout.weights, layout.class_totals, self.k)
