"""AUC over a range of false-positive rates."""

from aucplug.inputs.labels import Label
from aucplug.metrics.base import RowMetric
from aucplug.views.rows import RowView
from aucplug.views.score_table import check_fpr_range


class PartialAUC(RowMetric):
    """The area under part of the ROC curve, scaled so that chance is 0.5 and the best 1.

    The scaling is McClish's. From ``min_fpr=0``, this is scikit-learn's ``max_fpr``.

    Parameters
    ----------
    min_fpr, max_fpr : float
        The range of false-positive rates. `max_fpr` is required.
    pos_label : number or str, optional
        The label of the positive class.

    Examples
    --------
    >>> PartialAUC(min_fpr=0.5, max_fpr=1).update([1, 1, 0, 0], [0.9, 0.6, 0.7, 0.4]).compute()
    1.0
    """

    base_name, chance, over_scores = "auc_partial", 0.5, "sum"

    def __init__(
        self, min_fpr: float = 0.0, max_fpr: float | None = None, *, pos_label: Label | None = None
    ) -> None:
        self.min_fpr, self.max_fpr = check_fpr_range(min_fpr, max_fpr)
        # McClish's scale goes below zero for a range that lies mostly above one half.
        self.value_range = (min(1 - 1 / (2 - self.min_fpr - self.max_fpr), 0), 1)
        super().__init__(pos_label=pos_label)

    @property
    def title(self) -> str:
        return f"AUC at FPR {self.min_fpr:g} to {self.max_fpr:g}"

    def value(self, rows: RowView) -> float:
        return rows.outline.partial_auc(self.min_fpr, self.max_fpr)
