"""Check labels and scores of shape (n, k) into a batch whose columns are each contiguous."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from aucplug.errors import InputError
from aucplug.inputs.batch import Batch, check_targets
from aucplug.inputs.containers import (
    as_column,
    frame_columns,
    library_of,
    refuse_missing_objects,
    stack_tensors,
)
from aucplug.inputs.labels import Label, check_labels, same_negative
from aucplug.inputs.numbers import check_scores
from aucplug.kernels.jit import Array


def _columns(values: Any, name: str) -> list[Any]:
    """The columns of a matrix or table, unchecked. Anything flat is one column."""
    values = stack_tensors(values, name)
    if (columns := frame_columns(values)) is not None:
        return columns
    if isinstance(values, list | tuple):
        if not values or not np.ndim(values[0]):
            return [values]
        try:
            return [list(column) for column in zip(*values, strict=True)]
        except (TypeError, ValueError) as error:
            raise InputError(f"{name} has rows of unequal length; pass shape (n, k)") from error
    matrix = values if library_of(values) == "torch" else np.asanyarray(values)
    if matrix.ndim > 2:
        raise InputError(f"{name} has shape {tuple(matrix.shape)}; pass shape (n, k)")
    return list(matrix.T) if matrix.ndim == 2 else [values]


def _one_hot(labels: Array, classes: Sequence[Label]) -> Array:
    positive = np.array([labels == label for label in classes], np.bool_)
    known = positive.any(axis=0)
    if not known.all():
        row = int(known.argmin())
        refuse_missing_objects(labels[: row + 1], "y_true")
        raise InputError(
            f"y_true holds {labels[row : row + 1].tolist()[0]!r} at row {row}, which is none of "
            f"the {len(classes)} classes ({classes[0]!r} to {classes[-1]!r}); pass the label of "
            "each column of y_score as classes"
        )
    return positive.T


class ColumnTargets(Batch):
    """Targets that wait for scores. Until those tell k, `positive` may hold class numbers."""

    def with_scores(self, y_score: Any, name: str = "y_score") -> Batch:
        columns = _columns(y_score, name)
        scores = [check_scores(c, f"{name}[:, {index}]") for index, c in enumerate(columns)]
        shape, positive = (len(scores[0]) if scores else 0, len(scores)), self.positive
        if shape[0] == len(self) == 0:
            return Batch(np.empty((0, 0), np.bool_), np.empty((0, 0)))
        if len(scores) < 2:
            raise InputError(
                f"{name} has shape {shape}, and PerColumn needs one column for each of two or "
                "more classes or tasks; for one column use the metric itself"
            )
        if positive.ndim == 1:
            positive = _one_hot(positive, range(len(scores)))
        if positive.shape != shape:
            raise InputError(
                f"y_true and {name} have unequal lengths or columns, {positive.shape} and "
                f"{shape}; pass one score for each row and each class or task"
            )
        return Batch(positive, np.stack(scores).T, self.weights, self.ids, self.negative_label)


def check_column_targets(
    y_true: Any,
    group_id: Any,
    sample_weight: Any,
    pos_label: Label | None,
    classes: list[Label] | None,
) -> ColumnTargets:
    """Check binary columns, or one column of class labels, with the rows' ids and weights."""
    columns, negative_label = _columns(y_true, "y_true"), None
    if len(columns) < 2:
        positive = as_column(y_true, "y_true")
        if positive.dtype.kind == "O":
            refuse_missing_objects(positive, "y_true")
        if classes is not None:
            positive = _one_hot(positive, classes)
    elif classes is not None and len(classes) != len(columns):
        raise InputError(f"y_true has {len(columns)} columns, but classes names {len(classes)}")
    else:
        marks = []
        for index, column in enumerate(columns):
            try:
                marked, label = check_labels(column, pos_label)
                negative_label = same_negative(negative_label, label, marked)
            except InputError as error:
                raise InputError(f"in column {index}, {error}") from None
            marks.append(marked)
        positive = np.stack(marks).T
    rest = check_targets(np.zeros(len(positive), np.bool_), group_id, sample_weight)
    return ColumnTargets(positive, rest.scores, rest.weights, rest.ids, negative_label)


def each_column(batch: Batch) -> Iterator[Batch]:
    """The batch of each column. They leave the negative label to the caller."""
    for positive, scores in zip(batch.positive.T, batch.scores.T, strict=True):
        yield Batch(
            np.ascontiguousarray(positive), np.ascontiguousarray(scores), batch.weights, batch.ids
        )
