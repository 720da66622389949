"""The spread of any metric: from moments, from each row's influence, or else by a bootstrap."""

import math
from collections.abc import Sequence
from contextlib import suppress
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from aucplug.errors import InputError, UndefinedMetricError
from aucplug.inputs.batch import Batch
from aucplug.kernels.group_pairs import class_weights
from aucplug.kernels.jit import Array, frozen
from aucplug.kernels.threads import over_rows, run, thread_count
from aucplug.kernels.unit_sums import class_products, sum_by_cell
from aucplug.metrics.auc import AUC
from aucplug.metrics.base import Metric
from aucplug.metrics.gauc import GAUC
from aucplug.statistics.moments import Moments, has_moments
from aucplug.statistics.spread import Estimate, Sampling, from_first
from aucplug.statistics.units import (
    Census,
    by_unit,
    censuses,
    cluster_of_groups,
    scarcest,
    unit_numbers,
)
from aucplug.views.resampled import Resampled
from aucplug.views.rows import RowView

RESAMPLES = 400
# With this many units in each class, the standard error of an AUC is about 0.01.
_GLANCE = 1000
# About as many as a 95% interval allows for; see `ends.end`.
_FALSE_ALARMS = 7


def is_bootstrapped(metric: Metric) -> bool:
    """Whether the intervals of this exact metric cost hundreds of evaluations."""
    has_influence = metric.has_influence and not (metric.needs_groups or metric.multi_column)
    return not (has_moments(metric) or has_influence)


def shows_reversal(metric: Metric) -> bool:
    """Whether a value under chance means that the scores rank the wrong way round."""
    return (
        metric.chance is not None and metric.score_scale == "any" and bool(metric.higher_is_better)
    )


def needs_premise(metric: Metric, columns: int) -> bool:
    """Whether comparing so many columns needs another metric to tell if a score is reversed."""
    blind = not (shows_reversal(metric) or metric.multi_column or metric.label_kind == "real")
    return columns > 1 and blind


def sampling_of(
    metric: Metric, views: Sequence[RowView], resamples: int = RESAMPLES, seed: int = 0
) -> Sampling:
    """An exact metric's sampling, from a view of the same rows for each column of scores."""
    sampling = _sampling(metric, views, resamples, seed)
    if not (sampling.units.size and needs_premise(metric, len(views))):
        return sampling
    return sampling._replace(premise=views[0].shared(_premise, metric.needs_groups, *views[1:]))


def estimate_of(metric: Metric, batch: Batch) -> Estimate:
    """An exact metric's value for checked rows, with its standard error."""
    return sampling_of(metric, [RowView(batch)]).estimate(slice(1))


def _premise(first: RowView, grouped: bool, *others: RowView) -> Sampling | None:
    """The AUC can tell whether scores are reversed, for a metric that cannot."""
    witness, views = GAUC() if grouped else AUC(), [first, *others]
    # A glance at enough rows of both classes spares most calls a whole AUC.
    step = 1 if grouped else min(kind.count for kind in first.shared(censuses)[1:]) // _GLANCE
    glance = views if step < 2 else [RowView(view.batch[::step].copy()) for view in views]
    clear = all(_value(witness, view) >= (0.5 if step < 2 else 0.55) for view in glance)
    return None if clear else sampling_of(witness, views)


def _sampling(metric: Metric, views: Sequence[RowView], resamples: int, seed: int) -> Sampling:
    try:
        if not len(views[0]):
            metric.measure(views[0])  # raises, naming the cause
        if has_moments(metric):
            return Moments.of(metric, views).sampling(metric)
        if metric.needs_groups and views[0].batch.clusters is not None:
            RowView(views[0].batch.column(0)).shared(cluster_of_groups)  # refuses any that straddle
        if not is_bootstrapped(metric):
            return _from_influences(metric, views)
        return _from_resamples(metric, views, resamples, seed)
    except UndefinedMetricError as error:
        # Other columns may still have a value.
        return Sampling.without_spread([_value(metric, view) for view in views], str(error))


def _value(metric: Metric, rows: RowView) -> float:
    with suppress(UndefinedMetricError):
        return metric.measure(rows)
    return math.nan


