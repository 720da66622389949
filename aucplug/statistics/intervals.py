"""An interval for any metric, and a comparison of any two models."""

import math
from typing import Any

import numpy as np

from aucplug.errors import InputError, UndefinedMetricWarning, calling, warn
from aucplug.inputs.batch import Batch, length_error
from aucplug.inputs.columns import split_columns
from aucplug.inputs.containers import as_column
from aucplug.inputs.ids import GroupIds
from aucplug.inputs.labels import Label
from aucplug.inputs.settings import check_count
from aucplug.metrics.auc import AUC
from aucplug.metrics.base import Metric, settings_of
from aucplug.metrics.gauc import GAUC
from aucplug.state.accumulator import Accumulator
from aucplug.statistics.results import Comparison, Interval
from aucplug.statistics.sampling import RESAMPLES, sampling_of
from aucplug.statistics.verdicts import Cell, Judge
from aucplug.views.rows import rescored

_MOST_SEEDS = 100
_MOST_RESAMPLES = 1_000_000


def _refuse_classes(columns: list[Batch], name: str) -> None:
    """The columns of a classifier's output would pass for seeds, and average to chance."""
    first = np.nan_to_num([batch.scores[:1000] for batch in columns], posinf=0, neginf=0)
    with np.errstate(all="ignore"):
        opposed = len(first) == 2 and first.shape[1] >= 30 and np.corrcoef(first)[0, 1] < -0.5
        if first.size and (opposed or np.allclose(first.sum(axis=0), 1, atol=1e-3)):
            raise InputError(
                "has a column for each class, not for each training seed",
                "for two classes pass [:, 1], or for their logits [:, 1] - [:, 0], "
                "and for more use PerColumn",
                argument=name,
            )


def _read_seeds(metric: Metric, targets: Batch, scores: Any, name: str) -> list[Batch]:
    columns = [scores] if metric.multi_column else split_columns(scores, name, None)[0]
    if not 0 < len(columns) <= _MOST_SEEDS:
        cure = f"pass a row for each label, and a column for each of up to {_MOST_SEEDS} seeds"
        raise InputError(f"has {len(columns):,} columns", cure, argument=name)
    batches = [metric.scored(targets, column, name) for column in columns]
    if len(batches) > 1:
        _refuse_classes(batches, name)
    return batches


def read_targets(
    metric: Accumulator, y_true: Any, group_id: Any, cluster_id: Any, sample_weight: Any
) -> Batch:
    """Check all but the scores, with the units of sampling."""
    if metric.needs_groups:
        metric.check_groups(group_id)
    targets = metric.read_targets(y_true, group_id, sample_weight)
    if cluster_id is not None:
        with calling(group_id="cluster_id"):
            targets.clusters = GroupIds.read(cluster_id, len(targets))
        if len(targets.clusters) != len(targets):
            raise length_error("cluster_id", len(targets.clusters), len(targets))
    return targets


def read_models(
    metric: Metric, y_true: Any, group_id: Any, cluster_id: Any, sample_weight: Any, **models: Any
) -> tuple[list[Batch], list[int]]:
    """The same checked rows under each column of scores, and how many columns each model has."""
    targets = read_targets(metric, y_true, group_id, cluster_id, sample_weight)
    seeds = [_read_seeds(metric, targets, scores, name) for name, scores in models.items()]
    return [batch for model in seeds for batch in model], [*map(len, seeds)]


def _cells(metric: Metric, batches: list[Batch], resamples: int, seed: int) -> list[Cell]:
    draws = check_count("resamples", resamples, 10, _MOST_RESAMPLES), check_count("seed", seed, 0)
    return [Cell(metric, sampling_of(metric, rescored(batches), *draws))]


def _warned[Result: (Interval, Comparison)](result: Result) -> Result:
    if math.isnan(result.low):
        warn(f"{result.note}; the interval is NaN", UndefinedMetricWarning)
    return result


