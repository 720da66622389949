"""GAUC: the AUC within each group, averaged."""

from itertools import accumulate
from typing import Any

import numpy as np

from aucplug.errors import UndefinedMetricError, undefined
from aucplug.inputs.batch import Batch
from aucplug.inputs.labels import Label
from aucplug.kernels.group_pairs import group_aucs
from aucplug.kernels.grouping import whole_runs
from aucplug.kernels.jit import Array
from aucplug.kernels.threads import run, thread_count
from aucplug.metrics.grouped import GroupMetric
from aucplug.views.group_means import GroupValues, no_groups
from aucplug.views.groups import GroupView
from aucplug.views.rows import RowView

_FEWEST_FOR_PIECES = 1 << 22


class GAUC(GroupMetric):
    """GAUC over batches; see `gauc`. A group's rows may arrive in any batch, in any order.

    Examples
    --------
    >>> metric = GAUC().update([1, 1, 0], [0.9, 0.2, 0.5], group_id=["ann", "bo", "cy"])
    >>> metric.update([0, 0], [0.1, 0.7], group_id=["ann", "bo"]).compute()
    0.5
    >>> metric.groups_used, metric.groups_skipped
    (2, 1)
    """

    base_name, value_column, value_range, chance = "auc_grouped", "auc", (0, 1), 0.5

    def group_values(self, groups: GroupView) -> Array:
        layout = groups.layout
        return group_aucs(groups.scores, layout.edges, layout.weights, layout.class_totals)


def _in_pieces(metric: GAUC, batch: Batch) -> GroupValues | None:
    """Score many rows that stand group by group a piece at a time, in memory that is reused."""
    if len(batch) < _FEWEST_FOR_PIECES or batch.ids is None or len(batch.ids.columns) > 1:
        return None
    keys = batch.ids.columns[0].values
    if not (pieces := whole_runs(keys.view(f"i{keys.itemsize}"))):
        return None
    rows = [*(starts[0] for starts in pieces), len(batch)]
    groups = [*accumulate(map(len, pieces), initial=0)]
    values, weights = np.empty((2, groups[-1]))

    def score(i: int) -> None:
        piece = GroupView.of(batch.part(slice(rows[i], rows[i + 1])), pieces[i] - rows[i])
        own = slice(groups[i], groups[i + 1])
        values[own], weights[own], *_ = metric.weighed(piece)

    run(score, range(len(pieces)), thread_count(len(batch)))
    return no_groups()._replace(values=values, weights=weights)


def gauc(
    y_true: Any,
    y_score: Any,
    group_id: Any,
    *,
    weighting: str = "impressions",
    sample_weight: Any = None,
    pos_label: Label | None = None,
) -> float:
    """The weighted mean of each group's AUC. A group that lacks a class is skipped.

    Parameters
    ----------
    y_true, y_score, sample_weight, pos_label
        As for `auc`.
    group_id : array-like of shape (n,), or a list of them for a composite key
        Each row's user or query: integers, strings, bytes, categoricals or dates, in any order.
    weighting : {"impressions", "positives", "uniform", "pairs"}
        A group counts by its rows, its positives, once, or by its positive-negative pairs.
        With `sample_weight`, rows are counted by their weights.

    Returns
    -------
    float
        The GAUC, or NaN with a warning if no group has both classes.

    Examples
    --------
    >>> gauc([1, 0, 1, 0], [0.9, 0.1, 0.2, 0.7], ["ann", "ann", "bo", "bo"])
    0.5
    """
    metric = GAUC(weighting, pos_label=pos_label)
    batch = metric.read(y_true, y_score, group_id, sample_weight)
    try:
        return (_in_pieces(metric, batch) or metric.each_group(RowView(batch))).totals().mean()
    except UndefinedMetricError as error:
        return undefined(error)
