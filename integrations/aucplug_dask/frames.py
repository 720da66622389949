"""Metrics on a DataFrame, or on arrays."""

from collections.abc import Mapping
from typing import Any

import dask.array as da
import dask.dataframe as dd
import numpy as np

from aucplug import InputError
from aucplug.distributed import Front
from aucplug_dask.cluster import DaskCluster


def _aligned(arrays: dict[Any, Any]) -> dict[Any, Any]:
    """The arrays, cut at the same rows."""
    for name, array in arrays.items():
        if not isinstance(array, da.Array) or array.ndim not in (1, 2):
            raise InputError(f"{name!r} is not a Dask array of shape (n,) or (n, k)")
    cuts = [array.chunks[0] for array in arrays.values()]
    # Blocks of unknown size cannot be recut. They pair up as they are, and each is checked.
    known = not np.isnan(np.concatenate(cuts)).any()
    sizes = dict(zip(arrays, map(sum if known else len, cuts), strict=True))
    if len(set(sizes.values())) > 1:
        raise InputError(
            f"the arrays have unequal lengths, {sizes}; pass one value of each per row"
            if known
            else f"the arrays have unequal numbers of chunks, {sizes}; call compute_chunk_sizes()"
        )
    rows = {0: max(cuts, key=len)} if known else {}
    return {
        name: array.rechunk(rows | ({1: -1} if array.ndim == 2 else {}))
        for name, array in arrays.items()
    }


def _cluster(frame: Any, arguments: dict[str, list[Any]], _: Any, arrange: Any) -> DaskCluster:
    if isinstance(frame, da.Array) and frame.ndim == 2:
        frame = {index: frame[:, index] for index in range(frame.shape[1])}
    if not isinstance(frame, dd.DataFrame | Mapping):
        raise InputError(
            f"frame is a {type(frame).__module__}.{type(frame).__name__}; pass a Dask DataFrame, "
            "a dict of Dask arrays, or a Dask array of shape (n, k)"
        )
    names = list(dict.fromkeys(name for names in arguments.values() for name in names))
    if isinstance(frame, dd.DataFrame) and frame.index.name in set(names) - set(frame.columns):
        frame = frame.reset_index()
    present = list(frame if isinstance(frame, Mapping) else frame.columns)
    for name in names:
        if name not in present:
            raise InputError(f"frame has no column {name!r}; it has {present}")
    if isinstance(frame, Mapping):
        return DaskCluster(_aligned({name: frame[name] for name in names}), arguments, arrange)
    return DaskCluster(frame[names].optimize(), arguments, arrange)


_front = Front(_cluster)
evaluate, aggregate = _front.evaluate, _front.aggregate
