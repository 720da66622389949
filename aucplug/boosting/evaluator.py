"""Metrics on evaluation sets that are scored again after every round of training."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import numpy as np

from aucplug.boosting.hosts import PerObject
from aucplug.boosting.predictions import Predictions
from aucplug.errors import InputError
from aucplug.inputs.ids import GroupIds
from aucplug.metrics.base import Metric
from aucplug.metrics.metric_set import MetricSet
from aucplug.state.storage import unpickle

Metrics = Metric | Sequence[Metric] | MetricSet


class Targets(NamedTuple):
    """All of an evaluation set but its scores.

    The arrays are kept and compared with the next round's, so they must not be a buffer that
    the host writes to. `query_sizes`, the lengths of a ranking set's runs of rows, group the
    rows when there is no `group_id`.
    """

    y_true: Any
    sample_weight: Any = None
    group_id: GroupIds | None = None
    query_sizes: Any = None

    def same_as(self, other: "Targets") -> bool:
        """Whether a metric bound to these would also be right for `other`."""
        return (
            self.group_id is other.group_id
            and np.array_equal(self.y_true, other.y_true)
            and np.array_equal(self.sample_weight, other.sample_weight)
            and np.array_equal(self.query_sizes, other.query_sizes)
        )


def members(metrics: MetricSet) -> dict[str, Metric]:
    """The metric behind each key of the set's values."""
    tasks = range(len(metrics.tasks or [0]))
    return {metrics.key(task, metric): metric for task in tasks for metric in metrics.metrics}


def _in_few_sets(metrics: Sequence[Metric]) -> list[MetricSet]:
    """Sets that hold these metrics, each set reading the labels and scores in one way."""
    sets: list[MetricSet] = []
    for metric in metrics:
        for place, other in enumerate(sets):
            with suppress(InputError):
                if (other.score_scale == "logit") == (metric.score_scale == "logit"):
                    sets[place] = MetricSet([*other.metrics, metric])
                    break
        else:
            sets.append(MetricSet([metric]))
    return sets


class Evaluator:
    """One or more metrics, which share one arrangement of each evaluation set.

    Parameters
    ----------
    metrics : Metric, a list of them or a MetricSet
        Only their settings are used.
    how_to_pass_ids : str
        The cure to name when a grouped metric meets a set without ids.

    Attributes
    ----------
    metrics : dict of Metric
        The metric behind each value, in the order given.
    """

    def __init__(self, metrics: Metrics, how_to_pass_ids: str) -> None:
        if isinstance(metrics, MetricSet):
            self.sets, self.metrics = [metrics.fresh()], members(metrics)
        else:
            listed: list[Any] = list(metrics) if isinstance(metrics, list | tuple) else [metrics]
            if not listed or not all(isinstance(metric, Metric) for metric in listed):
                raise InputError(
                    f"metric is {metrics!r}; pass an aucplug metric such as GAUC(), a list of "
                    "them or one MetricSet"
                )
            self.sets = _in_few_sets(listed)
            self.metrics = {metric.name: metric.fresh() for metric in listed}
            if len(self.metrics) < len(listed):
                names = ", ".join(metric.name for metric in listed)
                raise InputError(f"the metrics' names repeat ({names}); list each metric once")
        self.needs_groups = any(each.needs_groups for each in self.sets)
        self._how_to_pass_ids = how_to_pass_ids
        self._bound: PerObject[tuple[Targets, list[Callable[[Any], Any]]]] = PerObject()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "sets" not in state:  # as release 0.1.0 pickled it
            self.sets = _in_few_sets([*self.metrics.values()])

    def __repr__(self) -> str:
        return ", ".join(metric.specification for metric in self.metrics.values())

    def __call__(self, targets: Targets, y_score: Any, source: Any = None) -> dict[str, float]:
        """Each metric's value by name. Raises UndefinedMetricError rather than give NaN.

        `y_score` is `Predictions`, or an array that is used as it is. The binding lasts as long
        as `source`, the host's object for this set, and is renewed when `targets` change.
        """
        scores = self._scores(targets, y_score)
        bound = None if source is None else self._bound.get(source)
        if bound is None or not bound[0].same_as(targets):
            keywords = self._keywords(targets)
            bound = targets, [each.bind(targets.y_true, **keywords) for each in self.sets]
            if source is not None:
                self._bound[source] = bound
        return self._in_order([score(own) for score, own in zip(bound[1], scores, strict=True)])

    def share(self, targets: Targets, y_score: Any) -> list[dict[str, Any]]:
        """One worker's rows as plain data for `merged`. It names no class, a user's included."""
        states = [each.fresh() for each in self.sets]
        if len(targets.y_true):
            keywords = self._keywords(targets)
            for state, scores in zip(states, self._scores(targets, y_score), strict=True):
                state.update(targets.y_true, scores, **keywords)
        return [state.snapshot() for state in states]

    def merged(self, shares: Sequence[list[dict[str, Any]]]) -> dict[str, float]:
        """Each metric's value over the rows of every worker's `share`."""
        wholes = [each.fresh() for each in self.sets]
        for share in shares:
            for whole, snapshot in zip(wholes, share, strict=True):
                whole.merge(unpickle(MetricSet, whole.settings, snapshot))
        return self._in_order([whole.compute(strict=True) for whole in wholes])

    def _in_order(self, parts: list[dict[str, float]]) -> dict[str, float]:
        values = {name: value for part in parts for name, value in part.items()}
        return {name: values[name] for name in self.metrics}

    def _scores(self, targets: Targets, y_score: Any) -> list[Any]:
        if isinstance(y_score, Predictions):
            return [y_score.scores_for(each, targets.y_true) for each in self.sets]
        return [y_score] * len(self.sets)

    def _keywords(self, targets: Targets) -> dict[str, Any]:
        for pos_label in (each.pos_label for each in self.sets):
            if isinstance(pos_label, int | float) and np.any(np.greater(targets.y_true, pos_label)):
                raise InputError(
                    f"pos_label is {pos_label}, but a booster's scores rise with the largest "
                    f"label, {np.max(targets.y_true):g}, so the best model would score worst; "
                    "train on y == pos_label, and leave pos_label out"
                )
        ids: Any = targets.group_id
        if self.needs_groups and ids is None:
            if targets.query_sizes is None:
                grouped = next(metric for metric in self.metrics.values() if metric.needs_groups)
                raise InputError(
                    f"{grouped.specification} needs a group_id for every evaluation set; "
                    + self._how_to_pass_ids
                )
            ids = np.repeat(np.arange(len(targets.query_sizes)), targets.query_sizes)
        return {"group_id": ids, "sample_weight": targets.sample_weight}


def checked_ids(group_id: Any, rows: int | None) -> GroupIds:
    """A copy of one evaluation set's ids, which must number `rows` if that is known."""
    ids = GroupIds.read(group_id, rows).copy()
    if rows is not None and len(ids) != rows:
        raise InputError(
            f"group_id and the data have unequal lengths, {len(ids)} and {rows}; "
            "pass one id per row"
        )
    return ids


def named_sets(pairs: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    """A host's evaluation sets by name."""
    if len(sets := dict(pairs)) < len(pairs):
        names = [name for name, _ in pairs]
        raise InputError(f"the evaluation sets are named {names}; give each its own name")
    return sets


@contextmanager
def naming_set(name: str) -> Iterator[None]:
    """Say in any error which evaluation set it is about."""
    try:
        yield
    except ValueError as error:
        error.add_note(f"The evaluation set is {name!r}.")
        raise
