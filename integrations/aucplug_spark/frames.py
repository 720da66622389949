"""Metrics on a DataFrame."""

from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.ml.functions import vector_to_array
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame
from pyspark.sql.functions import coalesce, col, expr, lit, when
from pyspark.sql.types import StructField

from aucplug import InputError, Metric
from aucplug.distributed import Front
from aucplug_spark.cluster import SparkCluster

_PAIRS_CHECKED = 4096


def _column(frame: DataFrame, name: Any) -> Column:
    # Quoting keeps a dot in a column's own name from meaning a field of a struct.
    column = col("`" + name.replace("`", "``") + "`") if name in frame.columns else frame[name]
    if isinstance(frame.select(column).schema[0].dataType, VectorUDT):
        return when(column.isNotNull(), vector_to_array(column))
    return column


def _one_spelling(frame: DataFrame, field: StructField, labels: list[Any]) -> DataFrame:
    """Give one spelling to strings that the column's collation holds equal.

    Only Spark knows which those are. It is that of one of the metric's `labels`, or the lowest.
    """
    if not hasattr(field.dataType, "collation"):
        raise InputError(
            f"a column of type {field.dataType.simpleString()} has collated strings inside; "
            "select each as a column of its own, and pass a list of their names"
        )
    name, exact = field.name, expr(f"collate({field.name}, 'UTF8_BINARY')")
    spellings = frame.select(col(name), exact.alias("spelled")).distinct()
    named = [when(col(name) == label, lit(label)) for label in labels if isinstance(label, str)]
    chosen = coalesce(*named, expr(f"min(spelled) over (partition by {name})"))
    joined = frame.join(
        spellings.select("spelled", chosen.alias("chosen")), exact == col("spelled"), "left"
    )
    return joined.withColumn(name, coalesce("chosen", exact)).drop("spelled", "chosen")


def _matrix(lists: pa.ChunkedArray, name: Any) -> Any:
    """A column of vectors or arrays in the shape (n, k)."""
    widths = pc.unique(pc.list_value_length(lists)).to_pylist()
    if len(widths) > 1:
        raise InputError(f"{name!r} holds vectors of sizes {sorted(widths)}; give all one size")
    return np.asarray(pc.list_flatten(lists)).reshape(len(lists), widths[0])


def _positive_class(scores: Any, name: Any, metrics: list[Metric]) -> Any:
    """Spark's classifiers put the score of label `i` at index `i`."""
    pos_label = metrics[0].pos_label
    if any(metric.score_scale == "logit" for metric in metrics):
        raise InputError(
            f"{name!r} holds vectors, and only some models put a logit in those; "
            "pass the probability column, to a metric without from_logits"
        )
    if scores.shape[1] != 2:
        raise InputError(
            f"{name!r} holds vectors of size {scores.shape[1]}, not 2; "
            "use PerColumn for more classes, or pass a column of numbers"
        )
    if pos_label not in (None, 0, 1):
        raise InputError(
            f"pos_label={pos_label!r} is no index into the vectors of {name!r}; "
            "pass the indexed labels, or a column of that class's scores"
        )
    # Probabilities and margins move against each other. A pair of logits need not, and then
    # neither is a score by itself. The slack is for rounding.
    first, second = scores[:_PAIRS_CHECKED].T
    first = first[np.lexsort([-first, second])]
    if (first[1:] - 0.01 * np.abs(first[1:]) - 1e-6 > first[:-1]).any():
        raise InputError(
            f"{name!r} holds pairs of which neither element ranks the rows alone, such as two "
            "logits; pass the probability column, or element 1 minus element 0 for two logits"
        )
    return scores[:, 1 if pos_label is None else int(pos_label)]


def _read(names: list[Any], scores: list[Any], metrics: Any, arrange: Any, table: pa.Table) -> Any:
    # Columns stay in Arrow: pandas would turn 64-bit ids beside a null into floats.
    columns = dict(zip(names, table.columns, strict=True))
    for name, values in columns.items():
        if isinstance(values.type, pa.ListType | pa.LargeListType) and not values.null_count:
            matrix = _matrix(values, name)
            columns[name] = _positive_class(matrix, name, metrics) if name in scores else matrix
    return arrange(columns)


def _cluster(
    frame: DataFrame, arguments: dict[str, list[Any]], metrics: list[Metric], arrange: Any
) -> SparkCluster:
    if not hasattr(frame, "mapInArrow"):
        raise InputError(f"frame is a {type(frame).__name__}; pass a pyspark.sql DataFrame")
    names = list(dict.fromkeys(name for names in arguments.values() for name in names))
    frame = frame.select([_column(frame, n).alias(f"c{index}") for index, n in enumerate(names)])
    first = metrics[0]  # all read labels and scores alike
    columns = first.settings if first.multi_column else {}
    labels = [first.pos_label, columns.get("ignore_label"), *(columns.get("classes") or ())]
    for name, field in zip(names, frame.schema, strict=True):
        if " collate " in field.dataType.simpleString():
            frame = _one_spelling(frame, field, labels if name in arguments["y_true"] else [])
    scores = [] if first.multi_column else arguments["y_score"]
    return SparkCluster(frame, arguments, partial(_read, names, scores, metrics, arrange))


_front = Front(_cluster)
evaluate, aggregate = _front.evaluate, _front.aggregate
