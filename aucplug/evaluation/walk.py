"""Metrics × models × slices, from a frame."""

import math
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from aucplug.errors import UndefinedMetricError
from aucplug.evaluation.request import Checked, Request
from aucplug.evaluation.result import Evaluation
from aucplug.inputs.batch import Batch
from aucplug.kernels.jit import Array
from aucplug.metrics.base import Metric
from aucplug.metrics.metric_set import Outcome, outcome, settle
from aucplug.statistics.sampling import sampling_of
from aucplug.statistics.spread import Sampling
from aucplug.statistics.verdicts import Cell, Judge
from aucplug.views.rows import RowView, rescored


def walk[Read](
    rows: Checked,
    metrics: Sequence[Metric],
    read: Callable[[Metric, list[RowView]], Read],
) -> tuple[list[list[Read]], list[tuple[int, int]]]:
    """For each slice, `read` of each metric, and the slice's counts of rows and positives.

    `read` gets a view for each column of scores.
    """

    def of_slice(batches: list[Batch]) -> tuple[list[Read], tuple[int, int]]:
        views, first = rescored(batches), batches[0]
        counts = len(first), int(np.count_nonzero(first.positive))
        return [read(metric, views) for metric in metrics], counts

    slices = rows.slices
    found = (
        [of_slice(rows.batches)]
        if slices is None
        else slices.map(of_slice, slices.of(rows.batches))
    )
    return [cells for cells, _ in found], [counts for _, counts in found]


def outcomes_of(metric: Metric, views: list[RowView]) -> list[Outcome]:
    return [outcome(metric.measure, view) for view in views]


def plain_table(
    request: Request,
    slices: dict[str, Array],
    texts: list[tuple[str, ...]],
    counts: Any,
    cells: list[list[list[Outcome]]],
    strict: bool = False,
) -> Evaluation:
    """The table of values, from outcomes by slice, metric and column of scores.

    A model's value is the mean over its seeds. Undefined ones are NaN, under one warning.
    """
    metrics, scores = request.metrics.metrics, request.scores
    shape = len(texts), len(metrics), len(scores)

    def where(index: int) -> str:
        part, metric, column = np.unravel_index(index, shape)
        inside = f" in {', '.join(texts[part])}" if texts[part] else ""
        return f"{metrics[metric].name} of {scores[column]!r}{inside}"

    values = np.reshape(
        settle([one for row in cells for cell in row for one in cell], where, strict), shape
    )
    ends = pairwise([0, *accumulate(request.seeds)])
    means = np.stack([values[:, :, a:b].mean(axis=2) for a, b in ends], axis=1)
    names = [metric.name for metric in metrics]
    return Evaluation.of(slices, texts, [*request.models], names, counts, {"value": means})


def judged_table(
    request: Request,
    slices: dict[str, Array],
    texts: list[tuple[str, ...]],
    counts: Any,
    samplings: list[list[Sampling]],
    judge: Judge,
    strict: bool = False,
) -> Evaluation:
    """The table with intervals and verdicts, from a sampling for each slice and metric."""

    def outcomes(one: Sampling) -> list[Outcome]:
        why = UndefinedMetricError(one.units.name)
        return [why if math.isnan(value) else value for value in one.values.tolist()]

    metrics, models = request.metrics.metrics, range(len(request.models))
    cells = [[*map(outcomes, row)] for row in samplings]
    table = plain_table(request, slices, texts, counts, cells, strict)
    exact = [metric.exact() for metric in metrics]
    judged = judge.table(
        [cell for row in samplings for cell in map(Cell, exact, row)], request.seeds
    )
    rows = [
        (one.intervals[model], one.comparisons[model - 1] if model else None)
        for start in range(0, len(judged), len(metrics))
        for model in models
        for one in judged[start : start + len(metrics)]
    ]
    return table.with_results([own for own, _ in rows], [against for _, against in rows])


def evaluate(
    frame: Any,
    metrics: Sequence[Metric] | Metric,
    *,
    label: Any,
    score: Any,
    group_id: Any = None,
    by: Any = None,
    sample_weight: Any = None,
    cluster_id: Any = None,
    level: float | None = None,
    method: str = "guarded",
) -> Evaluation:
    """Every metric, for every model, in every slice of a frame.

    Parameters
    ----------
    frame : pandas, Polars or Arrow frame, or a dict of arrays
        The other arguments name its columns.
    metrics : list of Metric
        Only their settings are used, not their rows.
    label : str
    score : str, list of str, or dict
        A column for each model, the baseline first. A dict gives each model a list of columns, one
        for each training seed, and its value is their mean.
    group_id : str or list of str, optional
        Each row's user or query, for the grouped metrics.
    by : str or list of str, optional
        Columns to slice by, crossed as in a group_by. Missing values form a slice.
    sample_weight : str, optional
    cluster_id : str or list of str, optional
        The unit of sampling, if it is coarser than the groups.
    level : float, optional
        A confidence level, such as 0.95, for an interval on each value and a verdict on each model
        against the first. All the table's comparisons are corrected together.
    method : {"guarded", "normal"}
        As for `interval`. With "normal", each comparison also stands alone.

    Returns
    -------
    Table
        A row for each slice, score and metric. It prints as a grid, and `to_dict()` gives plain
        floats. An undefined value is NaN, with a warning.

    Examples
    --------
    >>> from aucplug import AUC, MRR
    >>> frame = {"y": [1, 0, 1, 0], "old": [9, 1, 2, 7], "new": [9, 1, 7, 2], "user": [1, 1, 2, 2]}
    >>> evaluate(frame, [AUC(), MRR()], label="y", score=["old", "new"], group_id="user")
    metric        old     new
    auc_exact  0.7500  1.0000
    mrr        0.7500  1.0000
    """
    roles = {"group_id": group_id, "cluster_id": cluster_id, "sample_weight": sample_weight}
    request = Request.of(metrics, label=label, score=score, by=by, **roles)
    judge = None if level is None else Judge(level, method)
    rows, listed = request.read(frame), request.metrics.metrics
    slices, texts = (rows.slices.values, rows.slices.texts) if rows.slices else ({}, [()])
    if judge is not None:
        samplings, counts = walk(rows, [metric.exact() for metric in listed], sampling_of)
        return judged_table(request, slices, texts, counts, samplings, judge)
    cells, counts = walk(rows, listed, outcomes_of)
    return plain_table(request, slices, texts, counts, cells)
