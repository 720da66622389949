"""A growing store of checked rows, with no slack and a cheap append."""

from dataclasses import replace

import numpy as np

from aucplug.inputs.batch import Batch
from aucplug.inputs.ids import GroupIds
from aucplug.inputs.labels import Label, same_negative

# Small batches are joined into blocks of this size, so that array headers stay negligible.
_BLOCK_ROWS = 1 << 17
_MOST_LOOSE_BATCHES = 256


class Rows:
    """Rows in order of arrival. A refused batch leaves the store as it was."""

    def __init__(self) -> None:
        self.negative_label: Label | None = None
        self._id_sample: GroupIds | None = None
        self._clear()

    def _clear(self) -> None:
        self._blocks: list[Batch] = []  # their labels are packed, eight to a byte
        self._loose: list[Batch] = []
        self._count = self._loose_count = self._new_words = 0

    def __len__(self) -> int:
        return self._count

    def admit(self, batch: Batch, merging: bool = False) -> None:
        """Hold `batch` to the two labels of all earlier rows, without keeping its rows."""
        self.negative_label = self._label_with(batch, merging)

    def _label_with(self, batch: Batch, merging: bool) -> Label | None:
        positive = None if merging else batch.positive
        return same_negative(self.negative_label, batch.negative_label, positive)

    def add(self, batch: Batch, merging: bool = False) -> None:
        """Keep a copy of `batch`."""
        label = self._label_with(batch, merging)
        if len(batch.positive):
            batch = batch.copy()
            if batch.ids is not None:
                batch = self._with_one_kind_of_id(batch, batch.ids)
            self._append(batch)
        self.negative_label = label

    def _with_one_kind_of_id(self, batch: Batch, ids: GroupIds) -> Batch:
        if self._id_sample is not None:
            batch.ids = ids.like(self._id_sample)
            if batch.ids is not None:
                return batch
            # The kept ids must change type instead; joining raises if they cannot.
            batch.ids = ids
            batch = Batch.concatenate([self.batch(), batch])
            self._clear()
        assert batch.ids is not None
        self._id_sample = batch.ids[:1].copy()
        return batch

    def _append(self, batch: Batch) -> None:
        rows = len(batch.positive)
        self._loose.append(batch)
        self._count += rows
        self._loose_count += rows
        if self._loose_count >= _BLOCK_ROWS:
            block = Batch.concatenate(self._loose)
            self._blocks.append(_packed(block))
            self._loose, self._loose_count = [], 0
            if block.ids is not None and len(self._blocks) > 1:
                self._limit_dictionaries(block.ids)
        elif len(self._loose) >= _MOST_LOOSE_BATCHES:
            self._loose = [Batch.concatenate(self._loose)]

    def _limit_dictionaries(self, newest: GroupIds) -> None:
        """Blocks repeat each other's string ids; join them before that outweighs the rows."""
        oldest = self._blocks[0].ids
        assert oldest is not None
        self._new_words += newest.word_count()
        if self._new_words > max(oldest.word_count(), self._count // 16):
            self.batch()

    def batch(self) -> Batch:
        """All rows as one batch, which shares the store's memory."""
        whole = Batch.concatenate([*map(_unpacked, self._blocks), *self._loose])
        whole = replace(whole, negative_label=self.negative_label)
        # Keeping the joined copy frees the pieces before the caller allocates its own memory.
        if len(whole) >= _BLOCK_ROWS:
            self._blocks, self._loose, self._loose_count = [_packed(whole)], [], 0
        elif len(whole):
            self._loose = [whole]
        self._new_words = 0
        return whole

    def drain(self) -> Batch:
        """Hand over all rows. Later ones must still have the same labels."""
        whole = self.batch()
        self._clear()
        self._id_sample = None
        return whole


def _packed(batch: Batch) -> Batch:
    return replace(batch, positive=np.packbits(batch.positive))


def _unpacked(block: Batch) -> Batch:
    bits = np.unpackbits(block.positive, count=len(block.scores))
    return replace(block, positive=bits.view(np.bool_))
