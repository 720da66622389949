"""One-pass scans behind the input checks. They only count; `inputs` explains any failure."""

from aucplug.kernels.jit import Array, kernel

# Any number of weights up to this can be added without overflow.
LARGEST_WEIGHT = 1e280


@kernel
def mark_ones(labels: Array, positive: Array) -> tuple[int, int]:
    """Mark the labels that are 1. Returns how many are not, and how many of those are 0."""
    ones = zeros = 0
    for row in range(len(labels)):
        label = labels[row]
        positive[row] = label == 1
        ones += label == 1
        zeros += label == 0
    return len(labels) - ones, zeros


@kernel
def has_nan(scores: Array) -> bool:
    found = False
    for row in range(len(scores)):
        found |= scores[row] != scores[row]
    return found


@kernel
def has_bad_weight(weights: Array) -> bool:
    fine = True
    for row in range(len(weights)):
        fine &= (weights[row] >= 0) & (weights[row] <= LARGEST_WEIGHT)
    return not fine
