"""Spans: where the weight of one class lies inside the heavy buckets of a grid.

Spans are three float64 arrays, `(low, high, weights)`, by ascending `low`. Each holds rows whose
scores lie from `low` to `high`. Unlike buckets they may nest, since rows that were once joined
cannot be parted when more arrive between them. They form a q-digest (Shrivastava et al., 2004) on
the scores' bits: spans are joined only within a dyadic range, and only while they stay light.
Totals only grow, so what was light stays light, in any order of rows and any tree of merges.
"""

import numpy as np

from aucplug.kernels.jit import Array, at, kernel
from aucplug.kernels.ordering import ordinal
from aucplug.kernels.tally import Tally

Spans = tuple[Array, Array, Array]

NO_SPANS: Spans = np.empty(0), np.empty(0), np.empty(0)
MOST_SPANS = 1 << 15
# Above the rank of any range of 64-bit keys; see `_join`.
_OUTSIDE = 130


def of_class(entries: Tally, side: int) -> Spans:
    """The negatives (0) or the positives (1) of a tally."""
    return entries[0], entries[1], entries[2 + side]


@kernel
def parting_bit(first: int, second: int) -> int:
    """The highest bit in which two keys differ, counted from 1; or 0 if they are equal."""
    differing = at(first ^ second)
    # That bit is the float's exponent, once the bit below cannot round it up.
    return max(0, (ordinal(float(differing & ~(differing >> at(1)))) >> 52) - 1022)


@kernel
def _yardstick(total: float, above: float) -> float:
    """The weight that "light" is a share of. It shrinks near the top, where precision is read."""
    return min(total, 32 * above + 3e-5 * total)


@kernel
def heavy_buckets(buckets: Spans, total: float, heaviest: float, share: float) -> Spans:
    """The buckets of several scores that are not light, each with the weight in and above it."""
    low, high, weights = buckets
    first, above = min(len(low), int(1.5 / share) + 2), 0.0  # no more than these can be heavy
    out = np.empty((3, first))
    for index in range(len(low) - 1, -1, -1):
        if heaviest <= share * _yardstick(total, above):
            break
        weight = weights[at(index)]
        above += weight
        if weight > share * _yardstick(total, above) and low[at(index)] != high[at(index)]:
            first = max(first - 1, 0)
            out[0, first], out[1, first], out[2, first] = low[index], high[index], above
    return out[0, first:], out[1, first:], out[2, first:]


@kernel
def within(buckets: Spans, detail: Spans, starts: Array, stops: Array) -> Spans:
    """The buckets inside some ascending ranges, with each replaced by its detail if it has any."""
    low, high, weights = buckets
    chosen, count, part = np.empty(len(low), np.int32), 0, 0
    for bucket in range(len(low)):
        while part < len(stops) - 1 and stops[at(part)] < low[bucket]:
            part += 1
        chosen[at(count)] = bucket
        count += (starts[at(part)] <= low[bucket] <= stops[at(part)]) and weights[bucket] > 0
    out, found = np.empty((3, count + len(detail[0]))), count
    count = span = 0
    for index in range(found):
        bucket = chosen[index]
        before = count
        while span < len(detail[0]) and detail[0][at(span)] <= high[bucket]:
            out[0, at(count)], out[1, at(count)] = detail[0][at(span)], detail[1][at(span)]
            out[2, at(count)] = detail[2][at(span)]
            count, span = count + (detail[0][at(span)] >= low[bucket]), span + 1
        if count == before:
            out[0, count], out[1, count], out[2, count] = low[bucket], high[bucket], weights[bucket]
            count += 1
    return out[0, :count], out[1, :count], out[2, :count]


@kernel
def _allowance(cap: float, cover: float, total: float) -> float:
    """The most that a span may weigh inside others, so that ever narrower ones cannot pile up."""
    return max(cap / 64, min(cap, cap + 7e-5 * total - cover))


