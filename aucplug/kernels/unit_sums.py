"""Sums over the rows of each sampled unit, such as a user."""

import numpy as np

from aucplug.kernels.grouping import number_keys_into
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
def add_by_unit(sides: Array, terms: Array, totals: Array) -> None:
    """Add `terms`, of shape (k, rows), to `totals`, of shape (units, k)."""
    for row in range(len(sides)):
        for term in range(len(terms)):
            totals[at(sides[row] >> 1), term] += terms[term, row]


def number_sides(keys: Array, positive: Array) -> tuple[Array, int]:
    """Twice a number for each row's key, plus one if it is positive; and a bound on the numbers."""
    sides, lowest = np.empty(len(keys), np.uint32), keys.min()
    size = int(keys.max()) - int(lowest) + 1
    if size <= len(keys):
        np.subtract(keys, lowest, out=sides, casting="unsafe")
    else:
        room, size = 512, -1  # a table that turns out too small is cheap to outgrow
        while size < 0:
            room *= 8
            size = number_keys_into(frozen(keys), sides, np.empty(room, np.int64))
    sides <<= 1
    sides |= positive
    return sides, size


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
def class_weights(weights: Array, positive: Array) -> Array:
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
