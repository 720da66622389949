"""Several metrics over one store of rows, for each task and segment."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self, get_args

import numpy as np

from aucplug.errors import InputError, UndefinedMetricError, undefined
from aucplug.inputs.batch import Batch, check_targets
from aucplug.inputs.categories import read_segments
from aucplug.inputs.columns import ColumnReader
from aucplug.inputs.containers import as_column
from aucplug.inputs.labels import Label, LabelKind, canonical, check_ignore_label
from aucplug.metrics.base import Metric, defined
from aucplug.state.accumulator import Accumulator
from aucplug.state.columns import Columns
from aucplug.state.rows import Rows
from aucplug.state.segments import MOST_SEGMENTS, Segments
from aucplug.views.rows import RowView

# A value, or why there is none.
Outcome = float | UndefinedMetricError


def outcome(value: Callable[..., float], *arguments: Any) -> Outcome:
    try:
        return defined(value(*arguments))
    except UndefinedMetricError as error:
        return error.with_traceback(None)  # which would keep the rows alive


def settle(
    outcomes: Sequence[Outcome], where: Callable[[int], str], strict: bool = False
) -> list[float]:
    """Plain floats. Those that are undefined are NaN, under one warning that names the first."""
    failed = [index for index, why in enumerate(outcomes) if not isinstance(why, float)]
    if failed:
        count = f"{len(failed):,} of {len(outcomes):,} values are undefined"
        error = UndefinedMetricError(
            f"{count}; in the first, {where(failed[0])}, {outcomes[failed[0]]}"
        )
        if strict:
            raise error
        undefined(error)
    return [value if isinstance(value, float) else np.nan for value in outcomes]


def settle_named(outcomes: dict[str, Outcome], strict: bool = False) -> dict[str, float]:
    keys = [*outcomes]
    return dict(zip(keys, settle([*outcomes.values()], keys.__getitem__, strict), strict=True))


def _check_metrics(metrics: Any) -> list[Metric]:
    listed = list(metrics) if isinstance(metrics, list | tuple) else [metrics]
    if not listed or not all(isinstance(metric, Metric) for metric in listed):
        raise InputError(f"metrics is {metrics!r}; pass a list of metrics, such as [AUC(), GAUC()]")
    names = [metric.name for metric in listed]
    if len(set(names)) < len(names):
        raise InputError(
            f"the metrics' names repeat ({', '.join(names)}); list each metric once, or set "
            "self.name in the constructor of your own"
        )

    def reading(metric: Metric) -> Any:
        reader = getattr(metric, "reader", None)
        own = reader and repr(replace(reader, kind="binary", pos_label=None))
        return canonical(1 if metric.pos_label is None else metric.pos_label), own

    for metric in listed:
        metric.empty_state().added(Batch.concatenate([]))  # raises if it needs more than rows
        if reading(metric) != reading(listed[0]):
            raise InputError(
                f"{listed[0].specification} and {metric.specification} read the labels "
                "differently; give all the same pos_label, and the same columns or none"
            )
    if {"probability", "logit"} <= {metric.score_scale for metric in listed}:
        raise InputError(
            "some metrics take logits and others probabilities; set from_logits on all or none"
        )
    return [metric.fresh() for metric in listed]


def _check_tasks(tasks: Any) -> list[str]:
    names = [*map(str, as_column(tasks, "tasks").tolist())]
    if not 0 < len(names) == len(set(names)):
        raise InputError(f"tasks is {tasks!r}; pass a distinct name for each column")
    return names


class MetricSet(Accumulator):
    """Any number of metrics, for each task and segment, from one copy of the rows.

    It merges, saves and binds as a metric does, and gives a dict of values. Their keys are
    ``task/metric/segment``, less the parts that are not in use.

    Parameters
    ----------
    metrics : list of Metric
        Only their settings are used, not their rows.
    tasks : list of str, optional
        With these, labels and scores have a column for each task: in this order, or by name in a
        frame or dict. Weights have shape (n,) or (n, tasks).
    ignore_label : number or str, optional
        A label, such as -1 or NaN, that leaves a row out of that task.

    Examples
    --------
    >>> from aucplug import AUC, Gini
    >>> metrics = MetricSet([AUC(), Gini()])
    >>> metrics.update([1, 0, 1, 0], [9, 1, 2, 7], segment=["BR", "BR", "NZ", "NZ"]).compute()
    ... # doctest: +NORMALIZE_WHITESPACE
    {'auc_exact': 0.75, 'gini': 0.5, 'auc_exact/BR': 1.0, 'gini/BR': 1.0,
     'auc_exact/NZ': 0.0, 'gini/NZ': -1.0}
    """

    format_version = 2

    def __init__(
        self,
        metrics: Sequence[Metric] | Metric,
        tasks: Sequence[str] | None = None,
        ignore_label: Label | None = None,
    ) -> None:
        self.metrics = listed = _check_metrics(metrics)
        self.tasks = None if tasks is None else _check_tasks(tasks)
        # The metric that takes the fewest kinds of label reads for all.
        self._reader = first = min(listed, key=lambda m: get_args(LabelKind).index(m.label_kind))
        self.ignore_label = check_ignore_label(ignore_label, first.pos_label)
        if first.multi_column and (tasks is not None or ignore_label is not None):
            raise InputError(
                f"{first.specification} has columns of its own; with tasks or ignore_label, "
                "list the metric inside it"
            )
        self.needs_groups = any(metric.needs_groups for metric in listed)
        self.multi_column = first.multi_column or tasks is not None
        self.label_kind = first.label_kind
        scales = {metric.score_scale for metric in listed} - {"any"}
        self.score_scale = scales.pop() if scales else "any"
        self.keeps_rows = any(isinstance(metric.empty_state(), Rows) for metric in listed)
        self._columns = self.tasks and ColumnReader(
            first.pos_label, first.label_kind, self.ignore_label, tuple(self.tasks)
        )
        super().__init__(pos_label=first.pos_label)

    def _keepers(self) -> dict[Hashable, Metric]:
        """One metric for each state that is needed."""
        return {metric.state_key: metric for metric in self.metrics}

    def empty_state(self) -> Rows | Columns | Segments:
        if self.keeps_rows:  # every other metric can be read from the rows too
            return Rows(self.needs_groups)
        keepers = self._keepers().values()
        grouped = tuple(metric.needs_groups for metric in keepers)
        segments = Segments(tuple(metric.empty_state() for metric in keepers), grouped, {})
        return Columns(segments) if self.tasks else segments

    def check_groups(self, group_id: Any) -> None:
        for metric in self.metrics:
            if metric.needs_groups:
                metric.check_groups(group_id)

    def read_targets(
        self, y_true: Any, group_id: Any, sample_weight: Any, segment: Any = None
    ) -> Batch:
        if self._columns:
            targets = self._columns.targets(y_true, group_id, sample_weight)
        elif self.ignore_label is not None:
            settings = self.pos_label, self.label_kind, self.ignore_label
            targets = check_targets(y_true, group_id, sample_weight, *settings)
        else:
            targets = self._reader.read_targets(y_true, group_id, sample_weight)
        if segment is not None and len(targets):
            targets.segments = read_segments(segment, len(targets), MOST_SEGMENTS)
        return targets

    def read_scores(self, targets: Batch, y_score: Any, name: str = "y_score") -> Batch:
        if self._columns:
            return self._columns.scored(targets, y_score, name)
        return self._reader.read_scores(targets, y_score, name)

    def check_rows(self, batch: Batch, name: str = "y_score") -> None:
        if batch.negative_label == -1 and self.pos_label is None:
            for metric in self.metrics:
                if metric.label_kind == "real":  # alone, it would see -1; here it would see 0
                    cure = f"{metric.title} takes labels as numbers, so pass 0/1, or list it apart"
                    raise InputError("marks a class with -1", cure, argument="y_true")
        for metric in self._keepers().values():
            metric.check_rows(batch, name)

    def read(
        self, y_true: Any, y_score: Any, group_id: Any, sample_weight: Any, segment: Any = None
    ) -> Batch:
        self.check_groups(group_id)
        ids = group_id if self.needs_groups else None
        return self.scored(self.read_targets(y_true, ids, sample_weight, segment), y_score)

    def add(self, batch: Batch) -> Self:
        return super().add(batch if self.multi_column else batch.labelled())

    def update(
        self,
        y_true: Any,
        y_score: Any,
        group_id: Any = None,
        *,
        segment: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Add a batch of rows as for `Metric.update`, and return this set.

        `segment` gives each row's scene, country or the like; every value is then also given for
        each segment, of which there may be 10,000. Several columns are crossed: those of a list in
        its order, and those of a dict or frame in the order of their names.
        """
        return self.add(self.read(y_true, y_score, group_id, sample_weight, segment))

    def key(self, task: int, metric: Metric, segment: str | None = None) -> str:
        """Where `compute` puts a value."""
        parts = self.tasks and self.tasks[task], metric.name, segment
        return "/".join(str(part) for part in parts if part is not None)

    def members(self) -> dict[str, Metric]:
        """The metric behind each value over all segments, by its key."""
        tasks = range(len(self.tasks or [0]))
        return {self.key(task, metric): metric for task in tasks for metric in self.metrics}

    def cells(self, rows: RowView) -> Iterator[tuple[int, str | None, RowView]]:
        """The number of each task, with None and all its rows, then with each segment's."""
        whole = rows.batch.known is None and not self.tasks
        for task, column in enumerate(
            [rows] if whole or self._reader.multi_column else rows.columns()
        ):
            yield task, None, column
            yield from ((task, name, part) for name, part in column.segments().items())

    def _outcomes_of_rows(self, rows: RowView) -> dict[str, Outcome]:
        tasks = range(len(self.tasks or [0]))
        cells = self.cells(rows) if len(rows) else [(task, None, rows) for task in tasks]
        return {
            self.key(task, metric, segment): outcome(metric.measure, part)
            for task, segment, part in cells
            for metric in self.metrics
        }

    def _outcomes_of_states(self, state: Any) -> dict[str, Outcome]:
        tasks = state.states or [state.empty] * len(self.tasks) if self.tasks else [state]
        places = [[*self._keepers()].index(metric.state_key) for metric in self.metrics]
        return {
            self.key(task, metric, segment): outcome(metric.value_of, states[place])
            for task, own in enumerate(tasks)
            for segment, states in (own.cells or {None: own.empty}).items()
            for metric, place in zip(self.metrics, places, strict=True)
        }

    def compute(self, *, strict: bool = False) -> dict[str, float]:
        """Each value by its key. An undefined one is NaN and warns, or with `strict` raises."""
        if self.keeps_rows:
            return settle_named(self._outcomes_of_rows(RowView(self.state.batch())), strict)
        return settle_named(self._outcomes_of_states(self.state), strict)

    def bind(
        self, y_true: Any, *, group_id: Any = None, segment: Any = None, sample_weight: Any = None
    ) -> Callable[[Any], dict[str, float]]:
        """As `Metric.bind`, arranging the groups once for all metrics.

        The function raises if a value over all segments is undefined; a segment's is NaN.
        """
        self.check_groups(group_id)
        ids = group_id if self.needs_groups else None
        targets = self.read_targets(y_true, ids, sample_weight, segment).copy()
        return partial(self.fresh()._bound, targets, {})

    def _bound(self, targets: Batch, common: dict[Hashable, Any], y_score: Any) -> dict[str, float]:
        outcomes = self._outcomes_of_rows(RowView(self.scored(targets, y_score), common))
        if all(isinstance(value, float) for value in outcomes.values()):
            return outcomes  # type: ignore[return-value]
        settle_named({key: outcomes[key] for key in self.members()}, strict=True)
        return settle_named(outcomes)
