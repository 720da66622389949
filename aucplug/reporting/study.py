"""Every result that the page shows, and how the page's chance of a false verdict is shared out."""

import math
from collections import Counter
from functools import cached_property
from typing import Any

import numpy as np

from aucplug.errors import UndefinedMetricError
from aucplug.inputs.batch import Batch
from aucplug.kernels.jit import Array
from aucplug.metrics.auc import AUC
from aucplug.metrics.base import Metric
from aucplug.metrics.gauc import GAUC
from aucplug.metrics.grouped import MeanOverGroups
from aucplug.names import shortened
from aucplug.reporting.lines import SETS_DISAGREE, Line, Place, compared, places_of, select
from aucplug.reporting.slicing import Slicing, affordable_resamples, sample_slices, subset
from aucplug.statistics.results import BETTER, WORSE, Interval
from aucplug.statistics.sampling import sampling_of
from aucplug.statistics.verdicts import Judge, disagreement
from aucplug.views.rows import rescored

LONGEST_NAME = 80
# The shares of the page's risk for the slices, and of the rest for the runner-up.
_FOR_SLICES, _FOR_RUNNER_UP = 0.3, 0.2
# How often sets that agree may be said not to.
_FALSE_DISAGREEMENT = 0.005


def _cannot_pool(pooled: Line, sets: list[Line], risk: float) -> bool:
    """Whether the sets contradict each other, or the verdict over all their rows."""
    sets = [one for one in sets if not math.isnan(one.shown.low)]
    # A verdict that every set reaches by itself owes nothing to pooling.
    if len(sets) < 2 or all(pooled.gain and one.verdict == pooled.verdict for one in sets):
        return False
    # A score that only tells the sets apart gains over all the rows, and in none of the sets.
    figures, ends = [one.figure for one in sets], pooled.shown
    beyond = bool(pooled.gain) and (max(figures) < ends.low or min(figures) > ends.high)
    opposed = any(one.gain * pooled.gain < 0 for one in sets)
    return beyond or opposed or disagreement(one.shown for one in sets) < risk


