"""One pass for many metrics, scores and cells: what moves where, and what is found there.

Each metric takes the route that its kind of state and its description allow. All routes share one
shuffle, and each gives partial results that add up.
"""

import pickle
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from itertools import accumulate, chain, count
from typing import Any
from zlib import crc32

import numpy as np

from aucplug.distributed import by_score
from aucplug.distributed.cells import Cell, Scored, cut, each_segment, joined, part_of, without
from aucplug.distributed.cluster import Chunk, Cluster, across_partitions, located
from aucplug.errors import InputError
from aucplug.inputs.batch import Batch
from aucplug.inputs.ids import GroupIds
from aucplug.kernels.jit import Array
from aucplug.metrics.base import Metric, RowMetric, goes_with_value
from aucplug.metrics.metric_set import outcome
from aucplug.metrics.summed import SumMetric
from aucplug.state.columns import positive_weight
from aucplug.statistics.moments import Moments, has_moments
from aucplug.statistics.sampling import sampling_of
from aucplug.statistics.units import cluster_of_groups
from aucplug.views.rows import RowView, rescored

# So many keys share the merging of what was found in place.
_MERGING_KEYS = 16

# Partial results. A metric's are under its number, the cell, and the number of the score; that is
# None where one result gives the intervals of all scores.
Found = dict[Any, Any]
Findings = Iterator[tuple[Any, Any]]
# The key of each block, the method that finishes it, what it is part of, and its rows.
Blocks = Iterator[tuple[int, Any, Any, Any]]


class Route(Enum):
    IN_PLACE = auto()  # a state of fixed size, made where the rows are
    BY_UNIT = auto()  # a sum over groups or clusters, each of which goes to one part
    BY_SCORE = auto()  # by ranges of scores in a large cell, and otherwise whole
    WHOLE = auto()  # each cell goes to one worker


def route_of(metric: Metric, sums_by_unit: bool = False) -> Route:
    if isinstance(metric, SumMetric):
        return Route.BY_UNIT if sums_by_unit and has_moments(metric) else Route.IN_PLACE
    if not isinstance(metric, RowMetric):
        # What a metric keeps of another that it wraps is its own affair.
        wraps = any(isinstance(setting, Metric) for setting in metric.settings.values())
        return Route.WHOLE if wraps else Route.IN_PLACE
    if has_moments(metric):
        return Route.BY_UNIT
    ranked = metric.over_scores and goes_with_value(metric, "over_scores")
    splits = ranked and metric.label_kind == "binary" and not metric.needs_groups
    return Route.BY_SCORE if splits else Route.WHOLE


def seeded(metric: Any, partition: int) -> Any:
    """`metric` with no rows and, if it samples, a seed of its own: partitions may be alike."""
    if isinstance(metric, RowMetric | SumMetric):  # a user's settings may have any names
        return metric.fresh()
    changes: dict[str, Callable[[Any], Any]] = {
        "seed": lambda seed: seed << 32 | partition,
        "metric": lambda inner: seeded(inner, partition),
        "metrics": lambda listed: [seeded(inner, partition) for inner in listed],
    }
    return metric.fresh(
        **{n: changes[n](old) for n, old in metric.settings.items() if n in changes}
    )


@dataclass(frozen=True)
class Example:
    """One row, for what all partitions must agree on though their rows may never meet."""

    row: Batch

    def __add__(self, other: "Example") -> "Example":
        if self.row.width != other.row.width:
            raise InputError(
                f"y_score has {self.row.width} columns in some rows and {other.row.width} in "
                "others; keep the same columns throughout"
            )
        return Example(Batch.concatenate([self.row, other.row])[:1])


def merged(results: Iterable[Found]) -> Found:
    found: Found = {}
    for result in results:
        with across_partitions():
            for key, more in result.items():
                if (old := found.get(key)) is not None:
                    more = old.merged(more) if hasattr(old, "merged") else old + more
                found[key] = more
    return found


