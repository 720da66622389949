"""Curves and their areas, from a tally's weights. Tallies ascend; curves start at the top."""

import numpy as np

from aucplug.kernels.jit import Array, at, kernel
from aucplug.kernels.tally import add, unit_scale


@kernel
def outline(negatives: Array, positives: Array) -> Array:
    """Rows of scores, negatives and positives that tally two sorted classes, in few entries.

    The negatives between two positives share an entry, which changes no curve's shape.
    """
    out = np.empty((3, len(positives) + min(len(positives) + 1, len(negatives))))
    count = negative = positive = 0
    while positive < len(positives):
        score, first = positives[at(positive)], negative
        while negative + 8 <= len(negatives) and negatives[at(negative + 7)] < score:
            negative += 8
        if negative + 8 <= len(negatives):
            block = negative
            for offset in range(7):  # counting, unlike searching, has no branch to mispredict
                negative += negatives[at(block + offset)] < score
        else:
            while negative < len(negatives) and negatives[at(negative)] < score:
                negative += 1
        if first < len(negatives):
            out[0, at(count)], out[1, at(count)] = negatives[at(first)], negative - first
            out[2, at(count)] = 0
            count += negative > first
        first, first_positive = negative, positive
        while negative < len(negatives) and negatives[at(negative)] == score:
            negative += 1
        while positive < len(positives) and positives[at(positive)] == score:
            positive += 1
        out[0, at(count)], out[1, at(count)] = score, negative - first
        out[2, at(count)] = positive - first_positive
        count += 1
    if negative < len(negatives):
        out[0, count], out[1, count] = negatives[negative], len(negatives) - negative
        out[2, count] = 0
        count += 1
    return out[:, :count]


@kernel
def _fill_from_top(weights: Array, out: Array) -> None:
    total = lost = out[0] = 0.0
    for step in range(1, len(out)):
        total, lost = add(total, lost, weights[at(len(weights) - step)])
        out[at(step)] = total + lost


def from_top(weights: Array, out: Array | None = None) -> Array:
    """The weight of the highest 0, 1, 2 ... entries, with no drift from rounding."""
    out = np.empty(len(weights) + 1) if out is None else out
    _fill_from_top(weights, out)
    return out


def shares_from_top(weights: Array, out: Array | None = None) -> Array:
    """`from_top` as shares of the whole; NaN if that is zero."""
    out = from_top(weights, out)
    out /= out[-1] or np.nan
    return out


@kernel
def average_precision(negatives: Array, positives: Array) -> float:
    """The precision at each entry, weighted by its positives; NaN if a class has no weight."""
    scale = unit_scale(positives.max()) if len(positives) else 1.0
    false = false_lost = true = true_lost = total = total_lost = 0.0
    for index in range(len(positives) - 1, -1, -1):
        false, false_lost = add(false, false_lost, negatives[at(index)])
        true, true_lost = add(true, true_lost, positives[at(index)])
        found = true + true_lost
        precision = found / (found + (false + false_lost))
        total, total_lost = add(total, total_lost, positives[at(index)] * scale * precision)
    return (total + total_lost) / ((true + true_lost) * scale) if false else np.nan


@kernel
def partial_area(fpr: Array, tpr: Array, min_fpr: float, max_fpr: float) -> float:
    """The area between two rates, scaled as McClish does: 0.5 by chance and 1 at best."""
    missed = lost = 0.0
    for point in range(1, len(fpr)):
        start, stop = fpr[point - 1], fpr[point]
        left, right = max(start, min_fpr), min(stop, max_fpr)
        if right > left:
            along = ((left - start) + (right - start)) / (2 * (stop - start))
            height = tpr[point - 1] + along * (tpr[point] - tpr[point - 1])
            missed, lost = add(missed, lost, (right - left) * (1 - height))
    return 1 - (missed + lost) / ((max_fpr - min_fpr) * (2 - max_fpr - min_fpr))
