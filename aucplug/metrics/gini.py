"""The Gini coefficient of credit scoring."""

from aucplug.kernels.jit import Array
from aucplug.metrics.auc import auc_of, auc_pulls
from aucplug.metrics.base import RowMetric
from aucplug.views.rows import RowView


class Gini(RowMetric):
    """Twice the AUC, less one.

    Examples
    --------
    >>> Gini().update([1, 1, 0, 0], [0.9, 0.6, 0.7, 0.4]).compute()
    0.5
    """

    base_name, value_range, chance, over_scores = "gini", (-1, 1), 0.0, "sum"

    def value(self, rows: RowView) -> float:
        return 2 * rows.shared(auc_of) - 1

    def influence(self, rows: RowView) -> tuple[float, Array]:
        auc, pulls = rows.shared(auc_pulls)
        return 2 * auc - 1, 2 * pulls
