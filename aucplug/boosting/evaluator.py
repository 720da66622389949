"""Metrics on evaluation sets that are scored again after every round of training."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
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
        pairs: Any = zip(self, other, strict=True)
        return self.group_id is other.group_id and all(
            ours is theirs or np.array_equal(ours, theirs) for ours, theirs in pairs
        )


class Evaluator:
    """One or more metrics, which share one arrangement of each evaluation set.

    Parameters
    ----------
    metrics : Metric, a list of them or a MetricSet
        Only their settings are used. The attribute of this name has each by the name of its value.
    how_to_pass_ids : str
        The cure to name when a grouped metric meets a set without ids.
    """

    def __init__(self, metrics: Metrics, how_to_pass_ids: str) -> None:
        self._set = metrics.fresh() if isinstance(metrics, MetricSet) else MetricSet(metrics)
        self.metrics, self.needs_groups = self._set.members(), self._set.needs_groups
        for metric in self.metrics.values():
            classes = metric.multi_column and metric.settings.get("classes")
            if classes and list(classes) != sorted(classes):
                raise InputError(
                    f"classes is {list(classes)}, but a booster's columns are in ascending order "
                    f"of label; pass classes={sorted(classes)}"
                )
        self._how_to_pass_ids = how_to_pass_ids
        self._bound: PerObject[tuple[Targets, Callable[[Any], dict[str, float]]]] = PerObject()

    @cached_property
    def _set(self) -> MetricSet:
        """Made on demand for the pickles of release 0.1.0, which hold only `metrics`."""
        return MetricSet([*self.metrics.values()])

    def __repr__(self) -> str:
        return ", ".join(metric.specification for metric in self._set.metrics)

    def __call__(self, targets: Targets, y_score: Any, source: Any = None) -> dict[str, float]:
        """Each metric's value by name. Raises UndefinedMetricError rather than give NaN.

        `y_score` is `Predictions`, or an array that is used as it is. The binding lasts as long
        as `source`, the host's object for this set, and is renewed when `targets` change.
        """
        scores = self._scores(targets, y_score)
        bound = None if source is None else self._bound.get(source)
        if bound is None or not bound[0].same_as(targets):
            bound = targets, self._set.bind(targets.y_true, **self._keywords(targets))
            if source is not None:
                self._bound[source] = bound
        return bound[1](scores)

    def share(self, targets: Targets, y_score: Any) -> dict[str, Any]:
        """One worker's rows as plain data for `merged`. It names no class, a user's included."""
        own = self._set.fresh()
        if len(targets.y_true):
            own.update(targets.y_true, self._scores(targets, y_score), **self._keywords(targets))
        return own.snapshot()

    def merged(self, shares: Sequence[dict[str, Any]]) -> dict[str, float]:
        """Each metric's value over the rows of every worker's `share`."""
        whole = self._set.fresh()
        for share in shares:
            whole.merge(unpickle(MetricSet, whole.settings, share))
        return whole.compute(strict=True)

    def _scores(self, targets: Targets, y_score: Any) -> Any:
        is_scaled = isinstance(y_score, Predictions)
        return y_score.scores_for(self._set, targets.y_true) if is_scaled else y_score

    def _keywords(self, targets: Targets) -> dict[str, Any]:
        pos_label = self._set.pos_label
        if isinstance(pos_label, int | float) and np.any(np.greater(targets.y_true, pos_label)):
            raise InputError(
                f"pos_label is {pos_label}, but a booster's scores rise with the largest label, "
                f"{np.max(targets.y_true):g}, so the best model would score worst; train on "
                "y == pos_label, and leave pos_label out"
            )
        ids: Any = targets.group_id
        if self.needs_groups and ids is None:
            if targets.query_sizes is None:
                cause = f"for {self!r}, every evaluation set needs a group_id"
                raise InputError(cause, self._how_to_pass_ids)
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
