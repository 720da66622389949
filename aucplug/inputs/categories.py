"""Number the values of the columns that rows are sliced by. Floats and nulls are values too."""

import re
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from aucplug.errors import InputError, calling
from aucplug.inputs import string_ids
from aucplug.inputs.batch import length_error
from aucplug.inputs.containers import as_column, library_of, named_columns, without_missing
from aucplug.inputs.id_columns import IdColumn
from aucplug.inputs.ids import GroupIds, split_columns
from aucplug.kernels.jit import Array
from aucplug.kernels.ordering import take
from aucplug.kernels.partition import number_keys
from aucplug.table import portable

# Loggers such as MLflow take no brackets in a name, and the bare word may be a real value.
MISSING = "_missing_"


class Categories(NamedTuple):
    """Each row's number, and in ascending order of number the values, also as text."""

    codes: Array
    values: dict[str, Array]
    texts: list[tuple[str, ...]]


def _as_text(values: Array) -> list[str]:
    if values.dtype.kind == "M":
        return np.datetime_as_string(values, "auto").tolist()  # type: ignore[no-any-return]
    if values.dtype.kind == "m":  # the same text in any unit
        return [f"{text}s" for text in _as_text(values / np.timedelta64(1, "s"))]
    if values.dtype.kind == "f":  # 7.0 is 7, as in a batch that holds only whole numbers
        return [str(int(v) if v.is_integer() and abs(float(v)) < 2**64 else v) for v in values]
    return [v.decode(errors="backslashreplace") if type(v) is bytes else str(v) for v in values]


def text_order(texts: list[str]) -> list[int]:
    """Sorts numbers by value, and `day 2` before `day 10`. The missing value comes last."""

    def key(index: int) -> tuple[Any, ...]:
        text = texts[index]
        with suppress(ValueError):
            if (number := float(text)) == number:
                return 0, number, text
        parts = re.split(r"([0-9]+)", text)
        return 1 + (text == MISSING), [(len(p), p) if i % 2 else p for i, p in enumerate(parts)]

    return sorted(range(len(texts)), key=key)


def _own_order(column: Any) -> Array | None:
    """Each row's place among ordered categories, such as those of pandas.cut."""
    library = library_of(column)
    if library == "pandas" and getattr(getattr(column, "dtype", None), "ordered", False):
        return np.asarray(getattr(column, "array", column).codes)
    if library == "polars" and type(getattr(column, "dtype", None)).__name__ == "Enum":
        return np.asarray(column.to_physical().to_numpy())
    return None


def _numbered(keys: Array, name: str, limit: int) -> tuple[Array, Array]:
    if (found := number_keys(keys, limit)) is None:
        raise InputError(
            f"{name} has {len(np.unique(keys)):,} distinct values, and the limit is {limit:,}; "
            "coarsen it, say from times to days or from numbers to bands"
        )
    return found


def _renumbered(codes: Array, order: Any) -> Array:
    return take(np.argsort(order).astype(np.int32), codes)


def _fractions(column: Any, name: str) -> Array | None:
    """The column as floats, if it holds numbers that could not all be ids."""
    values = as_column(column, name)
    if values.dtype.kind == "O" and all(isinstance(value, Real | Decimal) for value in values):
        return values.astype(np.float64) if any(value % 1 for value in values) else None
    return values if values.dtype.kind == "f" else None


def _read_present(column: Any, name: str, limit: int) -> tuple[Array, Array]:
    try:
        with calling(group_id=name):
            keys, ids_of = GroupIds.read([column] if type(column) is list else column).keys()
    except InputError:
        floats = _fractions(column, name)
        if floats is None or np.isnan(floats).any():
            raise
        codes, bits = _numbered((floats + np.float64(0)).view(np.int64), name, limit)
        values = bits.view(np.float64).astype(floats.dtype)
    else:
        codes, distinct = _numbered(keys, name, limit)
        values = portable(ids_of(distinct).to_numpy()[0])
    if (places := _own_order(column)) is not None:
        place_of = np.empty(len(values), np.int64)
        place_of[codes] = places
        order: Any = place_of.argsort()
    else:
        order = text_order(_as_text(values)) if values.dtype.kind == "O" else values.argsort()
    return _renumbered(codes, order), values[order]


def _read_column(column: Any, name: str, limit: int) -> tuple[Array, Array, list[str]]:
    # Looking for nulls first would slow the usual case, and checked ids have none.
    with suppress(*[] if isinstance(column, GroupIds) else [InputError]):
        codes, values = _read_present(column, name, limit)
        return codes, values, _as_text(values)
    present, column = without_missing(column, name)
    found, values = _read_present(column, name, limit)
    codes = np.full(len(present), len(values), np.int32)
    codes[present] = found
    texts = [*_as_text(values), MISSING]
    if values.dtype.kind in "fmM":
        return codes, np.append(values, np.array([None], values.dtype)), texts
    return codes, np.array([*values.tolist(), None], object), texts


def _headed(columns: Any, rows: int, heading: str) -> list[tuple[str, Any]]:
    """The columns under their own names; without those, under `heading`, or `heading_0` and on."""
    if isinstance(columns, GroupIds):
        parts = [GroupIds.of([column]) for column in columns.columns]
    elif named := named_columns(columns):
        return [(str(name), column) for name, column in named]
    else:
        parts = split_columns(columns, rows)
    if len(parts) == 1:
        return [(heading, parts[0])]
    names = [getattr(part, "name", None) for part in parts]
    if not all(name and isinstance(name, str) for name in names) or len(set(names)) < len(names):
        names = [f"{heading}_{index}" for index in range(len(parts))]
    return list(zip(map(str, names), parts, strict=True))


def read_categories(columns: Any, rows: int, name: str, limit: int, heading: str) -> Categories:
    """The distinct values of one column, or their combinations in several, as in a group_by."""
    result: Categories | None = None
    for title, column in _headed(columns, rows, heading):
        codes, values, texts = _read_column(column, name, limit)
        if len(codes) != rows:
            raise length_error(name, len(codes), rows)
        if result is None:
            result = Categories(codes, {title: values}, [(text,) for text in texts])
            continue
        codes, pairs = _numbered(result.codes * np.int64(len(values)) + codes, name, limit)
        earlier, own = np.divmod(np.sort(pairs), max(len(values), 1))
        result = Categories(
            _renumbered(codes, pairs.argsort()),
            {key: part[earlier] for key, part in result.values.items()} | {title: values[own]},
            [(*result.texts[a], texts[b]) for a, b in zip(earlier, own, strict=True)],
        )
    assert result is not None
    return result


def read_segments(columns: Any, rows: int, limit: int) -> GroupIds:
    """Each row's values as one name, which means the same in every batch."""
    codes, _, texts = read_categories(columns, rows, "segment", limit, "segment")
    # Named columns go in order of name, the one order on which all batches and ranks agree.
    if order := text_order([str(name) for name, _ in named_columns(columns) or ()]):
        texts = [tuple(parts[index] for index in order) for parts in texts]
    names = ["/".join(parts) for parts in texts]
    if len(set(names)) < len(names):
        raise InputError(
            "two segments have the same name, as a/b with c and a with b/c do; rename one"
        )
    return GroupIds.of([IdColumn(codes, string_ids.encode_objects(names, True)[1])])