def interval(
    metric: Metric,
    y_true: Any,
    y_score: Any,
    *,
    group_id: Any = None,
    cluster_id: Any = None,
    sample_weight: Any = None,
    level: float = 0.95,
    method: str = "guarded",
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> Interval:
    """Any metric's value, with a confidence interval.

    Parameters
    ----------
    metric : Metric
        Only its settings are used. One that approximates another gives way to the exact one.
    y_true : array-like of shape (n,)
    y_score : array-like of shape (n,) or (n, seeds)
        With a column for each training seed, the value is their mean, and the interval also
        covers other seeds.
    group_id : array-like of shape (n,), or a list of them, optional
        Each row's user or query. Pass it for any metric if they have several rows: the groups are
        then the sample.
    cluster_id : array-like of shape (n,), or a list of them, optional
        The sample, where that is coarser than the groups, as users are than requests.
    sample_weight : array-like of shape (n,), optional
        Sampling weights: a row is one observation however heavy, so their scale does not matter.
    level : float
        The interval's confidence level.
    method : {"guarded", "normal"}
        "normal" is the symmetric interval, which is too narrow where few rows are ranked wrongly.
    resamples, seed : int
        For a metric that needs a bootstrap.

    Returns
    -------
    Interval
        Its ends are NaN, with a warning, if the rows give none.

    Examples
    --------
    >>> interval(AUC(), [1, 1, 0, 0] * 50, [0.9, 0.6, 0.7, 0.4] * 50)
    AUC 0.7500 (95% interval 0.6743 to 0.8175)
    """
    metric, judge = settings_of(metric).exact(), Judge(level, method)
    rows, seeds = read_models(metric, y_true, group_id, cluster_id, sample_weight, y_score=y_score)
    return _warned(judge.intervals(_cells(metric, rows, resamples, seed), seeds)[0][0])


def compare(
    metric: Metric,
    y_true: Any,
    baseline: Any,
    candidate: Any,
    *,
    group_id: Any = None,
    cluster_id: Any = None,
    sample_weight: Any = None,
    level: float = 0.95,
    method: str = "guarded",
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> Comparison:
    """A paired test of two models on the same rows, by any metric.

    `baseline` and `candidate` are scores of shape (n,), or (n, seeds) for a verdict on the way
    they were trained and not on one run. The other arguments are those of `interval`.

    Examples
    --------
    >>> result = compare(AUC(), [1, 1, 0, 0] * 50, [4, 2, 3, 1] * 50, [4, 3, 3, 1] * 50)
    >>> result.difference, result.verdict
    (0.125, 'better')
    """
    metric, judge = settings_of(metric).exact(), Judge(level, method)
    scores = {"baseline": baseline, "candidate": candidate}
    rows, seeds = read_models(metric, y_true, group_id, cluster_id, sample_weight, **scores)
    return _warned(judge.comparisons(_cells(metric, rows, resamples, seed), seeds)[0][0])


def auc_interval(
    y_true: Any, y_score: Any, *, pos_label: Label | None = None, **options: Any
) -> Interval:
    """`interval` of the AUC, from DeLong's variance or, with `group_id`, Obuchowski's."""
    return interval(AUC(pos_label=pos_label), y_true, as_column(y_score, "y_score"), **options)


def gauc_interval(
    y_true: Any,
    y_score: Any,
    group_id: Any,
    *,
    weighting: str = "impressions",
    pos_label: Label | None = None,
    **options: Any,
) -> Interval:
    """`interval` of the GAUC."""
    metric = GAUC(weighting, pos_label=pos_label)
    return interval(metric, y_true, as_column(y_score, "y_score"), group_id=group_id, **options)


def compare_auc(
    y_true: Any, baseline: Any, candidate: Any, *, pos_label: Label | None = None, **options: Any
) -> Comparison:
    """`compare` by the AUC. With ``method="normal"`` it is DeLong's paired test."""
    scores = as_column(baseline, "baseline"), as_column(candidate, "candidate")
    return compare(AUC(pos_label=pos_label), y_true, *scores, **options)


def compare_gauc(
    y_true: Any,
    baseline: Any,
    candidate: Any,
    group_id: Any,
    *,
    weighting: str = "impressions",
    pos_label: Label | None = None,
    **options: Any,
) -> Comparison:
    """`compare` by the GAUC, group by group."""
    scores = as_column(baseline, "baseline"), as_column(candidate, "candidate")
    metric = GAUC(weighting, pos_label=pos_label)
    return compare(metric, y_true, *scores, group_id=group_id, **options)
