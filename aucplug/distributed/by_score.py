"""Exact metrics of one ranking: cut the scores into ranges, and finish each range on its own.

Range `i` holds the scores strictly between cuts `i - 1` and `i`. Rows whose score is a cut travel
as two totals, and a score that many rows share becomes a cut, so ties never crowd one worker.
Any cuts give the right value: they only decide how evenly the work is spread.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from aucplug.errors import UndefinedMetricError
from aucplug.inputs.batch import Batch
from aucplug.kernels import pairs
from aucplug.kernels.jit import Array
from aucplug.kernels.ordering import sort_order
from aucplug.metrics.auc import AUC
from aucplug.metrics.base import RowMetric
from aucplug.views.rows import RowView
from aucplug.views.score_table import require_both_classes

SAMPLE_ONE_IN = 64
_FEWEST_RANGE_ROWS = 250_000
_MOST_RANGE_ROWS = 4_000_000
_MOST_RANGES = 4096
_SAMPLE_SIZE = 64 * _MOST_RANGES

# Totals have the shape (zones, 2, 2): rows and weight, of the negatives and of the positives.
_ROWS, _WEIGHT = 0, 1
_BELOW, _INSIDE, _AT_CUT, _ABOVE = range(4)


class Sample(NamedTuple):
    """A uniform sample of `rows` scores: those that drew the lowest lots."""

    rows: int
    scores: Array
    lots: Array

    def joined(self, other: "Sample") -> "Sample":
        scores, lots = np.append(self.scores, other.scores), np.append(self.lots, other.lots)
        if len(lots) > _SAMPLE_SIZE:
            kept = lots.argpartition(_SAMPLE_SIZE)[:_SAMPLE_SIZE]
            scores, lots = scores[kept], lots[kept]
        return Sample(self.rows + other.rows, scores, lots)

    def cuts(self, parts: int) -> Array:
        """Scores that share the rows evenly: among `parts` ranges, if those are a fair size."""
        rows = self.rows * SAMPLE_ONE_IN
        wanted = max(min(parts, rows // _FEWEST_RANGE_ROWS), math.ceil(rows / _MOST_RANGE_ROWS))
        ranges = min(wanted, _MOST_RANGES)
        return np.unique(np.sort(self.scores)[np.arange(1, ranges) * len(self.scores) // ranges])


NO_SAMPLE = Sample(0, np.empty(0), np.empty(0))


class Block(NamedTuple):
    """What one chunk has for one range: the sorted rows inside it, and totals for the rest."""

    totals: Array
    scores: list[Array]  # of the negatives, then of the positives
    weights: list[Array] | None


class Range(NamedTuple):
    """A finished range. `inner` is what the order of its own rows adds to the value."""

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


def _zones(ranges: list[Range]) -> Array:
    """The totals of every range and cut, lowest first."""
    return np.array([one.totals[[_INSIDE, _AT_CUT]] for one in ranges]).reshape(-1, 2, 2)


@dataclass(frozen=True)
class ByScore:
    """The shuffle of a metric that is a sum, or a maximum, over the distinct scores.

    Each term depends only on the weight at, below and above its score. So a range can find its
    own terms by scoring its rows between two lumps that stand for all the others.
    """

    metric: RowMetric
    cuts: Array

    @property
    def parts(self) -> int:
        return len(self.cuts) + 1

    def split(self, batch: Batch) -> Iterator[tuple[int, Block]]:
        scores, weights = _sorted_classes(batch)
        # Zones alternate between ranges and cuts. The last cut is a stand-in with no rows.
        edges = np.zeros((2, 2 * self.parts + 1), np.int64)
        zones = np.zeros((2 * self.parts, 2, 2))
        for side, own in enumerate(edges):
            wide = scores[side].astype(np.float64, copy=False)
            own[1:-2:2] = wide.searchsorted(self.cuts, "left")
            own[2:-2:2] = wide.searchsorted(self.cuts, "right")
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
        for part in range(self.parts):
            inside = [slice(*own[2 * part : 2 * part + 2]) for own in edges]
            own_scores = [side[rows] for side, rows in zip(scores, inside, strict=True)]
            own_weights = weights and [w[rows] for w, rows in zip(weights, inside, strict=True)]
            yield part, Block(totals[part], own_scores, own_weights)

    def finish(self, blocks: Iterable[Block]) -> Range:
        blocks = list(blocks)
        totals = np.sum([block.totals for block in blocks], axis=0)
        return Range(totals, self._inner(_rows_of(blocks), totals))

    def _score(self, rows: Batch) -> float:
        return self.metric.measure(RowView(rows))

    def _inner(self, rows: Batch, totals: Array) -> float:
        three = np.stack([totals[_BELOW], totals[_INSIDE], totals[_AT_CUT] + totals[_ABOVE]])
        places = np.array([-np.inf, 0.0, np.inf])
        outside = _lumps(three[::2], places[::2])
        try:
            value = self._score(Batch.concatenate([rows, outside]))
            return value if self._is_maximum else value - self._score(_lumps(three, places))
        except UndefinedMetricError:
            return 0.0  # the same holds for the totals of all ranges, and is reported there

    @property
    def _is_maximum(self) -> bool:
        return self.metric.over_scores == "max"

    def value(self, results: list[Range]) -> float:
        zones = _zones(results)
        values = [self._score(_lumps(zones, np.arange(len(zones), dtype=np.float64)))]
        values += [one.inner for one in results]
        value = max(values) if self._is_maximum else math.fsum(values)
        # Rounding must not carry a perfect ranking past 1, or a reversed one below 0.
        return float(round(value)) if abs(value - round(value)) < 1e-14 else value


class PairCount(ByScore):
    """Unweighted AUC in Python's integers, which equals one machine's value to the last bit."""

    def _inner(self, rows: Batch, totals: Array) -> float:
        half_wins, negatives, positives = pairs.count_pairs(rows.positive, rows.scores)
        return half_wins - negatives * positives  # beyond what the rows would earn by all tying

    def value(self, results: list[Range]) -> float:
        half_wins = sum(one.inner for one in results)
        negatives = positives = 0
        for zone_negatives, zone_positives in _zones(results)[:, _ROWS].astype(np.int64).tolist():
            half_wins += zone_positives * (2 * negatives + zone_negatives)
            negatives, positives = negatives + zone_negatives, positives + zone_positives
        require_both_classes(negatives, positives, np.flatnonzero([negatives, positives]) == 1)
        return half_wins / (2 * negatives * positives)


def by_score(metric: RowMetric, cuts: Array, weighted: bool) -> ByScore:
    counts_pairs = type(metric) is AUC and metric.max_fpr is None and not weighted
    return (PairCount if counts_pairs else ByScore)(metric, cuts)
