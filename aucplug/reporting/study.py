"""Every result that the page shows, gathered from the metrics and the statistics."""

import math
from dataclasses import dataclass, replace

import numpy as np

from aucplug.inputs.batch import Batch
from aucplug.metrics.auc import exact_auc
from aucplug.metrics.gauc import GAUC
from aucplug.statistics.intervals import Method
from aucplug.statistics.results import Comparison, Interval
from aucplug.statistics.slices import SliceComparison
from aucplug.table import Table
from aucplug.views.rows import RowView
from aucplug.views.score_table import ScoreTable
from aucplug.views.slices import Slices


@dataclass
class Model:
    """One score. `gauc` and `groups` need group ids; `groups` has each group's "auc"."""

    name: str
    rows: Batch
    table: ScoreTable
    auc: Interval
    gauc: Interval | None
    groups: Table | None

    @property
    def gives_probabilities(self) -> bool:
        return bool(self.table.low[0] >= 0 and self.table.high[-1] <= 1)


@dataclass
class Contest:
    """A candidate against the baseline, or against chance if that is None: one result a metric."""

    candidate: str
    baseline: str | None
    overall: list[Comparison]
    by: list[tuple[str, list[SliceComparison]]]


def _model(name: str, rows: Batch, methods: list[Method]) -> Model:
    gauc = groups = None
    if rows.ids is not None:
        gauc, groups = methods[1].interval(rows), Table(auc=GAUC().each_group(RowView(rows)).values)
    return Model(name, rows, ScoreTable.of(rows), methods[0].interval(rows), gauc, groups)


class Study:
    """The models, each with its own results, and the contests between them."""

    def __init__(
        self,
        scores: list[tuple[str, Batch]],
        methods: list[Method],
        slicings: list[tuple[str, Slices]],
        sets: Slices | None,
    ) -> None:
        self.rows = scores[0][1]
        exact_auc(self.rows)  # raises if a class is absent: there is then nothing to report
        self.models = [_model(name, rows, methods) for name, rows in scores]
        self.methods, self.sets = methods, sets
        gauc = self.models[0].gauc
        if gauc is not None and math.isnan(gauc.value):
            self.methods = methods[:1]  # every group is skipped, as a check then says
        if sets is not None and not any(sets.same_rows(other) for _, other in slicings):
            slicings = [*slicings, ("set", sets)]
        self._slicings = slicings
        if len(scores) == 1:
            chance = replace(self.rows, scores=np.zeros(len(self.rows), np.float32))
            self.contests = [self._contest(None, chance, *scores[0])]
        else:
            self.contests = [self._contest(*scores[0], *candidate) for candidate in scores[1:]]

    def _contest(self, baseline: str | None, old: Batch, candidate: str, new: Batch) -> Contest:
        overall = [method.compare(old, new) for method in self.methods]
        by = [
            (name, SliceComparison.each(slices, self.methods, old, new))
            for name, slices in self._slicings
        ]
        return Contest(candidate, baseline, overall, by)

    def group_counts(self) -> tuple[int, int]:
        """How many groups there are, and how many of them GAUC skips."""
        groups = self.models[0].groups
        return (0, 0) if groups is None else (groups.row_count, int(np.isnan(groups["auc"]).sum()))