@dataclass(frozen=True)
class Job:
    """What to find, and how.

    Attributes
    ----------
    read : callable
        Checks a chunk's columns. It gives the rows, and any findings of its own.
    by_column : bool
        Whether the metrics take each column of scores apart.
    overall : bool
        Whether rows that have segments are also measured all together.
    intervals : bool
    cuts : dict
        For each cell too large for one worker, the cuts of each score.
    """

    metrics: list[Metric]
    arguments: dict[str, list[Any]]
    read: Callable[[dict[Any, Any]], tuple[Scored, Found]]
    parts: int
    by_column: bool = True
    overall: bool = True
    intervals: bool = False
    cuts: dict[Cell, list[Array]] = field(default_factory=dict)

    def on(self, *routes: Route) -> dict[int, Any]:
        """The metrics that take these routes, by number."""
        units = self.intervals and not {"group_id", "cluster_id"}.isdisjoint(self.arguments)
        return {n: m for n, m in enumerate(self.metrics) if route_of(m, units) in routes}

    def columns(self, rows: Scored) -> Iterator[tuple[int, Scored]]:
        """The labelled rows of each column that has any."""
        for number in range(rows[0].width if self.by_column else 1):
            own = [batch.column(number).labelled() for batch in rows] if self.by_column else rows
            if len(own[0]):
                yield number, own

    def cells(self, rows: Scored) -> Iterator[tuple[Cell, Scored]]:
        for column, labelled in self.columns(rows):
            yield from (((name, column), own) for name, own in each_segment(labelled, self.overall))

    def _measured(self, metrics: dict[int, Any], cell: Cell, rows: Scored) -> Findings:
        # No finding holds a metric: a user's class may be one that only the engine can pickle.
        views, sums = rescored(rows), {}
        for number, metric in metrics.items():
            if self.intervals and has_moments(metric):
                yield (number, cell, None), Moments.of(metric, views)
                continue
            for score, view in enumerate(views):
                if isinstance(metric, SumMetric):
                    if (key := (metric.state_key, score)) not in sums:
                        sums[key] = metric.sums_of(view.batch)
                    found = sums[key]
                elif isinstance(metric, RowMetric):
                    found = metric.each_group(view).totals()  # type: ignore[attr-defined]
                else:
                    own = view.batch if metric.needs_groups else replace(view.batch, ids=None)
                    found = metric.empty_state().added(replace(own, clusters=None)).settled()
                yield (number, cell, score), found

    def _in_place(self, rows: Scored, partition: int) -> Findings:
        metrics = {n: seeded(metric, partition) for n, metric in self.on(Route.IN_PLACE).items()}
        grouped = any(metric.needs_groups for metric in metrics.values())
        rows = without(rows, "clusters", *["ids"] * (not grouped))
        for cell, own in self.cells(rows):
            weight = positive_weight(own[0]) if self.by_column else 0
            yield (
                ("counts", cell),
                np.array([len(own[0]), np.count_nonzero(own[0].positive), weight], float),
            )
            yield from self._measured(metrics, cell, own)

    def _unit_blocks(self, rows: Scored) -> Blocks:
        first, parts = rows[0], self.parts
        if not self.on(Route.BY_UNIT) or not (units := first.clusters or first.ids):
            return
        for part, own in cut(rows, part_of(units, parts), parts):
            yield part, Job._by_unit, None, own
        if first.clusters and first.ids and any(metric.needs_groups for metric in self.metrics):
            # No one part would see that a group strays into two clusters, so pairs go by group.
            ids = filter(None, [first.ids, first.clusters, first.segments])
            keys, _ = GroupIds.of([column for one in ids for column in one.columns]).keys()
            pairs = np.unique(keys, return_index=True)[1]
            for part, own in cut([first[pairs]], part_of(first.ids[pairs], parts), parts):
                yield part, Job._check_clusters, None, own

    def _cell_blocks(self, rows: Scored) -> Blocks:
        if not (metrics := self.on(Route.BY_SCORE, Route.WHOLE).values()):
            return
        if not self.intervals and not any(metric.needs_groups for metric in metrics):
            rows = without(rows, "ids")
        # Keys go first to the parts of units, then to those of whole cells, then to each range.
        sizes = (sum(len(cuts) + 1 for cuts in own) for own in self.cuts.values())
        first_keys = dict(zip(self.cuts, accumulate(sizes, initial=2 * self.parts), strict=False))
        for cell, own in self.cells(rows):
            if cell not in self.cuts:
                part = (crc32(ascii(cell[0]).encode()) + cell[1]) % self.parts
                yield self.parts + part, Job._whole, cell, own
                continue
            keys = count(first_keys[cell])
            for score, cuts in enumerate(self.cuts[cell]):
                for number, block in enumerate(by_score.split(own[score], cuts)):
                    yield next(keys), Job._by_score, (cell, score, number), block

    def _by_unit(self, _: None, parts: list[Scored]) -> Findings:
        metrics = self.on(Route.BY_UNIT)
        for cell, own in self.cells(joined(parts)):
            yield from self._measured(metrics, cell, own)

    def _check_clusters(self, _: None, parts: list[Scored]) -> Findings:
        for _segment, own in each_segment(joined(parts), self.overall):
            cluster_of_groups(RowView(own[0]))
        yield from ()

    def _whole(self, cell: Cell, parts: list[Scored]) -> Findings:
        views = rescored(joined(parts))
        for number, metric in self.on(Route.BY_SCORE, Route.WHOLE).items():
            if self.intervals:
                yield (number, cell, None), sampling_of(metric, views)
            else:
                for score, view in enumerate(views):
                    yield (number, cell, score), outcome(metric.measure, view)

    def _by_score(self, place: tuple[Cell, int, int], blocks: list[by_score.Block]) -> Findings:
        (cell, score, part), metrics = place, self.on(Route.BY_SCORE)
        ranges = by_score.finish([*metrics.values()], part, blocks, self.weighted)
        return (((number, cell, score), [one]) for number, one in zip(metrics, ranges, strict=True))

    @property
    def weighted(self) -> bool:
        return "sample_weight" in self.arguments

    def _scan(self, *chunks: Chunk) -> tuple[Scored, Found]:
        """The chunks' rows, checked and joined, and all that is found without moving them."""
        parts, summaries = [], []
        for chunk in chunks:
            with located(chunk, self.arguments):
                rows, own = self.read(chunk.columns)
            if len(rows[0]):
                parts.append(rows)
                summaries.append(own | {"example": Example(rows[0][:1].copy())})
        if not parts:
            return [], {}
        found, rows = merged(summaries), joined(parts)
        return rows, found | dict(self._in_place(rows, chunks[0].partition))

    def _start(self, chunks: Iterable[Chunk]) -> Found:
        return merged(self._scan(chunk)[1] for chunk in chunks)

    def _split(self, *chunks: Chunk) -> list[tuple[int, bytes]]:
        rows, found = self._scan(*chunks)
        if not rows:
            return []
        position, keyed = (chunks[0].partition, chunks[0].first_row), defaultdict(list)
        for key, method, what, block in chain(self._unit_blocks(rows), self._cell_blocks(rows)):
            keyed[key].append(pickle.dumps((method, what, block), pickle.HIGHEST_PROTOCOL))
        blocks = [(key, pickle.dumps((position, own))) for key, own in keyed.items()]
        return [(-1 - position[0] % _MERGING_KEYS, pickle.dumps(found)), *blocks]

    def _finish(self, key: int, packed: Iterable[bytes]) -> Found:
        if key < 0:
            return merged(map(pickle.loads, packed))
        work = defaultdict(list)
        # In the frame's order, on which a bootstrap's draws depend.
        for method, what, block in (
            pickle.loads(one) for _, own in sorted(map(pickle.loads, packed)) for one in own
        ):
            work[method, what].append(block)
        found: Found = {}
        with across_partitions():
            for method, what in list(work):
                found.update(method(self, what, work.pop((method, what))))
        return found

    def run(self, cluster: Cluster) -> Found:
        if len(self.on(Route.IN_PLACE)) == len(self.metrics):
            return cluster.fold(self._start, merged)
        results = cluster.shuffle(self._split, self._finish, self.parts)
        return merged(results[key] for key in sorted(results))