def _classes(metric: Metric, rows: RowView) -> tuple[Census, Census]:
    """The units with a negative and those with a positive; all the units, where there are none."""
    one_column = RowView(rows.batch.column(0)) if metric.multi_column else rows
    every, negatives, positives = one_column.shared(censuses)
    two_classes = rows.batch.grades is None and not metric.multi_column
    return (negatives, positives) if two_classes else (every, every)


def _from_influences(metric: Any, views: Sequence[RowView]) -> Sampling:
    """For the AUC this is DeLong's covariance or, with units of several rows, Obuchowski's."""
    rows, count = views[0], len(views)
    units = [arranged for view in views if (arranged := view.shared(by_unit))]
    values, given = zip(*map(metric.influence, [view for view, _ in units] or views), strict=True)
    pulls = [frozen(np.ascontiguousarray(pull, np.float64)) for pull in given]
    if any(pull.shape != (len(rows),) for pull in pulls):
        raise InputError(f"{metric.title}.influence must give the value and an array of shape (n,)")
    classes = _classes(metric, rows)
    factors = np.array([kind.correction for kind in classes])
    if units:
        sums = from_first(np.array([class_weights(pull, units[0][1].edges) for pull in pulls]))
        sides = sums[:, ::2].copy(), sums[:, 1::2].copy()
        shared = rows.shared(censuses)[0].correction * sides[0] @ sides[1].T
        covariance = shared + shared.T + sum(map(lambda f, side: f * side @ side.T, factors, sides))
        return Sampling(np.array(values), covariance, scarcest(*classes))

    def products(*arrays: Array) -> Array:
        parts = over_rows(
            lambda p: class_products(rows.positive[p], factors, *(a[p] for a in arrays)), len(rows)
        )
        return np.sum(parts, axis=0)

    covariance = np.empty((count, count))
    for one, other in combinations_with_replacement(range(1, count) or [0], 2):
        squares, leading, crossed = products(pulls[0], pulls[one], pulls[other])
        covariance[one, other] = covariance[other, one] = crossed
        covariance[0, one] = covariance[one, 0] = leading
        covariance[0, 0] = squares
    return Sampling(np.array(values), covariance, scarcest(*classes))


def _from_resamples(
    metric: Metric, views: Sequence[RowView], resamples: int, seed: int
) -> Sampling:
    values, rows = np.array([metric.measure(view) for view in views]), views[0]
    owners = rows.shared(unit_numbers)
    size = len(rows) if owners is None else int(owners.max()) + 1

    def resample(number: int) -> list[float]:
        drawn = np.random.default_rng([seed, number]).integers(size, size=size, dtype=np.uint32)
        copies = sum_by_cell(drawn, None, size)
        copies = copies if owners is None else copies[owners]
        return [_value(metric, Resampled(view, copies)) for view in views]

    # The first fills the caches that the others then share.
    found = np.array([resample(0), *run(resample, range(1, resamples), thread_count(len(rows)))])
    found = found[np.isfinite(found).all(axis=1)]
    if 2 * len(found) < resamples:
        return Sampling.without_spread(
            values.tolist(), "most resamples of these rows have no value"
        )
    covariance = np.atleast_2d(np.cov(from_first(found.T.copy())))
    # A maximum, such as KS, flatters its own rows, and a bootstrap may see only a third of that.
    bias = from_first(3 * (found.mean(axis=0) - values))
    units, surprises = scarcest(*_classes(metric, rows)), None
    if units.size and not (
        metric.needs_groups or metric.multi_column or metric.label_kind != "binary"
    ):
        moves = np.nan_to_num([_value(metric, _with_false_alarms(view)) for view in views] - values)
        surprises = np.column_stack([-moves, moves]).clip(min=0) / _FALSE_ALARMS
    return Sampling(values, covariance, units, len(found) - 1, bias, None, surprises)


def _with_false_alarms(rows: RowView) -> RowView:
    """The rows and a few more negatives at the top, which no resample can bring.

    A metric that rests on the top of the ranking may fall off a cliff with them.
    """
    more, weights = (0, _FALSE_ALARMS), rows.weights
    if weights is not None:
        usual = weights[~rows.positive & (weights > 0)].mean()
        weights = np.pad(weights, more, constant_values=usual)
    return RowView(
        Batch(np.pad(rows.positive, more), np.pad(rows.scores, more, "maximum"), weights)
    )
