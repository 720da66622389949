"""Check labels, and keep track of which value stands for the negative class."""

from typing import Any, Literal

import numpy as np

from aucplug.errors import InputError
from aucplug.inputs.containers import as_column, refuse_missing_objects, without_missing
from aucplug.inputs.numbers import check_scores, require_within
from aucplug.kernels import checks
from aucplug.kernels.jit import Array
from aucplug.kernels.threads import ROWS_PER_THREAD, over_rows

Label = bool | int | float | str | bytes
# Two classes, grades of zero or more, or any numbers. Each kind takes in those before it.
LabelKind = Literal["binary", "graded", "real"]

# Times the largest weight, this is still far from overflow.
_LARGEST_GRADE = 1e19
_SCANNED = frozenset(map(np.dtype, ["i1", "u1", "i2", "i4", "i8", "f4", "f8"]))


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def check_pos_label(pos_label: Any, name: str = "pos_label") -> Label | None:
    """`pos_label`, or another single label, as a plain Python value."""
    label = _plain(pos_label)
    if label is not None and (not isinstance(label, Label) or label != label):
        raise InputError(f"{name} is {pos_label!r}; pass one number, boolean or string")
    return label


def canonical(label: Any) -> Any:
    """1, 1.0 and True are one label; this gives 1 for each."""
    label = _plain(label)
    return int(label) if isinstance(label, int | float) and label % 1 == 0 else label


def _stray_label_error(labels: Array, row: int, pos_label: Label | None, other: Any) -> InputError:
    refuse_missing_objects(labels if labels.dtype.kind == "O" else labels[: row + 1], "y_true")
    value = _plain(labels[row])
    if pos_label is not None:
        cure = (
            f"it also holds {other!r}, and neither is pos_label={pos_label!r}, but labels take "
            "two values, one of them pos_label"
        )
        return InputError(f"holds {value!r}", cure, argument="y_true", row=row)
    cure = (
        "use booleans, 0/1 or -1/1, or pass pos_label for any other pair; for grades, pass a "
        "condition such as y >= 4, or use NDCG or XAUC; for more classes, use PerColumn"
    )
    return InputError(f"holds the non-binary value {value!r}", cure, argument="y_true", row=row)


def _equals(labels: Array, value: Any) -> Array:
    try:
        return np.asarray(labels == value, np.bool_)
    except TypeError:  # pandas' NA has no truth value
        refuse_missing_objects(labels, "y_true")
        raise


def _zeros_and_ones(labels: Array) -> tuple[Array, Label | None] | None:
    """What `check_labels` gives, if one quick scan shows that all labels are 0 or 1."""
    rows = len(labels)
    if labels.dtype.kind == "b":
        # A byte other than 0 or 1, as views and some writers make, would derail the kernels.
        labels = labels.view(np.uint8)
        if rows and labels.max() > 1:
            labels = np.minimum(labels, 1)
    if labels.dtype not in _SCANNED:
        return None
    labels, positive = np.ascontiguousarray(labels), np.empty(rows, np.bool_)
    if rows < 8 * ROWS_PER_THREAD:
        others, zeros = checks.mark_ones(labels, positive)
    else:
        counts = over_rows(lambda part: checks.mark_ones(labels[part], positive[part]), rows)
        others, zeros = map(sum, zip(*counts, strict=True))
    return (positive, 0 if zeros else None) if others == zeros else None


def check_labels(y_true: Any, pos_label: Label | None) -> tuple[Array, Label | None]:
    """Which rows are positive, and the label of the others (None when there are none)."""
    labels = as_column(y_true, "y_true")
    rows = len(labels)
    if (pos_label is None or pos_label == 1) and (found := _zeros_and_ones(labels)):
        return found
    if rows and (labels.dtype.kind in "cmM" or isinstance(labels[0], np.ndarray | np.void)):
        cure = "pass one number, boolean or string per row"
        raise InputError(f"holds {labels[0]!r}", cure, argument="y_true", row=0)
    positive = _equals(labels, 1 if pos_label is None else pos_label)
    if positive.all():
        return positive, None
    first = int(positive.argmin())
    negative = _plain(labels[first])
    if pos_label is None and not _equals(labels[first : first + 1], 0)[0] and negative != -1:
        raise _stray_label_error(labels, first, None, None)
    known = positive | _equals(labels, labels[first])
    if negative is None or not known.all():
        raise _stray_label_error(labels, int(known.argmin()), pos_label, negative)
    if pos_label is None:
        return positive, int(negative)
    return positive, negative if isinstance(negative, Label) else str(negative)


def check_grades(y_true: Any, signed: bool) -> tuple[Array, Label | None, Array | None]:
    """As `check_labels`, with the labels as numbers too if they are not just two classes."""
    labels = as_column(y_true, "y_true")
    if found := _zeros_and_ones(labels):
        return *found, None
    grades = check_scores(labels, "y_true")
    if not len(grades) or (not signed and (np.abs(grades) == 1).all()):
        return *check_labels(grades, None), None
    cure = "use finite numbers" if signed else "use grades of zero or more, or -1/1"
    require_within(grades, -_LARGEST_GRADE if signed else 0, _LARGEST_GRADE, "y_true", cure)
    return grades > 0, 0, grades


def labelled_rows(y_true: Any, ignore_label: Label) -> tuple[Array, Any]:
    """Which rows have a label other than `ignore_label`, and those labels. NaN means any null."""
    if ignore_label != ignore_label:
        return without_missing(y_true, "y_true")
    labels = as_column(y_true, "y_true")
    known = ~_equals(labels, ignore_label)
    return known, labels[known]


def check_ignore_label(ignore_label: Any, pos_label: Label | None) -> Label | None:
    if isinstance(ignore_label, float | np.floating) and np.isnan(ignore_label):
        return float("nan")
    label = check_pos_label(ignore_label, "ignore_label")
    if label is not None and label == pos_label:
        raise InputError(f"ignore_label is {label!r}, the same as pos_label; choose another")
    return canonical(label)  # type: ignore[no-any-return]


def stored_negative(state: dict[str, Any]) -> Label | None:
    return check_pos_label(state["negative_label"], "the negative label")


def same_negative(known: Label | None, new: Label | None, positive: Array | None) -> Label | None:
    """The one negative label of earlier rows and new ones; `positive` locates a third value."""
    if known is None or new is None or known == new:
        return new if known is None else known
    row = None if positive is None else int(np.argwhere(~positive)[:1, 0].sum())
    raise InputError(
        f"holds a third value, {new!r}" + ("" if row is None else ","),
        f"earlier rows marked negatives with {known!r}, so use the same two labels throughout",
        argument="y_true",
        row=row,
    )
