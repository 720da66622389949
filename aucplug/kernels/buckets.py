"""Fit a tally into a limited number of buckets, at the finest level that has room."""

import numpy as np

from aucplug.kernels.jit import Array, at, frozen, kernel
from aucplug.kernels.ordering import ordinal
from aucplug.kernels.tally import EXACT, Tally, bucket_key, merge

COARSEST = 63
_SLOT_BYTES = 1 << 22


@kernel
def _with_weight(entries: Tally) -> Array:
    low, _, negatives, positives = entries
    return low if len(negatives) != len(low) else low[negatives + positives > 0]


@kernel
def _finest_level(low_a: Array, low_b: Array, limit: int) -> int:
    """The finest level, short of EXACT, at which two sorted runs fill at most `limit` buckets."""
    # Neighbouring keys stay in separate buckets up to the level of their highest differing bit.
    parted_up_to = np.zeros(COARSEST + 2, np.int64)
    a = b = previous = 0
    for index in range(len(low_a) + len(low_b)):
        if b == len(low_b) or (a < len(low_a) and low_a[at(a)] <= low_b[at(b)]):
            key, a = bucket_key(low_a[at(a)], 0), a + 1
        else:
            key, b = bucket_key(low_b[at(b)], 0), b + 1
        if index and key != previous:
            differing = at(key ^ previous)
            # That bit is the float's exponent, once the bit below cannot round it up.
            parted_up_to[(ordinal(float(differing & ~(differing >> at(1)))) >> 52) - 1023] += 1
        previous = key
    level, buckets = COARSEST + 1, 1
    while level > 0 and buckets + parted_up_to[level - 1] <= limit:
        level -= 1
        buckets += parted_up_to[level]
    return min(level, COARSEST)


@kernel
def merge_to_fit(first: Tally, second: Tally, level: int, out: Tally) -> tuple[int, int]:
    """Merge at the finest level, from `level` up, that fits `out`. Returns the count and level.

    That level depends on the set of scores alone, which makes merging associative.
    """
    count = merge(first, second, level, out)
    if count < 0:
        low_a, low_b = _with_weight(first), _with_weight(second)
        level = _finest_level(low_a, low_b, len(out[0]))
        count = merge(first, second, level, out)
    return count, level


def coarse_tally(first: Tally, second: Tally, level: int, limit: int) -> tuple[Tally, int]:
    """Two tallies merged into at most `limit` buckets, and the level at which they fit."""
    room = min(limit, len(first[0]) + len(second[0]))
    low, high, negatives, positives = np.empty((4, room))
    count, level = merge_to_fit(first, second, level, (low, high, negatives, positives))
    return (low[:count], high[:count], negatives[:count], positives[:count]), level


@kernel
def _count_into(positive: Array, scores: Array, level: int, first_key: int, slots: Array) -> int:
    """Fill each slot with a bucket's low, high, negatives and positives; move the used ones up."""
    for slot in range(len(slots)):
        slots[slot, 0], slots[slot, 1], slots[slot, 2], slots[slot, 3] = np.inf, -np.inf, 0, 0
    for row in range(len(scores)):
        score = scores[row]
        entry = slots[at(bucket_key(np.float64(score), level) - first_key)]
        entry[0], entry[1] = min(entry[0], score), max(entry[1], score)
        entry[at(2 + positive[row])] += 1
    count = 0
    for slot in range(len(slots)):
        for field in range(4):
            slots[at(count), field] = slots[slot, field]
        count += slots[slot, 2] + slots[slot, 3] > 0
    return count


def counted_buckets(positive: Array, scores: Array, level: int) -> Tally | None:
    """The buckets of unweighted rows, found without sorting; None if their keys lie far apart."""
    if level == EXACT or len(scores) > 1 << 24:  # the most that float32 slots can count
        return None
    first, last = (bucket_key(float(score), level) for score in (scores.min(), scores.max()))
    if last - first >= min(2 * len(scores), _SLOT_BYTES // (4 * scores.itemsize)):
        return None
    slots = np.empty((last - first + 1, 4), scores.dtype)
    count = _count_into(frozen(positive), frozen(scores), level, first, slots)
    if count > _SLOT_BYTES // 48:
        return None
    low, high, negatives, positives = np.array(slots[:count].T, np.float64, order="C")
    return low, high, negatives, positives
