"""The sorted table of positive and negative weight per score, under every curve and area."""

from typing import Self

import numpy as np

from aucplug.errors import UndefinedMetricError
from aucplug.inputs.batch import Batch
from aucplug.kernels import tally
from aucplug.kernels.jit import Array


def require_both_classes(negatives: float, positives: float, positive: Array | None = None) -> None:
    """Raise UndefinedMetricError unless both classes have weight.

    The rows' labels, where they are at hand, tell an absent class from one of zero weight.
    """
    if negatives and positives:
        return
    absent = "positive" if negatives else "negative"
    if positive is not None and len(positive) and not (negatives or positives):
        cause = "each class has zero total weight"
    elif not (negatives or positives):
        cause = "there are no rows" + (" with any weight" if positive is None else "")
    elif positive is None:
        cause = f"there are no {absent} labels, or the {absent} class has zero total weight"
    elif positive.any() and not positive.all():
        cause = f"the {absent} class has zero total weight"
    else:
        cause = f"y_true holds only one class, with no {absent} labels"
    raise UndefinedMetricError(f"the metric is undefined: {cause}")


class ScoreTable:
    """The weight of each class at each distinct score, or in each bucket, lowest first.

    Attributes
    ----------
    low, high : ndarray
        The lowest and highest score of each entry; equal in an exact table.
    negatives, positives : ndarray
        Each entry's weight, or its count of rows.
    """

    def __init__(self, low: Array, high: Array, negatives: Array, positives: Array) -> None:
        self.low, self.high, self.negatives, self.positives = low, high, negatives, positives

    @classmethod
    def of(cls, batch: Batch) -> Self:
        return cls(*tally.exact_tally(batch.positive, batch.scores, batch.weights))

    def __len__(self) -> int:
        return len(self.low)

    def _totals(self) -> tuple[float, float]:
        """The weight of the negatives and of the positives, neither of them zero."""
        totals = float(self.negatives.sum()), float(self.positives.sum())
        require_both_classes(*totals)
        return totals

    def _auc(self) -> float:
        return tally.area(self.low, self.negatives, self.positives, *self._totals())

    def _auc_bounds(self) -> tuple[float, float]:
        """Only pairs inside one bucket of several scores are in doubt; they count half each."""
        value, (negatives, positives) = self._auc(), self._totals()
        mixed = self.low != self.high
        doubt = np.sum(self.negatives[mixed] / negatives * (self.positives[mixed] / positives)) / 2
        if doubt == 0:
            return value, value
        doubt += 1e-14  # covers rounding
        return max(0.0, float(value - doubt)), min(1.0, float(value + doubt))

    def _partial_auc(self, max_fpr: float) -> float:
        """The area up to a false-positive rate, with McClish's standardisation."""
        negatives, positives = self._totals()
        fpr = np.append(0.0, np.cumsum(self.negatives[::-1]) / negatives)
        tpr = np.append(0.0, np.cumsum(self.positives[::-1]) / positives)
        stop = min(int(fpr.searchsorted(max_fpr, "right")), len(fpr) - 1)
        last = np.interp(max_fpr, fpr[stop - 1 : stop + 1], tpr[stop - 1 : stop + 1])
        area = np.trapezoid(np.append(tpr[:stop], last), np.append(fpr[:stop], max_fpr))
        chance = max_fpr**2 / 2
        return float((1 + (area - chance) / (max_fpr - chance)) / 2)
