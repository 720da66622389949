"""AUC at the top of the ranking."""

from aucplug.inputs.labels import Label
from aucplug.inputs.settings import check_fraction
from aucplug.metrics.base import RowMetric
from aucplug.views.rows import RowView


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

    base_name, value_range, chance = "auc_top", (0, 1), 0.5

    def __init__(self, fraction: float, *, pos_label: Label | None = None) -> None:
        self.fraction = check_fraction(fraction, "fraction")
        super().__init__(pos_label=pos_label)

    @property
    def title(self) -> str:
        return f"AUC of the top {100 * self.fraction:g}%"

    def value(self, rows: RowView) -> float:
        return rows.outline.top_auc(self.fraction)
