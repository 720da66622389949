"""Read one column of ids into integers that stand for the real ids, one to one."""

import datetime
import math
import sys
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np

from aucplug.errors import InputError
from aucplug.inputs import string_ids
from aucplug.inputs.containers import (
    as_column,
    library_of,
    missing_error,
    only_column,
    refuse_missing_objects,
    stack_tensors,
)
from aucplug.inputs.string_ids import Dictionary
from aucplug.kernels.jit import Array
from aucplug.kernels.ordering import take
from aucplug.kernels.threads import over_rows

_NAME = "group_id"
_ARROW_OFFSETS = {"string": "i4", "binary": "i4", "large_string": "i8", "large_binary": "i8"}


class IdColumn(NamedTuple):
    """64-bit integers or times as they are, or int32 numbers into a dictionary of `words`."""

    values: Array
    words: Dictionary | None = None

    @property
    def kind(self) -> Any:
        """`str`, `bytes` or a NumPy dtype."""
        if self.words is None:
            return self.values.dtype
        return str if self.words.is_text else bytes

    def take(self, rows: Any) -> "IdColumn":
        values = np.ascontiguousarray(self.values[rows])
        if self.words is not None and len(self.words) > len(values):
            return IdColumn(*self.words.pruned(values))
        return self._replace(values=values)

    def plain(self) -> Array:
        """The real ids, in new memory."""
        if self.words is None:
            return self.values.astype(self.kind)
        return self.words.decode(self.values)


class Flags(IdColumn):
    """Booleans. They are kept as the integers 0 and 1, which they equal."""

    __slots__ = ()

    @property
    def kind(self) -> Any:
        return np.dtype(np.bool_)


def _id_error(held: str, cure: str, row: int) -> InputError:
    return InputError(f"holds {held}", cure, argument=_NAME, row=row)


def _inexact_error(kind: Any, value: Any, row: int) -> InputError:
    cure = "that cannot stand for an id exactly, so load ids as integers or strings"
    return _id_error(f"the {kind} {value}", cure, row)


def _from_floats(values: Array, source_type: Any = None, eps: float = 0.0) -> IdColumn:
    if np.isnan(values).any():
        raise missing_error(_NAME, int(np.isnan(values).argmax()))
    # From this size on, neighbouring integers share a float, so users may already be mixed up.
    limit = 2 / max(eps or float(np.finfo(values.dtype).eps), 2.0**-52)
    unsafe = (np.abs(values) >= limit) | (values != np.floor(values))
    if unsafe.any():
        row = int(unsafe.argmax())
        raise _inexact_error(source_type or values.dtype, values[row], row)
    return IdColumn(values.astype(np.int64))


def _from_integers(values: list[int]) -> IdColumn:
    low, high = min(values), max(values)
    if low >= -(2**63) and high < 2**63:
        return IdColumn(np.array(values, np.int64))
    if low >= 0 and high < 2**64:
        return IdColumn(np.array(values, np.uint64))
    row = values.index(low if low < -(2**63) else high)
    cure = "no 64-bit type fits it with the other ids, so pass them as strings"
    raise _id_error(str(values[row]), cure, row)


def as_time(value: Any) -> Any:
    if hasattr(value, "to_datetime64"):  # pandas' Timestamp, which keeps nanoseconds
        return value.to_datetime64()
    if getattr(value, "tzinfo", None):
        value = value.astimezone(datetime.UTC).replace(tzinfo=None)
    return value if isinstance(value, np.timedelta64) else np.datetime64(value)


def _from_objects(values: Any) -> IdColumn:
    if isinstance(values[0], str | bytes):
        try:
            return IdColumn(*string_ids.encode_objects(values, isinstance(values[0], str)))
        except TypeError:
            pass  # something else is among them, and is named below
    values = list(values)
    kinds = set(map(type, values))
    if kinds == {int}:
        return _from_integers(values)
    if kinds <= {bool, np.bool_}:
        return _from_array(np.array(values))
    refuse_missing_objects(values, _NAME)
    families: list[Any] = [
        str,
        bytes,
        UUID,
        datetime.date | np.datetime64,
        np.timedelta64,
        Real | Decimal | np.bool_,
    ]
    family = next((family for family in families if isinstance(values[0], family)), None)
    if family is None or not all(issubclass(kind, family) for kind in kinds):
        row = next(r for r, v in enumerate(values) if family is None or not isinstance(v, family))
        cure = "ids must be all integers, all strings, all bytes or all dates"
        raise _id_error(f"{values[row]!r}, a {type(values[row]).__name__},", cure, row)
    if family is UUID:
        return _from_objects([str(value) for value in values])
    if family is not families[-1]:
        return read_column(np.array([as_time(value) for value in values]))
    for kind in kinds:
        if issubclass(kind, float | np.floating):  # each is held to its own precision
            _from_floats(np.array([kind(v if type(v) is kind else 0) for v in values]))
    for row, value in enumerate(values):
        if value in (math.inf, -math.inf) or value != int(value):
            raise _inexact_error(type(value).__name__, value, row)
    return _from_integers([int(value) for value in values])


