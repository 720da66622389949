"""Check labels, and keep track of which value stands for the negative class."""

from typing import Any

import numpy as np

from aucplug.errors import InputError
from aucplug.inputs.containers import as_column, refuse_missing_objects
from aucplug.kernels import checks
from aucplug.kernels.jit import Array
from aucplug.kernels.threads import ROWS_PER_THREAD, over_rows

Label = bool | int | float | str | bytes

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
        return InputError(
            f"y_true holds {value!r} at row {row} as well as {other!r}, and neither is "
            f"pos_label={pos_label!r}; labels take two values, one of them pos_label"
        )
    return InputError(
        f"y_true holds the non-binary value {value!r} at row {row}; use booleans, 0/1 or -1/1, "
        "pass pos_label for any other pair, or use PerColumn for more classes"
    )


def _equals(labels: Array, value: Any) -> Array:
    try:
        return np.asarray(labels == value, np.bool_)
    except TypeError:  # pandas' NA has no truth value
        refuse_missing_objects(labels, "y_true")
        raise


def check_labels(y_true: Any, pos_label: Label | None) -> tuple[Array, Label | None]:
    """Which rows are positive, and the label of the others (None when there are none)."""
    labels = as_column(y_true, "y_true")
    rows = len(labels)
    if pos_label is None or pos_label == 1:
        if labels.dtype.kind == "b":
            # A byte other than 0 or 1, as views and some writers make, would derail the kernels.
            labels = labels.view(np.uint8)
            if rows and labels.max() > 1:
                labels = np.minimum(labels, 1)
        if labels.dtype in _SCANNED:
            labels, positive = np.ascontiguousarray(labels), np.empty(rows, np.bool_)
            if rows < 8 * ROWS_PER_THREAD:
                others, zeros = checks.mark_ones(labels, positive)
            else:
                counts = over_rows(lambda p: checks.mark_ones(labels[p], positive[p]), rows)
                others, zeros = map(sum, zip(*counts, strict=True))
            if others == zeros:
                return positive, 0 if zeros else None

    if rows and (labels.dtype.kind in "cmM" or isinstance(labels[0], np.ndarray | np.void)):
        raise InputError(
            f"y_true holds {labels[0]!r} at row 0; pass one number, boolean or string per row"
        )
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


def stored_negative(state: dict[str, Any]) -> Label | None:
    return check_pos_label(state["negative_label"], "the negative label")


def same_negative(known: Label | None, new: Label | None, positive: Array | None) -> Label | None:
    """The one negative label of earlier rows and new ones; `positive` locates a third value."""
    if known is None or new is None or known == new:
        return new if known is None else known
    where = "in the other metric" if positive is None else f"at row {positive.argmin()}"
    raise InputError(
        f"y_true holds a third value, {new!r}, {where}: earlier rows marked negatives with "
        f"{known!r}; use the same two labels throughout"
    )