class Study:
    """The models' standing by each metric: over all the deciding rows, by set and by slice.

    Attributes
    ----------
    ranking : list of str
        The models, best first by `decider`, the first metric that has a direction.
    candidates : list of str
        All but the baseline, in that order. The first of them is the challenger.
    overall, by_set, by_slice : list of Line
        The candidates against the baseline; in slices, only those in `sliced`.
    runner_up : list of Line
        The leader against the second, unless the baseline is one of them.
    witnesses : list of Metric
        Those of `auc` and `gauc` that suit the rows. The checks read them, whichever decide.
    """

    def __init__(
        self,
        scores: dict[str, Batch],
        metrics: list[Metric],
        slicings: list[Slicing],
        sets: Slicing | None,
        deciding_set: int | None,
        level: float,
    ) -> None:
        self.models, self.level, self.sets = [*scores], level, sets
        self.all_rows = batches = [*scores.values()]
        self.deciding_set = None
        if sets is not None and deciding_set is not None:
            kept = np.flatnonzero(sets.codes == deciding_set)
            batches, slicings = subset(batches, kept), [one.within(kept) for one in slicings]
            self.deciding_set = sets.names[deciding_set]
        self.rows, self.slicings = batches[0], slicings
        self.views = dict(zip(scores, rescored(batches), strict=True))

        table = self.views[self.models[0]].table
        self.binary = self.rows.grades is None and table.negatives.any() and table.positives.any()
        weighting = next((m.weighting for m in metrics if isinstance(m, MeanOverGroups)), None)
        asked: dict[str, Any] = {metric.specification: metric for metric in metrics}
        pos_label = metrics[0].pos_label
        own = AUC(pos_label=pos_label), GAUC(weighting or "impressions", pos_label=pos_label)
        self.auc, self.gauc = (asked.get(metric.specification, metric) for metric in own)
        suited = (m for m in (self.auc, self.gauc) if self.rows.ids or not m.needs_groups)
        self.witnesses: list[Metric] = [*suited] if self.binary else []
        sampled = [*dict.fromkeys([*self.witnesses, *metrics])]
        self.resamples = affordable_resamples(
            self.all_rows, sampled, len(sets.names) if sets else 0
        )
        # From the views that the checks and plots read, so that the groups are arranged only once.
        samplings = {m: sampling_of(m, [*self.views.values()], self.resamples) for m in sampled}
        self.whole = Place("", "", len(self.rows), samplings)
        if sets is not None:
            rows = sets.cut(self.all_rows)
            sets.places = places_of(rows, sampled, self.resamples, sets.column, sets.names)
        self._rank(metrics)
        self._judge(batches)

    def _rank(self, metrics: list[Metric]) -> None:
        samplings = self.whole.samplings
        self.metrics = [m for m in metrics if not np.isnan(samplings[m].values).all()]
        self.undefined = {m: samplings[m].units.name for m in metrics if m not in self.metrics}
        if not self.metrics:
            raise UndefinedMetricError(self.undefined[metrics[0]])
        uses = Counter(metric.title for metric in metrics)
        titles = [m.title if uses[m.title] == 1 else f"{m.title} ({m.name})" for m in metrics]
        self.titles = dict(zip(metrics, shortened(titles, LONGEST_NAME), strict=True))
        self.rankings = {}
        for metric in self.metrics:
            if metric.higher_is_better is not None:
                losses = samplings[metric].values * (-1 if metric.higher_is_better else 1)
                self.rankings[metric] = [self.models[i] for i in losses.argsort(kind="stable")]
        self.decider = next(iter(self.rankings), None)
        self.ranking = next(iter(self.rankings.values()), self.models)
        self.baseline = self.models[0] if len(self.models) > 1 else None
        self.candidates = [model for model in self.ranking if model != self.baseline]

    def _judge(self, batches: list[Batch]) -> None:
        count, risk = len(self.candidates), 1 - self.level
        columns = {model: index for index, model in enumerate(self.models)}
        order = [model for model in (self.baseline, *self.candidates) if model is not None]
        batches, decider = [batches[columns[m]] for m in order], self.decider or self.metrics[0]
        sampled = sample_slices(self.slicings, batches, self.metrics, decider, self.resamples)
        self.sliced = [model for model in order[:sampled] if model != self.baseline]

        # Whatever was chosen after seeing the rows pays for all that might have been chosen.
        sets = self.sets.places if self.sets else []
        slices = [place for slicing in self.slicings for place in slicing.places]
        possible = len(sets) + sum(len(slicing.names) for slicing in self.slicings)
        each = risk * _FOR_SLICES / (count * possible) if possible else 0.0
        risk -= each * count * possible
        pairs = math.comb(count, 2)
        self._columns, self._set_risk = columns, each * len(sets)

        self.overall, self.by_set = self._contest(order, risk * (1 - _FOR_RUNNER_UP * bool(pairs)))
        self.runner_up: list[Line] = []
        if self.decider and pairs and self.baseline not in self.ranking[:2]:
            self.runner_up, by_set = self._contest(
                self.ranking[1::-1], risk * _FOR_RUNNER_UP / pairs
            )
            self.by_set += by_set
        places = {model: index for index, model in enumerate(order[:sampled])}
        self.by_slice = self._compared(slices, places, each * len(slices) * len(self.sliced))
        torn = {(one.model, one.metric) for one in select(self.overall, verdict=SETS_DISAGREE)}
        for line in self.by_slice:
            if (line.model, line.metric) in torn and line.verdict in (BETTER, WORSE):
                line.verdict = SETS_DISAGREE

    def _compared(self, places: list[Place], columns: dict[str, int], risk: float) -> list[Line]:
        return compared(places, self.metrics, columns, risk, self.level) if places else []

    def _contest(self, models: list[str], risk: float) -> tuple[list[Line], list[Line]]:
        """The models against the first of them, over the deciding rows and in each set."""
        columns = {model: self._columns[model] for model in models}
        overall = self._compared([self.whole], columns, risk)
        sets = self.sets.places if self.sets else []
        by_set = self._compared(sets, columns, self._set_risk * max(len(models) - 1, 1))
        for line in overall if self.deciding_set is None else []:
            parts = select(by_set, model=line.model, metric=line.metric)
            if line.verdict and _cannot_pool(line, parts, _FALSE_DISAGREEMENT / len(overall)):
                line.verdict = SETS_DISAGREE
        return overall, by_set

    def interval(
        self, metric: Metric, model: str, place: Place | None = None, level: float | None = None
    ) -> Interval:
        """One model's own value, by default over all the deciding rows and at the page's level."""
        sampling, index = (place or self.whole).samplings[metric], self._columns[model]
        return Judge(level or self.level).interval(
            metric, sampling.estimate(slice(index, index + 1))
        )

    @cached_property
    def group_aucs(self) -> dict[str, Array]:
        """Each model's AUC in each group, NaN where that is skipped; empty without groups."""
        views = self.views if self.gauc in self.witnesses else {}
        return {model: self.gauc.each_group(view).values for model, view in views.items()}

    def gives_probabilities(self, model: str) -> bool:
        table = self.views[model].table
        return bool(table.low[0] >= 0 and table.high[-1] <= 1)
