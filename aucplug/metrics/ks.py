"""The Kolmogorov-Smirnov statistic."""

from aucplug.inputs.batch import Batch
from aucplug.metrics.base import RowMetric
from aucplug.metrics.score_table import ScoreTable


class KS(RowMetric):
    """The widest gap between the true- and false-positive rates, as SciPy's `ks_2samp` gives.

    It measures separation in either direction: negated scores have the same KS.

    Examples
    --------
    >>> KS().update([1, 1, 0, 0], [0.9, 0.6, 0.7, 0.4]).compute()
    0.5
    """

    _base_name = "ks"
    _over_scores = "max"

    def _score(self, batch: Batch) -> float:
        return ScoreTable._outline(batch)._ks()
