"""Exact metrics of one ranking: cut the scores into ranges, and finish each range on its own.

Range `i` holds the scores strictly between cuts `i - 1` and `i`. Rows whose score is a cut travel
as two totals, and a score that many rows share becomes a cut, so ties never crowd one worker.
Any cuts give the right value: they only decide how evenly the work is spread.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from aucplug.errors import UndefinedMetricError
from aucplug.inputs.batch import Batch
from aucplug.kernels import pairs
from aucplug.kernels.jit import Array
from aucplug.kernels.ordering import sort_order
from aucplug.views.rows import RowView
from aucplug.views.score_table import require_both_classes

_MOST_RANGE_ROWS = 4_000_000
MOST_RANGES = 4096

# Totals have the shape (zones, 2, 2): rows and weight, of the negatives and of the positives.
_ROWS, _WEIGHT = 0, 1
_BELOW, _INSIDE, _AT_CUT, _ABOVE = range(4)


def cuts_of(sample: Array, rows: float, ranges: float) -> Array:
    """Scores that share so many rows evenly: among that many ranges, unless those are too large."""
    count = min(max(int(ranges), math.ceil(rows / _MOST_RANGE_ROWS)), MOST_RANGES)
    return np.unique(np.sort(sample)[np.arange(1, count) * len(sample) // count]).astype(float)


class Block(NamedTuple):
    """What one chunk has for one range: the sorted rows inside it, and totals for the rest."""

    totals: Array
    scores: list[Array]  # of the negatives, then of the positives
    weights: list[Array] | None


class Range(NamedTuple):
    """A finished range. `inner` is what the order of its own rows adds to the value."""

    number: int
    totals: Array
    inner: float


def _sorted_classes(batch: Batch) -> tuple[list[Array], list[Array] | None]:
    if batch.weights is None:
        return list(pairs.sorted_classes(batch.positive, batch.scores)), None
    order, _ = sort_order(batch.scores)
    positive = batch.positive[order]
    sides = order[~positive], order[positive]
    return [batch.scores[side] for side in sides], [batch.weights[side] for side in sides]


def _rows_of(blocks: list[Block]) -> Batch:
    return Batch.concatenate(
        [
            Batch(np.full(len(scores), bool(side)), scores, block.weights and block.weights[side])  # type: ignore[arg-type]
            for block in blocks
            for side, scores in enumerate(block.scores)
        ]
    )


def _lumps(totals: Array, scores: Array) -> Batch:
    """Each zone's rows as one row a class, with all their weight, at the zone's one score."""
    zone, side = np.nonzero(totals[:, _ROWS])
    return Batch(side == 1, scores[zone], totals[zone, _WEIGHT, side])


def split(batch: Batch, cuts: Array) -> Iterator[Block]:
    """A block for each range, lowest first."""
    scores, weights = _sorted_classes(batch)
    # Zones alternate between ranges and cuts. The last cut is a stand-in with no rows.
    edges = np.zeros((2, 2 * len(cuts) + 3), np.int64)
    zones = np.zeros((2 * len(cuts) + 2, 2, 2))
    for side, own in enumerate(edges):
        wide = scores[side].astype(np.float64, copy=False)
        own[1:-2:2] = wide.searchsorted(cuts, "left")
        own[2:-2:2] = wide.searchsorted(cuts, "right")
        own[-2:] = len(wide)
        zones[:, :, side] = np.diff(own)[:, None]
        if weights is not None:
            used = np.flatnonzero(np.diff(own))
            zones[used, _WEIGHT, side] = np.add.reduceat(weights[side], own[used])
    # Summed from each end, since a difference would lose light rows beside heavy ones.
    nothing = np.zeros((1, 2, 2))
    before = np.concatenate([nothing, zones.cumsum(0)])
    after = np.concatenate([zones[::-1].cumsum(0)[::-1], nothing])
    totals = np.stack([before[:-1:2], zones[::2], zones[1::2], after[2::2]], axis=1)
    for part in range(len(cuts) + 1):
        inside = [slice(*own[2 * part : 2 * part + 2]) for own in edges]
        own_scores = [side[rows] for side, rows in zip(scores, inside, strict=True)]
        own_weights = weights and [w[rows] for w, rows in zip(weights, inside, strict=True)]
        yield Block(totals[part], own_scores, own_weights)


def finish(metrics: list[Any], number: int, blocks: list[Block], weighted: bool) -> Iterator[Range]:
    """One range under each metric.

    Each term depends only on the weight at, below and above its score. So a range can find its
    own terms by scoring its rows between two lumps that stand for all the others.
    """
    rows, totals = _rows_of(blocks), np.sum([block.totals for block in blocks], axis=0)
    three = np.stack([totals[_BELOW], totals[_INSIDE], totals[_AT_CUT] + totals[_ABOVE]])
    places = np.array([-np.inf, 0.0, np.inf])
    between = cache(lambda: RowView(Batch.concatenate([rows, _lumps(three[::2], places[::2])])))
    for metric in metrics:
        # A value that is undefined here is so for the totals of all ranges, and is reported there.
        inner = 0.0
        with suppress(UndefinedMetricError):
            if metric.counts_pairs and not weighted:
                half_wins, negatives, positives = pairs.count_pairs(rows.positive, rows.scores)
                inner = half_wins - negatives * positives  # beyond what all tying would earn
            elif metric.over_scores == "max":
                inner = metric.measure(between())
            else:
                inner = metric.measure(between()) - metric.measure(RowView(_lumps(three, places)))
        yield Range(number, totals[[_INSIDE, _AT_CUT]], inner)


def value(metric: Any, ranges: list[Range], weighted: bool) -> float:
    """The value of all the ranges together."""
    _, totals, inners = zip(*sorted(ranges, key=lambda one: one.number), strict=True)
    zones = np.concatenate(totals)
    if metric.counts_pairs and not weighted:
        # Python's integers give one machine's value to the last bit.
        half_wins, negatives, positives = sum(inners), 0, 0
        for zone_negatives, zone_positives in zones[:, _ROWS].astype(np.int64).tolist():
            half_wins += zone_positives * (2 * negatives + zone_negatives)
            negatives, positives = negatives + zone_negatives, positives + zone_positives
        require_both_classes(negatives, positives, np.flatnonzero([negatives, positives]) == 1)
        return float(half_wins / (2 * negatives * positives))
    outer = metric.measure(RowView(_lumps(zones, np.arange(len(zones), dtype=np.float64))))
    found = max(outer, *inners) if metric.over_scores == "max" else math.fsum([outer, *inners])
    # Rounding must not carry a perfect ranking past 1, or a reversed one below 0.
    return float(round(found) if abs(found - round(found)) < 1e-14 else found)