def _from_array(values: Array) -> IdColumn:
    kind = values.dtype.kind
    if not len(values):
        return IdColumn(np.empty(0, np.int64))
    if kind == "b":
        return Flags(values.astype(np.int64))
    if kind in "iu":
        unsigned = kind == "u" and values.itemsize == 8
        return IdColumn(np.ascontiguousarray(values, np.uint64 if unsigned else np.int64))
    if kind == "f":
        return _from_floats(values)
    if kind in "mM":
        if np.isnat(values).any():
            raise missing_error(_NAME, int(np.isnat(values).argmax()))
        return IdColumn(np.ascontiguousarray(values, values.dtype.newbyteorder("=")))
    if kind in "US" and values.itemsize:
        codes, distinct = string_ids.encode_records(values)
        return _from_objects(distinct.tolist()).take(codes)
    return _from_objects(values if kind == "O" else values.tolist())


def _from_arrow(values: Any) -> IdColumn:
    kind = str(values.type)
    if kind not in _ARROW_OFFSETS:
        return _from_array(as_column(values, _NAME))
    parts = []
    for chunk in filter(len, getattr(values, "chunks", [values])):
        _, offsets, data = chunk.buffers()
        offsets = np.frombuffer(offsets, _ARROW_OFFSETS[kind], chunk.offset + len(chunk) + 1)
        parts.append((np.frombuffer(data or b"", np.uint8), offsets[chunk.offset :]))
    return IdColumn(*string_ids.encode(*string_ids.end_to_end(parts), "string" in kind))


def _polars_words(values: Any) -> tuple[Array, Dictionary]:
    data = np.frombuffer(values.str.join("").cast(bytes).item(), np.uint8)
    return string_ids.encode_serially(
        data, string_ids.offsets_of(values.str.len_bytes().to_numpy()), True
    )


def _from_polars(values: Any) -> IdColumn:
    kind = str(values.dtype.base_type())
    if kind == "String":
        parts = over_rows(lambda part: _polars_words(values[part]), len(values))
        return IdColumn(*string_ids.join(parts))
    if kind in ("Categorical", "Enum"):
        # The categories may be shared with every other column, so read only those in use.
        used = values.unique()
        codes, known = used.to_physical().to_numpy(), _from_polars(used.cast(str))
        renumbered = np.empty(int(codes.max()) + 1, np.int32)
        renumbered[codes] = known.values
        return IdColumn(take(renumbered, values.to_physical().to_numpy()), known.words)
    return _from_array(as_column(values, _NAME))


def _from_pandas(values: Any) -> IdColumn:
    array = getattr(values, "array", values)
    if hasattr(array, "categories"):
        if len(array.categories) <= len(array):
            # A bad category may be unused; if it is used, its row must be named.
            with suppress(InputError):
                return read_column(array.categories).take(array.codes)
        return read_column(array.categories.take(array.codes))
    if hasattr(array, "closed"):  # intervals, as pandas.cut makes
        return _from_objects([*map(str, array)])
    if getattr(array.dtype, "storage", None) == "pyarrow":
        return _from_arrow(array.__arrow_array__())
    if hasattr(array, "to_timestamp"):  # periods
        return read_column(array.to_timestamp())
    return _from_array(as_column(values, _NAME))


def _from_torch(values: Any) -> IdColumn:
    array = as_column(values, _NAME)
    if not values.is_floating_point():
        return _from_array(array)
    # Half precision arrives widened, which hides how few ids it could tell apart.
    return _from_floats(array, values.dtype, sys.modules["torch"].finfo(values.dtype).eps)


def read_column(values: Any) -> IdColumn:
    """Check one column of ids. The result may share the caller's memory."""
    if type(values) is np.ndarray:
        return _from_array(as_column(values, _NAME))
    values = stack_tensors(values, _NAME)
    library = library_of(values)
    if library == "torch":
        return _from_torch(values)
    if library is not None and len(values := only_column(values, _NAME, library)):
        readers = {"pandas": _from_pandas, "polars": _from_polars, "pyarrow": _from_arrow}
        return readers[library](values)
    if isinstance(values, list | tuple) and values and np.ndim(values[0]) == 0:
        return _from_objects(
            values
        )  # NumPy would round, or merge, some ids on the way to one dtype
    return _from_array(as_column(values, _NAME))
