"""Check scores and weights."""

import sys
from collections.abc import Callable, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from aucplug.errors import InputError
from aucplug.inputs.containers import as_column, library_of, missing_error, refuse_missing_objects
from aucplug.kernels import checks
from aucplug.kernels.jit import Array
from aucplug.kernels.ordering import take
from aucplug.kernels.threads import ROWS_PER_THREAD, over_chunks, over_rows

_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
# From this length on, a quicker kernel repays its compiling.
_LONG = 1 << 18


def _anywhere(scan: Callable[[Array], bool], values: Array) -> bool:
    if len(values) < 8 * ROWS_PER_THREAD:
        return scan(values)
    return any(over_rows(lambda part: scan(values[part]), len(values)))


def _as_floats(values: Array, name: str) -> Array:
    """The values in the narrower of float32 and float64 that their type fits."""
    if values.dtype.kind == "O":
        if not all(issubclass(kind, Real | Decimal | np.bool_) for kind in set(map(type, values))):
            refuse_missing_objects(values, name)
            row = next(r for r, v in enumerate(values) if not isinstance(v, Real | Decimal))
            cause = f"holds {values[row]!r}"
            raise InputError(cause, "convert it to numbers", argument=name, row=row)
    elif not np.can_cast(values.dtype, np.longdouble) and len(values):
        cause = f"holds {values.dtype} values, such as {values[:1].tolist()[0]!r}"
        raise InputError(cause, "convert it to real numbers", argument=name, row=0)
    elif values.dtype == np.float16 and len(values) >= _LONG:  # NumPy widens one at a time
        with np.errstate(invalid="ignore"):  # some of these are signalling NaNs
            every = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(_FLOAT32)
        return take(every, np.ascontiguousarray(values).view(np.uint16))
    try:
        return values.astype(_FLOAT32 if np.can_cast(values.dtype, _FLOAT32) else _FLOAT64)
    except OverflowError as error:
        raise InputError("holds a number beyond float64", "rescale it", argument=name) from error


def _first_rounded(values: Array, floats: Array) -> int | None:
    """The first row whose score may have become equal to a different one, if any."""
    if values.dtype.kind == "O":
        for row, (value, near) in enumerate(zip(values, floats.tolist(), strict=True)):
            exact = int(value) if isinstance(value, np.integer) else value
            # A short decimal is safe: no other short one has the same nearest float.
            if exact != near and near == near and exact != Decimal(repr(near)):
                return row
    elif values.itemsize >= 8 and len(values):
        if values.dtype.kind != "f" and max(-floats.min(), floats.max()) < 2**53:
            return None
        with np.errstate(invalid="ignore"):
            rounded = (floats.astype(values.dtype) != values) & (floats == floats)
        if values.dtype.kind != "f":
            rounded |= floats >= float(np.iinfo(values.dtype).max)
        if rounded.any():
            return int(rounded.argmax())
    return None


def check_scores(y_score: Any, name: str = "y_score") -> Array:
    """The scores as contiguous float32 or float64, in the same order and with the same ties."""
    scores = as_column(y_score, name)
    if scores.dtype is not _FLOAT32 and scores.dtype is not _FLOAT64:
        values, scores = scores, _as_floats(scores, name)
        row = _first_rounded(values, scores)
        if row is not None:
            raise InputError(
                f"holds {values[row]}",
                "that is too large or too precise for float64 to rank exactly, so subtract an "
                "offset, or pass ranks",
                argument=name,
                row=row,
            )
    scores = np.ascontiguousarray(scores)
    if _anywhere(checks.has_nan, scores):
        raise missing_error(name, int(np.isnan(scores).argmax()))
    return scores


def unwidened_scores(y_score: Any, rows: int) -> Array | None:
    """Unchecked numbers that rank as the scores do, if `check_scores` would have to copy them.

    Read as float16, bfloat16 keeps its order, though its very largest values turn into NaN.
    """
    if library_of(y_score) == "torch" and str(y_score.dtype).endswith("float16"):
        bits = y_score.detach().view(sys.modules["torch"].int16)
        y_score = as_column(bits, "y_score").view(np.float16)
    elif isinstance(y_score, Sequence):  # reading these twice would cost more than it saves
        return None
    scores = as_column(y_score, "y_score")
    usable = scores.dtype.kind in "biu" or scores.dtype == np.float16
    return np.ascontiguousarray(scores) if usable and len(scores) == rows else None


def require_within(values: Array, low: float, high: float, name: str, cure: str) -> None:
    """Raise, at the first such row, if any of the checked numbers lies outside these ends."""

    def strays(part: slice) -> bool:
        return float(values[part].min()) < low or float(values[part].max()) > high

    if values.size and any(over_chunks(strays, len(values))):
        place = tuple(np.argwhere((values < np.float64(low)) | (values > np.float64(high)))[0])
        cause = f"is outside {low:g} to {high:g} ({values[place]})"
        raise InputError(cause, cure, argument=name, row=int(place[0]))


def check_weights(sample_weight: Any, widen: bool = True) -> Array:
    """The weights as contiguous float64. Unless `widen`, long columns of a usual type keep it."""
    weights = as_column(sample_weight, "sample_weight")
    if weights.dtype.kind not in "biuf":
        weights = _as_floats(weights, "sample_weight")
    kept = not widen and len(weights) >= _LONG and weights.dtype in ("f4", "i4", "i8")
    weights = np.ascontiguousarray(weights, None if kept else _FLOAT64)
    if _anywhere(checks.has_bad_weight, weights):
        weights = weights.astype(_FLOAT64)
        row = int(((weights >= 0) & (weights <= checks.LARGEST_WEIGHT)).argmin())
        weight = weights[row]
        if np.isnan(weight):
            raise missing_error("sample_weight", row)
        fault = "negative" if weight < 0 else "infinite" if np.isinf(weight) else "too large"
        cure = f"use weights from 0 to {checks.LARGEST_WEIGHT:g}"
        raise InputError(f"is {fault} ({weight})", cure, argument="sample_weight", row=row)
    return weights
