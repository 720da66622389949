"""Number byte strings by their content. A hash only finds candidates; the bytes decide."""

import numpy as np

from aucplug.kernels.grouping import mix
from aucplug.kernels.jit import Array, at, frozen, kernel

# Strings are read eight bytes at a time, so every buffer ends with this much slack.
PADDING = 8
_BLOCK = 256


def _eights(data: Array) -> Array:
    """Item `i` is the eight bytes from byte `i` on."""
    return np.ndarray(len(data) - 7, "<u8", data, strides=(1,))


@kernel
def _piece(eight: int, left: int) -> int:
    """The next eight bytes of a string that has `left` more, with those past its end as zeros."""
    return eight & (at(0xFFFFFFFFFFFFFFFF) >> at(64 - 8 * min(left, 8)))  # type: ignore[no-any-return]


@kernel
def _grown(slots: Array) -> Array:
    larger = np.zeros(4 * len(slots), np.uint64)
    mask = at(len(larger) - 1)
    for entry in slots:
        if entry != 0:
            slot = (entry >> at(32)) & mask
            while larger[slot] != 0:
                slot = (slot + at(1)) & mask
            larger[slot] = entry
    return larger


@kernel
def _hash_block(source: tuple[Array, Array, Array], first_row: int, tags: Array) -> None:
    eights, starts, stops = source
    for index in range(min(len(tags), len(starts) - first_row)):
        start = starts[at(first_row + index)]
        length = stops[at(first_row + index)] - start
        digest, done = at(length), 0
        while done < length:
            digest = mix(digest * at(31) + _piece(eights[at(start + done)], length - done))
            done += 8
        tags[index] = digest >> at(32)


@kernel
def _warm(tags: Array, slots: Array, offsets: Array, known: Array, scratch: Array) -> None:
    """Read what the look-ups of `tags` will need, step by step, so that cache misses overlap."""
    for index in range(len(tags)):
        scratch[index] = slots[tags[index] & at(len(slots) - 1)] & at(0xFFFFFFFF)
    for index in range(len(tags)):
        scratch[index] = offsets[max(scratch[index], at(1)) - at(1)]
    for index in range(len(tags)):
        scratch[index] = known[scratch[index]]


@kernel
def _intern_until_full(
    source: tuple[Array, Array, Array],
    out: tuple[Array, Array, Array],
    slots: Array,
    scratch: Array,
    first_row: int,
    count: int,
) -> tuple[int, int]:
    eights, starts, stops = source
    known, offsets, codes = out
    mask = at(len(slots) - 1)
    tags = np.zeros(_BLOCK, np.uint64)
    for row in range(first_row, len(starts)):
        if (row - first_row) % _BLOCK == 0:
            _hash_block(source, row, tags)
            _warm(tags, slots, offsets, known, scratch)
        start = starts[at(row)]
        length = stops[at(row)] - start
        # A slot holds half of the hash above the string's number plus one.
        tag = tags[at(row - first_row) % at(_BLOCK)]
        slot = tag & mask
        while slots[slot] != 0:
            if slots[slot] >> at(32) == tag:
                code = np.int64(slots[slot] & at(0xFFFFFFFF)) - 1
                other = offsets[at(code)]
                same, done = offsets[at(code + 1)] - other == length, 0
                while same and done < length:
                    differing = eights[at(start + done)] ^ known[at(other + done)]
                    same, done = _piece(differing, length - done) == 0, done + 8
                if same:
                    break
            slot = (slot + at(1)) & mask
        if slots[slot] == 0:
            if 2 * count >= len(slots):
                return row, count
            for done in range(0, length, 8):
                known[at(offsets[count] + done)] = eights[at(start + done)]
            offsets[count + 1] = offsets[count] + length
            count += 1
            slots[slot] = (tag << at(32)) | at(count)
        codes[at(row)] = (slots[slot] & at(0xFFFFFFFF)) - at(1)
    return len(starts), count


def intern(data: Array, starts: Array, stops: Array, room: int) -> tuple[Array, Array, Array]:
    """Number the strings `data[start:stop]` in order of appearance.

    `data` is padded, and the distinct strings take at most `room` bytes. Returns each string's
    number, and the distinct strings as padded bytes and offsets.
    """
    rows = len(starts)
    known = np.empty(room + PADDING + 1, np.uint8)
    offsets, codes = np.empty(rows + 1, np.int64), np.empty(rows, np.int32)
    offsets[0] = row = count = 0
    source = frozen(_eights(data)), frozen(starts), frozen(stops)
    out = _eights(known), offsets, codes
    slots = np.zeros(1 << min(rows.bit_length() + 1, 16), np.uint64)
    while True:
        row, count = _intern_until_full(source, out, slots, np.empty(_BLOCK, np.uint64), row, count)
        if row == rows:
            break
        slots = _grown(slots)
    used = int(offsets[count])
    known[used : used + PADDING] = 0
    return codes, known[: used + PADDING].copy(), offsets[: count + 1].copy()
