"""Values from what a job found."""

from collections import defaultdict
from functools import partial
from typing import Any

import numpy as np

from aucplug.distributed import by_score
from aucplug.distributed.cells import Cell
from aucplug.distributed.cluster import Cluster
from aucplug.distributed.job import Job, Route, route_of
from aucplug.distributed.sizing import sized
from aucplug.errors import InputError, UndefinedMetricError
from aucplug.metrics.base import Metric, RowMetric
from aucplug.metrics.per_column import PerColumn
from aucplug.metrics.summed import SumMetric
from aucplug.views.group_means import GroupTotals


def of_one_column(metric: Metric) -> Metric:
    """The metric of each column. Refuses what cannot work, before any job starts."""
    inner = metric.metric if isinstance(metric, PerColumn) else metric
    if route_of(inner) is Route.WHOLE and not isinstance(inner, RowMetric):
        raise InputError(
            f"{type(inner).__name__} picks rows for another metric, but a cluster's rows have no "
            "order to pick by; filter the frame, and pass the metric inside"
        )
    return inner


class Results:
    """Runs a job.

    Attributes
    ----------
    counts : dict
        For each segment that has rows, each column's rows, positives and weight of positives.
    """

    def __init__(self, job: Job, cluster: Cluster) -> None:
        self.job = sized(job, cluster)
        self.found = self.job.run(cluster)
        example = self.found.get("example")
        self.names = example and example.row.names
        self.counts: dict[Any, Any] = defaultdict(
            partial(np.zeros, (example.row.width if example else 0, 3))
        )
        for key, counts in self.found.items():
            if key[0] == "counts":
                self.counts[key[1][0]][key[1][1]] = counts

    def in_cell(self, number: int, cell: Cell, score: int = 0) -> float:
        """The value of the job's metric of that number."""
        metric, found = self.job.metrics[number], self.found.get((number, cell, score))
        if found is None or isinstance(found, UndefinedMetricError):
            raise found or UndefinedMetricError("the metric is undefined: there are no rows")
        if isinstance(found, float):
            return found
        if isinstance(found, list):
            return by_score.value(metric, found, self.job.weighted)
        if isinstance(found, GroupTotals):
            return found.mean()
        return (
            metric.value_of_sums(found) if isinstance(metric, SumMetric) else metric.value_of(found)
        )

    def value(self, metric: Metric, number: int, cell: Cell, score: int = 0) -> float:
        """The value of `metric`: the job's of that number, or its average over the columns."""
        if not isinstance(metric, PerColumn):
            return self.in_cell(number, cell, score)
        positives = self.counts[cell[0]][:, 2]
        return metric.mean(
            positives, lambda c: self.in_cell(number, (cell[0], c), score), self.names
        )
