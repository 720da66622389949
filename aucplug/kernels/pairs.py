"""Unweighted pair counts, in integers. A win counts 2 and a tie 1, so nothing is rounded."""

from itertools import product

import numpy as np

from aucplug.kernels.jit import Array, at, kernel
from aucplug.kernels.threads import run, spans, thread_count

# Keeps the count between two runs inside 63 bits; Python integers add up the runs.
_LONGEST_RUN = 1 << 30


@kernel
def _split_classes(positive: Array, values: Array, out: Array) -> int:
    """Copy `values` to `out`, negatives first. Returns where the positives start."""
    front, back = 0, len(values) - 1
    for row in range(len(values)):
        # Writing to both ends avoids a branch that random labels would mispredict.
        out[at(front)] = out[at(back)] = values[at(row)]
        front += not positive[at(row)]
        back -= positive[at(row)]
    return front


@kernel
def _half_wins_of_few(few: Array, many: Array) -> int:
    total = block = not_above = 0
    size = len(many)
    for score in few:
        # Leap by eights, then count inside the block without branching.
        while block + 8 <= size and many[at(block + 7)] < score:
            block += 8
        below = block
        if block + 8 <= size:
            for offset in range(7):
                below += many[at(block + offset)] < score
        else:
            while below < size and many[at(below)] < score:
                below += 1
        not_above = max(not_above, below)
        while not_above < size and many[at(not_above)] <= score:
            not_above += 1
        total += below + not_above
    return total


@kernel
def half_wins(negatives: Array, positives: Array) -> int:
    """Twice the pairs that the positive wins, plus the ties, between two sorted runs."""
    if len(positives) <= len(negatives):
        return _half_wins_of_few(positives, negatives)
    return 2 * len(positives) * len(negatives) - _half_wins_of_few(negatives, positives)


@kernel
def _settle(values: Array) -> bool:
    """Whether `values` is sorted, after turning it round if it was in descending order."""
    rises = falls = False
    for start in range(0, len(values) - 1, 64):
        for index in range(start, min(start + 64, len(values) - 1)):
            rises |= values[at(index)] < values[at(index + 1)]
            falls |= values[at(index)] > values[at(index + 1)]
        if rises and falls:
            return False
    last = len(values) - 1
    for index in range(len(values) // 2 if falls else 0):
        values[index], values[at(last - index)] = values[at(last - index)], values[index]
    return True


@kernel
def _split_and_settle(positive: Array, scores: Array, out: Array) -> tuple[int, bool, bool]:
    boundary = _split_classes(positive, scores, out)
    return boundary, _settle(out[:boundary]), _settle(out[boundary:])


def sorted_classes(positive: Array, scores: Array) -> tuple[Array, Array]:
    """The negatives' scores and the positives' scores, each sorted, in new memory."""
    both = np.empty(len(scores), scores.dtype)
    boundary, negatives_sorted, positives_sorted = _split_and_settle(positive, scores, both)
    negatives, positives = both[:boundary], both[boundary:]
    # Ranked output is common, and NumPy's sort takes no notice of it.
    if not negatives_sorted:
        negatives.sort()
    if not positives_sorted:
        positives.sort()
    return negatives, positives


def count_pairs(positive: Array, scores: Array) -> tuple[int, int, int]:
    """Half-wins over all pairs, the number of negatives and the number of positives."""
    rows = len(scores)
    threads = thread_count(rows)
    if threads == 1 and rows <= _LONGEST_RUN:
        negatives, positives = sorted_classes(positive, scores)
        return half_wins(negatives, positives), len(negatives), len(positives)
    # Sorted runs count against each other without being merged, so each thread takes its own.
    parts = spans(rows, max(threads, rows // _LONGEST_RUN + 1))
    runs = run(lambda part: sorted_classes(positive[part], scores[part]), parts, threads)
    negative_runs, positive_runs = zip(*runs, strict=True)
    counts = run(lambda two: half_wins(*two), [*product(negative_runs, positive_runs)], threads)
    return sum(counts), sum(map(len, negative_runs)), sum(map(len, positive_runs))
