"""Grouped metrics: send each group to one part, finish it there, and add the totals."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from aucplug.inputs.batch import Batch
from aucplug.inputs.id_columns import IdColumn
from aucplug.inputs.ids import GroupIds
from aucplug.kernels.grouping import mix
from aucplug.kernels.jit import Array, at, frozen, kernel
from aucplug.metrics.grouped import GroupMetric
from aucplug.views.group_means import GroupTotals
from aucplug.views.rows import RowView


@kernel
def _hash_words(data: Array, offsets: Array) -> Array:
    hashes = np.empty(len(offsets) - 1, np.uint64)
    for word in range(len(hashes)):
        digest = at(0xCBF29CE484222325)  # FNV-1a
        for position in range(offsets[word], offsets[word + 1]):
            digest = (digest ^ at(data[at(position)])) * at(0x100000001B3)
        hashes[word] = digest
    return hashes


@kernel
def _stir(hashes: Array, values: Array) -> None:
    for row in range(len(hashes)):
        # Mixed twice: grouping inside a part mixes once, and needs its ids spread out afresh.
        hashes[row] = mix(mix(hashes[row] + values[row]))


def _stable_bits(column: IdColumn) -> Array:
    """Bits that depend on the real id alone, not on a chunk's dictionary or unit of time."""
    values, words = column
    if words is not None:
        return _hash_words(frozen(words.data), frozen(words.offsets))[values]
    if values.dtype.kind in "mM":
        values = values.astype(f"{values.dtype.kind}8[us]")
    return values.view(np.uint64)


def part_of(ids: GroupIds, parts: int) -> Array:
    """Each row's part, the same in every process. Ids that collide only share a worker."""
    hashes = np.zeros(len(ids), np.uint64)
    for column in ids.columns:
        _stir(hashes, frozen(_stable_bits(column)))
    # The narrowest type, since NumPy sorts up to 16 bits in linear time.
    return (hashes % np.uint64(parts)).astype(np.min_scalar_type(parts))


@dataclass(frozen=True)
class ByGroup:
    """The shuffle of a metric that is a mean over groups."""

    metric: GroupMetric
    parts: int

    def split(self, batch: Batch) -> Iterator[tuple[int, Batch]]:
        assert batch.ids is not None
        parts = part_of(batch.ids, self.parts)
        order = parts.argsort(kind="stable")
        for part, (start, stop) in enumerate(pairwise([0, *np.bincount(parts).cumsum()])):
            if stop > start:
                yield part, batch[order[start:stop]]

    def finish(self, blocks: Iterable[Batch]) -> GroupTotals:
        batch = Batch.concatenate(list(blocks))
        return self.metric.each_group(RowView(batch)).totals()

    def value(self, results: list[GroupTotals]) -> float:
        return sum(results, GroupTotals()).mean()
