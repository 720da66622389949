"""The AUC of every group, from scores in the order that `grouping.arrange` gives."""

import numpy as np

from aucplug.kernels import pairs
from aucplug.kernels.areas import exact_auc
from aucplug.kernels.grouping import group_spans
from aucplug.kernels.jit import Array, at, kernel
from aucplug.kernels.ranks import count_above
from aucplug.kernels.tally import add, unit_scale
from aucplug.kernels.threads import run, thread_count

# Comparing every pair vectorises, and beats sorting while the rarer class is this small.
# Past it a group is sorted, so that one heavy user cannot make the work quadratic.
_MOST_TO_COMPARE = 160
_NEEDS_SORTING = -1.0


@kernel
def _compare_pairs(scores: Array, edges: Array, out: Array) -> None:
    for group in range(len(out)):
        start, middle, stop = edges[2 * group], edges[2 * group + 1], edges[2 * group + 2]
        negatives, positives = middle - start, stop - middle
        few, many = min(negatives, positives), max(negatives, positives)
        if few == 0 or few > _MOST_TO_COMPARE or many >= 1 << 30:
            out[group] = np.nan if few == 0 else _NEEDS_SORTING
            continue
        few_start, many_start = (middle, start) if positives <= negatives else (start, middle)
        total = 0
        for one in range(few):
            above, through = count_above(scores, many_start, many, scores[at(few_start + one)])
            total += np.int64(above) + np.int64(through)  # type: ignore[assignment]
        whole = 2 * few * many
        out[group] = (whole - total if positives <= negatives else total) / whole


@kernel
def class_weights(weights: Array, edges: Array) -> Array:
    """The total weight between each two edges."""
    totals = np.empty(len(edges) - 1)
    for side in range(len(totals)):
        total = lost = 0.0
        for row in range(edges[side], edges[side + 1]):
            total, lost = add(total, lost, weights[at(row)])
        totals[side] = total + lost
    return totals


@kernel
def _compare_weighted_pairs(
    scores: Array, weights: Array, totals: Array, edges: Array, out: Array
) -> None:
    below = np.empty(_MOST_TO_COMPARE * 64)
    for group in range(len(out)):
        sides = 2 * group, 2 * group + 1
        sizes = edges[sides[1]] - edges[sides[0]], edges[sides[1] + 1] - edges[sides[1]]
        few_are_positive = sizes[1] <= sizes[0]
        few, many = (sides[1], sides[0]) if few_are_positive else sides
        if totals[few] == 0 or totals[many] == 0:
            out[group] = np.nan
            continue
        if min(sizes) > _MOST_TO_COMPARE or max(sizes) > len(below):
            out[group] = _NEEDS_SORTING
            continue
        few_scale, many_scale = unit_scale(totals[few]), unit_scale(totals[many])
        first, whole = edges[many], 0.0
        # A sum for each row of the larger class: one shared sum could not be vectorised.
        below[: max(sizes)] = 0
        for one in range(edges[few], edges[few + 1]):
            score, weight = scores[at(one)], weights[at(one)] * few_scale
            whole += 2 * weight
            for other in range(max(sizes)):
                rival = scores[at(first + other)]
                below[other] += 2 * weight if score < rival else weight if score == rival else 0.0
        many_win = few_win = 0.0
        for other in range(max(sizes)):
            weight = weights[at(first + other)] * many_scale
            many_win += weight * below[other]
            few_win += weight * (whole - below[other])
        out[group] = (few_win if few_are_positive else many_win) / (few_win + many_win)


def group_aucs(scores: Array, edges: Array, weights: Array | None, totals: Array) -> Array:
    """Each group's AUC, or NaN where a class has no weight.

    `totals` is the weight between each two edges.
    """
    out = np.empty(len(edges) // 2)
    threads = thread_count(len(scores))

    def compare(span: tuple[int, int]) -> None:
        first, last = span
        own_edges, own_out = edges[2 * first : 2 * last + 1], out[first:last]
        if weights is None:
            _compare_pairs(scores, own_edges, own_out)
        else:
            _compare_weighted_pairs(scores, weights, totals[2 * first :], own_edges, own_out)

    def sort(group: int) -> float:
        start, middle, stop = edges[2 * group : 2 * group + 3].tolist()
        if weights is None and stop - start <= share:
            negatives, positives = np.sort(scores[start:middle]), np.sort(scores[middle:stop])
            return pairs.half_wins(negatives, positives) / (2 * len(negatives) * len(positives))
        positive = np.zeros(stop - start, np.bool_)
        positive[middle - start :] = True
        rows = slice(start, stop)
        return exact_auc(positive, scores[rows], None if weights is None else weights[rows])

    # A group with more than one thread's share of the rows is itself split between threads.
    share = min(len(scores) // threads, 1 << 30)
    run(compare, group_spans(edges, 1 if threads == 1 else 4 * threads), threads)
    large = (out == _NEEDS_SORTING).nonzero()[0]
    if len(large):
        # Short sorts spend their time waiting for the GIL, which more threads only make worse.
        typical_rows = (edges[2 * large + 2] - edges[2 * large]).mean()
        out[large] = run(sort, large.tolist(), threads if typical_rows > 4096 else 1)
    return out
