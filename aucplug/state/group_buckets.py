"""Rows for each small group, and buckets for each group that has outgrown its rows."""

from collections.abc import Callable
from dataclasses import replace
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np

from aucplug.inputs.batch import Batch
from aucplug.inputs.ids import GroupIds
from aucplug.inputs.labels import same_negative, stored_negative
from aucplug.kernels import grouping, tally
from aucplug.kernels.buckets import crowded
from aucplug.kernels.jit import Array, frozen
from aucplug.kernels.ordering import take
from aucplug.kernels.threads import run, thread_count
from aucplug.state.buckets import Buckets, stored_grids
from aucplug.state.rows import Rows

_FEWEST_BLOCK_ROWS = 1 << 18
IdsOf = Callable[[Array], GroupIds]


class GroupBuckets(NamedTuple):
    """Settled, a group with more than `limit` rows is in `large`, and any other is in `small`."""

    limit: int
    small: Rows = Rows(grouped=True)  # new rows of any group wait here too
    large: tuple[Buckets, ...] = ()
    ids: GroupIds = GroupIds([])  # of the large groups
    rows: int = 0
    swept: int = 0  # how many of `small` were there after the last sweep
    due: int = 0  # and how many more than a block call for the next

    def _keys_after(self, ids: GroupIds | None) -> tuple[Array, IdsOf]:
        """The keys of some ids and then of the large groups. Raises if no one type holds both."""
        assert ids is not None
        return (GroupIds.concatenate([ids, self.ids]) if self.large else ids).keys()

    def _with_large(self, large: dict[int, Buckets], ids_of: IdsOf) -> "GroupBuckets":
        ids = ids_of(np.fromiter(large, np.int64))[:].copy()  # slicing drops unused strings
        return self._replace(large=tuple(large.values()), ids=ids, swept=0)

    def _with_small(self, small: Rows, rows: int) -> "GroupBuckets":
        state = self._replace(small=small, rows=self.rows + rows)
        # Only rows that are sure to join their groups may wait: an error must come from this call.
        ids = (small.blocks or small.loose)[0].ids if self.large and small.rows else None
        sure = ids is None or self.ids.like(ids) is not None
        return state if sure and small.rows < self.due + _FEWEST_BLOCK_ROWS else state.settled()

    def added(self, batch: Batch) -> "GroupBuckets":
        # A refusal names a row of the whole batch, so it cannot be left to the blocks.
        same_negative(self.small.negative_label, batch.negative_label, batch.positive)
        state, start = self, 0
        while start < len(batch):
            stop = start + max(state.due - state.small.rows, 0) + _FEWEST_BLOCK_ROWS
            block = batch[start:stop] if start or stop < len(batch) else batch
            state, start = state._with_small(state.small.added(block), len(block)), stop
        return state

    def merged(self, other: "GroupBuckets") -> "GroupBuckets":
        state = self
        if other.large:
            keys, ids_of = self._keys_after(other.ids)
            large = dict(zip(keys[len(other.large) :].tolist(), self.large, strict=True))
            for key, theirs in zip(keys.tolist(), other.large, strict=False):
                large[key] = large[key].merged(theirs) if key in large else theirs
            state = self._with_large(large, ids_of)
        return state._with_small(self.small.merged(other.small), other.rows)

    def _swept(self, batch: Batch) -> "GroupBuckets":
        """With the rows of every large group moved from `batch`, which is `small`, to buckets."""
        keys, ids_of = self._keys_after(batch.ids)
        marks, known = crowded(frozen(keys), len(batch), self.limit), keys[len(batch) :]
        if not marks.any():
            return self
        rows = np.flatnonzero(marks) if not marks.all() else None
        suspects = (keys[: len(batch)], batch.positive)
        groups, order = grouping.arrange_rows(*(a if rows is None else a[rows] for a in suspects))
        order, edges = order if rows is None else take(rows, order), groups.edges[::2]
        chosen = (np.diff(edges) > self.limit) | np.isin(groups.keys, known)
        marks[order[np.repeat(~chosen, np.diff(edges))]] = False
        arranged = replace(batch, ids=None).map(lambda column: take(column, order))
        large = dict(zip(known.tolist(), self.large, strict=True))

        def fold(group: int) -> tuple[int, Buckets]:
            key, own = int(groups.keys[group]), arranged.part(slice(*edges[group : group + 2]))
            return key, (large.get(key) or Buckets(self.limit)).folded(own)

        # With few buckets, threads would spend their time waiting for the GIL.
        threads = thread_count(len(order)) if self.limit > 4096 else 1
        large.update(run(fold, np.flatnonzero(chosen).tolist(), threads))
        small = Rows(True, negative_label=batch.negative_label).added(batch[np.flatnonzero(~marks)])
        return self._with_large(large, ids_of)._replace(small=small)

    def settled(self) -> "GroupBuckets":
        if self.small.rows == self.swept:
            return self
        small = self.small.settled()
        state = self._replace(small=small)._swept(small.batch())
        # Enough new rows to repay a pass over the old ones, and over all the buckets.
        buckets = sum(len(group.grid[0]) for group in state.large)
        due = 4 * (state.small.rows + buckets)
        return state._replace(swept=state.small.rows, due=due)

    def describe(self) -> str:
        return f"{self.rows:,} rows"

    def to_stored(self) -> dict[str, Any]:
        return {
            "small": self.small.to_stored(),
            "ids": self.ids.to_state() if self.large else None,
            "sizes": np.array([len(group.grid[0]) for group in self.large], np.int64),
            "levels": np.array([group.level for group in self.large], np.int8),
            "buckets": np.hstack([tally.empty(), *(group.grid for group in self.large)]),
            "spans": [group.stored_detail() for group in self.large],
            "rows": self.rows,
        }

    def restored(self, stored: dict[str, Any]) -> "GroupBuckets":
        ids = GroupIds([]) if stored["ids"] is None else GroupIds.from_state(stored["ids"])
        levels, details = stored["levels"], stored.get("spans")
        entries, edges = stored_grids(stored, stored["sizes"], levels, self.limit)
        if len(ids) != len(levels) or not np.diff(np.sort(ids.keys()[0])).all():
            raise ValueError("the groups do not each have one id")
        if details is None:  # version 1, which had buckets for small groups too
            rows = _exact_rows(entries, np.diff(edges), levels == tally.EXACT, ids)
            small = self.small.added(replace(rows, negative_label=stored_negative(stored)))
            chosen = np.flatnonzero(levels != tally.EXACT)
            details = [None] * len(chosen)
        else:
            small, chosen = self.small.restored(stored["small"]), np.arange(len(ids))
        if small.rows > stored["rows"]:
            raise ValueError("the rows differ from their count")

        def restored(group: int, detail: Any) -> Buckets:
            grid: Any = tuple(column[edges[group] : edges[group + 1]].copy() for column in entries)
            return Buckets(self.limit, grid, int(levels[group])).with_stored_detail(detail)

        large = tuple(starmap(restored, zip(chosen, details, strict=True)))
        return self._replace(large=large, ids=ids[chosen].copy())._with_small(small, stored["rows"])


def _exact_rows(entries: tally.Tally, sizes: Array, exact: Array, ids: GroupIds) -> Batch:
    """Weighted rows for the groups whose buckets are single scores."""
    weights = np.column_stack(entries[2:]) * exact.repeat(sizes)[:, None]
    places, classes = np.nonzero(weights)
    owners = np.arange(len(ids)).repeat(sizes)[places]
    rows = Batch(classes == 1, entries[0][places], weights[places, classes], ids[owners])
    # A group whose rows all weighed nothing still counts as skipped.
    idle = np.flatnonzero(exact & (sizes == 0))
    zeros = np.zeros(len(idle))
    return Batch.concatenate([rows, Batch(zeros > 0, zeros, zeros, ids[idle])])