@kernel
def _join(first: Spans, second: Spans, heavy: Spans, total: float, share: float, out: Array) -> int:
    """Fill `out` with both sides' spans in the heavy buckets. Returns how many, or -1 if full.

    This walks the binary tree of the keys from left to right. A stack holds the spans that may
    still be joined, by descending rank: 2h for what the left half of a range of h bits came to, and
    2h + 1 for a span across its middle. A joined span leaves a place of no weight.
    """
    (low_a, high_a, weights_a), (low_b, high_b, weights_b) = first, second
    out_low, out_high, out_weights = out[0], out[1], out[2]
    ranks, places = np.empty(_OUTSIDE + 2, np.int64), np.empty(_OUTSIDE + 2, np.int64)
    holed = np.empty(_OUTSIDE + 2, np.bool_)  # whether the range also has spans that stay apart
    covers = np.empty(_OUTSIDE + 2)  # the weight of the spans across the middles, down to here
    step = int(len(weights_b) > 1)
    a = b = count = previous = 0
    low, high, weight, innermost = 0.0, 0.0, 0.0, False
    for bucket in range(len(heavy[0])):
        start, stop, above = heavy[0][bucket], heavy[1][bucket], heavy[2][bucket]
        while b < len(low_b) and low_b[at(b)] < start:
            b += 1
        depth, ranks[0], covers[0] = 0, _OUTSIDE + 1, 0.0
        while True:
            cap = share * _yardstick(total, max(above, 0.0))
            in_a = a < len(low_a) and low_a[at(a)] <= stop
            in_b = b < len(low_b) and low_b[at(b)] <= stop
            if in_a and not (in_b and low_b[at(b)] < low_a[at(a)]):
                low, high, weight = low_a[at(a)], high_a[at(a)], weights_a[at(a)]
                a += 1
                innermost = a == len(low_a) or low_a[at(a)] > high
            elif in_b:
                low, high, weight = low_b[at(b)], high_b[at(b)], weights_b[at(b * step)]
                b, innermost = b + 1, False
                if weight == 0:
                    continue

            # Close the ranges that end before this span, and carry what each comes to upward.
            key = ordinal(low)
            rank = 2 * parting_bit(key, previous) if in_a or in_b else _OUTSIDE
            carried, has_holes, previous = -1, False, key
            while ranks[at(depth)] < rank:
                place, has_holes = places[at(depth)], has_holes | holed[at(depth)]
                depth -= 1
                if carried < 0 or place < 0:
                    carried = max(carried, place)
                    continue
                joint = out_weights[at(place)] + out_weights[at(carried)]
                # A span round others blurs them all, so it is held to less.
                if joint * (8 if has_holes else 1) > _allowance(cap, covers[at(depth)], total):
                    carried, has_holes = -1, True
                    continue
                carried, place = min(carried, place), max(carried, place)
                out_high[at(carried)] = max(out_high[at(carried)], out_high[at(place)])
                out_weights[at(carried)], out_weights[at(place)] = joint, 0.0
                while out_weights[at(count - 1)] == 0:
                    count -= 1
            if not (in_a or in_b):
                break
            if carried >= 0 or has_holes:
                depth += 1
                ranks[at(depth)], places[at(depth)], holed[at(depth)] = rank, carried, has_holes
                covers[at(depth)] = covers[at(depth - 1)]

            # Most new rows fall inside an innermost span that has room: they skip the stack.
            if innermost:
                ahead, more = b, 0.0
                while ahead < len(low_b) and high_b[at(ahead)] <= high:
                    more, ahead = more + weights_b[at(ahead * step)], ahead + 1
                if weight + more <= _allowance(cap, covers[at(depth)], total) or low == high:
                    weight, b = weight + more, ahead

            above -= weight
            rank, slot = 2 * parting_bit(key, ordinal(high)) + 1, depth
            while ranks[at(slot)] < rank:
                slot -= 1
            if ranks[at(slot)] == rank:  # an earlier span lies across the same middle
                out_high[at(places[slot])] = max(out_high[at(places[slot])], high)
                out_weights[at(places[slot])] += weight
            elif count == len(out_low):
                return -1
            else:
                depth, slot = depth + 1, slot + 1
                for i in range(depth, slot, -1):
                    ranks[i], places[i], holed[i] = ranks[i - 1], places[i - 1], holed[i - 1]
                    covers[i] = covers[i - 1]
                ranks[at(slot)], places[at(slot)], holed[at(slot)] = rank, count, False
                covers[at(slot)] = covers[at(slot - 1)]
                out_low[at(count)], out_high[at(count)], out_weights[at(count)] = low, high, weight
                count += 1
            for i in range(slot, depth + 1):
                covers[at(i)] += weight
    return count


def joined(first: Spans, second: Spans, heavy: Spans, total: float, share: float) -> Spans:
    """Both sides' spans in the heavy buckets, each joined up to `share`, or more if they must be.

    `first` has none elsewhere. In `second`, a weight array of length 1 stands for every span's.
    """
    room = min(int(4 / share), MOST_SPANS, len(first[0]) + len(second[0]))
    out, growth = np.empty((3, room)), 1.2
    while (count := _join(first, second, heavy, total, share, out)) < 0:
        share, growth = share * growth, growth * 1.1
    used = out[2, :count] > 0
    return out[0, :count][used], out[1, :count][used], out[2, :count][used]


@kernel
def sure_wins(winners: Spans, losers: Spans) -> float:
    """The least share of all pairs that one class wins, wherever its rows lie. Ties count half."""
    low, above = winners[0], np.append(winners[2][::-1].cumsum()[::-1], 0.0)
    wins = total = 0.0
    level = 0
    for span in range(len(losers[0])):
        high = losers[1][span]  # these ascend, except where spans nest
        while level > 0 and low[at(level - 1)] >= high:
            level -= 1
        while level < len(low) and low[at(level)] < high:
            level += 1
        higher = level
        while higher < len(low) and low[at(higher)] == high:
            higher += 1
        wins += (above[level] + above[higher]) / (2 * above[0]) * losers[2][span]
        total += losers[2][span]
    return wins / total


def _ordinals(bits: Array) -> Array:
    """`ordinal` of floats' bits, and its own reverse."""
    return np.where(bits < 0, np.iinfo(np.int64).min - bits, bits)


@kernel
def _spread(cuts: Array, starts: Array, stops: Array, weights: Array) -> Array:
    out = np.zeros(len(cuts) - 1)
    for span, piece in enumerate(np.searchsorted(cuts, starts)):
        width = at(stops[span] - starts[span])
        while cuts[piece] < stops[span]:
            out[piece] += weights[span] * (at(cuts[piece + 1] - cuts[piece]) / width)
            piece += 1
    return out


def flattened(negatives: Spans, positives: Spans) -> Tally:
    """A tally cut at the ends of every span, with each one's weight spread evenly over it."""
    ends = [
        (_ordinals(low.view(np.int64)), _ordinals(high.view(np.int64)) + 1)
        for low, high, _ in (negatives, positives)
    ]
    cuts = np.sort(np.concatenate([*ends[0], *ends[1]]))
    cuts = cuts[np.append(True, cuts[1:] != cuts[:-1])]
    weights = _spread(cuts, *ends[0], negatives[2]), _spread(cuts, *ends[1], positives[2])
    used = np.flatnonzero(weights[0] + weights[1])
    low, high = (_ordinals(keys).view(np.float64) for keys in (cuts[used], cuts[used + 1] - 1))
    return low, high, weights[0][used], weights[1][used]
