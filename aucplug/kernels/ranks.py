"""Where each group's positives rank, from scores in the order that `grouping.arrange` gives."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from aucplug.kernels.grouping import group_spans
from aucplug.kernels.jit import Array, at, kernel
from aucplug.kernels.threads import over_rows, run, thread_count

# Counting the rows above each positive vectorises, and beats a heap for this many positives.
_MOST_TO_COMPARE = 64


class Ranks(NamedTuple):
    """Positive `i` ties for ranks `above[i] + 1` to `through[i]`, or with `through` 0 has none.

    Group `g` has the positives from `starts[g]` to `starts[g + 1]`. Those below `depth` may be
    left without a rank, but never a group's first.
    """

    starts: Array
    above: Array
    through: Array
    depth: int
    longest: int


@kernel
def _sink(heap: Array, size: int, place: int, value: float) -> None:
    """Put `value` at `place` of a heap with the least on top, or as far below as it belongs."""
    while 2 * place + 1 < size:
        child = 2 * place + 1
        child += heap[at(min(child + 1, size - 1))] < heap[at(child)]
        if heap[at(child)] >= value:
            break
        heap[at(place)], place = heap[at(child)], child
    heap[at(place)] = value


@kernel
def _highest(values: Array, top: Array) -> int:
    """Fill `top` with the highest of `values`, descending. Returns how many."""
    count, size = len(values), min(len(values), len(top))
    for place in range(size - 1, -1, -1):
        _sink(top, size, place, values[at(count - size + place)])
    for row in range(count - size):
        if values[at(row)] > top[0]:
            _sink(top, size, 0, values[at(row)])
    for last in range(size - 1, 0, -1):
        value, top[at(last)] = top[at(last)], top[0]
        _sink(top, last, 0, value)
    return size


@kernel
def count_above(scores: Array, start: int, rows: int, score: float) -> tuple[int, int]:
    """How many of the `rows` scores from `start` lie above `score`, and how many not below it."""
    above = through = np.uint32(0)  # 32-bit lanes double the width of the loop
    # Whole vectors, with the lanes past the end masked, spare short groups a scalar loop.
    for row in range(min((rows + 31) & -32, len(scores) - start)):
        rival, inside = scores[at(start + row)], np.uint32(row) < np.uint32(rows)
        above = np.uint32(above + (inside & (rival > score)))
        through = np.uint32(through + (inside & (rival >= score)))
    return above, through  # type: ignore[return-value]


@kernel
def _count_over(descending: Array, size: int, score: float, or_equal: bool) -> int:
    low, high = 0, size
    while low < high:
        middle = (low + high) // 2
        if descending[at(middle)] > score or (or_equal and descending[at(middle)] == score):
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def _rank(
    scores: Array, edges: Array, first: int, top: Array, above: Array, through: Array
) -> None:
    for side in range(1, len(edges), 2):
        start, middle, stop = edges[side - 1], edges[side], edges[side + 1]
        if stop - middle <= _MOST_TO_COMPARE:
            for row in range(middle, stop):
                score, place = scores[at(row)], at(first + row - middle)
                higher, reached = count_above(scores, start, stop - start, score)
                above[place], through[place] = higher, reached if score > -np.inf else 0
        else:
            size, best = _highest(scores[start:stop], top), scores[at(middle)]
            for row in range(middle, stop):
                best = max(best, scores[at(row)])
            # The heap holds only some of the rows tied at its last place.
            last = min(scores.dtype.type(top[size - 1]), best)
            at_last = count_above(scores, start, stop - start, last)
            for row in range(middle, stop):
                score, place = scores[at(row)], at(first + row - middle)
                above[place] = through[place] = 0
                if score > last:
                    above[place] = _count_over(top, size, score, False)
                    through[place] = _count_over(top, size, score, True)
                elif score == last and score > -np.inf:
                    above[place], through[place] = at_last
        first += stop - middle


@kernel
def _outline(edges: Array, starts: Array) -> int:
    starts[0] = longest = 0
    for group in range(len(starts) - 1):
        starts[group + 1] = starts[group] + edges[2 * group + 2] - edges[2 * group + 1]
        longest = max(longest, edges[2 * group + 2] - edges[2 * group])
    return longest


def rank_positives(scores: Array, edges: Array, depth: int) -> Ranks:
    starts, threads = np.empty(len(edges) // 2 + 1, np.int64), thread_count(len(scores))
    longest = _outline(edges, starts)
    above, through = np.empty((2, starts[-1]), np.uint32)
    depth = min(depth, longest)

    def rank(span: tuple[int, int]) -> None:
        own_edges = edges[2 * span[0] : 2 * span[1] + 1]
        _rank(scores, own_edges, starts[span[0]], np.empty(depth), above, through)

    run(rank, group_spans(edges, threads), threads)
    return Ranks(starts, above, through, depth, longest)


def _by_group(fill: Callable[..., None], ranks: Ranks, *more: Array) -> Array:
    """A value for each group, from a kernel of the ranks, `more` and the array to fill."""
    starts, above, through = ranks[:3]
    out = np.empty(len(starts) - 1)
    over_rows(lambda part: fill(starts[part.start :], above, through, *more, out[part]), len(out))
    return out


def _running(discounts: Array) -> Array:
    return np.append(0.0, np.cumsum(discounts, dtype=np.float64))


@kernel
def _discounted(
    starts: Array, above: Array, through: Array, running: Array, gains: Array, out: Array
) -> None:
    k = len(running) - 1
    for group in range(len(out)):
        total = 0.0
        for place in range(starts[group], starts[group + 1]):
            first, last = np.int64(above[at(place)]), np.int64(through[at(place)])
            shared = running[at(min(last, k))] - running[at(min(first, last, k))]
            total += shared / max(last - first, 1) * (gains[at(place)] if len(gains) else 1.0)
        out[group] = total


def discounted(ranks: Ranks, discounts: Array, gains: Array | None) -> Array:
    return _by_group(
        _discounted, ranks, _running(discounts), np.empty(0) if gains is None else gains
    )


@kernel
def _best_discounted(starts: Array, discounts: Array, gains: Array, out: Array) -> None:
    top = np.empty(len(discounts))
    for group in range(len(out)):
        out[group] = 0.0
        for rank in range(_highest(gains[starts[group] : starts[group + 1]], top)):
            out[group] += top[rank] * discounts[rank]


def best_discounted(starts: Array, discounts: Array, gains: Array | None) -> Array:
    if gains is None:
        return _running(discounts).take(np.diff(starts), mode="clip")
    out = np.empty(len(starts) - 1)
    _best_discounted(starts, np.array(discounts, np.float64), gains, out)
    return out


@kernel
def _first_hit(starts: Array, above: Array, through: Array, discounts: Array, out: Array) -> None:
    for group in range(len(out)):
        first, last, tied = len(discounts), 0, 0
        for place in range(starts[group], starts[group + 1]):
            if through[at(place)] and above[at(place)] <= first:
                tied = tied + 1 if above[at(place)] == first else 1
                first, last = np.int64(above[at(place)]), np.int64(through[at(place)])  # type: ignore[assignment]
        # Each rank of the tie goes to a positive with the chance that is left for it.
        total, unfound = 0.0, 1.0
        for rank in range(first, min(last - tied + 1, len(discounts))):
            found = unfound * tied / (last - rank)
            total, unfound = total + found * discounts[at(rank)], unfound - found
        out[group] = total


def first_hit(ranks: Ranks, discounts: Array) -> Array:
    return _by_group(_first_hit, ranks, np.array(discounts, np.float64))


@kernel
def unequal(starts: Array, gains: Array) -> Array:
    """Which groups have positives of unequal gain, leaving out those of none."""
    out = np.empty(len(starts) - 1, np.bool_)
    for group in range(len(out)):
        least, most = np.inf, 0.0
        for gain in gains[starts[group] : starts[group + 1]]:
            least, most = min(least, gain if gain else np.inf), max(most, gain)
        out[group] = least < most
    return out
