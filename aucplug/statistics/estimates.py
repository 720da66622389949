"""The value of one score, or of two on the same rows, and the standard error of it or their gap."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from aucplug.inputs.batch import Batch
from aucplug.kernels import grouping, placements
from aucplug.kernels.jit import Array, frozen
from aucplug.kernels.threads import over_rows, run, thread_count
from aucplug.metrics.gauc import GAUC
from aucplug.views.groups import Layout
from aucplug.views.rows import rescored
from aucplug.views.score_table import require_both_classes


class Estimate(NamedTuple):
    """One value a score; the standard error is of the only one, or of the second minus the first.

    `sample` is how many independent units, named by `unit`, the scarcest part rests on, and
    `effective` how many units of equal weight would say as much.
    """

    values: list[float]
    stderr: float
    sample: int
    unit: str
    effective: float = math.inf


def _correction(count: int) -> float:
    return count / (count - 1) if count > 1 else math.nan


def _effective(weights: Array) -> float:
    """Kish's effective sample size. A unit that outweighs the rest hides its own deviation."""
    shares = weights / weights.sum()
    return float(1 / np.square(shares, out=shares).sum())


def auc_estimate(batches: Sequence[Batch]) -> Estimate:
    """DeLong's variance or, if the rows have ids, Obuchowski's. The batches differ in scores."""
    rows = batches[0]
    if rows.weights is not None and not rows.weights.all():
        kept = rows.weights > 0  # a row of no weight must not count as evidence
        present = rows.positive[kept]
        require_both_classes((~present).sum(), present.sum(), rows.positive)
        return auc_estimate([batch[kept] for batch in batches])
    positive, positives = frozen(rows.positive), int(np.count_nonzero(rows.positive))
    counts = [len(rows) - positives, positives]
    require_both_classes(counts[0], counts[1], positive)
    values, pulls = zip(
        *(placements.influences(positive, batch.scores, rows.weights) for batch in batches),
        strict=True,
    )
    pull = pulls[0] if len(pulls) == 1 else np.subtract(pulls[1], pulls[0], out=pulls[1])
    if rows.ids is None:
        parts = over_rows(lambda p: placements.class_squares(positive[p], pull[p]), len(pull))
        squares, shared = np.sum(parts, axis=0), 0.0
        units = "negative row", "positive row"
        weights = rows.weights
        sides = [] if weights is None else [weights.compress(~positive), weights.compress(positive)]
    else:
        (keys, edges), pull = grouping.arrange(rows.ids.keys()[0], positive, pull)
        threads = thread_count(len(pull))
        shares = [edges[2 * a : 2 * b + 1] for a, b in grouping.group_spans(edges, threads)]
        sums = np.sum(run(partial(placements.group_squares, pull), shares, threads), axis=0)
        squares, shared = sums[:2], 2 * _correction(len(keys)) * sums[2]
        counts = sums[3:].astype(int).tolist()
        units = "group with a negative", "group with a positive"
        totals = np.diff(edges) if rows.weights is None else Layout.of(rows).class_totals
        sides = [totals[::2], totals[1::2]]
    variance = shared + sum(_correction(n) * part for n, part in zip(counts, squares, strict=True))
    scarce = int(counts[1] <= counts[0])
    effective = min(map(_effective, sides), default=math.inf)
    return Estimate([*values], math.sqrt(abs(variance)), counts[scarce], units[scarce], effective)


def gauc_estimate(batches: Sequence[Batch], weighting: str) -> Estimate:
    """The variance of a weighted mean of groups, paired by group if there are two batches."""
    groups = [GAUC(weighting).each_group(view) for view in rescored([*batches])]
    totals = [one.totals() for one in groups]
    values = [total.mean() for total in totals]
    deviations = groups[-1].values - values[-1]
    if len(groups) == 2:
        deviations -= groups[0].values - values[0]
    weights = groups[0].weights
    pull = np.nan_to_num(deviations, copy=False) * (weights / totals[0].weight)
    used = totals[0].used
    stderr = math.sqrt(_correction(used) * np.square(pull).sum())
    return Estimate(values, stderr, used, "group with both classes", _effective(weights))
