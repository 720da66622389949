"""The spread of a mean over groups, or of a formula of sums, from moments that add up."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from operator import add

import numpy as np

from aucplug.errors import UndefinedMetricError
from aucplug.inputs.batch import Batch
from aucplug.kernels.jit import Array
from aucplug.kernels.tally import unit_scale
from aucplug.kernels.threads import run, thread_count
from aucplug.kernels.unit_sums import sum_by_cell
from aucplug.metrics.base import Metric
from aucplug.metrics.grouped import GroupMetric
from aucplug.metrics.summed import SumMetric
from aucplug.statistics.ends import is_bounded
from aucplug.statistics.spread import Sampling, from_first
from aucplug.statistics.units import Census, by_unit, censuses, cluster_of_groups, scarcest
from aucplug.views.group_means import GroupTotals
from aucplug.views.rows import RowView

# The terms of so many rows stay in the processor's cache.
_CHUNK_ROWS = 1 << 16
# A variance this much smaller than its terms is rounding.
_CANCELLED = 1e-13


def has_moments(metric: Metric) -> bool:
    """Whether `Moments` serve `metric`: not if it has replaced its base's own formula."""
    return type(metric).value in (GroupMetric.value, SumMetric.value)


@dataclass(frozen=True)
class Moments:
    """All that intervals need to know of some units. Those of disjoint sets of units add up.

    Attributes
    ----------
    kinds : tuple of Census
        All the units, and then any kinds of them of which the metric needs many.
    sums : ndarray of shape (columns, k)
        For each column of scores, the total weight and the weighted sums.
    products : ndarray of shape (columns * k, columns * k)
        The sum over units of the products of their own sums, `from_first` and over the weight.
    """

    kinds: tuple[Census, ...]
    sums: Array
    products: Array
    skipped: int = 0

    @staticmethod
    def of(metric: Metric, views: Sequence[RowView]) -> "Moments":
        """The moments of one or more rows that hold whole units, with one view for each column."""
        if isinstance(metric, GroupMetric):
            return _of_groups(metric, views)
        assert isinstance(metric, SumMetric)
        known = views[0].shared(_moments_by_key, *views[1:])
        if metric.state_key not in known:
            known[metric.state_key] = _of_rows(metric, views)
        return known[metric.state_key]

    def __add__(self, other: "Moments") -> "Moments":
        kinds = tuple(map(add, self.kinds, other.kinds))
        first, second = (
            one.products * (one.kinds[0].weight / (kinds[0].weight or 1)) ** 2
            for one in (self, other)
        )
        return Moments(kinds, self.sums + other.sums, first + second, self.skipped + other.skipped)

    def _value(self, metric: Metric, sums: Array) -> float:
        if isinstance(metric, SumMetric):
            return metric.value_of_sums(sums)
        return GroupTotals(sums[1], sums[0], int(sums[0] > 0), self.skipped).mean()

    def _slopes(self, metric: Metric, sums: Array, sizes: Array) -> Array:
        """How the value follows each of the sums, as a share of the weight."""
        weight = self.kinds[0].weight
        if not isinstance(metric, SumMetric):
            return np.array([-sums[1] / sums[0], 1]) * (weight / sums[0])  # type: ignore[no-any-return]
        steps = 1e-4 * sizes  # well inside the sums' noise, and well above their rounding
        rises = [
            self._value(metric, sums + step) - self._value(metric, sums - step)
            for step in np.diag(steps * weight)
        ]
        return np.divide(rises, 2 * steps, out=np.zeros(len(sums)), where=steps > 0)

    def _surprises(self, metric: Metric, values: list[float]) -> Array | None:
        """How far down and up each value would go with one more row, of a label thought unlikely.

        That label is given the row's own share of the weight: the least chance that the rows test.
        """
        of_chances = metric.score_scale != "any" and metric.label_kind == "binary"
        if is_bounded(metric) or not (of_chances and isinstance(metric, SumMetric)):
            return None
        every, *classes = self.kinds
        weights = np.array([kind.weight / (kind.rows or kind.count) for kind in classes])
        shares = (weights / every.weight).clip(np.finfo(float).eps, 0.5)
        scores = np.array([1 - shares[0], shares[1]])
        scores = np.log(scores / (1 - scores)) if metric.score_scale == "logit" else scores
        terms = metric.checked_terms(Batch(np.array([False, True]), scores, None))
        rows = (np.array([np.ones(2), *terms]) * weights).T
        moves = np.array([[self._value(metric, sums + row) for row in rows] for sums in self.sums])
        moves -= np.array(values)[:, None]
        return np.column_stack([-moves.min(axis=1), moves.max(axis=1)]).clip(min=0)

    def sampling(self, metric: Metric) -> Sampling:
        """The delta method: near these sums, the value is linear in them."""
        (columns, width), every = self.sums.shape, self.kinds[0]
        units = scarcest(*(self.kinds if metric.label_kind == "binary" else self.kinds[:1]))
        values, slopes = [math.nan] * columns, np.zeros((columns, columns, width))
        sizes = np.sqrt(self.products.diagonal()).reshape(columns, width)
        try:
            values = [self._value(metric, sums) for sums in self.sums]
            for column, sums in enumerate(self.sums):
                slopes[column, [0, column]] = self._slopes(metric, sums, sizes[0] + sizes[column])
        except UndefinedMetricError as error:
            return Sampling.without_spread(values, str(error))
        mixes = from_first(slopes).reshape(columns, -1)
        totals = from_first(self.sums / every.weight).ravel()
        centred = self.products - np.outer(totals, totals) / every.count
        covariance = every.correction * mixes @ centred @ mixes.T
        varies = covariance.diagonal() > _CANCELLED * (np.abs(mixes) @ sizes.ravel()) ** 2
        covariance *= np.outer(varies, varies)
        if is_bounded(metric) and units.size and varies[0]:
            # A mean of n units within a range has no more variance than n coin flips. So this many
            # of them count: the rarer class for a recall, all rows for an error rate.
            lowest, highest = metric.value_range
            flips = (values[0] - lowest) * (highest - values[0]) / covariance[0, 0]
            units = units._replace(dilution=max(min(flips, every.effective) / units.effective, 1))
        surprises = self._surprises(metric, values) if units.size else None
        return Sampling(np.array(values), covariance, units, surprises=surprises)


