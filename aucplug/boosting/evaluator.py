"""Metrics on evaluation sets that are scored again after every round of training."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from aucplug.boosting.hosts import PerObject
from aucplug.errors import InputError
from aucplug.inputs.ids import GroupIds
from aucplug.metrics.base import Metric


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


class Evaluator:
    """One or more metrics, each bound once to each evaluation set.

    Parameters
    ----------
    metrics : Metric, or a list of them
        Only their settings are used.
    how_to_pass_ids : str
        The cure to name when a grouped metric meets a set without ids.

    Examples
    --------
    >>> from aucplug import AUC, GAUC
    >>> evaluate = Evaluator([AUC(), GAUC()], "pass group_id")
    >>> evaluate(Targets([1, 0, 1, 0], query_sizes=[2, 2]), [0.9, 0.7, 0.6, 0.4])
    {'auc_exact': 0.75, 'auc_grouped': 1.0}
    """

    def __init__(self, metrics: Metric | Sequence[Metric], how_to_pass_ids: str) -> None:
        listed: list[Any] = list(metrics) if isinstance(metrics, list | tuple) else [metrics]
        if not listed or not all(isinstance(metric, Metric) for metric in listed):
            raise InputError(
                f"metric is {metrics!r}; pass an aucplug metric such as GAUC(), or a list of them"
            )
        self.metrics: dict[str, Metric] = {metric.name: metric.fresh() for metric in listed}
        if len(self.metrics) < len(listed):
            names = ", ".join(metric.name for metric in listed)
            raise InputError(f"the metrics' names repeat ({names}); list each metric once")
        self.needs_groups = any(metric.needs_groups for metric in listed)
        self._how_to_pass_ids = how_to_pass_ids
        self._bound: PerObject[tuple[Targets, dict[str, Callable[[Any], float]]]] = PerObject()

    def __repr__(self) -> str:
        return ", ".join(metric.specification for metric in self.metrics.values())

    def __call__(self, targets: Targets, y_score: Any, source: Any = None) -> dict[str, float]:
        """Each metric's value by name. Raises UndefinedMetricError rather than give NaN.

        The binding lasts as long as `source`, the host's object for this set, and is renewed
        when `targets` change.
        """
        bound = None if source is None else self._bound.get(source)
        if bound is None or not bound[0].same_as(targets):
            functions = {
                name: metric.bind(targets.y_true, **self._keywords(metric, targets))
                for name, metric in self.metrics.items()
            }
            bound = targets, functions
            if source is not None:
                self._bound[source] = bound
        return {name: function(y_score) for name, function in bound[1].items()}

    def states(self, targets: Targets, y_score: Any) -> dict[str, Metric]:
        """Each metric filled with one worker's rows, to be merged with the other workers'."""
        states = {name: metric.fresh() for name, metric in self.metrics.items()}
        if len(y_score):
            for metric in states.values():
                metric.update(targets.y_true, y_score, **self._keywords(metric, targets))
        return states

    def _keywords(self, metric: Metric, targets: Targets) -> dict[str, Any]:
        pos_label = metric.pos_label
        if isinstance(pos_label, int | float) and np.any(np.greater(targets.y_true, pos_label)):
            raise InputError(
                f"pos_label is {pos_label}, but a booster's scores rise with the largest label, "
                f"{np.max(targets.y_true):g}, so the best model would score worst; name that "
                "label, or train on y == pos_label"
            )
        ids: Any = targets.group_id if metric.needs_groups else None
        if metric.needs_groups and ids is None:
            if targets.query_sizes is None:
                raise InputError(
                    f"{metric.specification} needs a group_id for every evaluation set; "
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
