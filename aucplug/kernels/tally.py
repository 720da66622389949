"""Tallies: the negative and positive weight along the sorted scores, and their arithmetic.

A tally is four float64 arrays, `(low, high, negatives, positives)`: each entry holds the weight
of the scores from `low` to `high`. Sorted rows, the exact table of distinct scores and a set of
buckets are all tallies, so one merge and one area serve them all. On input to `merge`, a weight
array of length 1 stands for that weight in every entry.
"""

import math

import numpy as np

from aucplug.kernels.jit import Array, at, frozen, kernel
from aucplug.kernels.ordering import ordinal, sort_order
from aucplug.kernels.pairs import sorted_classes
from aucplug.kernels.threads import over_rows

Tally = tuple[Array, Array, Array, Array]

# A level is the number of low bits that bucket keys lose. At EXACT each score is its own bucket.
EXACT = -1
_BLOCK = 512
# Scaling up by this keeps the smallest weight from underflow, and the largest from overflow.
HEADROOM = 2.0**53
_HALF, _ONE = 0x3FE0000000000000, 0x3FF0000000000000


def empty() -> Tally:
    return np.empty(0), np.empty(0), np.empty(0), np.empty(0)


@kernel
def add(total: float, lost: float, value: float) -> tuple[float, float]:
    """Add a non-negative value to a running sum, and keep what rounding loses (Dekker's sum).

    The loss is exact unless `value` exceeds `total`. The sum then doubles, so such misses stay
    within two roundings of the final sum.
    """
    rounded = total + value
    return rounded, lost + (value - (rounded - total))


@kernel
def unit_scale(total: float) -> float:
    """A power of two that brings `total` near 1: products stay in range and nothing is rounded."""
    return math.ldexp(1.0, -max(math.frexp(total)[1], -1000))


@kernel
def bucket_key(score: float, level: int) -> int:
    """An order-preserving key whose resolution is logarithmic toward both 0 and 1.

    Stored states depend on this mapping: changing it needs a new format version.
    """
    if level == EXACT:
        return ordinal(score)
    # Mirroring (0.5, 1] needs more than 64 bits of range, so every key gives up its lowest bit.
    if score <= 0.5:
        key = ordinal(score) >> 1
    elif score <= 1:
        key = _HALF - (ordinal(1 - score) >> 1)
    else:
        key = _HALF + 1 + ((ordinal(score) - _ONE) >> 1)
    return key >> level


@kernel
def merge(first: Tally, second: Tally, level: int, out: Tally) -> int:
    """Merge two tallies into `out`, one entry a bucket. Returns how many, or -1 if out is full."""
    low_a, high_a, negatives_a, positives_a = first
    low_b, high_b, negatives_b, positives_b = second
    out_low, out_high, out_negatives, out_positives = out
    step_a, step_b = int(len(negatives_a) > 1), int(len(negatives_b) > 1)
    a = b = count = current = 0
    top = negative_sum = negative_lost = positive_sum = positive_lost = 0.0
    for _ in range(len(low_a) + len(low_b)):
        if b == len(low_b) or (a < len(low_a) and low_a[at(a)] <= low_b[at(b)]):
            low, high = low_a[at(a)], high_a[at(a)]
            negative, positive = negatives_a[at(a * step_a)], positives_a[at(a * step_a)]
            a += 1
        else:
            low, high = low_b[at(b)], high_b[at(b)]
            negative, positive = negatives_b[at(b * step_b)], positives_b[at(b * step_b)]
            b += 1
        if negative + positive == 0:
            continue
        key = bucket_key(low, level)
        if count == 0 or key != current:
            if count == len(out_low):
                return -1
            out_low[at(count)] = low + 0.0  # turns -0.0 into 0.0
            count, current, top = count + 1, key, high
            negative_sum, negative_lost, positive_sum, positive_lost = negative, 0.0, positive, 0.0
        else:
            top = max(top, high)
            negative_sum, negative_lost = add(negative_sum, negative_lost, negative)
            positive_sum, positive_lost = add(positive_sum, positive_lost, positive)
        out_high[at(count - 1)] = top + 0.0
        out_negatives[at(count - 1)] = negative_sum + negative_lost
        out_positives[at(count - 1)] = positive_sum + positive_lost
    return count


