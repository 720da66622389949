"""Cut rows by column and segment, or by a hash that is the same in every process."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from aucplug.inputs.batch import Batch
from aucplug.inputs.id_columns import IdColumn
from aucplug.inputs.ids import GroupIds
from aucplug.kernels.grouping import mix
from aucplug.kernels.jit import Array, at, frozen, kernel
from aucplug.kernels.partition import Partition

# The same rows under each score.
Scored = list[Batch]
# The name of a segment, or None for all rows, and the number of a task or class.
Cell = tuple[str | None, int]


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
    return (hashes % np.uint64(parts)).astype(np.uint32)


def cut(rows: Scored, codes: Array, count: int) -> Iterator[tuple[int, Scored]]:
    """The rows of each code that has any, in their own order."""
    partition = Partition(codes.astype(np.uint32, copy=False), count)
    first, others = rows[0].map(partition), [partition(other.scores) for other in rows[1:]]
    for code in np.flatnonzero(np.diff(partition.starts)).tolist():
        span = slice(*partition.starts[code : code + 2])
        part = first[span]
        yield code, [part, *(replace(part, scores=scores[span]) for scores in others)]


def joined(parts: list[Scored]) -> Scored:
    first = Batch.concatenate([rows[0] for rows in parts])
    others = [*zip(*parts, strict=True)][1:]
    return [first, *(replace(first, scores=np.concatenate([b.scores for b in o])) for o in others)]


def without(rows: Scored, *fields: str) -> Scored:
    return [replace(batch, **dict.fromkeys(fields)) for batch in rows]  # type: ignore[arg-type]


def each_segment(rows: Scored, overall: bool) -> Iterator[tuple[str | None, Scored]]:
    """Under None all the rows, if that is wanted or they have no segments; then each segment's."""
    segments, rows = rows[0].segments, without(rows, "segments")
    if overall or segments is None:
        yield None, rows
    if segments is not None:
        codes, words = segments.columns[0]
        assert words is not None
        names = words.decode(np.arange(len(words)))
        yield from ((names[code], part) for code, part in cut(rows, codes, len(names)))
