"""Metrics that keep their rows: one shuffle of packed blocks, for all columns of scores."""

import pickle
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import zip_longest
from typing import Any, NamedTuple, Protocol

import numpy as np

from aucplug.distributed import by_score
from aucplug.distributed.by_group import ByGroup
from aucplug.distributed.by_score import NO_SAMPLE, Sample
from aucplug.distributed.cluster import Chunk, Cluster, across_partitions, located
from aucplug.errors import InputError
from aucplug.inputs.batch import Batch
from aucplug.inputs.ids import GroupIds
from aucplug.inputs.labels import Label, same_negative
from aucplug.kernels.jit import Array
from aucplug.metrics.base import Metric, RowMetric
from aucplug.metrics.grouped import GroupMetric
from aucplug.metrics.per_column import PerColumn

_SUMMARY_KEY = -1


class Shuffle(Protocol):
    """How one column's rows are cut into parts, finished there, and brought to a value."""

    @property
    def parts(self) -> int: ...
    def split(self, batch: Batch) -> Iterable[tuple[int, Any]]: ...
    def finish(self, blocks: Iterable[Any]) -> Any: ...
    def value(self, results: list[Any]) -> float: ...


class Summary(NamedTuple):
    """What all partitions must agree on, though their rows may never meet."""

    negative_label: Label | None
    one_id: GroupIds | None
    positives: Array  # their weight in each column

    def joined(self, other: "Summary") -> "Summary":
        with across_partitions():
            label = same_negative(self.negative_label, other.negative_label, None)
            ids = self.one_id and other.one_id and GroupIds.concatenate([self.one_id, other.one_id])
            widths = len(self.positives), len(other.positives)
            if widths[0] != widths[1]:
                raise InputError(
                    f"y_score has {min(widths)} columns in some rows and {max(widths)} in others; "
                    "keep the same columns throughout"
                )
        return Summary(label, ids and ids[:1], self.positives + other.positives)


def _checked(metric: Metric, chunk: Chunk) -> tuple[Summary, list[Batch]]:
    """The chunk's rows, as one batch for each column of scores."""
    given = chunk.columns
    batch = metric.read(
        given["y_true"], given["y_score"], given.get("group_id"), given.get("sample_weight")
    )
    columns = replace(batch, negative_label=None).columns()
    positives = [
        np.count_nonzero(one.positive) if one.weights is None else one.weights @ one.positive
        for one in columns
    ]
    one_id = batch.ids and batch.ids[:1]
    return Summary(batch.negative_label, one_id, np.array(positives, np.float64)), columns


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
                _, columns = _checked(metric, chunk)
                yield [Sample(len(one), one.scores, draw(len(one))) for one in columns]

    return _merge_samples(samples())


@dataclass(frozen=True)
class _Job:
    """A block's key is its column times `stride`, plus its part."""

    metric: Metric
    arguments: dict[str, list[Any]]
    shuffles: list[Shuffle]  # by column; the last also serves any that the sample did not see

    def shuffle_of(self, column: int) -> Shuffle:
        return self.shuffles[min(column, len(self.shuffles) - 1)]

    @property
    def stride(self) -> int:
        return max(shuffle.parts for shuffle in self.shuffles)

    def split(self, *chunks: Chunk) -> list[tuple[int, bytes]]:
        checked = []
        for chunk in chunks:
            with located(chunk, self.arguments):
                checked.append(_checked(self.metric, chunk))
        if not checked:
            return []
        summary = reduce(Summary.joined, (summary for summary, _ in checked))
        columns = map(Batch.concatenate, zip(*(columns for _, columns in checked), strict=True))
        stride = self.stride
        return [(_SUMMARY_KEY, pickle.dumps(summary))] + [
            (column * stride + part, pickle.dumps(block, pickle.HIGHEST_PROTOCOL))
            for column, batch in enumerate(columns)
            for part, block in self.shuffle_of(column).split(batch)
        ]

    def finish(self, key: int, packed: Iterable[bytes]) -> Any:
        blocks = map(pickle.loads, packed)
        if key == _SUMMARY_KEY:
            return reduce(Summary.joined, blocks)
        return self.shuffle_of(key // self.stride).finish(blocks)

    def value(self, results: dict[int, Any]) -> float:
        def of_column(column: int) -> float:
            keys = range(column * self.stride, (column + 1) * self.stride)
            return self.shuffle_of(column).value([results[key] for key in keys if key in results])

        if not isinstance(self.metric, PerColumn):
            return of_column(0)
        positives = results[_SUMMARY_KEY].positives if results else np.empty(0)
        return self.metric.mean(positives, of_column)


def shuffled_value(cluster: Cluster, metric: Metric, inner: RowMetric) -> float:
    """The value of `metric`, which is `inner` itself or applies it to each column."""
    shuffles: list[Shuffle]
    if isinstance(inner, GroupMetric):
        shuffles = [ByGroup(inner, cluster.parts)]
    elif inner.over_scores:
        # This pass only steers the load, so rows that differ on the next reading do no harm.
        sample = cluster.sample(by_score.SAMPLE_ONE_IN)
        samples = sample.fold(partial(_sample, metric), _merge_samples) or [NO_SAMPLE]
        weighted = "sample_weight" in cluster.arguments
        shuffles = [by_score.by_score(inner, one.cuts(cluster.parts), weighted) for one in samples]
    else:
        raise InputError(
            f"{inner.specification} is no sum over scores or groups, so it needs all rows on one "
            "machine; aggregate BucketedAUC() and read the value from its table()"
        )
    job = _Job(metric, cluster.arguments, shuffles)
    return job.value(cluster.shuffle(job.split, job.finish, job.stride * len(shuffles)))
