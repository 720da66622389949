"""The functions that users call, written once for all engines."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from aucplug.distributed import plan
from aucplug.distributed.cluster import Cluster, Names, arguments_of
from aucplug.distributed.plan import AnyMetric
from aucplug.metrics.base import Metric


@dataclass(frozen=True)
class Front:
    """`evaluate` and `aggregate` on one engine's frames.

    Parameters
    ----------
    open : callable
        Makes a `Cluster` of a frame, the names behind each argument, and the metric.
    """

    open: Callable[[Any, dict[str, list[Any]], Metric], Cluster]

    def evaluate(
        self,
        frame: Any,
        metric: Metric,
        *,
        label: Names,
        score: Names,
        group_id: Names | None = None,
        sample_weight: Names | None = None,
        strict: bool = False,
    ) -> float:
        """The value that `metric` would give on one machine, over all rows of `frame`."""
        arguments = arguments_of(label, score, group_id, sample_weight)
        return plan.evaluate(self.open(frame, arguments, plan.settings_of(metric)), metric, strict)

    def aggregate(
        self,
        frame: Any,
        metric: AnyMetric,
        *,
        label: Names,
        score: Names,
        group_id: Names | None = None,
        sample_weight: Names | None = None,
    ) -> AnyMetric:
        """A new metric that holds all rows of `frame`, for bounds, curves and saving.

        For metrics that keep no rows, such as `BucketedAUC`. The arguments are those of `evaluate`.
        """
        arguments = arguments_of(label, score, group_id, sample_weight)
        return plan.aggregate(self.open(frame, arguments, plan.settings_of(metric)), metric)
