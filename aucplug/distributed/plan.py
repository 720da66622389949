"""A metric, or a set of them, over all the rows of a cluster."""

from collections.abc import Iterable
from functools import partial
from typing import Any, overload

from aucplug.distributed.cells import Scored
from aucplug.distributed.cluster import Chunk, Cluster, across_partitions, located
from aucplug.distributed.job import Found, Job, Route, route_of, seeded
from aucplug.distributed.results import Results, of_one_column
from aucplug.errors import InputError, UndefinedMetricError, undefined
from aucplug.inputs.categories import text_order
from aucplug.metrics.base import Metric, RowMetric
from aucplug.metrics.metric_set import MetricSet, outcome, settle_named


def settings_of[AnyMetric: Metric | MetricSet](metric: AnyMetric) -> AnyMetric:
    """`metric` with no rows, ready to be sent to workers."""
    if not isinstance(metric, Metric | MetricSet):
        raise InputError(f"metric is {metric!r}; pass an aucplug metric, such as AUC()")
    return metric.fresh()  # type: ignore[return-value]


def members(metric: Any) -> list[Metric]:
    return metric.metrics if isinstance(metric, MetricSet) else [metric]


def _keeps_rows(cluster: Cluster, metric: Any) -> bool:
    settings_of(metric).check_groups([] if "group_id" in cluster.arguments else None)
    return any([isinstance(of_one_column(member), RowMetric) for member in members(metric)])  # noqa: C419


def shuffles(metric: Metric | MetricSet) -> bool:
    """Whether `evaluate` would spread this metric's rows, and finish all of it part by part."""
    routes = {route_of(m.metric if m.multi_column else m) for m in members(metric)}  # type: ignore[attr-defined]
    return Route.WHOLE not in routes and routes != {Route.IN_PLACE}


def _accumulate(metric: Any, arguments: dict[str, list[Any]], chunks: Iterable[Chunk]) -> Any:
    state = metric.fresh()
    for index, chunk in enumerate(chunks):
        state = state if index else seeded(metric, chunk.partition)
        with located(chunk, arguments):
            state.update(**chunk.columns)
    return state


def _merge(metric: Any, states: Iterable[Any]) -> Any:
    merged = metric.fresh()  # an engine may still need its inputs, for a retry
    for state in states:
        with across_partitions():
            merged.merge(state)
    return merged


def aggregate[AnyMetric: Metric | MetricSet](cluster: Cluster, metric: AnyMetric) -> AnyMetric:
    """A new metric that holds all the cluster's rows, from one pass and a tree of merges."""
    if _keeps_rows(cluster, metric):
        raise InputError(
            f"{metric.specification} keeps every row, and would gather them on one machine; "
            "call evaluate for its value, or aggregate BucketedAUC() or BucketedGAUC()"
        )
    metric = settings_of(metric)
    state = cluster.fold(partial(_accumulate, metric, cluster.arguments), partial(_merge, metric))
    # Merged once more, since a lone partition's state would still have that partition's seed.
    return _merge(metric, [state])  # type: ignore[no-any-return]


def _read(metric: Any, columns: dict[str, Any]) -> tuple[Scored, Found]:
    return [metric.read(**{"group_id": None, "sample_weight": None} | columns)], {}


@overload
def evaluate(cluster: Cluster, metric: Metric, strict: bool = False) -> float: ...
@overload
def evaluate(cluster: Cluster, metric: MetricSet, strict: bool = False) -> dict[str, float]: ...
def evaluate(cluster: Cluster, metric: Any, strict: bool = False) -> Any:
    """What `metric.compute` would give on one machine. Only its settings are used."""
    if not _keeps_rows(cluster, metric):
        return aggregate(cluster, metric).compute(strict=strict)
    inner, read = [*map(of_one_column, members(metric.fresh()))], partial(_read, metric.fresh())
    results = Results(Job(inner, cluster.arguments, read, cluster.parts), cluster)
    if isinstance(metric, MetricSet):
        names = [name for name in results.counts if name is not None]
        outcomes = {
            metric.key(task, member, name): outcome(results.value, member, number, (name, task))
            for task in range(len(metric.tasks or [0]))
            for name in [None, *(names[index] for index in text_order(names))]
            if name is None or results.counts[name][task if metric.tasks else ..., 0].any()
            for number, member in enumerate(metric.metrics)
        }
        return settle_named(outcomes, strict)
    try:
        return results.value(metric, 0, (None, 0))
    except UndefinedMetricError as error:
        if strict:
            raise
        return undefined(error)