@kernel
def area(
    scores: Array, negatives: Array, positives: Array, negative_total: float, positive_total: float
) -> float:
    """The AUC of sorted entries, in which equal scores tie. The totals only set the scale."""
    negative_scale, positive_scale = unit_scale(negative_total), unit_scale(positive_total)
    negative = negative_lost = positive = positive_lost = wins = wins_lost = 0.0
    losses = losses_lost = negative_before = positive_before = 0.0
    last = len(scores) - 1
    for index in range(len(scores)):
        negative, negative_lost = add(negative, negative_lost, negatives[index] * negative_scale)
        positive, positive_lost = add(positive, positive_lost, positives[index] * positive_scale)
        if index == last or scores[at(index + 1)] != scores[index]:
            negative_now, positive_now = negative + negative_lost, positive + positive_lost
            won = (positive_now - positive_before) * (negative_now + negative_before)
            missed = (negative_now - negative_before) * (positive_now + positive_before)
            wins, wins_lost = add(wins, wins_lost, won)
            losses, losses_lost = add(losses, losses_lost, missed)
            negative_before, positive_before = negative_now, positive_now
    # Dividing by wins plus losses makes a perfect ranking exactly 1.
    return (wins + wins_lost) / ((wins + wins_lost) + (losses + losses_lost))


@kernel
def _spread(
    order: Array, positive: Array, weights: Array, negatives: Array, positives: Array
) -> tuple[float, float]:
    negative_total = positive_total = 0.0
    marks = np.empty(_BLOCK, np.bool_)
    for start in range(0, len(order), _BLOCK):
        block = slice(start, start + _BLOCK)
        rows, own_negatives, own_positives = order[block], negatives[block], positives[block]
        # Loops that only fetch keep many cache misses in flight at once.
        for index in range(len(rows)):
            marks[index] = positive[at(rows[index])]
        for index in range(len(rows)):
            own_positives[index] = weights[at(rows[index])]
        for index in range(len(rows)):
            weight = own_positives[index]
            share = weight * marks[index]
            own_negatives[index], own_positives[index] = weight - share, share
            negative_total += weight - share
            positive_total += share
    return negative_total, positive_total


def weighted_rows(positive: Array, scores: Array, weights: Array) -> tuple[Tally, float, float]:
    """Sorted rows as a tally, with the rough total weight of the negatives and the positives."""
    order, ranked = sort_order(scores)
    # Each row number is read before its place is written, so the two can share memory.
    negatives, positives = order.view(np.float64), np.empty(len(order))
    positive, weights = frozen(positive), frozen(weights)
    totals = over_rows(
        lambda p: _spread(order[p], positive, weights, negatives[p], positives[p]), len(order)
    )
    negative_total, positive_total = map(sum, zip(*totals, strict=True))
    return (ranked, ranked, negatives, positives), negative_total, positive_total


def _sorted_rows(positive: Array, scores: Array, weights: Array | None) -> tuple[Tally, Tally]:
    """The rows as two tallies, ready for `merge`."""
    if weights is not None:
        return weighted_rows(positive, scores, weights)[0], empty()
    negatives, positives = (
        side.astype(np.float64, copy=False) for side in sorted_classes(positive, scores)
    )
    one, zero = np.ones(1), np.zeros(1)
    return (negatives, negatives, one, zero), (positives, positives, zero, one)


def exact_tally(positive: Array, scores: Array, weights: Array | None) -> Tally:
    """One entry per distinct score that has weight."""
    first, second = _sorted_rows(positive, scores, weights)
    distinct, negatives, positives = (np.empty(len(scores)) for _ in range(3))
    count = merge(first, second, EXACT, (distinct, distinct, negatives, positives))
    distinct = distinct[:count]
    return distinct, distinct, negatives[:count], positives[:count]
