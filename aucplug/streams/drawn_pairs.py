"""A quick estimate of AUC from positive-negative pairs drawn at random."""

import math
from typing import Any

import numpy as np

from aucplug.errors import UndefinedMetricError, undefined
from aucplug.inputs.batch import check_batch
from aucplug.inputs.labels import Label, check_pos_label
from aucplug.inputs.settings import check_count
from aucplug.kernels.jit import Array
from aucplug.metrics.auc import AUC
from aucplug.statistics.results import Interval
from aucplug.statistics.spread import Estimate, Units
from aucplug.statistics.verdicts import Judge
from aucplug.views.score_table import require_both_classes

_MOST_PAIRS = 10**8


def _draw(member: Array, weights: Array | None, count: int, rng: "np.random.Generator") -> Array:
    """The numbers of `count` rows among `member`, drawn with replacement, by weight."""
    if weights is not None:
        ends = np.cumsum(weights * member)
        # In ascending order the search stays in cache.
        return rng.permutation(ends.searchsorted(np.sort(1 - rng.random(count)) * ends[-1]))
    if 4 * np.count_nonzero(member) < len(member):
        return rng.choice(np.flatnonzero(member), count)
    rows = np.empty(0, np.int64)
    while len(rows) < count:  # trying rows at random spares a list of all of a common class
        tried = rng.integers(len(member), size=count)
        rows = np.append(rows, tried[member[tried]])
    return rows[:count]


def auc_from_pairs(
    y_true: Any,
    y_score: Any,
    *,
    pairs: int = 10_000,
    seed: int = 0,
    sample_weight: Any = None,
    pos_label: Label | None = None,
    level: float = 0.95,
) -> Interval:
    """Estimate the AUC from randomly drawn pairs of a positive and a negative, with no ranking.

    Parameters
    ----------
    y_true, y_score, pos_label
        As for `auc`.
    pairs : int
        How many pairs to draw. The standard error is at most ``0.5 / sqrt(pairs)``.
    seed : int
        Fixes the draw.
    sample_weight : array-like of shape (n,), optional
        Rows are drawn in proportion to their weights.
    level : float
        The interval's confidence level.

    Returns
    -------
    Interval
        It says how far the estimate may be from the exact AUC of these rows. For how far that may
        be from the AUC of other rows, use `auc_interval`.

    Examples
    --------
    >>> estimate = auc_from_pairs([1, 1, 0, 0], [0.9, 0.6, 0.7, 0.4])
    >>> abs(estimate.value - 0.75) < 3 * estimate.stderr
    True
    """
    pairs, judge = check_count("pairs", pairs, 2, _MOST_PAIRS), Judge(level)
    rng = np.random.default_rng(check_count("seed", seed, 0))
    batch = check_batch(y_true, y_score, None, sample_weight, check_pos_label(pos_label))
    classes, weights = (~batch.positive, batch.positive), batch.weights
    negatives, positives = (
        float((member if weights is None else member & (weights > 0)).any()) for member in classes
    )
    try:
        require_both_classes(negatives, positives, batch.positive)
    except UndefinedMetricError as error:
        return Interval(
            undefined(error), math.nan, math.nan, math.nan, judge.level, "AUC", str(error)
        )
    negative, positive = (batch.scores[_draw(member, weights, pairs, rng)] for member in classes)
    wins = (positive > negative) + (positive == negative) / 2
    stderr = float(wins.std(ddof=1)) / math.sqrt(pairs)
    units = Units(pairs, "pair", pairs)
    return judge.interval(AUC(), Estimate([float(wins.mean())], stderr, units, pairs - 1.0))
