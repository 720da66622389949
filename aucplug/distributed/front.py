"""The functions that users call, written once for all engines."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from aucplug.distributed import plan
from aucplug.distributed.cluster import Cluster, Names, arguments_of
from aucplug.distributed.tables import table
from aucplug.errors import InputError
from aucplug.evaluation.request import Request
from aucplug.metrics.base import Metric
from aucplug.metrics.metric_set import MetricSet
from aucplug.statistics.verdicts import Judge


def _keywords(arguments: dict[str, list[Any]], columns: dict[Any, Any]) -> dict[str, Any]:
    def picked(argument: str, names: list[Any]) -> Any:
        own = [columns[name] for name in names]
        if len(own) == 1 or argument == "group_id":
            return own if own[1:] else own[0]
        named = len({name for name in names if isinstance(name, str)}) == len(names)
        return dict(zip(names if named else range(len(own)), own, strict=True))

    return {argument: picked(argument, names) for argument, names in arguments.items()}


@dataclass(frozen=True)
class Front:
    """`evaluate` and `aggregate` on one engine's frames.

    `open` makes a `Cluster` from a frame, the names behind each argument, the metrics, and a
    function that turns some rows' columns, by name, into those of a `Chunk`.
    """

    open: Callable[[Any, dict[str, list[Any]], list[Metric], Callable[[Any], Any]], Cluster]

    def _cluster(self, frame: Any, metric: Any, *names: Any) -> Cluster:
        arguments, metrics = arguments_of(*names), plan.members(plan.settings_of(metric))
        return self.open(frame, arguments, metrics, partial(_keywords, arguments))

    def evaluate(
        self,
        frame: Any,
        metric: Metric | Sequence[Metric] | None = None,
        *,
        label: Names,
        score: Any,
        group_id: Names | None = None,
        by: Names | None = None,
        sample_weight: Names | None = None,
        cluster_id: Names | None = None,
        level: float | None = None,
        method: str = "guarded",
        strict: bool = False,
        metrics: Sequence[Metric] | None = None,
    ) -> Any:
        """What one machine would give for all rows of `frame`, which never gather on the driver.

        A list of metrics, which may be passed as `metrics`, gives the table of `aucplug.evaluate`
        for the same arguments. One metric gives its value; with `PerColumn`, `label` and `score`
        may then be lists of columns. An undefined value is NaN and warns, or with `strict` raises.
        """
        given = metrics if metric is None else metric
        if not isinstance(given, list | tuple | MetricSet):
            if any(one is not None for one in (by, cluster_id, level)):
                raise InputError("by, cluster_id and level give a table; pass a list of metrics")
            cluster = self._cluster(frame, given, label, score, group_id, sample_weight)
            return plan.evaluate(cluster, given, strict)  # type: ignore[arg-type]
        judge = None if level is None else Judge(level, method)
        roles = {"group_id": group_id, "sample_weight": sample_weight, "by": by}
        roles |= {"cluster_id": cluster_id}
        request = Request.of(given, label=label, score=score, **roles)
        arguments = {"y_true": request.label, "y_score": request.scores}
        arguments |= {role: names for role in roles if (names := getattr(request, role))}
        cluster = self.open(frame, arguments, request.metrics.metrics, dict)
        return table(cluster, request, judge, strict)

    def aggregate[AnyMetric: Metric | MetricSet](
        self,
        frame: Any,
        metric: AnyMetric,
        *,
        label: Names,
        score: Names,
        group_id: Names | None = None,
        sample_weight: Names | None = None,
    ) -> AnyMetric:
        """A new metric of fixed size that holds all rows, for bounds, curves and saving."""
        cluster = self._cluster(frame, metric, label, score, group_id, sample_weight)
        return plan.aggregate(cluster, metric)
