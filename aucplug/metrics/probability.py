"""Log loss, normalized entropy and the calibration ratio: three formulas of the same sums."""

import math
from collections.abc import Hashable

import numpy as np

from aucplug.inputs.labels import Label
from aucplug.inputs.settings import check_flag
from aucplug.kernels.jit import Array, kernel
from aucplug.metrics.summed import SumMetric
from aucplug.views.rows import RowView
from aucplug.views.score_table import require_both_classes

_EPSILON = 2.0**-52


@kernel
def _likelihoods(positive: Array, scores: Array, out: Array) -> None:
    for row in range(len(scores)):
        chance = np.float64(scores[row]) if positive[row] else 1 - np.float64(scores[row])
        out[row] = min(max(chance, _EPSILON), 1 - _EPSILON)


class _OfProbabilities(SumMetric):
    value_range = (0, math.inf)

    def __init__(self, from_logits: bool = False, *, pos_label: Label | None = None) -> None:
        self.from_logits = check_flag("from_logits", from_logits)
        self.score_scale = "logit" if from_logits else "probability"
        super().__init__(pos_label=pos_label)

    @property
    def state_key(self) -> Hashable:
        own_terms = type(self).terms is not _OfProbabilities.terms  # may depend on any setting
        return super().state_key if own_terms else (_OfProbabilities, self.from_logits)

    def terms(self, rows: RowView) -> list[Array]:
        """Whether each row is negative or positive, its label's log-likelihood, and its chance."""
        positive, logs = rows.positive, np.empty(len(rows))
        if not self.from_logits:
            _likelihoods(positive, rows.scores, logs)
            return [~positive, positive, np.log(logs, out=logs), rows.scores]
        logits = rows.scores.astype(np.float64)
        # An infinite logit is a probability of 0 or 1, and is clipped like one.
        logits[np.isinf(logits)] = np.sign(logits[np.isinf(logits)]) * -math.log(_EPSILON)
        tail = np.exp(-np.abs(logits))
        logs = np.minimum(np.where(positive, logits, -logits), 0) - np.log1p(tail)
        return [~positive, positive, logs, np.where(logits < 0, tail, 1) / (1 + tail)]


class LogLoss(_OfProbabilities):
    """The mean cross-entropy, in nats and in fixed memory. Lower is better.

    Parameters
    ----------
    from_logits : bool
        Whether the scores are logits. If not, they must lie from 0 to 1, and are clipped at
        float64's epsilon.
    pos_label : number or str, optional
        The label of the positive class.

    Examples
    --------
    >>> round(LogLoss().update([1, 0], [0.5, 0.5]).compute(), 4)
    0.6931
    """

    title, higher_is_better = "Log loss", False

    def from_sums(self, weight: float, *sums: float) -> float:
        return -sums[2] / weight


class NormalizedEntropy(_OfProbabilities):
    """`LogLoss` over that of always predicting the observed rate. Lower is better; 1 is no skill.

    Examples
    --------
    >>> NormalizedEntropy().update([1, 0], [0.5, 0.5]).compute()
    1.0
    """

    title, higher_is_better, chance = "Normalized entropy", False, 1.0

    def from_sums(self, weight: float, *sums: float) -> float:
        negatives, positives, log_likelihood, _ = sums
        require_both_classes(negatives, positives)
        rare = min(negatives, positives) / (negatives + positives)
        entropy = -rare * np.log(rare) - (1 - rare) * np.log1p(-rare)
        return float(-log_likelihood / weight / entropy)


class CalibrationRatio(_OfProbabilities):
    """The predicted rate of positives over the observed one; COPC is its inverse.

    It is best at 1, so nothing stops or searches on it. The parameters are those of `LogLoss`.

    Examples
    --------
    >>> CalibrationRatio().update([1, 0], [0.75, 0.5]).compute()
    1.25
    """

    title, higher_is_better = "Calibration ratio", None

    def from_sums(self, weight: float, *sums: float) -> float:
        require_both_classes(1, sums[1])
        return sums[3] / sums[1]
