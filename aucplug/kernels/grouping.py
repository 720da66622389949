"""Bring each group's rows together, negatives first, without a global sort."""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from aucplug.kernels.instructions import prefetch
from aucplug.kernels.jit import Array, at, frozen, kernel
from aucplug.kernels.marks import marked_rows
from aucplug.kernels.ordering import sort_in_place, take
from aucplug.kernels.threads import over_chunks, run, spans, thread_count

# A part of about this many rows is grouped inside the processor's cache.
_PART_ROWS = 1 << 15
# More parts than this, and scattering rows to them misses the cache instead.
_MOST_PART_BITS = 10
_ROUND_ROWS, _MOST_ROUNDS = 1 << 22, 3
_PROBE_ROWS = 4096
_BLOCK = 512


class Groups(NamedTuple):
    """Group `g` has negatives from `edges[2g]` and positives from `edges[2g+1]` to the next."""

    keys: Array
    edges: Array


@kernel
def mix_upward(key: int) -> int:
    """The first half of `mix`, which is enough for a hash's top bits."""
    bits = at(key)
    return (bits ^ (bits >> at(32))) * at(0x9E3779B97F4A7C15)  # type: ignore[no-any-return]


@kernel
def mix(key: int) -> int:
    """Spread every bit of `key` over the hash, so that patterned ids do not crowd together."""
    bits = mix_upward(key)
    bits = (bits ^ (bits >> at(29))) * at(0xBF58476D1CE4E5B9)
    return bits ^ (bits >> at(32))  # type: ignore[no-any-return]


@kernel
def _find_parts(keys: Array, bits: int, parts: Array) -> None:
    for row in range(len(keys)):
        parts[row] = mix_upward(keys[row]) >> at(64 - bits)


@kernel
def _count_parts(keys: Array, bits: int) -> Array:
    counts, parts = np.zeros(1 << bits, np.int64), np.empty(_BLOCK, at)
    for start in range(0, len(keys), _BLOCK):
        _find_parts(keys[start : start + _BLOCK], bits, parts)
        for part in parts[: len(keys) - start]:
            counts[part] += 1
    return counts


@kernel
def _scatter(
    rows: tuple[Array, Array, Array],
    bits: int,
    first_part: int,
    cursors: Array,
    out: tuple[Array, Array, Array],
) -> None:
    """Move the rows of the parts from `first_part` on, as many as there are `cursors`."""
    keys, positive, values = rows
    out_keys, out_positive, out_values = out
    parts, chosen = np.empty(_BLOCK, at), np.empty(_BLOCK, at)
    for start in range(0, len(keys), _BLOCK):
        _find_parts(keys[start : start + _BLOCK], bits, parts)
        count = 0
        for index in range(min(_BLOCK, len(keys) - start)):
            chosen[at(count)] = index
            count += parts[index] - at(first_part) < at(len(cursors))
        for index in chosen[:count]:
            row, part = at(start) + index, parts[index] - at(first_part)
            place = at(cursors[part])
            cursors[part] += 1
            out_keys[place] = keys[row]
            out_positive[place] = positive[row]
            out_values[place] = values[row]
            # The processor cannot follow this many streams by itself.
            prefetch(out_keys, place + at(8))
            prefetch(out_positive, place + at(32))
            prefetch(out_values, place + at(16))
            prefetch(keys, row + at(_BLOCK))
            prefetch(positive, row + at(_BLOCK))
            prefetch(values, row + at(_BLOCK))


@kernel
def number_keys_into(keys: Array, codes: Array, distinct: Array) -> int:
    """Number the keys in order of appearance. Returns how many, or -1 if `distinct` is full."""
    slots = np.zeros(4 * len(distinct), np.uint32)
    mask, count = at(len(slots) - 1), 0
    for row in range(len(keys)):
        key = keys[row]
        slot = mix(key) & mask
        while slots[slot] != 0 and distinct[at(slots[slot] - 1)] != key:
            slot = (slot + at(1)) & mask
        if slots[slot] == 0:
            if count == len(distinct):
                return -1
            distinct[count] = key
            count += 1
            slots[slot] = count
        codes[row] = slots[slot] - 1
    return count


@kernel
def _group_part(keys: Array, positive: Array, values: Array, out: Array) -> tuple[Array, Array]:
    """Count-sort `values` into `out`. Returns the keys, and where each class of each one ends."""
    codes = np.empty(len(keys), np.uint32)
    room, count = 256, -1
    while count < 0:
        room *= 16
        distinct = np.empty(room, np.int64)
        count = number_keys_into(keys, codes, distinct)
    cursors = np.zeros(2 * count, np.int64)
    for row in range(len(keys)):
        codes[row] = 2 * codes[row] + positive[row]
        cursors[codes[row]] += 1
    start = 0
    for side in range(len(cursors)):
        cursors[side], start = start, start + cursors[side]
    for row in range(len(keys)):
        out[at(cursors[codes[row]])] = values[row]
        cursors[codes[row]] += 1
    return distinct[:count].copy(), cursors


@kernel
def _split_runs(positives: Array, first: int, values: Array, edges: Array) -> None:
    """Swap each run's `positives`, counted from row `first`, to its end, and note their edge."""
    left = len(positives)
    for side in range(len(edges) - 2, 0, -2):
        middle = edges[side + 1]
        while left and first + positives[at(left - 1)] >= edges[side - 1]:
            left, middle = left - 1, middle - 1
            row = at(first + positives[at(left)])
            values[row], values[at(middle)] = values[at(middle)], values[row]
        edges[side] = middle


