"""Check labels and scores of shape (n, k), for several tasks or classes, into one batch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from aucplug.errors import InputError
from aucplug.inputs.batch import Batch, NumberedNames, check_targets, length_error, places_of
from aucplug.inputs.containers import (
    as_column,
    library_of,
    named_columns,
    refuse_missing_objects,
    stack_tensors,
)
from aucplug.inputs.labels import Label, LabelKind, labelled_rows, same_negative
from aucplug.inputs.numbers import check_weights, require_within
from aucplug.kernels.jit import Array

Names = tuple[Any, ...]
# Probabilities in bfloat16 add up to 1 no more closely than this.
_SUM_TOLERANCE = 0.02
_UNRELATED = "if each column is a score of its own, pass y_true with a 0/1 column for each"


def split_columns(values: Any, name: str, wanted: Names | None) -> tuple[list[Any], Names | None]:
    """The unchecked columns of a matrix or table, and any names in the order that they came.

    Anything flat is one column.
    """
    values = stack_tensors(values, name)
    if named := named_columns(values):
        names, columns = zip(*named, strict=True)
        if names == tuple(range(len(names))):  # pandas' default, which names nothing
            return list(columns), None
        places = places_of(wanted, names) or range(len(names))
        return [columns[place] for place in places], tuple(map(str, names))
    if isinstance(values, list | tuple):
        if not values or not np.ndim(values[0]):
            return [values], None
        try:
            return [list(column) for column in zip(*values, strict=True)], None
        except (TypeError, ValueError) as error:
            raise InputError(f"{name} has rows of unequal length; pass shape (n, k)") from error
    matrix = values if library_of(values) == "torch" else np.asanyarray(values)
    if matrix.ndim > 2:
        raise InputError(f"{name} has shape {tuple(matrix.shape)}; pass shape (n, k)")
    return list(matrix.T) if matrix.ndim == 2 else [values], None


def _require_one_order(wanted: Names | None, labels: Names | None, other: Names | None) -> None:
    """Moving one table's columns by name would part them from their fellows in the other."""
    if labels and other and len(other) > 1:
        places = [places_of(wanted, labels), places_of(wanted, other)]
        if None in places and any(own != sorted(own) for own in places if own):
            raise InputError(
                f"of the columns {list(labels)} and {list(other)}, some go by name and some by "
                f"position; put all in the order {list(wanted or ())}"
            )


def _one_hot(targets: Batch, classes: Sequence[Label]) -> list[Batch]:
    labels = targets.positive
    marks = np.array([labels == label for label in classes], np.bool_)
    stray = ~marks.any(axis=0) & (True if targets.known is None else targets.known)
    if stray.any():
        row = int(stray.argmax())
        raise InputError(
            f"holds {labels[row : row + 1].tolist()[0]!r}",
            f"that is none of the {len(classes)} classes ({classes[0]!r} to {classes[-1]!r}), so "
            "pass the label of each column of y_score as classes",
            argument="y_true",
            row=row,
        )
    return [replace(targets, positive=mark) for mark in marks]


def _class_probabilities(batch: Batch, from_logits: bool, name: str) -> Array:
    """Scores that rank the rows within each class. A raw logit does not: its rivals count too."""
    scores = batch.scores
    used = scores if batch.known is None else np.where(batch.known, scores, 1 / batch.width)
    with np.errstate(all="ignore"):
        if from_logits:
            require_within(used.max(axis=1), -1e300, 1e300, name, "use finite logits")
            powers = np.exp(scores - scores.max(axis=1, keepdims=True).astype(np.float64))
            return np.asarray(powers / powers.sum(axis=1, keepdims=True))
        if scores.max() <= 0:  # logarithms of probabilities rank as those do
            sums = np.exp(scores if batch.known is None else scores[batch.known[:, 0]]).sum(axis=1)
            if (np.abs(sums - 1) < _SUM_TOLERANCE).all():
                return scores
    cure = f"for the logits of a softmax, use PerColumn(..., from_logits=True); {_UNRELATED}"
    require_within(used, 0, 1, name, cure)
    if batch.width == 2 and (wrong := np.abs(used.sum(axis=1) - 1) > _SUM_TOLERANCE).any():
        cause = "has two columns that do not add up to 1, as those of two classes would,"
        cure = f"to score two models, use evaluate; {cure}"
        raise InputError(cause, cure, argument=name, row=int(wrong.argmax()))
    return scores


