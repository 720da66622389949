"""A store of checked rows, with no slack and a cheap append."""

from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from aucplug.errors import InputError
from aucplug.inputs.batch import Batch, check_targets
from aucplug.inputs.ids import GroupIds
from aucplug.inputs.labels import Label, same_negative, stored_negative
from aucplug.kernels.jit import Array

# Small batches are joined into blocks of this size, so that array headers stay negligible.
_BLOCK_ROWS = 1 << 17
_MOST_LOOSE_BATCHES = 256


def require_same_segmenting(ours: bool, theirs: bool) -> None:
    if ours != theirs:
        raise InputError("segment was given with some rows only; pass it always or never")


class Rows(NamedTuple):
    """Rows in order of arrival."""

    grouped: bool = False
    blocks: tuple[Batch, ...] = ()  # their marks are packed, eight to a byte
    loose: tuple[Batch, ...] = ()
    rows: int = 0
    loose_rows: int = 0
    negative_label: Label | None = None

    def added(self, batch: Batch) -> "Rows":
        label = self.negative_label
        if label != batch.negative_label:
            label = same_negative(label, batch.negative_label, batch.positive)
        return self._with(batch.copy(), label)

    def merged(self, other: "Rows") -> "Rows":
        label = same_negative(self.negative_label, other.negative_label, None)
        return self._with(copy(other.batch()), label)

    def _with(self, batch: Batch, label: Label | None) -> "Rows":
        grouped, blocks, loose, rows, loose_rows, _ = self
        count = len(batch.positive)
        if count and rows:
            first = (blocks or loose)[0]
            if first.segments is not batch.segments:
                require_same_segmenting(first.segments is None, batch.segments is None)
            if first.ids is not None and batch.ids is not None:
                if (ids := batch.ids.like(first.ids)) is None:
                    # The kept ids must change type instead; joining raises if they cannot.
                    return Rows(grouped)._with(Batch.concatenate([self.batch(), batch]), label)
                batch.ids = ids
        if count:
            loose, rows, loose_rows = (*loose, batch), rows + count, loose_rows + count
        if loose_rows >= _BLOCK_ROWS:
            blocks = (*blocks, _packed(Batch.concatenate(loose)))
            return Rows(grouped, blocks, (), rows, 0, label)._with_few_words()
        if len(loose) >= _MOST_LOOSE_BATCHES:
            loose = (Batch.concatenate(loose),)
        return Rows(grouped, blocks, loose, rows, loose_rows, label)

    def _with_few_words(self) -> "Rows":
        """Blocks repeat each other's string ids; join them before that outweighs the rows."""
        first = self.blocks[0].ids
        if first is None or not first.word_count():
            return self
        later = sum(block.ids.word_count() for block in self.blocks[1:] if block.ids)
        return self.settled() if later > max(first.word_count(), self.rows // 16) else self

    def settled(self) -> "Rows":
        # Keeping the joined copy frees the pieces before a formula allocates its own memory.
        if len(self.blocks) + len(self.loose) <= 1:
            return self
        return Rows(self.grouped)._with(self.batch(), self.negative_label)

    def batch(self) -> Batch:
        """All rows as one batch, which may share the store's memory."""
        whole = Batch.concatenate([*map(_unpacked, self.blocks), *self.loose])
        label = self.negative_label
        return whole if whole.negative_label == label else replace(whole, negative_label=label)

    def describe(self) -> str:
        return f"{self.rows:,} rows"

    def to_stored(self) -> dict[str, Any]:
        return batch_to_stored(self.batch())

    def restored(self, stored: dict[str, Any]) -> "Rows":
        batch = batch_from_stored(stored)
        if len(batch) and (batch.ids is None) == self.grouped:
            raise ValueError("the rows do not suit this metric")
        return self.added(batch)


def _packed(batch: Batch) -> Batch:
    def bits(marks: Array) -> Array:
        return np.packbits(marks.T)

    known = None if batch.known is None else bits(batch.known)
    return replace(batch, positive=bits(batch.positive), known=known)


def _unpacked(block: Batch) -> Batch:
    def marks(bits: Array) -> Array:
        if bits.shape != ((block.scores.size + 7) // 8,):
            raise ValueError("labels and scores differ in length")
        flat = np.unpackbits(bits, count=block.scores.size).view(np.bool_)
        return flat.reshape(block.scores.T.shape).T

    known = None if block.known is None else marks(block.known)
    return replace(block, positive=marks(block.positive), known=known)


def batch_to_stored(batch: Batch) -> dict[str, Any]:
    """Plain arrays. The fields that only some metrics have are left out where they are empty."""
    packed = _packed(batch)
    stored = {name: getattr(packed, name) for name in ("positive", "scores", "weights")}
    stored |= {"ids": batch.ids.to_state() if batch.ids else None}
    optional = {
        "grades": batch.grades,
        "known": packed.known,
        "names": batch.names and [*batch.names],
    }
    optional["segments"] = batch.segments.to_state() if batch.segments else None
    stored |= {name: value for name, value in optional.items() if value is not None}
    return stored | {"negative_label": batch.negative_label}


def batch_from_stored(stored: dict[str, Any]) -> Batch:
    """The reverse of `batch_to_stored`, through the same checks as any input."""
    ids, segments = (
        stored.get(name) and GroupIds.from_state(stored[name]) for name in ("ids", "segments")
    )
    arrays = stored["positive"], stored["scores"], stored["weights"]
    raw = _unpacked(Batch(*arrays, ids, None, stored.get("grades"), stored.get("known")))
    shapes = {values.shape for values in (raw.weights, raw.grades) if values is not None}
    named = segments is None or (len(segments) == len(raw) and segments.columns[0].kind is str)
    if shapes - {raw.scores.shape, (len(raw),)} or not named:
        raise ValueError("the columns are inconsistent")
    columns = []
    for part in map(raw.column, range(raw.width)):
        labels = part.positive if part.grades is None else part.grades
        checked = check_targets(labels, ids, part.weights, kind="real").with_scores(part.scores)
        columns.append(replace(checked, known=part.known, segments=segments))
    names = stored.get("names") and tuple(stored["names"])
    batch = columns[0] if raw.scores.ndim == 1 else Batch.side_by_side(columns, names)
    return replace(batch, negative_label=stored_negative(stored))
