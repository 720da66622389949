"""Choose the slices that a page has the time and the room to judge."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from aucplug.evaluation.request import Checked
from aucplug.evaluation.walk import outcomes_of, walk
from aucplug.inputs.batch import Batch
from aucplug.kernels.jit import Array
from aucplug.metrics.base import Metric
from aucplug.reporting.lines import Place, places_of
from aucplug.statistics.sampling import RESAMPLES, is_bootstrapped
from aucplug.views.slices import Slices

# Work is counted in intervals of a small slice. So many take a second or two.
# A slice costs one more for each so many rows, and a resample is a fraction of that.
_WORK, _ROWS_PER_UNIT, _RESAMPLE = 6_000, 4_000, 0.2
_FEWEST_RESAMPLES, _MOST_LINES = 40, 3_000


def subset(batches: list[Batch], kept: Array) -> list[Batch]:
    """Some of the rows, under each score."""
    first = batches[0][kept]
    return [first.with_scores(batch.scores[kept]) for batch in batches]


@dataclass
class Slicing:
    """A column to slice by: `codes` numbers each row's name. `places` are the slices judged."""

    column: str
    names: list[str]
    codes: Array
    places: list[Place] = field(default_factory=list)

    @property
    def sizes(self) -> Array:
        return np.bincount(self.codes, minlength=len(self.names))

    def within(self, kept: Array) -> "Slicing":
        codes = self.codes[kept]
        present = np.bincount(codes, minlength=len(self.names)) > 0
        numbers = (present.cumsum() - 1).astype(codes.dtype)
        return Slicing(self.column, [*compress(self.names, present)], numbers[codes])

    def cut(self, batches: list[Batch]) -> Checked:
        return Checked(batches, Slices(self.codes, len(self.codes), self.column))


def affordable_resamples(batches: list[Batch], metrics: Sequence[Metric], sets: int) -> int:
    """How long a bootstrap there is time for. A shorter one gives wider intervals."""
    passes = sets + len(batches[0]) / _ROWS_PER_UNIT * (2 if sets else 1)
    work = passes * len(batches) * _RESAMPLE * sum(map(is_bootstrapped, metrics))
    return int(np.clip(2 * _WORK / work, _FEWEST_RESAMPLES, RESAMPLES)) if work else RESAMPLES


def _worst_first(slicing: Slicing, pair: list[Batch], metric: Metric) -> Array:
    """The slices, by roughly how clearly the second score loses to the first or to chance."""
    found, _ = walk(slicing.cut(pair), [metric], outcomes_of)
    values = np.array([[v if isinstance(v, float) else np.nan for v in row] for (row,) in found])
    gains = values[:, -1] - (values[:, 0] if len(pair) > 1 else metric.chance or 0)
    way = -1 if metric.higher_is_better is False else 1
    return np.argsort(way * gains * np.sqrt(slicing.sizes), kind="stable")


def sample_slices(
    slicings: list[Slicing],
    batches: list[Batch],
    metrics: Sequence[Metric],
    decider: Metric,
    resamples: int,
) -> int:
    """Fill in each slicing's places, for as many of `batches` as there is time for.

    Returns that number. If even the first two take too long or too much room, the slices where the
    second looks worst by `decider` are chosen.
    """
    work = sum(resamples * _RESAMPLE if is_bootstrapped(metric) else 1 for metric in metrics)
    rows = len(batches[0]) / _ROWS_PER_UNIT
    costs = [work * (1 + slicing.sizes / _ROWS_PER_UNIT) for slicing in slicings]
    # What two models' rows cost in any case is not counted, so more rows hide no slices.
    budget = _WORK + 2 * rows * (work + len(metrics) * len(slicings))
    batches = batches[: max(int(budget / (sum(map(np.sum, costs)) or 1)), 2)]
    budget /= max(len(batches), 2)
    cheapest_first = sorted(zip(costs, slicings, strict=True), key=lambda pair: pair[0].sum())
    room = _MOST_LINES // len(metrics)
    for done, (cost, slicing) in enumerate(cheapest_first):
        left, chosen, parts = len(slicings) - done, slicing, batches
        if cost.sum() > budget / left or len(cost) > room // left:
            order = _worst_first(slicing, batches[:2], decider)[: room // left]
            order = order[: max(cost[order].cumsum().searchsorted(budget / left), 1)]
            kept = np.flatnonzero(np.isin(slicing.codes, order))
            cost, chosen, parts = cost[order], slicing.within(kept), subset(batches, kept)
        budget, room = budget - cost.sum(), room - len(cost)
        slicing.places = places_of(
            chosen.cut(parts), metrics, resamples, chosen.column, chosen.names
        )
    return len(batches)
