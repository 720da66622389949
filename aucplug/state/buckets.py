"""The weight of each class on a grid of buckets, with more detail inside the heavy ones.

The grid depends on the set of scores alone, so it merges exactly, but it cannot see inside a spike.
No summary can do both. So each class also keeps spans for the buckets that are heavy with it.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from aucplug.inputs.batch import Batch
from aucplug.kernels import buckets, pairs, spans, tally, threads
from aucplug.kernels.jit import Array
from aucplug.kernels.marks import marked_rows
from aucplug.kernels.ordering import sort_order
from aucplug.kernels.spans import NO_SPANS, Spans, of_class
from aucplug.kernels.tally import Tally

MOST_BUCKETS = 1 << 26
# Blocks of rows take this much: enough to repay a pass over the buckets, within 16 MB in all.
_BLOCK_BYTES = 7_000_000
# A smaller grid was chosen for its size, and detail on its scale could not make it precise.
_FEWEST_FOR_DETAIL = 1024
# Shares of a class. Buckets under the first leave at most half of it open in the AUC, and ordinary
# scores fill few beyond it. Spans of the second fit their room.
_HEAVY_BUCKET, _LIGHTEST_SPAN = 1.6e-4, 6e-5
_EVERYWHERE = np.array([-np.inf]), np.array([np.inf])

# Gives one class's spans in some ascending ranges of scores. It may give others too.
Source = Callable[[int, tuple[Array, Array]], Spans]


def _as_spans(scores: Array, weights: Array | None = None) -> Spans:
    scores = scores.astype(np.float64, copy=False)
    return scores, scores, np.ones(1) if weights is None else weights


def _rows_from(block: Batch, side: int, ranges: tuple[Array, Array]) -> Spans:
    """Rows as a `Source`. Heavy buckets are mostly at the top, so few need sorting."""
    with np.errstate(over="ignore"):  # rounding to float32 passes no float32 score
        wanted = block.scores >= block.scores.dtype.type(ranges[0][0])
    rows = marked_rows(wanted & (block.positive if side else ~block.positive))
    scores = block.scores.take(rows)
    if block.weights is None:
        scores.sort()
        return _as_spans(scores)
    order, scores = sort_order(scores)
    return _as_spans(scores, block.weights.take(rows.take(order)))


class Buckets(NamedTuple):
    """At most `limit` buckets, and each class's spans in those that are heavy, as a `Summary`."""

    limit: int
    grid: Tally = tally.empty()
    level: int = tally.EXACT
    detail: tuple[Spans, Spans] = NO_SPANS, NO_SPANS
    rows: int = 0

    @property
    def span_count(self) -> int:
        return len(self.detail[0][0]) + len(self.detail[1][0])

    def spans(self, side: int, ranges: tuple[Array, Array] = _EVERYWHERE) -> Spans:
        """All that is known of where the negatives (0) or the positives (1) lie."""
        low, high, weights = of_class(self.grid, side)
        rest = slice(low.searchsorted(ranges[0][0]), None)
        return spans.within((low[rest], high[rest], weights[rest]), self.detail[side], *ranges)

    def _rows_that_fit(self, batch: Batch, more_bytes: int = 0) -> int:
        row_bytes = (18 if batch.weights is None else 66) + more_bytes
        return max((_BLOCK_BYTES - 40 * self.span_count) // row_bytes, self.limit)

    def block_rows(self, batch: Batch) -> int:
        # Wide scores cost more only if they wait, since they are then held twice.
        return self._rows_that_fit(batch, 2 * (batch.scores.itemsize - 4))

    def _detail(self, grid: Tally, side: int, source: Source) -> Spans:
        """One class's spans for the heavy buckets of a grid that holds `source` too."""
        own, share = of_class(grid, side), max(_LIGHTEST_SPAN, 2 / self.limit)
        total = own[2].sum()
        heavy = spans.heavy_buckets(own, total, own[2].max(), max(_HEAVY_BUCKET, share))
        if not len(heavy[0]):
            return NO_SPANS
        ours, theirs = self.spans(side, heavy[:2]), source(side, heavy[:2])
        return spans.joined(ours, theirs, heavy, total, share)

    def _with(self, grid: Tally, level: int, source: Source, rows: int) -> "Buckets":
        detail = NO_SPANS, NO_SPANS
        if level != tally.EXACT and self.limit >= _FEWEST_FOR_DETAIL:
            detail = self._detail(grid, 0, source), self._detail(grid, 1, source)
        return Buckets(self.limit, grid, level, detail, self.rows + rows)

    def _grid_with(self, more: Tally, level: int = tally.EXACT) -> tuple[Tally, int]:
        return buckets.coarse_tally(self.grid, more, max(level, self.level), self.limit)

    def _with_block(self, block: Batch) -> "Buckets":
        rows, fit = (block.positive, block.scores, block.weights), (self.level, self.limit)
        source: Source
        # Counting saves nothing if most rows must then be sorted for the detail.
        few_spans = 3 * self.span_count < self.limit
        if few_spans and (counted := buckets.counted_buckets(*rows, self.grid, *fit)):
            grid, source = (counted, self.level), partial(_rows_from, block)
            if len(counted[0]) > self.limit:
                grid, counted = buckets.coarse_tally(counted, tally.empty(), *fit), None
        elif block.weights is not None:
            ranked = tally.weighted_rows(block.positive, block.scores, block.weights)[0]
            grid, source = self._grid_with(ranked), lambda side, _: of_class(ranked, side)
        else:
            classes = pairs.sorted_classes(*rows[:2])
            grid, source = buckets.sorted_buckets(classes, *fit), lambda i, _: _as_spans(classes[i])
            grid = self._grid_with(*grid) if len(self.grid[0]) else grid
        return self._with(*grid, source, len(block))

    def folded(self, batch: Batch) -> "Buckets":
        # No name may keep an earlier state alive, so `self` moves on.
        for rows in threads.spans(len(batch), -(-len(batch) // self._rows_that_fit(batch))):
            self = self._with_block(batch.part(rows))
        return self

    def merged(self, other: "Buckets") -> "Buckets":
        return self._with(*self._grid_with(other.grid, other.level), other.spans, other.rows)

    def settled(self) -> "Buckets":
        return self

    def stored_detail(self) -> list[Array | None]:
        return [np.stack(side) if len(side[0]) else None for side in self.detail]

    def to_stored(self) -> dict[str, Any]:
        grid = {"buckets": np.stack(self.grid), "level": self.level}
        return grid | {"spans": self.stored_detail(), "rows": self.rows}

    def restored(self, stored: dict[str, Any]) -> "Buckets":
        size, level = np.array([stored["buckets"].shape[1]]), np.array([stored["level"]])
        grid = stored_grids(stored, size, level, self.limit)[0]
        state = Buckets(self.limit, grid, stored["level"], rows=stored["rows"])
        return state.with_stored_detail(stored.get("spans"))

    def with_stored_detail(self, stored: list[Array | None] | None) -> "Buckets":
        """Version 1 has none, so each of its heavy buckets stays one wide span."""
        negatives, positives = (
            NO_SPANS if side is None else _stored_spans(side, of_class(self.grid, index))
            for index, side in enumerate(stored or [None, None])
        )
        return self._replace(detail=(negatives, positives))


def _stored_spans(stored: Array, grid: Spans) -> Spans:
    """Spans must ascend, and hold just the weight of the buckets that they lie in."""
    low, high, weights = np.array(stored, np.float64, order="C")
    places = grid[0].searchsorted(low, "right") - 1
    if not (
        ((low <= high) & (weights > 0) & (places >= 0)).all()
        and (low[:-1] <= low[1:]).all()
        and (high <= grid[1][places]).all()
        and np.allclose(np.bincount(places, weights)[places], grid[2][places], 1e-6, 0)
    ):
        raise ValueError("the spans differ from their buckets")
    return low, high, weights


def stored_grids(
    stored: dict[str, Any], sizes: Array, levels: Array, limit: int
) -> tuple[Tally, Array]:
    """Grids that lie end to end, copied, and their edges. Checks all that kernels take on trust."""
    sizes, levels = (column.astype(np.int64, casting="safe") for column in (sizes, levels))
    low, high, negatives, positives = np.array(stored["buckets"], np.float64, order="C")
    edges = np.append(0, sizes.cumsum())
    if not (
        sizes.shape == levels.shape == (len(sizes),)
        and ((sizes >= 0) & (sizes <= limit)).all()
        and low.shape == (edges[-1],)
        and len(low) <= operator.index(stored["rows"])
        and ((np.minimum(negatives, positives) >= 0) & (negatives + positives > 0)).all()
        and np.isfinite(negatives.sum() + positives.sum())
        and buckets.are_grids(low, high, edges, levels)
    ):
        raise ValueError("the buckets are inconsistent")
    return (low, high, negatives, positives), edges
