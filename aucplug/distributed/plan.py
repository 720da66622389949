"""Choose how a metric is spread over a cluster, from the kind of state that it keeps."""

from collections.abc import Iterable
from functools import partial
from typing import Any, TypeVar

from aucplug.distributed.cluster import Chunk, Cluster, across_partitions, located
from aucplug.distributed.shuffled import shuffled_value
from aucplug.errors import InputError, UndefinedMetricError, undefined
from aucplug.metrics.base import Metric, RowMetric
from aucplug.metrics.per_column import PerColumn

AnyMetric = TypeVar("AnyMetric", bound=Metric)


def _seeded(metric: AnyMetric, partition: int) -> AnyMetric:
    """`metric` with no rows and, if it samples, a seed of its own: partitions may be alike."""
    settings = metric.settings
    if "seed" in settings:
        return metric.fresh(seed=settings["seed"] << 32 | partition)
    if "metric" in settings:
        return metric.fresh(metric=_seeded(settings["metric"], partition))
    return metric.fresh()


def _accumulate(
    metric: AnyMetric, arguments: dict[str, list[Any]], chunks: Iterable[Chunk]
) -> AnyMetric:
    state = metric.fresh()
    for index, chunk in enumerate(chunks):
        state = state if index else _seeded(metric, chunk.partition)
        with located(chunk, arguments):
            state.update(**chunk.columns)
    return state


def _merge(metric: AnyMetric, states: Iterable[AnyMetric]) -> AnyMetric:
    merged = metric.fresh()  # an engine may still need its inputs, for a retry
    for state in states:
        with across_partitions():
            merged.merge(state)
    return merged


def settings_of(metric: AnyMetric) -> AnyMetric:
    """`metric` with no rows, ready to be sent to workers."""
    if not isinstance(metric, Metric):
        raise InputError(f"metric is {metric!r}; pass an aucplug metric, such as AUC()")
    return metric.fresh()


def _inner(cluster: Cluster, metric: Metric) -> Metric:
    """The metric of each column. Refuses what cannot work, before any job starts."""
    inner = metric.metric if isinstance(metric, PerColumn) else metric
    if any(isinstance(setting, Metric) for setting in inner.settings.values()):
        raise InputError(
            f"{type(inner).__name__} picks rows for another metric, but a cluster's rows have no "
            "order to pick by; filter the frame, and pass the metric inside"
        )
    inner.check_groups([] if "group_id" in cluster.arguments else None)
    return inner


def aggregate(cluster: Cluster, metric: AnyMetric) -> AnyMetric:
    """A new metric that holds all the cluster's rows, from one pass and a tree of merges."""
    metric = settings_of(metric)
    if isinstance(_inner(cluster, metric), RowMetric):
        raise InputError(
            f"{metric.specification} keeps every row, and would gather them on one machine; "
            "call evaluate for its value, or aggregate BucketedAUC() or BucketedGAUC()"
        )
    start = partial(_accumulate, metric, cluster.arguments)
    # Merged once more, since a lone partition's state would still have that partition's seed.
    return _merge(metric, [cluster.fold(start, partial(_merge, metric))])


def evaluate(cluster: Cluster, metric: Metric, strict: bool = False) -> float:
    """The value that `metric` would give on one machine. Only its settings are used."""
    metric = settings_of(metric)
    inner = _inner(cluster, metric)
    if not isinstance(inner, RowMetric):
        return aggregate(cluster, metric).compute(strict=strict)
    try:
        return shuffled_value(cluster, metric, inner)
    except UndefinedMetricError as error:
        if strict:
            raise
        return undefined(error)
