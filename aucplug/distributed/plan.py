"""Choose how a metric is spread over a cluster, from what kind of state it keeps."""

import pickle
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial, reduce
from itertools import zip_longest
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from aucplug.distributed import by_score
from aucplug.distributed.by_group import ByGroup
from aucplug.distributed.by_score import NO_SAMPLE, Sample
from aucplug.distributed.cluster import Chunk, Cluster
from aucplug.errors import InputError, UndefinedMetricError, undefined
from aucplug.inputs.batch import Batch
from aucplug.inputs.ids import GroupIds
from aucplug.inputs.labels import Label, same_negative
from aucplug.metrics.base import Metric, RowMetric
from aucplug.metrics.grouped import GroupedRowMetric

AnyMetric = TypeVar("AnyMetric", bound=Metric)


class Shuffle(Protocol):
    """How one column's rows are cut into parts, finished there, and brought to a value."""

    @property
    def parts(self) -> int: ...
    def split(self, batch: Batch) -> Iterable[tuple[int, Any]]: ...
    def finish(self, blocks: Iterable[Any]) -> Any: ...
    def value(self, results: list[Any]) -> float: ...


class Kinds(NamedTuple):
    """What all partitions must agree on, though their rows may never meet."""

    negative_label: Label | None = None
    one_id: GroupIds | None = None

    def joined(self, other: "Kinds") -> "Kinds":
        with _explained("across partitions"):
            label = same_negative(self.negative_label, other.negative_label, None)
            ids = [kinds.one_id for kinds in (self, other) if kinds.one_id is not None]
            return Kinds(label, GroupIds.concatenate(ids)[:1] if ids else None)


