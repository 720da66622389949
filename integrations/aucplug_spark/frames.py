"""Metrics on a DataFrame."""

from functools import partial
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.ml.functions import vector_to_array
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame
from pyspark.sql.functions import col, when

from aucplug import InputError, Metric, distributed
from aucplug.distributed import Names
from aucplug_spark.cluster import SparkCluster

AnyMetric = TypeVar("AnyMetric", bound=Metric)


def _column(frame: DataFrame, name: Any) -> Column:
    # Quoting keeps a dot in a column's own name from meaning a field of a struct.
    column = col("`" + name.replace("`", "``") + "`") if name in frame.columns else frame[name]
    if isinstance(frame.select(column).schema[0].dataType, VectorUDT):
        return when(column.isNotNull(), vector_to_array(column))
    return column


def _matrix(lists: pa.ChunkedArray, argument: str) -> Any:
    """A column of vectors or arrays in the shape (n, k)."""
    if lists.null_count:
        return lists  # the core names the null
    widths = pc.unique(pc.list_value_length(lists)).to_pylist()
    if len(widths) > 1:
        raise InputError(f"{argument} holds vectors of sizes {sorted(widths)}; give all one size")
    return np.asarray(pc.list_flatten(lists)).reshape(len(lists), widths[0])


def _positive_class(scores: Any, pos_label: Any) -> Any:
    """Spark's classifiers put the score of label `i` at index `i`."""
    if scores.shape[1] != 2:
        raise InputError(
            f"y_score holds vectors of size {scores.shape[1]}, not 2; "
            "use PerColumn for more classes, or pass a column of numbers"
        )
    if pos_label not in (None, 0, 1):
        raise InputError(
            f"pos_label={pos_label!r} is no index into the vectors of y_score; "
            "pass the indexed labels, or a column of that class's scores"
        )
    return scores[:, 1 if pos_label is None else int(pos_label)]


def _read(metric: Metric, aliases: dict[str, list[str]], table: pa.Table) -> dict[str, Any]:
    # Columns stay in Arrow: pandas would turn 64-bit ids beside a null into floats.
    columns = {}
    for argument, names in aliases.items():
        values = table.select(names) if len(names) > 1 else table[names[0]]
        if len(names) == 1 and isinstance(values.type, pa.ListType | pa.LargeListType):
            values = _matrix(values, argument)
            if argument == "y_score" and isinstance(values, np.ndarray) and not metric.multi_column:
                values = _positive_class(values, metric.pos_label)
        columns[argument] = values
    return columns


def _cluster(frame: DataFrame, metric: Metric, arguments: dict[str, list[Any]]) -> SparkCluster:
    if not hasattr(frame, "mapInArrow"):
        raise InputError(f"frame is a {type(frame).__name__}; pass a pyspark.sql DataFrame")
    aliases = {
        argument: [f"{argument}_{index}" for index in range(len(names))]
        for argument, names in arguments.items()
    }
    columns = [
        _column(frame, name).alias(alias)
        for argument, names in arguments.items()
        for name, alias in zip(names, aliases[argument], strict=True)
    ]
    read = partial(_read, distributed.settings_of(metric), aliases)
    return SparkCluster(frame.select(columns), arguments, read)


def evaluate(
    frame: DataFrame,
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
    frame : pyspark.sql.DataFrame
        In any partitioning. Its rows never gather on the driver.
    metric : aucplug.Metric
        Only its settings are used.
    label, score : str, or a list of them for `PerColumn`
        Column names. The score may be a vector, such as a classifier's ``probability``.
    group_id : str, or a list of them for a composite key, optional
        For grouped metrics.
    sample_weight : str, optional
    strict : bool
        Raise UndefinedMetricError, in place of NaN and a warning, if there is no value.
    """
    arguments = distributed.arguments_of(label, score, group_id, sample_weight)
    return distributed.evaluate(_cluster(frame, metric, arguments), metric, strict)


def aggregate(
    frame: DataFrame,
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
    return distributed.aggregate(_cluster(frame, metric, arguments), metric)
