"""Metrics on a DataFrame, or on arrays."""

from collections.abc import Mapping
from typing import Any, TypeVar

import dask.array as da
import dask.dataframe as dd
import numpy as np

from aucplug import InputError, Metric, distributed
from aucplug.distributed import Names
from aucplug_dask.cluster import DaskCluster

AnyMetric = TypeVar("AnyMetric", bound=Metric)


def _array_partitions(arrays: dict[Any, Any]) -> list[dict[Any, Any]]:
    """The arrays' blocks, cut at the same rows."""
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
    # Optimising each array apart would compute a source that they share once for each.
    blocks = [
        array.rechunk(rows | ({1: -1} if array.ndim == 2 else {}))
        .to_delayed(optimize_graph=False)
        .ravel()
        for array in arrays.values()
    ]
    return [dict(zip(arrays, same, strict=True)) for same in zip(*blocks, strict=True)]


def _cluster(frame: Any, arguments: dict[str, list[Any]]) -> DaskCluster:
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
        partitions = _array_partitions({name: frame[name] for name in names})
    else:
        partitions = frame[names].to_delayed()
    return DaskCluster(partitions, arguments)


def evaluate(
    frame: Any,
    metric: Metric,
    *,
    label: Names,
    score: Names,
    group_id: Names | None = None,
    sample_weight: Names | None = None,
    strict: bool = False,
) -> float:
    """The value that `metric` would give on one machine, over all rows of `frame`.

    Parameters
    ----------
    frame : Dask DataFrame, dict of Dask arrays, or Dask array of shape (n, k)
        In any partitioning. Its rows never gather on the client.
    metric : aucplug.Metric
        Only its settings are used.
    label, score : str or int, or a list of them for `PerColumn`
        Names of columns or of the index, keys of the dict, or column numbers of the array.
    group_id : str or int, or a list of them for a composite key, optional
        For grouped metrics.
    sample_weight : str or int, optional
    strict : bool
        Raise UndefinedMetricError, in place of NaN and a warning, if there is no value.
    """
    arguments = distributed.arguments_of(label, score, group_id, sample_weight)
    return distributed.evaluate(_cluster(frame, arguments), metric, strict)


def aggregate(
    frame: Any,
    metric: AnyMetric,
    *,
    label: Names,
    score: Names,
    group_id: Names | None = None,
    sample_weight: Names | None = None,
) -> AnyMetric:
    """A new metric that holds all rows of `frame`, for bounds, curves and saving.

    For metrics that keep no rows, such as `BucketedAUC`. The arguments are those of `evaluate`.
    """
    arguments = distributed.arguments_of(label, score, group_id, sample_weight)
    return distributed.aggregate(_cluster(frame, arguments), metric)
