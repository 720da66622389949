"""The lines of the page's tables: one model against another, by one metric, in one place."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from aucplug.evaluation.request import Checked
from aucplug.evaluation.walk import walk
from aucplug.metrics.base import Metric
from aucplug.statistics.results import BETTER, REVERSED, WORSE, Comparison, Interval
from aucplug.statistics.sampling import sampling_of
from aucplug.statistics.spread import Sampling
from aucplug.statistics.verdicts import Cell, Judge

SETS_DISAGREE = "sets disagree"


class Place(NamedTuple):
    """All the rows, a set or a slice, with each metric's sampling."""

    column: str
    name: str
    rows: int
    samplings: dict[Metric, Sampling]


@dataclass
class Line:
    """`model` against `rival`, or against chance if that is None.

    The verdict is empty where a lone model's metric has no chance value.
    """

    place: Place
    metric: Metric
    model: str
    rival: str | None
    own: Interval
    comparison: Comparison
    verdict: str

    @property
    def shown(self) -> Interval | Comparison:
        """Against chance the reader wants the value itself, not its distance from chance."""
        return self.own if self.rival is None else self.comparison

    @property
    def figure(self) -> float:
        return self.own.value if self.rival is None else self.comparison.difference

    @property
    def lean(self) -> float:
        """The difference, above zero where it is for the better."""
        way = {True: 1, False: -1, None: 0}[self.metric.higher_is_better]
        return way * self.comparison.difference

    @property
    def gain(self) -> float:
        """`lean` where it is beyond doubt, and otherwise zero."""
        clear = self.comparison.low * self.comparison.high > 0
        return self.lean if clear and self.verdict in (BETTER, WORSE, REVERSED) else 0.0


def places_of(
    rows: Checked, metrics: Sequence[Metric], resamples: int, column: str, names: Iterable[str]
) -> list[Place]:
    """Sample each metric in each slice of `rows`, by the walk of `evaluate`."""
    found, counts = walk(rows, metrics, partial(sampling_of, resamples=resamples))
    return [
        Place(column, name, size, dict(zip(metrics, samplings, strict=True)))
        for name, samplings, (size, _) in zip(names, found, counts, strict=True)
    ]


def _after_chance(metric: Metric, sampling: Sampling) -> Sampling:
    """Chance as a baseline that does not vary."""
    values = np.array([metric.chance, *sampling.values], np.float64)
    covariance, bias, moves = np.pad(sampling.covariance, (1, 0)), sampling.bias, sampling.surprises
    return sampling._replace(
        values=values,
        covariance=covariance,
        bias=None if bias is None else np.append(0, bias),
        surprises=None if moves is None else np.vstack([[0, 0], moves]),
    )


def compared(
    places: Sequence[Place],
    metrics: Sequence[Metric],
    columns: dict[str, int],
    risk: float,
    level: float,
) -> list[Line]:
    """Each model against the first, with a chance of `risk` that any of the verdicts is false.

    `columns` says where the models are in the samplings. A lone one is judged against chance, and
    its own intervals are at `level`.
    """
    spots = [(place, metric) for place in places for metric in metrics]
    cells = [Cell(m, place.samplings[m].columns([*columns.values()])) for place, m in spots]
    names: list[Any] = [*columns]
    if lone := len(names) == 1:
        alone = Judge(level).table(cells, [1])
        cells, names = [Cell(m, _after_chance(m, one)) for m, one in cells], [None, *names]
    lines = []
    for index, judged in enumerate(Judge(1 - risk).table(cells, [1] * len(names))):
        place, metric = spots[index]
        intervals = alone[index].intervals if lone else judged.intervals[1:]
        for model, own, result in zip(names[1:], intervals, judged.comparisons, strict=True):
            verdict = "" if lone and metric.chance is None else result.verdict
            lines.append(Line(place, metric, model, names[0], own, result, verdict))
    return lines


def select(lines: Iterable[Line], **wanted: Any) -> list[Line]:
    return [line for line in lines if all(getattr(line, k) == v for k, v in wanted.items())]
