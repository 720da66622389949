"""Placement values: the share of its pairs with the other class that each row gets right.

Only the rarer class is sorted. Its distinct scores cut the line into cells, three a score: the
commoner rows in the gap below it, those tied with it, and the rarer rows at it. All rows of a cell
have one placement value, and a last cell holds the rows above every cut.
"""

from collections.abc import Callable

import numpy as np

from aucplug.kernels.jit import Array, at, frozen, kernel
from aucplug.kernels.lookup import BLOCK, Tree, locate, search_tree
from aucplug.kernels.marks import one_class
from aucplug.kernels.ordering import sort_in_place
from aucplug.kernels.tally import HEADROOM, add, unit_scale
from aucplug.kernels.threads import over_rows
from aucplug.kernels.unit_sums import sum_by_cell


@kernel
def _distinct(ranked: Array) -> int:
    count, last = 1, ranked[0]
    for score in ranked:
        ranked[at(count - (score == last))] = score
        count, last = count + (score != last), score
    return count


@kernel
def _find_cells(tree: Tree, rare: Array, scores: Array, cells: Array) -> None:
    found = np.empty(BLOCK, at)
    for start in range(0, len(scores), BLOCK):
        block = scores[start : start + BLOCK]
        cuts = locate(tree, block, found)
        for index in range(len(block)):
            below, row = found[index], at(start + index)
            cells[row] = at(3) * below + at(cuts[below] == block[index]) + at(rare[row])


@kernel
def _place_cells(table: Array, rare_is_positive: bool) -> float:
    """Turn each cell's weight into (placement - AUC) / its class's weight. Returns the AUC."""
    rare = common = 0.0
    for cell in range(0, len(table), 3):
        common += table[cell] + table[cell + 1]
        rare += table[cell + 2]
    rare_scale, common_scale = unit_scale(rare), unit_scale(common)
    rare_below = common_below = wins = lost = 0.0
    for cell in range(0, len(table), 3):
        gap, tied = table[cell] * common_scale, table[cell + 1] * common_scale
        own = table[cell + 2] * rare_scale
        table[cell], table[cell + 1] = rare_below, rare_below + own / 2
        table[cell + 2] = common_below + gap + tied / 2
        rare_below, common_below = rare_below + own, common_below + (gap + tied)
        won = (
            own * table[cell + 2]
            if rare_is_positive
            else gap * table[cell] + tied * table[cell + 1]
        )
        wins, lost = add(wins, lost, won)
    auc = min((wins + lost) / (rare_below * common_below), 1.0)
    # A positive is right about the rivals below it, and a negative about those above.
    sign, mean = (1.0, auc) if rare_is_positive else (-1.0, 1 - auc)
    rare_unit, common_unit = sign / (rare * HEADROOM), -sign / (common * HEADROOM)
    per_rare, per_common = 1 / rare_below, 1 / common_below
    for cell in range(0, len(table), 3):
        table[cell] = (table[cell] * per_rare - (1 - mean)) * common_unit
        table[cell + 1] = (table[cell + 1] * per_rare - (1 - mean)) * common_unit
        table[cell + 2] = (table[cell + 2] * per_common - mean) * rare_unit
    return auc


@kernel
def _read_cells(table: Array, cells: Array, weights: Array | None, out: Array) -> None:
    for row in range(len(cells)):
        out[row] = table[cells[row]] * (HEADROOM * (1.0 if weights is None else weights[row]))


@kernel
def _precision_cells(table: Array) -> float:
    """Turn each cell's weight into the slope of average precision in it, and return that value."""
    scale = unit_scale(table[2::3].sum())
    table *= scale
    true = false = total = lost = 0.0
    for cell in range(len(table) - 3, -1, -3):
        gap, own = table[cell], table[cell + 2]
        true, false = true + own, false + table[cell + 1]
        precision = true / (true + false) if true else 0.0
        total, lost = add(total, lost, own * precision)
        table[cell + 1], table[cell + 2] = own / (true + false) if own else 0.0, precision
        false += gap
    value, unit = min((total + lost) / true, 1.0), scale / HEADROOM / true
    # A row also moves the precision of every positive at or below it.
    lifts = drags = 0.0
    for cell in range(0, len(table), 3):
        share, precision = table[cell + 1], table[cell + 2]
        table[cell] = -drags * unit
        lifts, drags = lifts + share * (1 - precision), drags + share * precision
        table[cell + 1], table[cell + 2] = -drags * unit, (precision - value + lifts) * unit
    return value


def _cells(rare: Array, scores: Array) -> tuple[Array, Array]:
    """The cuts, and each row's cell."""
    rows, rare = len(scores), frozen(rare)
    cuts = one_class(rare, scores, True)
    sort_in_place(cuts)
    cuts = cuts[: _distinct(cuts)]
    tree = search_tree(cuts)
    cells = np.empty(rows, np.uint32 if 3 * len(cuts) + 3 < 1 << 32 else np.uint64)
    over_rows(lambda part: _find_cells(tree, rare[part], scores[part], cells[part]), rows)
    return cuts, cells


@kernel
def _weigh_cells(cells: Array, weights: Array, sums: Array) -> None:
    """`sum_by_cell` that keeps what rounding loses, for values that order must not move."""
    for row in range(len(cells)):
        cell = cells[row]
        sums[cell, 0], sums[cell, 1] = add(sums[cell, 0], sums[cell, 1], weights[row])


def weighted_outline(positive: Array, scores: Array, weights: Array) -> Array:
    """`curves.outline` of weighted rows, of which one or more are positive."""
    cuts, cells = _cells(positive, scores)
    sums = np.zeros((3 * len(cuts) + 3, 2))
    _weigh_cells(cells, frozen(weights), sums)
    table, out = sums[:, 0] + sums[:, 1], np.zeros((3, 2 * len(cuts) + 1))
    out[0, 1::2], out[1, 1::2], out[2, 1::2] = cuts, table[1:-3:3], table[2:-3:3]
    with np.errstate(over="ignore"):  # a gap's rows stand just beside a cut
        out[0, 0], out[0, 2::2] = (
            np.nextafter(out[0, 1], -np.inf),
            np.nextafter(out[0, 1::2], np.inf),
        )
    out[1, ::2] = table[::3]
    out[1, -1] += table[-2]  # an infinite score above every cut ties with the padding
    return out.compress(out[1] + out[2] > 0, axis=1)


def _influences(
    rare: Array, scores: Array, weights: Array | None, slopes: Callable[[Array], float]
) -> tuple[float, Array]:
    """`slopes` turns the cells' weights into the value's slopes in them, and returns the value."""
    (cuts, cells), rows = _cells(rare, scores), len(scores)
    table, out = sum_by_cell(cells, weights, 3 * len(cuts) + 3), np.empty(rows)
    value = slopes(table)
    over_rows(
        lambda p: _read_cells(table, cells[p], None if weights is None else weights[p], out[p]),
        rows,
    )
    return value, out


def auc_influences(positive: Array, scores: Array, weights: Array | None) -> tuple[float, Array]:
    """The AUC, and each row's pull on it: (placement - AUC) times its share of its class.

    Both classes must have weight.
    """
    rare_is_positive = bool(2 * np.count_nonzero(positive) <= len(scores))
    rare = positive if rare_is_positive else ~positive
    return _influences(rare, scores, weights, lambda table: _place_cells(table, rare_is_positive))


def precision_influences(
    positive: Array, scores: Array, weights: Array | None
) -> tuple[float, Array]:
    """The same for average precision, whose cuts are always at the positives."""
    return _influences(positive, scores, weights, _precision_cells)
