"""The forms that a stream's rows take: which of them can be joined, and how they are stored."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from aucplug.inputs.batch import Batch
from aucplug.state.base import State
from aucplug.state.rows import batch_from_stored, batch_to_stored

_NO_TOP_BIT = np.zeros(1, np.uint64)


class Compatibility(NamedTuple):
    """A few rows of each form that a stream has had: its labels, columns and kinds of id.

    A window keeps its rows apart until `compute`, when an error would come too late. So the first
    batch of each form is tried on a state that holds the rows kept here.
    """

    empty: State
    examples: dict[Hashable, Batch]

    def admitted(self, batch: Batch) -> "Compatibility":
        """With the form of `batch` too; or raise the metric's own error."""
        shape, rows = batch.scores.shape, [0]
        if not shape[0]:
            return self
        form: tuple[Any, ...] = batch.negative_label, shape[1:], batch.names
        for column in () if batch.ids is None else batch.ids.columns:
            # Signed and unsigned ids join only while one side leaves the top bit clear.
            bits = column.values.view(np.uint64) if column.words is None else _NO_TOP_BIT
            rows.append(int(bits.argmax()))
            form += column.kind, int(bits[rows[-1]]) >> 63
        if form in self.examples:
            return self
        trial = self.empty
        for part in (*self.examples.values(), batch):
            trial = trial.added(part)
        return Compatibility(self.empty, self.examples | {form: batch[np.array(rows)].copy()})


def rows_to_stored(batch: Batch) -> list[dict[str, Any]]:
    return [batch_to_stored(batch)]


def rows_from_stored(stored: list[dict[str, Any]]) -> Batch:
    """The reverse of `rows_to_stored`. Format 1 has a part for each column of scores."""
    first, *others = map(batch_from_stored, stored)
    if not others:
        return first
    columns = [replace(first, positive=part.positive, scores=part.scores) for part in others]
    return Batch.side_by_side([first, *columns], None)