def _moments_by_key(*views: RowView) -> dict[Hashable, Moments]:
    return {}


def _products(own: Array) -> Array:
    """The products of sums of shape (columns, k, units), which are overwritten."""
    flat = from_first(own).reshape(-1, own.shape[-1])
    return flat @ flat.T


def _of_groups(metric: GroupMetric, views: Sequence[RowView]) -> Moments:
    groups = [metric.each_group(view) for view in views]
    own = np.array(
        [[one.weights, np.where(one.weights, one.values, 0) * one.weights] for one in groups]
    )
    name, layout = "group with both classes", views[0].groups.layout
    edges, weights = layout.edges, layout.weights
    sizes = np.diff(edges if weights is None else np.append(0, np.cumsum(weights > 0))[edges])
    rarer = int(np.minimum(sizes[::2], sizes[1::2]).sum(where=own[0, 0] > 0))
    if views[0].batch.clusters is not None:
        name, clusters = "cluster with a usable group", views[0].shared(cluster_of_groups)
        size = int(clusters.max()) + 1
        own = np.array([[sum_by_cell(clusters, part, size) for part in pair] for pair in own])
    totals, census = [one.totals() for one in groups], Census.of(name, own[0, 0], rarer)
    sums = np.array([[total.weight, total.weighted_sum] for total in totals])
    return Moments((census,), sums, _products(own / (census.weight or 1)), totals[0].skipped)


def _of_rows(metric: SumMetric, views: Sequence[RowView]) -> Moments:
    kinds, rows = views[0].shared(censuses), len(views[0])
    units = [arranged for view in views if (arranged := view.shared(by_unit))]
    batches = [view.batch for view in [view for view, _ in units] or views]
    starts = units[0][1].edges[::2].copy() if units else None
    cuts = np.append(np.arange(0, rows, _CHUNK_ROWS), rows)
    if starts is not None:  # a chunk holds whole units
        cuts = np.unique(starts[starts.searchsorted(cuts)])
    # Weights are scaled by a power of two, which rounds nothing, so that their squares stay finite.
    scale = 1.0 if views[0].weights is None else unit_scale(kinds[0].weight or 1.0)

    def of_chunk(ends: tuple[int, int]) -> tuple[Array, Array]:
        parts = [batch.part(slice(*ends)) for batch in batches]
        terms = [metric.checked_terms(part) for part in parts]
        own = np.empty((len(parts), 1 + len(terms[0]), len(parts[0])))
        for column, out in zip(terms, own, strict=True):
            out[0] = 1
            np.stack(column, out=out[1:])
        if parts[0].weights is not None:
            own *= parts[0].weights * scale
        if starts is not None:
            own = np.add.reduceat(own, starts[slice(*starts.searchsorted(ends))] - ends[0], axis=-1)
        return own.sum(axis=-1), _products(own)

    found = run(of_chunk, [*pairwise(cuts.tolist())], thread_count(rows))
    sums, products = (np.sum(parts, axis=0) for parts in zip(*found, strict=True))
    return Moments(kinds, sums / scale, products / (scale * kinds[0].weight or 1) ** 2)
