"""Any metric within each segment of the rows."""

from typing import Any

import numpy as np

from aucplug.errors import InputError, UndefinedMetricError, undefined
from aucplug.metrics.base import Metric
from aucplug.metrics.slices import Slices
from aucplug.table import Table

_MOST_SEGMENTS = 1_000_000


def by_segment(
    metric: Metric,
    y_true: Any,
    y_score: Any,
    segment: Any,
    *,
    group_id: Any = None,
    sample_weight: Any = None,
) -> Table:
    """The value of a metric among the rows of each segment, such as a country or a day.

    Parameters
    ----------
    metric : Metric
        What to compute. Only its settings are used, not its rows.
    y_true, y_score, group_id, sample_weight
        As for the metric's `update`.
    segment : array-like of shape (n,), or a list of them
        Each row's segment, of any type that `group_id` takes. At most a million distinct.

    Returns
    -------
    Table
        segment, rows and value, by ascending segment; several columns of segments give
        ``segment_0``, ``segment_1`` and so on. An undefined value is NaN, with a warning.

    Examples
    --------
    >>> from aucplug import AUC
    >>> by_segment(AUC(), [1, 0, 1, 0], [0.9, 0.1, 0.2, 0.7], ["web", "web", "app", "app"])
    segment  rows  value
        app     2      0
        web     2      1
    """
    if not isinstance(metric, Metric):
        raise InputError(f"metric is {metric!r}; pass a metric, such as AUC()")
    metric = metric.fresh()
    batch = metric._check_targets(y_true, group_id, sample_weight).with_scores(y_score)
    slices = Slices(segment, len(batch), "segment", _MOST_SEGMENTS, "segment")
    values, causes = np.full(len(slices.names), np.nan), []
    for index, (part,) in enumerate(slices.of([batch])):
        try:
            values[index] = metric._prepare(part)(part)
        except UndefinedMetricError as error:
            causes.append(f"{slices.names[index]}, {error}")
    if causes:
        count = f"{len(causes):,} of {len(values):,} segments have no value"
        undefined(UndefinedMetricError(f"{count}; in the first, {causes[0]}"))
    return Table(slices.table, value=values)
