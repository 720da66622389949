"""The sums by cell and by class behind a variance."""

import numpy as np

from aucplug.kernels.jit import Array, at, frozen, kernel


@kernel
def _add_by_cell(cells: Array, values: Array | None, totals: Array) -> None:
    for row in range(len(cells)):
        totals[cells[row]] += 1.0 if values is None else values[row]


def sum_by_cell(cells: Array, values: Array | None, size: int) -> Array:
    """`np.bincount` for unsigned cells under `size`, without its copy and checks of them."""
    totals = np.zeros(size)
    _add_by_cell(frozen(cells), None if values is None else frozen(values), totals)
    return totals


@kernel
def class_products(
    positive: Array, factors: Array, base: Array, first: Array, second: Array
) -> tuple[float, float, float]:
    """With u = first - base and v = second - base, the sums of base², base u and u v.

    Each row counts by the factor of its class.
    """
    squares = leading = crossed = 0.0
    for row in range(len(base)):
        factor, u = factors[at(positive[row])], first[row] - base[row]
        squares += factor * base[row] * base[row]
        leading += factor * base[row] * u
        crossed += factor * u * (second[row] - base[row])
    return squares, leading, crossed


@kernel
def class_census(weights: Array, positive: Array) -> Array:
    """For each class: how many weights are above 0, their sum, and their squared shares' sum."""
    counted = counted_positives = 0
    negatives = positives = negative_squares = positive_squares = 0.0
    for row in range(len(weights)):
        weight, own = weights[row], weights[row] * positive[row]
        counted, counted_positives = counted + (weight > 0), counted_positives + (own > 0)
        negatives, positives = negatives + (weight - own), positives + own
    for row in range(len(weights)):
        weight = weights[row]
        square = (weight / (positives if positive[row] else negatives)) ** 2 if weight else 0.0
        own = square * positive[row]
        negative_squares, positive_squares = (
            negative_squares + (square - own),
            positive_squares + own,
        )
    return np.array(
        [
            [counted - counted_positives, negatives, negative_squares],
            [counted_positives, positives, positive_squares],
        ]
    )
