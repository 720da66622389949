"""The NDCG of every group, from scores in the order that `grouping.arrange` gives."""

import numpy as np

from aucplug.kernels.grouping import group_spans
from aucplug.kernels.jit import Array, at, kernel
from aucplug.kernels.tally import unit_scale
from aucplug.kernels.threads import run, thread_count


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
def _highest(values: Array, count: int, top: Array) -> int:
    """Fill `top` with the highest of `values[:count]`, descending. Returns how many."""
    size = min(count, len(top))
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
def _ndcgs(
    scores: Array, weights: Array, edges: Array, totals: Array, discounts: Array, out: Array
) -> None:
    """`weights` is empty if all are 1, and `discounts` has one for each rank that counts."""
    longest = np.max(edges[2::2] - edges[:-2:2])
    ranked, gains = np.empty(longest), np.empty(longest)
    top, tied_gain, tied_rows = np.empty((3, len(discounts)))
    for group in range(len(out)):
        if totals[2 * group] == 0 or totals[2 * group + 1] == 0:
            out[group] = np.nan
            continue
        scale, count = unit_scale(float(totals[2 * group + 1])), 0
        for row in range(edges[2 * group], edges[2 * group + 2]):
            weight = weights[at(row)] if len(weights) else 1.0
            ranked[at(count)] = scores[at(row)]
            gains[at(count)] = weight * scale if row >= edges[2 * group + 1] else 0.0
            count += weight > 0
        size = _highest(ranked, count, top)
        # Rows of equal score share their gains evenly, with those past the last rank too.
        tied_gain[:size] = tied_rows[:size] = 0
        for row in range(count):
            if ranked[row] >= top[size - 1]:
                rank, span = 0, size
                while span > 1:
                    rank += (span >> 1) * (top[at(rank + (span >> 1) - 1)] > ranked[row])
                    span -= span >> 1
                tied_gain[at(rank)] += gains[row]
                tied_rows[at(rank)] += 1
        actual = ideal = gain = 0.0
        for rank in range(size):
            gain = tied_gain[rank] / tied_rows[rank] if tied_rows[rank] else gain
            actual += gain * discounts[rank]
        positives = min(count, edges[2 * group + 2] - edges[2 * group + 1])
        for rank in range(_highest(gains[count - positives :], positives, top)):
            ideal += top[rank] * discounts[rank]
        out[group] = min(actual / ideal, 1.0)


def group_ndcgs(scores: Array, edges: Array, weights: Array | None, totals: Array, k: int) -> Array:
    """Each group's NDCG at `k`, or NaN where a class has no weight."""
    out, threads = np.empty(len(edges) // 2), thread_count(len(scores))
    discounts = 1 / np.log2(np.arange(min(k, int(np.diff(edges[::2]).max()))) + 2)
    gains, totals = np.empty(0) if weights is None else weights, totals.astype(np.float64)

    def score(span: tuple[int, int]) -> None:
        first, last = span
        if first < last:
            own_edges = edges[2 * first : 2 * last + 1]
            _ndcgs(scores, gains, own_edges, totals[2 * first :], discounts, out[first:last])

    run(score, group_spans(edges, threads), threads)
    return out
