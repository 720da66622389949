"""Spark as the engine under `aucplug.distributed`: Arrow batches in, packed blocks between.

All that this package knows of Spark's tasks and their errors is here.
"""

import pickle
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import pyarrow as pa
from pyspark import TaskContext, cloudpickle
from pyspark.errors import PythonException
from pyspark.sql import DataFrame
from pyspark.sql.functions import spark_partition_id

from aucplug import InputError
from aucplug.distributed import Chunk

# Spark's own batches of 10,000 rows would make the shuffled blocks too many and too small.
_CHUNK_ROWS = 1 << 21
_BATCH_BYTES = 1 << 20
# Each of these tasks merges its share of the partitions' states, one at a time.
_MERGING_TASKS = 16
_DEFAULT_PARTS = 200
# Each partition has a block for each part, and users raise that setting with their partitions.
_MOST_PARTS = 1000

Blocks = Iterable[tuple[int, bytes]]
Finish = Callable[[int, Iterable[bytes]], Any]


def _gathered(items: Iterable[Any], size_of: Callable[[Any], int], enough: int) -> Iterator[Any]:
    waiting, size = [], 0
    for item in items:
        waiting.append(item)
        size += size_of(item)
        if size >= enough:
            yield waiting
            waiting, size = [], 0
    if size:
        yield waiting


def _partition() -> int:
    context = TaskContext.get()
    assert context is not None
    return context.partitionId()


def _map_to_blocks(frame: DataFrame, function: Callable[[Any], Blocks]) -> DataFrame:
    def task(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for some in _gathered(function(batches), lambda keyed: len(keyed[1]), _BATCH_BYTES):
            yield pa.record_batch([*map(pa.array, zip(*some, strict=True))], ["key", "block"])

    return frame.mapInArrow(task, "key long, block binary")


@dataclass(frozen=True)
class SparkCluster:
    """A DataFrame, and how a table of its rows becomes the columns of a `Chunk`."""

    frame: DataFrame
    arguments: dict[str, list[Any]]
    read: Callable[[pa.Table], dict[str, Any]]

    @property
    def parts(self) -> int:
        setting = str(self.frame.sparkSession.conf.get("spark.sql.shuffle.partitions"))
        return min(int(setting), _MOST_PARTS) if setting.isdecimal() else _DEFAULT_PARTS  # "auto"

    def sample(self, one_in: int) -> "SparkCluster":
        return replace(self, frame=self.frame.sample(fraction=1 / one_in, seed=0))

    def fold(
        self, start: Callable[[Iterable[Chunk]], Any], merge: Callable[[Iterable[Any]], Any]
    ) -> Any:
        def scan(chunks: Iterable[Chunk]) -> Blocks:
            yield _partition() % _MERGING_TASKS, cloudpickle.dumps(start(chunks))

        merged = self._run(scan, lambda _, blocks: merge(map(pickle.loads, blocks)))
        return merge([start([]), *merged.values()])

    def shuffle(
        self, split: Callable[[Chunk], Blocks], finish: Finish, keys: int
    ) -> dict[int, Any]:
        return self._run(lambda chunks: (b for chunk in chunks for b in split(chunk)), finish)

    def _run(self, scan: Callable[[Iterable[Chunk]], Blocks], finish: Finish) -> dict[int, Any]:
        read = self.read  # not `self`: a DataFrame cannot go to a worker

        def chunks(batches: Iterable[pa.RecordBatch]) -> Iterator[Chunk]:
            first_row = 0
            for table in map(pa.Table.from_batches, _gathered(batches, len, _CHUNK_ROWS)):
                yield Chunk(read(table), _partition(), first_row)
                first_row += len(table)

        def finish_each(batches: Iterable[pa.RecordBatch]) -> Blocks:
            blocks = (row for batch in batches for row in zip(*batch.columns, strict=True))
            for key, same in groupby(blocks, lambda row: row[0].as_py()):
                yield key, cloudpickle.dumps(finish(key, (block.as_py() for _, block in same)))

        blocks = _map_to_blocks(self.frame, lambda batches: scan(chunks(batches)))
        # Blocks are met in their partitions' order, so that a seed gives one sample on every run.
        blocks = blocks.withColumn("source", spark_partition_id()).repartition("key")
        blocks = blocks.sortWithinPartitions("key", "source").drop("source")
        results = _map_to_blocks(blocks, finish_each)
        try:
            return {key: pickle.loads(result) for key, result in sorted(results.collect())}
        except PythonException as error:
            # Spark keeps only the text of a worker's traceback.
            messages = re.findall(r"^\s*aucplug\.errors\.InputError: (.*)$", str(error), re.M)
            if messages:
                raise InputError(messages[-1]) from None
            raise
