"""The NDCG of every group, from scores in the order that `grouping.arrange` gives."""

import numpy as np

from aucplug.kernels.grouping import group_spans
from aucplug.kernels.jit import Array, at, kernel
from aucplug.kernels.tally import unit_scale
from aucplug.kernels.threads import run, thread_count

# Counting the rows above each positive vectorises, and beats a heap for this many positives.
_MOST_TO_COMPARE = 64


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
def _discounted_gain(scores: Array, gains: Array, discounts: Array, top: Array) -> float:
    """The DCG of a group whose last rows have these `gains`. Tied rows share their ranks."""
    rows, k = len(scores), len(discounts) - 1
    few, last_place = len(gains) <= _MOST_TO_COMPARE, 0
    ranked = top[: 0 if few else _highest(scores, top)][::-1]
    for row in range(0 if few else rows):
        last_place += scores[row] >= ranked[0]
    total = 0.0
    for index in range(len(gains)):
        score, above, through = scores[at(rows - len(gains) + index)], 0, 0
        if few:
            for row in range(rows):
                above += scores[row] > score
                through += scores[row] >= score
        elif score >= ranked[0]:
            above = len(ranked) - int(np.searchsorted(ranked, score, side="right"))
            below = int(np.searchsorted(ranked, score))
            through = len(ranked) - below if below else last_place
        if through and above < k:
            shared = (discounts[at(min(through, k))] - discounts[at(above)]) / (through - above)
            total += gains[index] * shared
    return total


@kernel
def _ndcgs(
    scores: Array, weights: Array, edges: Array, totals: Array, discounts: Array, out: Array
) -> None:
    """`weights` is empty if all are 1. `discounts[r]` is the sum over the first `r` ranks."""
    longest = np.max(edges[2::2] - edges[:-2:2])
    kept, gains, top = np.empty(longest), np.empty(longest), np.empty(len(discounts) - 1)
    for group in range(len(out)):
        if totals[2 * group] == 0 or totals[2 * group + 1] == 0:
            out[group] = np.nan
            continue
        scale, rows, positives = unit_scale(totals[2 * group + 1]), 0, 0
        for row in range(edges[2 * group], edges[2 * group + 2]):
            weight = weights[at(row)] if len(weights) else 1.0
            kept[at(rows)], gains[at(positives)] = scores[at(row)], weight * scale
            rows += weight > 0
            positives += (weight > 0) & (row >= edges[2 * group + 1])
        actual, ideal = _discounted_gain(kept[:rows], gains[:positives], discounts, top), 0.0
        for rank in range(_highest(gains[:positives], top)):
            ideal += top[rank] * (discounts[rank + 1] - discounts[rank])
        out[group] = min(actual / ideal, 1.0)


def group_ndcgs(scores: Array, edges: Array, weights: Array | None, totals: Array, k: int) -> Array:
    """Each group's NDCG at `k`, or NaN where a class has no weight."""
    out, threads = np.empty(len(edges) // 2), thread_count(len(scores))
    ranks = np.arange(min(k, int(np.diff(edges[::2]).max()))) + 1
    discounts = np.append(0.0, np.cumsum(1 / np.log2(ranks + 1)))
    gains, totals = np.empty(0) if weights is None else weights, totals.astype(np.float64)

    def score(span: tuple[int, int]) -> None:
        first, last = span
        if first < last:
            own_edges = edges[2 * first : 2 * last + 1]
            _ndcgs(scores, gains, own_edges, totals[2 * first :], discounts, out[first:last])

    run(score, group_spans(edges, threads), threads)
    return out
