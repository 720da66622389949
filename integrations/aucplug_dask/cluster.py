"""Dask as the engine under `aucplug.distributed`, on whichever scheduler is the default.

All that this package knows of Dask's graphs is here.
"""

import math
import pickle
from collections import UserDict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from uuid import uuid4

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
from dask.core import flatten
from dask.delayed import Delayed
from dask.system import CPU_COUNT

from aucplug.distributed import Chunk

_STATES_PER_MERGE = 8
_BLOCKS_PER_PARTITION = 16

Blocks = Iterable[tuple[int, bytes]]
Finish = Callable[[int, Iterable[bytes]], Any]


class _Graph(UserDict[Any, Any]):
    def __dask_tokenize__(self) -> Any:
        return next(reversed(self.data))  # our newest key; Dask would hash all the data within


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


@dataclass(frozen=True)
class DaskCluster:
    """A DataFrame, or a dict of arrays that have one block to each partition."""

    source: Any
    arguments: dict[str, list[Any]]
    arrange: Callable[[Any], Any]
    one_in: int = 1

    @property
    def _collections(self) -> list[Any]:
        return list(self.source.values()) if isinstance(self.source, dict) else [self.source]

    @property
    def parts(self) -> int:
        # As many tasks send as receive, each to each, so blocks grow as partitions do.
        partitions = self._collections[0].npartitions
        return max(min(partitions, math.isqrt(_BLOCKS_PER_PARTITION * partitions)), CPU_COUNT)

    def sample(self, one_in: int) -> "DaskCluster":
        return replace(self, one_in=one_in)

    def _scan(
        self, function: Callable[[list[Chunk]], Any], tasks: float = math.inf
    ) -> tuple[dict[Any, Any], list[Any]]:
        """A graph that shares the partitions among some calls of `function`, and their keys.

        It is written out, since `delayed` would copy or cull the source's graph for each call.
        """
        # The tasks must not hold `self`, and with it the whole graph.
        arrange, one_in = self.arrange, self.one_in
        names = list(self.source) if isinstance(self.source, dict) else None

        def scan(numbers: list[int], partitions: list[list[Any]]) -> Any:
            chunks = []
            for number, pieces in zip(numbers, partitions, strict=True):
                rows = dict(zip(names, pieces, strict=True)) if names else pieces[0]
                if not any(map(len, (columns := dict(rows.items())).values())):
                    continue  # the types of an empty partition are Dask's guess
                if one_in > 1:
                    draw = np.random.default_rng(number)
                    count = min(map(len, columns.values()))
                    kept = draw.choice(count, draw.binomial(count, 1 / one_in), replace=False)
                    columns = {name: column.take(kept, axis=0) for name, column in columns.items()}
                chunks.append(Chunk(arrange(columns), number))
            return function(chunks)

        graph: dict[Any, Any] = {}
        for collection in self._collections:
            graph |= dict(collection.__dask_graph__())
        keys = [*zip(*(flatten(c.__dask_keys__()) for c in self._collections), strict=True)]
        shares = np.array_split(range(len(keys)), int(min(tasks, len(keys))))
        name = f"aucplug-scan-{uuid4().hex}"
        for index, share in enumerate(shares):
            graph[name, index] = (partial(scan, share.tolist()), [[*keys[n]] for n in share])
        return graph, [(name, index) for index in range(len(shares))]

    def fold(
        self, start: Callable[[Iterable[Chunk]], Any], merge: Callable[[Iterable[Any]], Any]
    ) -> Any:
        graph, keys = self._scan(start)
        while len(keys) > 1:
            name, starts = f"aucplug-merge-{uuid4().hex}", range(0, len(keys), _STATES_PER_MERGE)
            graph |= {(name, at): (merge, keys[at : at + _STATES_PER_MERGE]) for at in starts}
            keys = [(name, at) for at in starts]
        return Delayed(keys[0], graph).compute()

    def shuffle(self, split: Callable[..., Blocks], finish: Finish, keys: int) -> dict[int, Any]:
        def finish_each(blocks: pd.DataFrame) -> pd.DataFrame:
            keyed = blocks.groupby("key")["block"]
            return _frame_of((key, pickle.dumps(finish(key, same))) for key, same in keyed)

        meta = _frame_of([])
        graph, scans = self._scan(lambda chunks: _frame_of(split(*chunks)), self.parts)
        divisions = (None,) * (len(scans) + 1)
        blocks = dd.from_graph(_Graph(graph), meta, divisions, scans, "aucplug-blocks")
        blocks = blocks.shuffle("key", npartitions=keys, ignore_index=True)
        results = blocks.map_partitions(finish_each, meta=meta).compute()
        return {key: pickle.loads(result) for key, result in results.itertuples(index=False)}
