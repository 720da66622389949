"""A fast argsort: pack each score with its row number into 64 bits, and sort those."""

import numpy as np

from aucplug.kernels.jit import Array, at, frozen, kernel
from aucplug.kernels.threads import over_rows, run, thread_count

# Below this, packing costs more than NumPy's argsort.
_FEWEST_TO_PACK = 2048


@kernel
def ordinal(score: float) -> int:
    """An integer that orders as the score does, with -0.0 equal to 0.0."""
    bits = np.float64(score).view(np.int64)
    return -(bits & 0x7FFFFFFFFFFFFFFF) if bits < 0 else bits  # type: ignore[return-value]


@kernel
def _pack(scores: Array, out: Array, first_row: int, lowest: int, drop: int, row_bits: int) -> None:
    for index in range(len(scores)):
        key = (at(ordinal(scores[index])) - at(lowest)) >> at(drop)
        out[index] = (key << at(row_bits)) | at(first_row + index)


@kernel
def _look_up(scores: Array, packed: Array, row_mask: int, out: Array) -> None:
    for index in range(len(packed)):
        out[index] = scores[packed[index] & at(row_mask)]


@kernel
def _take(values: Array, rows: Array, out: Array) -> None:
    for index in range(len(rows)):
        out[index] = values[at(rows[index])]


def take(values: Array, rows: Array) -> Array:
    """`values[rows]` for rows known to be in range, on several threads."""
    out = np.empty(len(rows), values.dtype)
    over_rows(lambda part: _take(frozen(values), rows[part], out[part]), len(rows))
    return out


def sort_in_place(values: Array, threads: int = 0) -> None:
    """`values.sort()`, on several threads."""
    threads = threads or thread_count(len(values))
    if threads == 1:
        values.sort()
        return
    # One cut at a time: NumPy vectorises a partition only around a single position.
    cut = len(values) * (threads // 2) // threads
    values.partition(cut)
    halves = [(values[:cut], threads // 2), (values[cut:], threads - threads // 2)]
    run(lambda half: sort_in_place(*half), halves, 2)


def sort_order(scores: Array) -> tuple[Array, Array]:
    """The rows in ascending order of score, and their scores in that order as float64."""
    rows = len(scores)
    if rows < _FEWEST_TO_PACK:
        order = scores.argsort()
        return order, scores[order].astype(np.float64, copy=False)
    scores = frozen(scores)
    row_bits = rows.bit_length()
    row_mask = (1 << row_bits) - 1
    lowest, highest = ordinal(float(scores.min())), ordinal(float(scores.max()))
    drop = max(0, (highest - lowest).bit_length() + row_bits - 64)
    packed, ranked = np.empty(rows, np.uint64), np.empty(rows)
    over_rows(lambda p: _pack(scores[p], packed[p], p.start, lowest, drop, row_bits), rows)
    sort_in_place(packed)
    over_rows(lambda part: _look_up(scores, packed[part], row_mask, ranked[part]), rows)
    # Widening a float32 leaves its 29 lowest bits empty, so dropping those loses nothing.
    if drop > (29 if scores.itemsize == 4 else 0):
        _settle_close_scores(packed, ranked, np.uint64(row_mask))
    over_rows(lambda part: np.bitwise_and(packed[part], row_mask, out=packed[part]), rows)
    return packed.view(np.int64), ranked


def _settle_close_scores(packed: Array, ranked: Array, row_mask: np.uint64) -> None:
    """Sort the stretches whose scores differ only in the bits that packing dropped."""
    keys = packed[np.flatnonzero(ranked[1:] < ranked[:-1])] & ~row_mask
    if len(keys):
        keys = keys[np.append(True, keys[1:] != keys[:-1])]
        starts = packed.searchsorted(keys)
        sizes = packed.searchsorted(keys | row_mask, "right") - starts
        places = np.repeat(starts - (sizes.cumsum() - sizes), sizes) + np.arange(sizes.sum())
        sources = places[ranked[places].argsort()]
        packed[places], ranked[places] = packed[sources], ranked[sources]
