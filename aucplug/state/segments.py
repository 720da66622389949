"""Some states for all the rows, and the same again for each named segment."""

from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from aucplug.errors import InputError
from aucplug.inputs.batch import Batch
from aucplug.inputs.categories import text_order
from aucplug.kernels.partition import Partition
from aucplug.state.base import State
from aucplug.state.rows import require_same_segmenting

MOST_SEGMENTS = 10_000


def each_segment(batch: Batch) -> dict[str, Batch]:
    """The rows of each segment that has any, in order of name."""
    if batch.segments is None:
        return {}
    codes, words = batch.segments.columns[0]
    assert words is not None
    names, partition = words.decode(np.arange(len(words))).tolist(), Partition(codes, len(words))
    moved = replace(batch, segments=None).map(partition)
    spans = [slice(*ends) for ends in pairwise(partition.starts.tolist())]
    return {
        names[index]: moved.part(spans[index])
        for index in text_order(names)
        if spans[index].stop > spans[index].start
    }


class Segments(NamedTuple):
    """Under None the states of all rows, and under each segment's name those of its rows."""

    empty: tuple[State, ...]
    grouped: tuple[bool, ...]  # which of them take ids
    cells: dict[str | None, tuple[State, ...]]

    def _with(self, step: str, more: dict[str | None, Any]) -> "Segments":
        if self.cells and more:
            require_same_segmenting(len(self.cells) > 1, len(more) > 1)
        cells = self.cells.copy()
        for name, parts in more.items():
            pairs = zip(cells.get(name, self.empty), parts, strict=True)
            cells[name] = tuple(getattr(state, step)(part) for state, part in pairs)
        if len(cells) > MOST_SEGMENTS + 1:
            raise InputError(f"segment has over {MOST_SEGMENTS:,} distinct values; coarsen it")
        return self._replace(cells=cells)

    def added(self, batch: Batch) -> "Segments":
        if not len(batch):
            return self
        parts: dict[str | None, Batch] = {None: replace(batch, segments=None)}
        parts |= each_segment(batch).items()
        return self._with(
            "added",
            {
                name: [part if grouped else replace(part, ids=None) for grouped in self.grouped]
                for name, part in parts.items()
            },
        )

    def merged(self, other: "Segments") -> "Segments":
        return self._with("merged", other.cells)

    def settled(self) -> "Segments":
        names = [name for name in self.cells if name is not None]
        order = [None, *(names[index] for index in text_order(names))] if self.cells else []
        return self._replace(cells={n: tuple(s.settled() for s in self.cells[n]) for n in order})

    def describe(self) -> str:
        return self.cells.get(None, self.empty)[0].describe()

    def to_stored(self) -> dict[str, Any]:
        return {"cells": [[n, [s.to_stored() for s in states]] for n, states in self.cells.items()]}

    def restored(self, stored: dict[str, Any]) -> "Segments":
        names = [name for name, _ in stored["cells"]]
        if names[:1] not in ([], [None]) or not all(isinstance(name, str) for name in names[1:]):
            raise ValueError("the segments are inconsistent")
        return self._with("restored", dict(stored["cells"]))
