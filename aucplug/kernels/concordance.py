"""Among the pairs of rows with unequal labels, the weight that the scores put in order."""

import numpy as np

from aucplug.kernels.grouping import group_spans
from aucplug.kernels.instructions import prefetch
from aucplug.kernels.jit import Array, at, frozen, kernel
from aucplug.kernels.ordering import sort_order, take
from aucplug.kernels.tally import add, unit_scale
from aucplug.kernels.threads import run, thread_count
from aucplug.kernels.unit_sums import sum_by_cell

# A node of the tree of running totals has 2**4 children: one or two vector additions.
_BITS, _FAN = 4, 16
# Comparing every pair vectorises, and beats sorting for a group of this many rows.
_MOST_TO_COMPARE = 512
_NO_WEIGHTS = frozen(np.empty(0))


@kernel
def _number_labels(order: Array, ranked: Array, weights: Array, codes: Array) -> tuple[int, float]:
    """Number the distinct labels upward. Returns how many, and the weight of all unequal pairs."""
    count = 0
    below = below_lost = tied = pairs = pairs_lost = 0.0
    for index in range(len(order)):
        if index and ranked[index] != ranked[index - 1]:
            below, below_lost = add(below, below_lost, tied)
            count, tied = count + 1, 0.0
        weight = weights[at(order[index])] if len(weights) else 1.0
        pairs, pairs_lost = add(pairs, pairs_lost, weight * (below + below_lost))
        codes[at(order[index])], tied = count, tied + weight
    return count + 1, pairs + pairs_lost


@kernel
def _below(tree: Array, levels: Array, code: int) -> float:
    total = 0.0
    for level in range(len(levels)):
        total += tree[at(levels[level] + (code >> (_BITS * level)))]
    return total


@kernel
def _twice_wins(codes: Array, scores: Array, weights: Array, levels: Array, each: Array) -> float:
    """Rows come by ascending score. A tree entry holds the weight of its lower siblings so far.

    `each`, unless empty, gains each row's own part, before its weight.
    """
    # LLVM vectorises a loop only if it cannot tell the length; otherwise it unrolls it.
    fan, tree, levels = min(_FAN, levels[-1]), np.zeros(levels[-1]), levels[:-1]
    total = lost = 0.0
    start = 0
    while start < len(codes):
        # The leaves outgrow the cache. A node's 128 bytes lie in up to three lines.
        coming = np.int64(codes[at(min(start + _FAN, len(codes) - 1))]) & -_FAN
        for child in (0, _FAN // 2, _FAN - 1):
            prefetch(tree, at(coming + child))
        stop = start + 1
        while stop < len(codes) and scores[at(stop)] == scores[at(start)]:
            stop += 1
        # Counting before and after a run of equal scores goes in gives its own pairs half each.
        for turn in range(2):
            for row in range(start, stop):
                weight = weights[at(row)] if len(weights) else 1.0
                beaten = _below(tree, levels, codes[at(row)])
                total, lost = add(total, lost, weight * beaten)
                if len(each):
                    each[at(row)] += beaten
            for row in range(start, start if turn else stop):
                weight = weights[at(row)] if len(weights) else 1.0
                for level in range(len(levels)):
                    code = np.int64(codes[at(row)]) >> (_BITS * level)
                    first, step = levels[level] + (code & -_FAN), code & (_FAN - 1)
                    for child in range(fan):
                        tree[at(first + child)] += weight if child > step else 0.0
        start = stop
    return total + lost


def concordance(
    labels: Array, scores: Array, weights: Array | None, pulls: Array | None = None
) -> tuple[float, float]:
    """The share of the pairs in order, or NaN if there are none, and the pairs' weight.

    `pulls`, if given, gets each row's influence on that share.
    """
    scale = 1.0 if weights is None else unit_scale(float(weights.max()))
    scaled = _NO_WEIGHTS if weights is None else frozen(weights * scale)
    codes = np.empty(len(labels), np.uint32)
    count, pairs = _number_labels(*sort_order(labels), scaled, codes)
    if not pairs:
        return np.nan, 0.0
    shifts = range(0, (count - 1).bit_length(), _BITS)
    levels = np.cumsum([0, *((((count - 1) >> shift) | (_FAN - 1)) + 1 for shift in shifts)])
    order, ranked = sort_order(scores)
    scaled = scaled if weights is None else frozen(take(scaled, order))
    codes, won = take(codes, order), np.zeros(0 if pulls is None else len(labels))
    share = min(_twice_wins(codes, ranked, scaled, levels, won) / (2 * pairs), 1.0)
    if pulls is not None:
        # Upside down, the same count finds each row's pairs in order with those of higher labels.
        won, mirrored = won[::-1].copy(), (count - 1 - codes[::-1], ranked[::-1].copy())
        _twice_wins(*mirrored, frozen(scaled[::-1].copy()), levels, won)
        tied = sum_by_cell(codes, None if weights is None else scaled, count)
        slopes = (won[::-1] / 2 - share * (tied.sum() - tied)[codes]) / pairs
        pulls[order] = slopes if weights is None else slopes * scaled
    return share, pairs / scale / scale


@kernel
def _compare_pairs(labels: Array, scores: Array, weights: Array, starts: Array, out: Array) -> None:
    # A sum for each row: one shared sum could not be vectorised.
    wins, pairs = np.empty(_MOST_TO_COMPARE), np.empty(_MOST_TO_COMPARE)
    for group in range(len(out)):
        start, rows = starts[group], starts[group + 1] - starts[group]
        if rows > _MOST_TO_COMPARE:
            continue
        scale = unit_scale(weights[start : start + rows].max()) if len(weights) else 1.0
        wins[:rows] = pairs[:rows] = 0
        for one in range(start, start + rows):
            label, score = labels[at(one)], scores[at(one)]
            weight = weights[at(one)] * scale if len(weights) else 1.0
            for other in range(rows):
                pair, rival = (
                    weight if labels[at(start + other)] > label else 0.0,
                    scores[at(start + other)],
                )
                wins[other] += pair if rival > score else pair / 2 if rival == score else 0.0
                pairs[other] += pair
        won = whole = 0.0
        for other in range(rows):
            weight = weights[at(start + other)] * scale if len(weights) else 1.0
            won, whole = won + weight * wins[other], whole + weight * pairs[other]
        out[group, 0], out[group, 1] = won / whole, whole / scale / scale


def group_concordances(labels: Array, scores: Array, weights: Array | None, edges: Array) -> Array:
    """`concordance` of each group, as a row, for rows as `grouping.arrange` gives them."""
    starts, threads = edges[::2].copy(), thread_count(len(scores))
    out, given = np.empty((len(starts) - 1, 2)), _NO_WEIGHTS if weights is None else weights
    run(
        lambda s: _compare_pairs(labels, scores, given, starts[s[0] :], out[s[0] : s[1]]),
        group_spans(edges, threads),
        threads,
    )
    for group in np.flatnonzero(np.diff(starts) > _MOST_TO_COMPARE).tolist():
        rows = slice(starts[group], starts[group + 1])
        out[group] = concordance(
            labels[rows], scores[rows], None if weights is None else weights[rows]
        )
    return out
