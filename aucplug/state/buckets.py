"""The weight of each class in a limited number of buckets of scores."""

import operator
from typing import Any, NamedTuple

import numpy as np

from aucplug.inputs.batch import Batch
from aucplug.kernels import buckets, tally
from aucplug.kernels.group_buckets import GroupTallies, are_buckets
from aucplug.kernels.jit import Array

# Rows are sorted this many at a time: enough to repay a pass over the buckets, within 16 MB.
_BLOCK_ROWS = 1 << 18
MOST_BUCKETS = 1 << 26


def stored_tallies(state: dict[str, Any], sizes: Array, levels: Array, limit: int) -> GroupTallies:
    """The stored buckets, copied, in runs of `sizes`. Checks all that kernels take on trust."""
    sizes, levels = (column.astype(np.int64, casting="safe") for column in (sizes, levels))
    low, high, negatives, positives = np.array(state["buckets"], np.float64, order="C")
    tallies = GroupTallies(np.append(0, sizes.cumsum()), levels, (low, high, negatives, positives))
    if not (
        sizes.shape == levels.shape == (len(sizes),)
        and ((sizes >= 0) & (sizes <= limit)).all()
        and low.shape == (tallies.starts[-1],)
        and len(low) <= operator.index(state["rows"])
        and ((np.minimum(negatives, positives) >= 0) & (negatives + positives > 0)).all()
        and np.isfinite(negatives.sum() + positives.sum())
        and are_buckets(tallies)
    ):
        raise ValueError("the buckets are inconsistent")
    return tallies


class Buckets(NamedTuple):
    """At most `limit` buckets, as a `Summary`."""

    limit: int
    entries: tally.Tally = tally.empty()
    level: int = tally.EXACT
    rows: int = 0

    def block_rows(self, batch: Batch) -> int:
        # Sorting with weights takes several times the memory.
        return max(_BLOCK_ROWS if batch.weights is None else _BLOCK_ROWS // 2, self.limit)

    def fitted(self, batch: Batch) -> Batch:
        return batch

    def _with(self, more: tally.Tally, level: int, rows: int) -> "Buckets":
        level = max(level, self.level)
        entries, level = buckets.coarse_tally(self.entries, more, level, self.limit)
        return Buckets(self.limit, entries, level, self.rows + rows)

    def folded(self, batch: Batch) -> "Buckets":
        state, step = self, self.block_rows(batch)
        for start in range(0, len(batch), step):
            block = batch[start : start + step]
            rows, level = (block.positive, block.scores), state.level
            more = block.weights is None and buckets.counted_buckets(*rows, level)
            if not more:
                sides = tally.sorted_rows(*rows, block.weights)
                more, level = buckets.coarse_tally(*sides, level, self.limit)
            state = state._with(more, level, len(block))
        return state

    def merged(self, other: "Buckets") -> "Buckets":
        return self._with(other.entries, other.level, other.rows)

    def settled(self) -> "Buckets":
        return self

    def to_stored(self) -> dict[str, Any]:
        return {"buckets": np.stack(self.entries), "level": self.level, "rows": self.rows}

    def restored(self, stored: dict[str, Any]) -> "Buckets":
        size, level = np.array([stored["buckets"].shape[1]]), np.array([stored["level"]])
        entries = stored_tallies(stored, size, level, self.limit).entries
        return Buckets(self.limit, entries, stored["level"], stored["rows"])
