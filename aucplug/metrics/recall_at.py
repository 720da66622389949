"""The best recall within a limit on false positives or on precision."""

from aucplug.inputs.labels import Label
from aucplug.inputs.settings import check_share
from aucplug.metrics.base import RowMetric
from aucplug.views.rows import RowView


class RecallAtFPR(RowMetric):
    """The best recall among the thresholds whose false-positive rate is at most `fpr`.

    `table().threshold_at_fpr(fpr)` gives that threshold.

    Examples
    --------
    >>> RecallAtFPR(0.1).update([1, 1, 0, 0], [0.9, 0.6, 0.7, 0.4]).compute()
    0.5
    """

    base_name, value_range, over_scores = "recall_at_fpr", (0, 1), "max"

    def __init__(self, fpr: float, *, pos_label: Label | None = None) -> None:
        self.fpr = self.chance = check_share("fpr", fpr)
        super().__init__(pos_label=pos_label)

    @property
    def title(self) -> str:
        return f"Recall at FPR {self.fpr:g}"

    def value(self, rows: RowView) -> float:
        return rows.outline.recall_at_fpr(self.fpr)


class RecallAtPrecision(RowMetric):
    """The best recall among the thresholds whose precision is at least `precision`; 0 if none is.

    `table().threshold_at_precision(precision)` gives that threshold.

    Examples
    --------
    >>> RecallAtPrecision(0.6).update([1, 1, 0, 0], [0.9, 0.6, 0.7, 0.4]).compute()
    1.0
    """

    base_name, value_range, over_scores = "recall_at_precision", (0, 1), "max"

    def __init__(self, precision: float, *, pos_label: Label | None = None) -> None:
        self.precision = check_share("precision", precision)
        super().__init__(pos_label=pos_label)

    @property
    def title(self) -> str:
        return f"Recall at precision {self.precision:g}"

    def value(self, rows: RowView) -> float:
        return rows.outline.recall_at_precision(self.precision)
