"""The table of `aucplug.evaluate`, over all the rows of a cluster."""

import math
import sys
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from aucplug.distributed.cells import Scored
from aucplug.distributed.cluster import Cluster, across_partitions
from aucplug.distributed.job import Found, Job
from aucplug.distributed.results import Results, of_one_column
from aucplug.distributed.sizing import MOST_WHOLE_ROWS
from aucplug.errors import InputError, warn
from aucplug.evaluation.request import Request
from aucplug.evaluation.result import Evaluation
from aucplug.evaluation.walk import judged_table, plain_table
from aucplug.inputs import string_ids
from aucplug.inputs.containers import library_of
from aucplug.inputs.id_columns import IdColumn
from aucplug.inputs.ids import GroupIds
from aucplug.metrics.bucketed import BucketedAUC, bounded_auc
from aucplug.metrics.gauc import GAUC
from aucplug.metrics.metric_set import Outcome, outcome
from aucplug.statistics.moments import Moments, has_moments
from aucplug.statistics.sampling import needs_premise
from aucplug.statistics.spread import Sampling
from aucplug.statistics.units import scarcest
from aucplug.statistics.verdicts import Judge

_NO_INTERVAL = (
    f"on a cluster, slices of over {MOST_WHOLE_ROWS:,} rows get intervals only for grouped means "
    "and sums; for the others, evaluate a random sample of the groups or rows"
)


@dataclass(frozen=True)
class SliceRows:
    """A row of the `by` columns for each slice, in the frame's own types.

    Slicing these gives the values and the order that slicing the whole frame would.
    """

    names: list[str]
    columns: dict[Any, Any]

    def __add__(self, other: "SliceRows") -> "SliceRows":
        known = set(self.names)
        if not (new := [row for row, name in enumerate(other.names) if name not in known]):
            return self
        columns = {n: _end_to_end(c, other.columns[n].take(new)) for n, c in self.columns.items()}
        return SliceRows(self.names + [other.names[row] for row in new], columns)


def _end_to_end(first: Any, second: Any) -> Any:
    if library_of(first) == "pandas":
        return sys.modules["pandas"].concat([first, second])
    if library_of(first) == "pyarrow":
        return sys.modules["pyarrow"].chunked_array([*first.chunks, *second.chunks])
    return np.concatenate([first, second])


def _read(request: Request, frame: dict[Any, Any]) -> tuple[Scored, Found]:
    rows, slices = request.read(frame)
    if slices is None:
        return rows, {}
    # Strings are quoted, so that none is taken for a number or for the missing value.
    names = [
        ",".join(
            repr(v) if isinstance(v, str | bytes) else t for t, v in zip(texts, values, strict=True)
        )
        for texts, *values in zip(slices.texts, *slices.values.values(), strict=True)
    ]
    examples = np.empty(len(names), np.int64)
    examples[slices.codes] = np.arange(len(slices.codes))
    segments = GroupIds.of([IdColumn(slices.codes, string_ids.encode_objects(names, True)[1])])
    found = SliceRows(names, {name: frame[name].take(examples) for name in request.by})
    return [replace(batch, segments=segments) for batch in rows], {"slices": found}


class RoughAUC(BucketedAUC):
    """Enough to tell whether scores rank the wrong way round, so it never warns."""

    def value_of(self, state: Any) -> float:
        return bounded_auc(state.summary).value


def _sampling(results: Results, number: int, name: str | None, scores: int) -> Sampling:
    found = results.found.get((number, (name, 0), None))
    if found is not None:
        return found.sampling(results.job.metrics[number]) if isinstance(found, Moments) else found
    outcomes = [outcome(results.in_cell, number, (name, 0), score) for score in range(scores)]
    why = next((str(one) for one in outcomes if not isinstance(one, float)), _NO_INTERVAL)
    return Sampling.without_spread([v if isinstance(v, float) else math.nan for v in outcomes], why)


def _with_premise(results: Results, number: int, name: str | None, scores: int) -> Sampling:
    """The sampling, with that of a witness if the scores may be reversed. See `sampling_of`."""
    metrics, own = results.job.metrics, _sampling(results, number, name, scores)
    moments = results.found.get((number, (name, 0), None))
    if not isinstance(moments, Moments) or not needs_premise(metrics[number], scores):
        return own
    grouped = metrics[number].needs_groups
    last = max(n for n, metric in enumerate(metrics) if metric.needs_groups == grouped)
    witness = _sampling(results, last, name, scores)
    if not grouped:
        # No AUC varies more than the share of heads among as many flips as its scarcer class.
        units = scarcest(*moments.kinds)
        variances = witness.values * (1 - witness.values) / max(units.effective, 1)
        signs = np.append(1, -np.ones(scores - 1))
        covariance = np.outer(signs, signs) * variances[0] + np.diag([0, *variances[1:]])
        witness = Sampling(witness.values, covariance, units)
    return own._replace(premise=witness) if (witness.values < 0.5).any() else own


def _admitting_gaps(judged: Evaluation) -> Evaluation:
    if any(one.note == _NO_INTERVAL for one in judged.intervals):
        warn(_NO_INTERVAL, RuntimeWarning)
    comparisons = [
        replace(one, verdict="not judged") if one and one.note == _NO_INTERVAL else one
        for one in judged.comparisons
    ]
    return judged.with_results(judged.intervals, comparisons)


def table(cluster: Cluster, request: Request, judge: Judge | None, strict: bool) -> Evaluation:
    """What `aucplug.evaluate` would give. Each chunk holds the frame's columns by name."""
    listed, scores = request.metrics.metrics, len(request.scores)
    metrics = [*map(of_one_column, listed)]
    if judge is not None:
        metrics = [metric.exact() for metric in listed]
        # After these come the witnesses, the last metric with groups and the last without.
        doubted = {m.needs_groups for m in metrics if has_moments(m) and needs_premise(m, scores)}
        metrics += [GAUC() if grouped else RoughAUC(4096) for grouped in sorted(doubted)]
    read = partial(_read, request if judge else replace(request, cluster_id=[]))
    job = Job(metrics, cluster.arguments, read, cluster.parts, not judge, False, bool(judge))
    results, names = Results(job, cluster), [None]
    values: dict[str, Any] = {}
    texts: list[tuple[str, ...]] = [()]
    if request.by:
        rows = results.found.get("slices", SliceRows([], {name: [] for name in request.by}))
        with across_partitions():
            slices = request.slices(rows.columns, len(rows.names))
            if len(slices.texts) < len(rows.names):
                raise InputError("by has one value in several types; convert it to one type")
        values, texts = slices.values, slices.texts
        names = [rows.names[row] for row in slices.codes.argsort()]
    counts = [(c[:, 0].max(initial=0), c[:, 1].sum()) for c in (results.counts[n] for n in names)]
    numbers, head = range(len(listed)), (request, values, texts, counts)
    if judge is not None:
        samplings = [[_with_premise(results, n, name, scores) for n in numbers] for name in names]
        gaps = sum(one.units.name == _NO_INTERVAL for row in samplings for one in row)
        judge = replace(judge, untested=gaps * (len(request.models) - 1))
        return _admitting_gaps(judged_table(*head, samplings, judge, strict))

    def outcomes(number: int, name: str | None) -> list[Outcome]:
        value = partial(results.value, listed[number], number, (name, 0))
        return [outcome(value, score) for score in range(scores)]

    return plain_table(*head, [[outcomes(n, name) for n in numbers] for name in names], strict)