def group_spans(edges: Array, threads: int) -> list[tuple[int, int]]:
    """Cut the groups into one range per thread, with about the same number of rows in each."""
    count = len(edges) // 2
    if threads == 1:
        return [(0, count)]
    cuts = [bisect_left(edges[::2], part.start) for part in spans(int(edges[-1]), threads)]
    return list(zip(cuts, [*cuts[1:], count], strict=True))


def _runs(keys: Array, rows: slice) -> tuple[Array, Array]:
    """Those of the rows whose key differs from the one before, and their keys."""
    first, marks = max(rows.start, 1), np.ones(rows.stop - rows.start, np.bool_)
    np.not_equal(
        keys[first : rows.stop], keys[first - 1 : rows.stop - 1], marks[first - rows.start :]
    )
    starts = marked_rows(marks) + rows.start
    return starts, keys.take(starts)


def whole_runs(keys: Array) -> list[Array]:
    """Where each group starts, a chunk at a time; nothing unless each one's rows stand together."""
    # A look at the first rows spares shuffled input the full search.
    if len(keys) > _PROBE_ROWS and not whole_runs(keys[:_PROBE_ROWS]):
        return []
    found = over_chunks(lambda rows: _runs(keys, rows), len(keys))
    if sum(len(starts) for starts, _ in found) > 0.9 * len(keys):
        return []  # shuffled, or groups so small that hashing them is as quick
    heads = np.concatenate([own for _, own in found])
    if not (heads[1:] > heads[:-1]).all():
        sort_in_place(heads)
        if (heads[1:] == heads[:-1]).any():
            return []
    return [starts for starts, _ in found if len(starts)]


def _hash_groups(keys: Array, positive: Array, values: Array, out: Array) -> Groups:
    rows, threads = len(keys), thread_count(len(keys))
    bits = min((rows // (2 * _PART_ROWS)).bit_length(), _MOST_PART_BITS)
    if bits == 0:
        distinct, ends = _group_part(keys, positive, values, out)
        return Groups(distinct, np.concatenate([[0], ends]))

    shares = spans(rows, threads)
    counts = np.array(run(lambda share: _count_parts(keys[share], bits), shares, threads))
    # Within a part, each thread writes after the one before it.
    cursors = (counts.T.cumsum().reshape(-1, threads).T - counts).copy()
    starts = [*cursors[0].tolist(), rows]
    # Another pass over the keys costs less than fresh memory for them all.
    rounds = spans(1 << bits, min(rows // _ROUND_ROWS + 1, _MOST_ROUNDS))
    room = max(starts[parts.stop] - starts[parts.start] for parts in rounds)
    parted_keys, parted_positive = np.empty(room, np.int64), np.empty(room, np.bool_)

    def group_round(parts: slice) -> list[tuple[Array, Array]]:
        first = starts[parts.start]
        parted = parted_keys, parted_positive, out[first:]

        def scatter(thread: int) -> None:
            share, own = shares[thread], cursors[thread, parts] - first
            _scatter((keys[share], positive[share], values[share]), bits, parts.start, own, parted)

        def group(number: int) -> tuple[Array, Array]:
            part = slice(starts[number] - first, starts[number + 1] - first)
            columns = parted[0][part], parted[1][part], parted[2][part].copy()
            distinct, ends = _group_part(*map(frozen, columns), parted[2][part])  # type: ignore[call-arg]
            return distinct, np.add(ends, starts[number], out=ends)

        run(scatter, range(threads), threads)
        return run(group, range(parts.start, parts.stop), threads)

    found = [part for parts in rounds for part in group_round(parts)]
    parted_keys = parted_positive = out  # frees them before the groups are joined
    all_keys, all_ends = zip(*found, strict=True)
    return Groups(np.concatenate(all_keys), np.concatenate([[0], *all_ends]))


def arrange(
    keys: Array, positive: Array, values: Array, starts: Array | None = None
) -> tuple[Groups, Array]:
    """The groups of one or more rows, and a copy of `values` in their order.

    `values` has items of 4 or 8 bytes: the scores, or row numbers to arrange any column by.
    `starts` spares the search for `whole_runs`, where those are known.
    """
    arranged = np.empty(len(values), values.dtype)
    raw = f"u{values.itemsize}"
    keys, positive, values = frozen(keys), frozen(positive), frozen(values.view(raw))
    out = arranged.view(raw)
    if starts is None:
        # A few rows are hashed sooner than they are searched.
        if len(keys) <= _PROBE_ROWS or not (found := whole_runs(keys)):
            return _hash_groups(keys, positive, values, out), arranged
        starts = np.concatenate(found)
    edges = np.empty(2 * len(starts) + 1, np.int64)
    edges[:-1:2], edges[-1] = starts, len(keys)

    def split(span: tuple[int, int]) -> None:
        own = edges[2 * span[0] : 2 * span[1] + 1]
        rows = slice(own[0], own[-1])
        out[rows] = values[rows]
        _split_runs(marked_rows(positive[rows]), rows.start, out, own)

    # Short spans stay in the cache between the copy and the swaps.
    run(split, group_spans(edges, len(keys) // (8 * _PART_ROWS) + 1), thread_count(len(keys)))
    return Groups(take(keys, starts), edges), arranged


def arrange_rows(keys: Array, positive: Array, starts: Array | None = None) -> tuple[Groups, Array]:
    """The groups, and the row numbers in their order."""
    kind = np.uint32 if len(keys) < 1 << 32 else np.uint64
    return arrange(keys, positive, np.arange(len(keys), dtype=kind), starts)
