"""The Kolmogorov-Smirnov statistic."""

from aucplug.metrics.base import RowMetric
from aucplug.views.rows import RowView


class KS(RowMetric):
    """The widest gap between the true- and false-positive rates, as SciPy's `ks_2samp` gives.

    It measures separation in either direction: negated scores have the same KS.

    Examples
    --------
    >>> KS().update([1, 1, 0, 0], [0.9, 0.6, 0.7, 0.4]).compute()
    0.5
    """

    base_name, value_range, over_scores = "ks", (0, 1), "max"

    def value(self, rows: RowView) -> float:
        return rows.outline.ks()
