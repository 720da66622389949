"""Any metric within each segment of the rows."""

from typing import Any

import numpy as np

from aucplug.evaluation.request import Checked
from aucplug.evaluation.walk import outcomes_of, walk
from aucplug.metrics.base import Metric, settings_of
from aucplug.metrics.metric_set import settle
from aucplug.table import Table
from aucplug.views.slices import Slices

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
    segment : array-like of shape (n,), or a frame, dict or list of them
        Each row's segment; missing values form one too. At most a million distinct.

    Returns
    -------
    Table
        segment, rows and value, by ascending segment. The columns of a frame keep their names;
        unnamed ones are ``segment_0`` and on. An undefined value is NaN, with a warning.

    Examples
    --------
    >>> from aucplug import AUC
    >>> by_segment(AUC(), [1, 0, 1, 0], [0.9, 0.1, 0.2, 0.7], ["web", "web", "app", "app"])
    segment  rows  value
        app     2      0
        web     2      1
    """
    metric = settings_of(metric)
    batch = metric.read(y_true, y_score, group_id, sample_weight)
    slices = Slices(segment, len(batch), "segment", _MOST_SEGMENTS, "segment")
    cells, _ = walk(Checked([batch], slices), [metric], outcomes_of)
    values = settle([cell[0][0] for cell in cells], slices.names.__getitem__)
    return slices.table.joined({"value": np.array(values)})