@dataclass(frozen=True)
class ColumnReader:
    """Reads a column of labels for each of `names`, or with `takes_classes` one class a row."""

    pos_label: Label | None
    kind: LabelKind
    ignore_label: Label | None
    names: Names | None
    takes_classes: bool = False
    from_logits: bool = False

    def targets(self, y_true: Any, group_id: Any, sample_weight: Any) -> Batch:
        """Check all but the scores. Until those tell k, `positive` may hold class labels."""
        columns, names = split_columns(y_true, "y_true", self.names)
        if len(columns) == 1 and self.takes_classes:
            batch, names = self._class_labels(columns[0]), None
        else:
            batch = Batch.side_by_side(self._label_columns(columns), names)
        rows = len(batch)
        batch.ids = check_targets(np.zeros(rows, np.bool_), group_id).ids
        if sample_weight is not None:
            given, own = split_columns(sample_weight, "sample_weight", self.names or names)
            _require_one_order(self.names, names, own)
            tasks = [*map(str, self.names or names or ())]
            if own and len(own) == 1 < len(tasks) and own[0] in tasks:
                raise InputError(
                    f"sample_weight names only {own[0]!r} of {tasks}; pass a column for each, or "
                    "one plain array for all"
                )
            weights = [*map(check_weights, given)]
            if len(weights[0]) != rows:
                raise length_error("sample_weight", len(weights[0]), rows)
            batch.weights = weights[0] if len(weights) == 1 else np.stack(weights).T
        return batch

    def _class_labels(self, column: Any) -> Batch:
        if self.ignore_label is None:
            known, labels = None, as_column(column, "y_true")
            if labels.dtype.kind in "Of" and (labels.dtype.kind == "O" or np.isnan(labels).any()):
                refuse_missing_objects(labels, "y_true")
        else:
            known, kept = labelled_rows(column, self.ignore_label)
            labels = np.zeros(len(known), (kept := as_column(kept, "y_true")).dtype)
            labels[known] = kept
        return Batch(labels, labels, known=known)

    def _label_columns(self, columns: list[Any]) -> list[Batch]:
        if self.names is not None and len(columns) != len(self.names) and len(columns[0]):
            raise InputError(
                f"y_true has {len(columns)} columns, but {len(self.names)} are named, "
                f"{list(self.names)}; pass a column of labels for each"
            )
        parts: list[Batch] = []
        label = None
        for index, column in enumerate(columns):
            try:
                part = check_targets(
                    column, None, None, self.pos_label, self.kind, self.ignore_label
                )
                label = same_negative(label, part.negative_label, part.positive)
            except InputError as error:
                if error.argument != "y_true":
                    raise
                cure = error.cure
                if self.ignore_label is None and error.row is not None:
                    cure = (
                        f"if that marks a cell without a label, set it as ignore_label; or {cure}"
                    )
                where = f"in column {(self.names or range(index + 1))[index]!r}, y_true"
                raise error.restated(argument=where, cure=cure) from None
            if parts and len(part) != len(parts[0]):
                raise InputError("y_true has columns of unequal lengths; pass shape (n, k)")
            parts.append(part)
        return parts

    def scored(self, targets: Batch, y_score: Any, name: str) -> Batch:
        """The rows of `targets` under these scores."""
        of_classes = targets.positive.ndim == 1
        wanted = self.names or targets.names
        columns, names = split_columns(y_score, name, wanted)
        _require_one_order(self.names, targets.names, names)
        if of_classes and not wanted and (places := places_of(range(len(columns)), names)):
            columns, names = [columns[place] for place in places], None  # named 0 to k - 1
        shape = len(columns[0]) if columns else 0, len(columns)
        if shape[0] == len(targets) == 0:
            return Batch(np.empty((0, 0), np.bool_), np.empty((0, 0)))
        if self.takes_classes and len(columns) < 2:
            raise InputError(
                f"{name} has shape {shape}, and PerColumn needs one column for each of two or "
                "more classes or tasks; for one column use the metric itself"
            )
        width = len(self.names or columns) if of_classes else targets.positive.shape[1]
        if shape != (len(targets), width):
            raise InputError(
                f"y_true and {name} have unequal lengths or columns, {(len(targets), width)} and "
                f"{shape}; pass one score for each row and each class or task"
            )
        if targets.weights is not None and targets.weights.shape[1:] not in ((), (width,)):
            raise InputError(
                f"sample_weight has shape {targets.weights.shape}; pass (n,), or {shape} as {name}"
            )
        if of_classes:
            labels = _one_hot(replace(targets, weights=None), self.names or range(width))
        elif self.from_logits:
            raise InputError(
                "from_logits applies a softmax, which needs one class label a row in y_true; pass "
                "y_true.argmax(axis=1), or for separate tasks give from_logits to the inner metric"
            )
        else:
            labels = [replace(targets, weights=None).column(index) for index in range(width)]
        parts = [
            part.with_scores(column, f"{name}[:, {index}]")
            for index, (part, column) in enumerate(zip(labels, columns, strict=True))
        ]
        batch = Batch.side_by_side(parts, None if self.names else targets.names or names)
        batch.weights = targets.weights
        if of_classes:
            batch.names = batch.names and NumberedNames(batch.names)
            batch.scores = _class_probabilities(batch, self.from_logits, name)
        return batch
