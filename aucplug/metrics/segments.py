"""Any metric within each segment of the rows."""

from typing import Any

import numpy as np

from aucplug.errors import InputError, UndefinedMetricError, undefined
from aucplug.inputs.ids import GroupIds
from aucplug.kernels.grouping import arrange_rows
from aucplug.metrics.base import Metric
from aucplug.metrics.grouped import table_by_id
from aucplug.table import Table


def _check_segments(segment: Any, rows: int) -> GroupIds:
    try:
        ids = GroupIds.read(segment, rows)
    except InputError as error:
        raise InputError(str(error).replace("group_id", "segment")) from None
    if len(ids) != rows:
        raise InputError(
            f"y_true and segment have unequal lengths, {rows} and {len(ids)}; "
            "pass one of each per row"
        )
    return ids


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
        Each row's segment, of any type that `group_id` takes.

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
    ids = _check_segments(segment, len(batch))
    if not len(batch):
        return table_by_id("segment", ids, {"rows": np.empty(0, np.int64), "value": np.empty(0)})
    keys, ids_of = ids.keys()
    segments, order = arrange_rows(keys, np.zeros(len(batch), np.bool_))
    edges = segments.edges[::2]
    values, causes = np.full(len(edges) - 1, np.nan), np.empty(len(edges) - 1, object)
    for index in range(len(values)):
        part = batch[order[edges[index] : edges[index + 1]]]
        try:
            values[index] = metric._prepare(part)(part)
        except UndefinedMetricError as error:
            causes[index] = str(error)
    columns = {"rows": np.diff(edges), "value": values, "cause": causes}
    table = table_by_id("segment", ids_of(segments.keys), columns)
    causes, failed = table.pop("cause"), np.flatnonzero(np.isnan(table["value"]))
    if len(failed):
        first = ", ".join(str(column[failed[0]]) for column in [*table.values()][:-2])
        count = f"{len(failed):,} of {len(values):,} segments have no value"
        undefined(UndefinedMetricError(f"{count}; in the first, {first}, {causes[failed[0]]}"))
    return table
