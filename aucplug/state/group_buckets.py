"""Buckets for each group."""

from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np

from aucplug.inputs.batch import Batch
from aucplug.inputs.ids import GroupIds
from aucplug.kernels import group_buckets
from aucplug.kernels.group_buckets import GroupTallies
from aucplug.kernels.threads import over_rows
from aucplug.state.buckets import stored_tallies

_FEWEST_BLOCK_ROWS = 1 << 18


@dataclass(frozen=True)
class Part:
    """One or more distinct ids, and a tally for each."""

    ids: GroupIds
    tallies: GroupTallies

    @property
    def size(self) -> int:
        return len(self.ids) + int(self.tallies.starts[-1])

    @classmethod
    def of(cls, batch: Batch) -> Self:
        assert batch.ids is not None
        keys, ids_of = batch.ids.keys()
        keys, rows = group_buckets.sorted_rows(keys, batch.positive, batch.scores, batch.weights)
        return cls(ids_of(keys)[:].copy(), rows)  # slicing drops the strings that no row uses

    def merged(self, other: "Part | None", limit: int) -> "Part":
        ids = self.ids if other is None else GroupIds.concatenate([self.ids, other.ids])
        theirs = group_buckets.empty() if other is None else other.tallies
        keys, ids_of = ids.keys()
        keys, tallies = group_buckets.merge(keys, self.tallies, theirs, limit)
        return Part(ids_of(keys), tallies)


def _stacked(parts: list[Part], new: Part, limit: int) -> list[Part]:
    """`parts` and `new` as a stack, each under half the size of the one before it.

    A merge rewrites both sides, so small parts meet each other before they meet a large one. All
    have the same kind of id, and the first is always in buckets.
    """
    if not parts:
        return [new.merged(None, limit)]
    parts, ids = parts.copy(), new.ids.like(parts[0].ids)
    if ids is not None:
        new = replace(new, ids=ids)
    # If the kept ids must change type instead, all merge now, which raises if they cannot.
    while parts and (ids is None or parts[-1].size <= 2 * new.size):
        new = parts.pop().merged(new, limit)
    return [*parts, new]


def _block_rows(parts: list[Part]) -> int:
    """How many rows to sort at a time: enough to repay a pass over all the buckets."""
    return max(_FEWEST_BLOCK_ROWS, parts[0].size if parts else 0)


class GroupBuckets(NamedTuple):
    """At most `limit` buckets for each group, as a `Summary`. Settled, it has one part or none."""

    limit: int
    parts: list[Part]
    rows: int = 0

    def block_rows(self, batch: Batch) -> int:
        return _block_rows(self.parts)

    def fitted(self, batch: Batch) -> Batch | None:
        ids = batch.ids.like(self.parts[0].ids) if self.parts and batch.ids else None
        return None if ids is None else replace(batch, ids=ids)

    def folded(self, batch: Batch) -> "GroupBuckets":
        def stack_of(share: slice) -> list[Part]:
            parts, start = self.parts if share.start == 0 else [], share.start
            while start < share.stop:
                stop = min(start + _block_rows(parts), share.stop)
                parts = _stacked(parts, Part.of(batch[start:stop]), self.limit)
                start = stop
            return parts

        parts, *others = over_rows(stack_of, len(batch))
        for part in chain(*others):
            parts = _stacked(parts, part, self.limit)
        return GroupBuckets(self.limit, parts, self.rows + len(batch))

    def merged(self, other: "GroupBuckets") -> "GroupBuckets":
        parts = self.parts
        for part in other.settled().parts:
            parts = _stacked(parts, part, self.limit)
        return GroupBuckets(self.limit, parts, self.rows + other.rows)

    def settled(self) -> "GroupBuckets":
        parts = self.parts.copy()
        while len(parts) > 1:
            parts[-2:] = [parts[-2].merged(parts[-1], self.limit)]
        return self._replace(parts=parts)

    def to_stored(self) -> dict[str, Any]:
        starts, levels, entries = self.parts[0].tallies if self.parts else group_buckets.empty()
        return {
            "ids": self.parts[0].ids.to_state() if self.parts else None,
            "sizes": np.diff(starts),
            "levels": levels.astype(np.int8),
            "buckets": np.stack(entries),
            "rows": self.rows,
        }

    def restored(self, stored: dict[str, Any]) -> "GroupBuckets":
        ids = GroupIds([]) if stored["ids"] is None else GroupIds.from_state(stored["ids"]).copy()
        tallies = stored_tallies(stored, stored["sizes"], stored["levels"], self.limit)
        if len(ids) != len(tallies.levels) or not np.diff(np.sort(ids.keys()[0])).all():
            raise ValueError("the groups do not each have one id")
        return GroupBuckets(self.limit, [Part(ids, tallies)] if len(ids) else [], stored["rows"])
