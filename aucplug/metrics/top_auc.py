"""AUC at the top of the ranking."""

from aucplug.inputs.batch import Batch
from aucplug.inputs.labels import Label
from aucplug.metrics.base import RowMetric
from aucplug.metrics.score_table import ScoreTable, check_fraction


class TopAUC(RowMetric):
    """The AUC among the rows with the highest scores. Undefined if they hold one class.

    Parameters
    ----------
    fraction : float
        The share of the rows, or of their weight, to keep. Rows tied across the cut all count,
        each with the same part of its weight.
    pos_label : number or str, optional
        The label of the positive class.

    Examples
    --------
    >>> TopAUC(0.75).update([1, 1, 0, 0], [0.9, 0.6, 0.7, 0.4]).compute()
    0.5
    """

    _base_name = "auc_top"

    def __init__(self, fraction: float, *, pos_label: Label | None = None) -> None:
        self.fraction = check_fraction(fraction, "fraction")
        super().__init__(pos_label=pos_label)

    def _score(self, batch: Batch) -> float:
        return ScoreTable._outline(batch)._top_auc(self.fraction)
