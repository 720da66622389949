"""Confidence intervals and paired comparisons of AUC and GAUC."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from aucplug.errors import InputError, UndefinedMetricError, UndefinedMetricWarning, warn
from aucplug.inputs.batch import Batch, check_targets
from aucplug.inputs.labels import Label, check_pos_label
from aucplug.inputs.settings import check_choice
from aucplug.statistics.estimates import Estimate, auc_estimate, gauc_estimate
from aucplug.statistics.results import Comparison, Interval, check_level
from aucplug.views.group_means import WEIGHTINGS

Result = TypeVar("Result", Interval, Comparison)


@dataclass(frozen=True)
class Method:
    """How to judge checked rows. It never warns: a missing result is NaN with a note."""

    metric: str
    level: float
    weighting: str = "impressions"

    def __post_init__(self) -> None:
        check_level(self.level)
        check_choice("weighting", self.weighting, WEIGHTINGS)

    def _estimate(self, batches: Sequence[Batch]) -> Estimate:
        if self.metric == "GAUC" and batches[0].ids is None:
            raise InputError("GAUC needs group_id; pass the user or query of each row")
        try:
            if self.metric == "GAUC":
                return gauc_estimate(batches, self.weighting)
            return auc_estimate(batches)
        except UndefinedMetricError as error:
            return Estimate([math.nan] * len(batches), math.nan, 0, str(error))

    def interval(self, batch: Batch) -> Interval:
        weighting = self.weighting if self.metric == "GAUC" else None
        return Interval._of(self._estimate([batch]), float(self.level), self.metric, weighting)

    def compare(self, baseline: Batch, candidate: Batch) -> Comparison:
        return Comparison._of(self._estimate([baseline, candidate]), float(self.level), self.metric)


def check_rows(
    y_true: Any, group_id: Any, sample_weight: Any, pos_label: Label | None, **scores: Any
) -> list[Batch]:
    """The same checked rows under each named score."""
    targets = check_targets(y_true, group_id, sample_weight, check_pos_label(pos_label))
    return [targets.with_scores(column, name) for name, column in scores.items()]


def _warned(result: Result) -> Result:
    if math.isnan(result.low):
        warn(f"{result.note}; the interval is NaN", UndefinedMetricWarning)
    return result


def auc_interval(
    y_true: Any,
    y_score: Any,
    *,
    group_id: Any = None,
    sample_weight: Any = None,
    pos_label: Label | None = None,
    level: float = 0.95,
) -> Interval:
    """The AUC with a normal interval from DeLong's variance.

    Parameters
    ----------
    y_true, y_score, pos_label
        As for `auc`.
    group_id : array-like of shape (n,), or a list of them, optional
        Each row's user, where users have several rows. The value stays the AUC over all rows,
        and the variance becomes Obuchowski's, which allows for a user's rows being alike.
    sample_weight : array-like of shape (n,), optional
        Sampling weights: a row is one observation however heavy, so their scale does not matter.
    level : float
        The interval's confidence level.

    Returns
    -------
    Interval
        Its ends are NaN, with a warning, if the rows give no variance.

    Examples
    --------
    >>> auc_interval([1, 1, 0, 0] * 50, [0.9, 0.6, 0.7, 0.4] * 50)
    AUC 0.7500 (95% interval 0.6804 to 0.8196)
    """
    rows = check_rows(y_true, group_id, sample_weight, pos_label, y_score=y_score)
    return _warned(Method("AUC", level).interval(*rows))


def gauc_interval(
    y_true: Any,
    y_score: Any,
    group_id: Any,
    *,
    weighting: str = "impressions",
    sample_weight: Any = None,
    pos_label: Label | None = None,
    level: float = 0.95,
) -> Interval:
    """The GAUC with a normal interval that takes the groups as the sample.

    The arguments are those of `gauc`, and `level`; the result is as for `auc_interval`.
    """
    rows = check_rows(y_true, group_id, sample_weight, pos_label, y_score=y_score)
    return _warned(Method("GAUC", level, weighting).interval(*rows))


def compare_auc(
    y_true: Any,
    baseline: Any,
    candidate: Any,
    *,
    group_id: Any = None,
    sample_weight: Any = None,
    pos_label: Label | None = None,
    level: float = 0.95,
) -> Comparison:
    """DeLong's paired test of two scores on the same rows.

    Parameters
    ----------
    baseline, candidate : array-like of shape (n,)
        The two models' scores, each on any real scale.
    y_true, group_id, sample_weight, pos_label, level
        As for `auc_interval`. Pass `group_id` whenever users have several rows.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> result = compare_auc([1, 1, 0, 0] * 50, [4, 2, 3, 1] * 50, [4, 3, 3, 1] * 50)
    >>> result.difference, result.verdict
    (0.125, 'better')
    """
    scores = {"baseline": baseline, "candidate": candidate}
    rows = check_rows(y_true, group_id, sample_weight, pos_label, **scores)
    return _warned(Method("AUC", level).compare(*rows))


def compare_gauc(
    y_true: Any,
    baseline: Any,
    candidate: Any,
    group_id: Any,
    *,
    weighting: str = "impressions",
    sample_weight: Any = None,
    pos_label: Label | None = None,
    level: float = 0.95,
) -> Comparison:
    """Compare the GAUC of two scores on the same rows, group by group.

    The arguments are those of `compare_auc` and `gauc`.
    """
    scores = {"baseline": baseline, "candidate": candidate}
    rows = check_rows(y_true, group_id, sample_weight, pos_label, **scores)
    return _warned(Method("GAUC", level, weighting).compare(*rows))
