"""Dask as the engine under `aucplug.distributed`, on whichever scheduler is the default."""

import pickle
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import dask.dataframe as dd
import pandas as pd
import pyarrow as pa
from dask.delayed import delayed
from dask.system import CPU_COUNT

from aucplug.distributed import Chunk

_STATES_PER_MERGE = 8

Blocks = Iterable[tuple[int, bytes]]
Finish = Callable[[int, Iterable[bytes]], Any]


def _frame_of(blocks: Blocks) -> pd.DataFrame:
    blocks = list(blocks)
    # Arrow's binary type, because Dask would take a column of objects for text.
    types = {"key": "int64", "block": pd.ArrowDtype(pa.large_binary())}
    return pd.DataFrame(
        {
            name: pd.Series([block[index] for block in blocks], dtype=kind)
            for index, (name, kind) in enumerate(types.items())
        }
    )


def _columns(partition: Any, names: list[Any]) -> Any:
    if len(names) == 1:
        return partition[names[0]]
    # A frame, unlike a matrix, keeps each column's own type.
    return pd.DataFrame({index: partition[name] for index, name in enumerate(names)})


def _chunks(
    partition: Any, number: int, arguments: dict[str, list[Any]], one_in: int
) -> list[Chunk]:
    columns = {argument: _columns(partition, names) for argument, names in arguments.items()}
    if not any(map(len, columns.values())):
        return []  # the types of an empty partition are Dask's guess
    if one_in > 1:
        columns = {name: getattr(rows, "iloc", rows)[::one_in] for name, rows in columns.items()}
    return [Chunk(columns, number)]


@dataclass(frozen=True)
class DaskCluster:
    """Delayed partitions, each a pandas DataFrame or a dict of arrays."""

    partitions: list[Any]
    arguments: dict[str, list[Any]]
    one_in: int = 1

    @property
    def parts(self) -> int:
        return max(len(self.partitions), CPU_COUNT)

    def sample(self, one_in: int) -> "DaskCluster":
        return replace(self, one_in=one_in)

    def _map(self, function: Callable[[list[Chunk]], Any]) -> list[Any]:
        arguments, one_in = self.arguments, self.one_in  # not `self`, which holds the whole graph

        def scan(partition: Any, number: int) -> Any:
            return function(_chunks(partition, number, arguments, one_in))

        task = delayed(scan)
        return [task(partition, number) for number, partition in enumerate(self.partitions)]

    def fold(
        self, start: Callable[[Iterable[Chunk]], Any], merge: Callable[[Iterable[Any]], Any]
    ) -> Any:
        states = self._map(start)
        while len(states) > 1:
            starts = range(0, len(states), _STATES_PER_MERGE)
            states = [delayed(merge)(states[at : at + _STATES_PER_MERGE]) for at in starts]
        return states[0].compute()

    def shuffle(
        self, split: Callable[[Chunk], Blocks], finish: Finish, keys: int
    ) -> dict[int, Any]:
        def finish_each(blocks: pd.DataFrame) -> pd.DataFrame:
            keyed = blocks.groupby("key")["block"]
            return _frame_of((key, pickle.dumps(finish(key, same))) for key, same in keyed)

        meta = _frame_of([])
        scans = self._map(lambda chunks: _frame_of(b for chunk in chunks for b in split(chunk)))
        blocks = dd.from_delayed(scans, meta).shuffle("key", npartitions=keys, ignore_index=True)
        results = blocks.map_partitions(finish_each, meta=meta).compute()
        return {key: pickle.loads(result) for key, result in results.itertuples(index=False)}
