"""Find the marked rows of a boolean column."""

import numpy as np

from aucplug.kernels.jit import Array, at, kernel
from aucplug.kernels.ordering import ordinal
from aucplug.kernels.threads import over_chunks

_FEWEST_TO_PACK = 1 << 14


@kernel
def _set_bits(words: Array, out: Array) -> None:
    count = 0
    for index in range(len(words)):
        word = words[index]
        while word:
            rest = word & (word - at(1))
            out[at(count)] = 64 * index + (ordinal(float(word ^ rest)) >> 52) - 1023
            word, count = rest, count + 1


def marked_rows(marks: Array) -> Array:
    """`np.flatnonzero`, which takes four times as long where a few rows in a hundred are marked."""
    if len(marks) < _FEWEST_TO_PACK or 10 * (count := np.count_nonzero(marks)) > len(marks):
        return marks.nonzero()[0]
    bits, rows = np.packbits(marks, bitorder="little"), np.empty(count, np.intp)
    _set_bits(np.append(bits, np.zeros(-len(bits) % 8, np.uint8)).view("<u8"), rows)
    return rows


def one_class(marks: Array, values: Array, side: bool) -> Array:
    """`values[marks == side]`, on several threads."""

    def pick(part: slice) -> Array:
        return values[part].take(marked_rows(marks[part] if side else ~marks[part]))

    return np.concatenate(over_chunks(pick, len(values)))
