"""NDCG at k, averaged over groups."""

from collections.abc import Callable

import numpy as np

from aucplug.inputs.batch import Batch
from aucplug.inputs.labels import Label
from aucplug.inputs.numbers import require_within
from aucplug.inputs.settings import check_choice
from aucplug.kernels.jit import Array
from aucplug.metrics.top_k import TopK
from aucplug.views.groups import GroupView

_GAINS: dict[str, Callable[[Array], Array]] = {
    "linear": np.positive,
    "exponential": lambda grades: np.expm1(grades * np.log(2)),
}
_LARGEST_EXPONENT = 63


class NDCG(TopK):
    """The discounted gain of each group's top `k` rows, over the best possible, averaged.

    Labels are two classes or grades of zero or more. A `sample_weight` multiplies the gain.

    Parameters
    ----------
    gain : {"linear", "exponential"}
        The grade itself, as in scikit-learn, or ``2 ** grade - 1``, as in LightGBM and XGBoost.
    k, weighting, keep_all_groups, pos_label
        As for `TopK`.

    Examples
    --------
    >>> NDCG(1).update([3, 0, 1, 2], [0.9, 0.1, 0.7, 0.2], ["ann", "ann", "bo", "bo"]).compute()
    0.75
    """

    base_name, short_title = "ndcg", "NDCG"

    def __init__(
        self,
        k: int,
        weighting: str = "uniform",
        *,
        gain: str = "linear",
        keep_all_groups: bool = False,
        pos_label: Label | None = None,
    ) -> None:
        self.gain = check_choice("gain", gain, tuple(_GAINS))
        super().__init__(k, weighting, keep_all_groups=keep_all_groups, pos_label=pos_label)

    def check_rows(self, batch: Batch, name: str = "y_score") -> None:
        if self.gain == "exponential" and batch.grades is not None:
            cure = "for labels this large, use gain='linear'"
            require_within(batch.grades, 0, _LARGEST_EXPONENT, "y_true", cure)

    def gains(self, groups: GroupView) -> Array | None:
        return groups.gains(_GAINS[self.gain])

    def formula(self, groups: GroupView, ranks: Array, gains: Array | None) -> Array:
        discounts = 1 / np.log2(ranks + 1)
        return groups.discounted(discounts, gains) / groups.best_discounted(discounts, gains)