@contextmanager
def _explained(where: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{str(error).replace(' in the other metric', '')} ({where})") from None


def _place(chunk: Chunk, arguments: dict[str, list[Any]]) -> str:
    start = f", counting from its row {chunk.first_row:,}" if chunk.first_row else ""
    columns = (f"{argument}: {', '.join(map(repr, n))}" for argument, n in arguments.items())
    return f"in partition {chunk.partition}{start}; {'; '.join(columns)}"


def _batches(metric: Metric, chunk: Chunk) -> list[Batch]:
    """The chunk's rows, checked: one batch for each column of scores."""
    columns = chunk.columns
    targets = metric._check_targets(
        columns["y_true"], columns.get("group_id"), columns.get("sample_weight")
    )
    return [targets.with_scores(columns["y_score"])]


def _accumulate(
    metric: AnyMetric, arguments: dict[str, list[Any]], chunks: Iterable[Chunk]
) -> AnyMetric:
    state = metric.fresh()
    for chunk in chunks:
        with _explained(_place(chunk, arguments)):
            state.update(**chunk.columns)
    return state


def _merge(metric: AnyMetric, states: Iterable[AnyMetric]) -> AnyMetric:
    merged = metric.fresh()  # an engine may still need its inputs, for a retry
    for state in states:
        with _explained("across partitions"):
            merged.merge(state)
    return merged


def _merge_samples(samples: Iterable[list[Sample]]) -> list[Sample]:
    merged: list[Sample] = []
    for columns in samples:
        merged = [a.joined(b) for a, b in zip_longest(merged, columns, fillvalue=NO_SAMPLE)]
    return merged


def _sample(metric: Metric, chunks: Iterable[Chunk]) -> list[Sample]:
    def samples() -> Iterator[list[Sample]]:
        for chunk in chunks:
            draw = np.random.default_rng([chunk.partition, chunk.first_row]).random
            with suppress(InputError):  # the full pass reports it, with its true row number
                yield [Sample(len(b), b.scores, draw(len(b))) for b in _batches(metric, chunk)]

    return _merge_samples(samples())


@dataclass(frozen=True)
class _Job:
    """One shuffle for all columns. A block's key is its column times `stride`, plus its part."""

    metric: Metric
    arguments: dict[str, list[Any]]
    sampled: list[Shuffle]  # by column
    otherwise: Shuffle

    def shuffle_of(self, column: int) -> Shuffle:
        return self.sampled[column] if column < len(self.sampled) else self.otherwise

    @property
    def stride(self) -> int:
        return max(shuffle.parts for shuffle in [*self.sampled, self.otherwise])

    def split(self, chunk: Chunk) -> list[tuple[int, bytes]]:
        with _explained(_place(chunk, self.arguments)):
            batches = _batches(self.metric, chunk)
        blocks, stride = [], self.stride
        for column, batch in enumerate(batches):
            kinds = Kinds(batch.negative_label, batch.ids and batch.ids[:1])
            blocks += [
                (column * stride + part, pickle.dumps((kinds, block), pickle.HIGHEST_PROTOCOL))
                for part, block in self.shuffle_of(column).split(batch)
            ]
        return blocks

    def finish(self, key: int, packed: Iterable[bytes]) -> tuple[Kinds, Any]:
        kinds, blocks = zip(*map(pickle.loads, packed), strict=True)
        return reduce(Kinds.joined, kinds), self.shuffle_of(key // self.stride).finish(blocks)

    def value(self, results: dict[int, tuple[Kinds, Any]]) -> float:
        reduce(Kinds.joined, (kinds for kinds, _ in results.values()), Kinds())
        return self.shuffle_of(0).value([results[key][1] for key in sorted(results)])


def _shuffled_value(cluster: Cluster, metric: Metric) -> float:
    inner, arguments = metric, cluster.arguments
    if isinstance(inner, GroupedRowMetric):
        job = _Job(metric, arguments, [], ByGroup(inner, cluster.parts))
    elif isinstance(inner, RowMetric) and by_score.over_scores(inner):
        ranking = partial(by_score.by_score, inner, weighted="sample_weight" in arguments)
        # This pass only steers the load, so rows that differ on the next reading do no harm.
        sample = cluster.sample(by_score.SAMPLE_ONE_IN)
        samples = sample.fold(partial(_sample, metric), _merge_samples)
        sampled: list[Shuffle] = [ranking(one.cuts(cluster.parts)) for one in samples]
        job = _Job(metric, arguments, sampled, ranking(np.empty(0)))
    else:
        raise InputError(
            f"{inner.specification} needs all rows on one machine, as it is no sum over scores or "
            "groups; aggregate BucketedAUC() and read the value from its table()"
        )
    keys = job.stride * max(len(job.sampled), 1)
    return job.value(cluster.shuffle(job.split, job.finish, keys))


def settings_of(metric: AnyMetric) -> AnyMetric:
    """`metric` with no rows, ready to be sent to workers."""
    if not isinstance(metric, Metric):
        raise InputError(f"metric is {metric!r}; pass an aucplug metric, such as AUC()")
    return metric.fresh()


def _checked(cluster: Cluster, metric: AnyMetric) -> AnyMetric:
    metric = settings_of(metric)
    # Refuses a missing or unwanted group_id before any work starts.
    Metric._check_targets(metric, [], [] if "group_id" in cluster.arguments else None, None)
    return metric


def _keeps_rows(metric: Metric) -> bool:
    return isinstance(metric, RowMetric)


def aggregate(cluster: Cluster, metric: AnyMetric) -> AnyMetric:
    """A new metric that holds all the cluster's rows, from one pass and a tree of merges."""
    metric = _checked(cluster, metric)
    if _keeps_rows(metric):
        raise InputError(
            f"{metric.specification} keeps every row, and would gather them on one machine; "
            "call evaluate for its value, or aggregate BucketedAUC() or BucketedGAUC()"
        )
    return cluster.fold(partial(_accumulate, metric, cluster.arguments), partial(_merge, metric))


def evaluate(cluster: Cluster, metric: Metric, strict: bool = False) -> float:
    """The value that `metric` would give on one machine. Only its settings are used."""
    metric = _checked(cluster, metric)
    if not _keeps_rows(metric):
        return aggregate(cluster, metric).compute(strict=strict)
    try:
        return _shuffled_value(cluster, metric)
    except UndefinedMetricError as error:
        if strict:
            raise
        return undefined(error)
