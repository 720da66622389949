"""Read any one-column container by position, without importing its library."""

import sys
from collections import deque
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from aucplug.errors import InputError
from aucplug.inputs.arrow import plain_arrow
from aucplug.kernels.jit import Array

_LIBRARIES = {"pandas", "polars", "pyarrow", "torch"}


@cache
def _library_of_type(kind: type) -> str | None:
    roots = (base.__module__.partition(".")[0] for base in kind.__mro__)
    return next((root for root in roots if root in _LIBRARIES), None)


def library_of(values: object) -> str | None:
    """Which of pandas, polars, pyarrow and torch `values` belongs to, if any."""
    kind: type = type(values)
    return _library_of_type(kind)


def frame_columns(values: Any) -> list[Any] | None:
    """The columns of a pandas, Polars or Arrow table; None for anything else."""
    library = library_of(values)
    if library is None or not (hasattr(type(values), "columns") and hasattr(values, "__len__")):
        return None
    if library == "pandas":
        return [column for _, column in values.items()]
    return list(values.get_columns() if library == "polars" else values.columns)


def named_columns(values: Any) -> list[tuple[Any, Any]] | None:
    """The name and column of each member of a table or a dict; None for anything else."""
    if isinstance(values, Mapping):
        return list(values.items())
    if (columns := frame_columns(values)) is None:
        return None
    names = values.column_names if library_of(values) == "pyarrow" else values.columns
    return list(zip(names, columns, strict=True))


def missing_error(name: str, row: int) -> InputError:
    return InputError("is NaN or missing", "drop or fill such rows first", argument=name, row=row)


def _shape_error(name: str, shape: tuple[int, ...]) -> InputError:
    cure = "pass one value per row"
    if len(shape) == 2 and name == "group_id":
        cure = "for a composite key, pass a list of columns"
    elif len(shape) == 2 and name == "y_true":
        cure = "for one-hot labels of two classes pass [:, 1], or use PerColumn for several tasks"
    elif len(shape) == 2 and name != "sample_weight":
        cure = "for several classes or tasks use PerColumn, and for several models evaluate"
        if shape[1] == 2:
            cure = (
                "for the probabilities of two classes pass [:, 1], for their logits "
                "[:, 1] - [:, 0], for two models use evaluate, and for two tasks PerColumn"
            )
    return InputError(f"has shape {shape}, not (n,) or (n, 1)", cure, argument=name)


def _without_layers(values: Any, library: str | None) -> Any:
    if library == "pandas" and hasattr(values.dtype, "pyarrow_dtype"):
        array = getattr(values, "array", values)
        return type(array)(plain_arrow(array.__arrow_array__()))
    return plain_arrow(values) if library == "pyarrow" else values


def only_column(values: Any, name: str, library: str) -> Any:
    """A pandas, Polars or Arrow column with no nulls, taken out of its table if it is in one."""
    columns = frame_columns(values)
    if columns is not None:
        if len(columns) != 1:
            raise _shape_error(name, tuple(values.shape))
        values = columns[0]
    if not hasattr(type(values), "take" if library == "pyarrow" else "shape"):
        raise InputError(f"{name} is a {type(values).__name__}; pass a column of values")
    values = _without_layers(values, library)
    if library == "pandas" and not isinstance(values.dtype, np.dtype):
        nulls = np.asarray(values.isna())
    elif (library == "polars" and values.null_count()) or (
        library == "pyarrow" and values.null_count
    ):
        nulls = np.array(values.is_null().to_list() if library == "polars" else values.is_null())
    else:
        return values
    if nulls.any():
        raise missing_error(name, int(nulls.argmax()))
    return values


def stack_tensors(values: Any, name: str) -> Any:
    """One tensor for a list with a tensor for each row; anything else as it is."""
    if (
        not isinstance(values, list | tuple | deque)
        or not values
        or library_of(values[0]) != "torch"
    ):
        return values
    first = values[0]
    for row, value in enumerate(values):
        if library_of(value) != "torch" or (value.dtype, value.shape) != (first.dtype, first.shape):
            raise InputError(
                f"{name} changes type or shape at row {row}; join its tensors with torch.cat"
            )
    return sys.modules["torch"].stack(list(values))


def _is_missing(value: Any) -> bool:
    if type(value) is str:
        return False
    return value is None or type(value).__name__ == "NAType" or bool(np.any(value != value))


def refuse_missing_objects(values: Any, name: str) -> None:
    """Raise for None, NaN, NaT or pandas' NA among Python objects."""
    for row, value in enumerate(values):
        if _is_missing(value):
            raise missing_error(name, row)


def without_missing(values: Any, name: str) -> tuple[Array, Any]:
    """Which rows of a column hold a value, not a null or NaN, and the column of just those."""
    if (columns := frame_columns(values)) is not None and len(columns) == 1:
        values = columns[0]
    library = None if columns and len(columns) > 1 else library_of(values)
    values = _without_layers(values, library)
    if library == "polars":
        values = values.fill_nan(None) if values.dtype.is_float() else values
        return values.is_not_null().to_numpy(), values.drop_nulls()
    if library == "pyarrow":
        present = ~np.asarray(values.is_null(nan_is_null=True))
        return present, values.filter(present)
    if library == "pandas":
        present = ~np.asarray(values.isna())
        return present, values[present]
    if isinstance(values, np.ma.MaskedArray):
        return ~np.ma.getmaskarray(values).ravel(), values.compressed()
    values = as_column(values, name)
    if values.dtype.kind == "O":
        present = ~np.fromiter(map(_is_missing, values), np.bool_, len(values))
    else:
        present = values == values
    return present, values[present]


def _from_sequence(values: Any, name: str) -> Array:
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name} has rows of unequal shape; pass one value per row") from error
    # NumPy would turn [1, "1"] into two equal strings, and round large integers beside floats.
    kind = array.dtype.kind
    if kind in "US" or (kind == "f" and array.size and np.abs(array).max() >= np.float64(2**53)):
        return np.array(values, dtype=object)
    return array


def _from_foreign(values: Any, name: str) -> Array:
    values = stack_tensors(values, name)
    library = library_of(values)
    if library == "torch":
        tensor = values.detach().cpu()
        narrow = tensor.is_floating_point() and tensor.element_size() < 4
        return (tensor.float() if narrow else tensor).numpy()  # type: ignore[no-any-return]
    if library is not None:
        values = only_column(values, name, library)
        if library == "polars":
            wide = type(values.dtype).__name__.endswith("Int128")  # NumPy has no such type
            return np.array(values.to_list(), object) if wide else np.asarray(values.to_numpy())
        if library == "pandas":
            if hasattr(values.dtype, "tz"):
                return np.asarray(values, values.dtype.base)  # in UTC
            return np.asarray(getattr(values, "values", values))
        return np.asarray(values)
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        raise missing_error(name, int(np.argwhere(np.atleast_1d(values.mask))[0, 0]))
    if isinstance(values, list | tuple | deque):
        return _from_sequence(values, name)
    return np.asarray(values)


def as_column(values: Any, name: str) -> Array:
    """`values` as a one-dimensional array, which may share the caller's memory."""
    array = values if type(values) is np.ndarray else _from_foreign(values, name)
    if array.ndim == 1:
        return array
    if array.ndim == 2 and array.shape[1] == 1:
        return array[:, 0]
    if array.ndim == 0:
        raise InputError(
            f"{name} is a single {type(values).__name__}, with shape (); "
            "pass a list or array with one value per row"
        )
    raise _shape_error(name, array.shape)
