"""Cut rows into a few parts, each in the order in which its rows came."""

import numpy as np

from aucplug.kernels.grouping import number_keys_into
from aucplug.kernels.jit import Array, at, frozen, kernel
from aucplug.kernels.threads import run, spans, thread_count


def number_keys(keys: Array, limit: int) -> tuple[Array, Array] | None:
    """Each key's number in order of appearance, and the distinct keys; None past `limit`."""
    codes, room, count = np.empty(len(keys), np.uint32), 64, -1
    while count < 0 and room <= max(limit, 64):
        room *= 16
        distinct = np.empty(room, np.int64)
        count = number_keys_into(frozen(keys), codes, distinct)
    return (codes, distinct[:count]) if 0 <= count <= limit else None


@kernel
def _count(codes: Array, counts: Array) -> None:
    for code in codes:
        counts[at(code)] += 1


@kernel
def _scatter(codes: Array, values: Array, cursors: Array, out: Array) -> None:
    for row in range(len(codes)):
        part = at(codes[row])
        out[at(cursors[part])] = values[row]
        cursors[part] += 1


class Partition:
    """Moves any column so that part `p` lies from `starts[p]` to `starts[p + 1]`."""

    def __init__(self, codes: Array, parts: int) -> None:
        self._codes = frozen(codes)
        self._shares = spans(len(codes), thread_count(len(codes)))
        threads = len(self._shares)
        counts = np.zeros((threads, parts), np.int64)
        run(lambda i: _count(self._codes[self._shares[i]], counts[i]), range(threads), threads)
        # Within a part, each thread writes after the one before it.
        self._cursors = counts.T.cumsum().reshape(parts, threads).T - counts
        self.starts = np.append(self._cursors[0], len(codes))

    def __call__(self, values: Array) -> Array:
        if values.ndim > 1:
            return values[self(np.arange(len(values)))]
        out, raw = np.empty(len(values), values.dtype), f"u{values.itemsize}"
        source = frozen(np.ascontiguousarray(values).view(raw))

        def move(thread: int) -> None:
            share = self._shares[thread]
            _scatter(self._codes[share], source[share], self._cursors[thread].copy(), out.view(raw))

        run(move, range(len(self._shares)), len(self._shares))
        return out
