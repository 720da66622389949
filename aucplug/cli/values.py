"""From a file's columns, typed or text, to labels, numbers and ids."""

import math
import re
import unicodedata
from bisect import bisect_left
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np
import pyarrow as pa

from aucplug.cli.sources import Column, may_hold
from aucplug.errors import InputError
from aucplug.inputs.id_columns import read_column
from aucplug.inputs.labels import Label
from aucplug.kernels.jit import Array

_MARKS = {"point": ".", "comma": ","}
_NULLS = [None, "", r"\N"]  # the last is how Hive and MySQL write one
_MISSING = "a value is missing; fill or drop such rows"
_SLICE_OF_MISSING = "(missing)"


def fault(row: int, cause: str) -> InputError:
    """An error in the core's form, in which the reader replaces the row by its place."""
    return InputError(f"{cause} at row {row}")


def _is_text(column: Column) -> bool:
    return "string" in str(column.type)


def refuse_missing(column: Column) -> None:
    if _is_text(column):
        import pyarrow.compute as pc

        missing = pc.is_in(as_text(column), pa.array(_NULLS, pa.large_string()))
        if missing.true_count:
            raise fault(int(np.argmax(missing)), _MISSING)
    elif column.null_count:
        raise fault(int(np.argmax(column.is_null())), _MISSING)


def _per_distinct(column: Column, convert: Callable[[Any], Any]) -> tuple[list[Any], Column]:
    """Each distinct value converted, in order of first appearance, and each row's index to it."""
    plain = column.storage if isinstance(column, pa.ExtensionArray) else column  # such as UUIDs
    encoded = plain.dictionary_encode()
    distinct = encoded.dictionary.cast(column.type)
    return [convert(value) for value in distinct.to_pylist()], encoded.indices


def as_label(value: Any) -> Label:
    """One label for all its spellings: `1`, `1.0`, `1,0` and `TRUE`."""
    text = str(value).strip()
    with suppress(InvalidOperation):
        number = Decimal({"true": "1", "false": "0"}.get(text.lower(), text.replace(",", ".")))
        if number.is_finite() and number.adjusted() < 30:
            return int(number) if number == int(number) else float(number)
    return text


class Labels:
    """Holds all files to one pair of labels.

    Attributes
    ----------
    negative : label or None
        The label of the negatives, once one has been seen.
    """

    def __init__(self, pos_label: Label | None) -> None:
        self._pos_label = pos_label
        self.negative: Label | None = None

    def _admit(self, label: Label) -> None:
        if label in ("", "nan", "NaN"):
            raise InputError(_MISSING)
        if self._pos_label is None and label not in (0, -1):
            raise InputError(
                f"{label!r} is not a label of 0/1, -1/1 or true/false; "
                "for any other pair, pass --pos-label"
            )
        if self.negative not in (None, label):
            positive = 1 if self._pos_label is None else self._pos_label
            raise InputError(
                f"{label!r} is a third label, after the positive {positive!r} and the negative "
                f"{self.negative!r}; labels take two values"
            )
        self.negative = label

    def positives(self, column: Column) -> Array:
        wanted = 1 if self._pos_label is None else self._pos_label
        labels: list[Label]
        if pa.types.is_integer(column.type) and wanted == 1:  # the usual case, with no hashing
            values = np.asarray(column)
            if values.min() == 0 and values.max() == 1 and self.negative in (None, 0):
                self.negative = 0
                return values.astype(np.bool_)
        labels, indices = _per_distinct(column, as_label)
        codes = np.asarray(indices)
        for code, label in enumerate(labels):
            try:
                if label != wanted:
                    self._admit(label)
            except InputError as error:
                raise fault(int(np.argmax(codes == code)), str(error)) from None
        return np.take([label == wanted for label in labels], codes)


class Numbers:
    """Reads one file's numbers. In text, the file's values must settle on one decimal mark."""

    def __init__(self, decimal: str | None, semicolons: bool) -> None:
        self._stated = _MARKS.get(decimal or "")
        self._mark: str | None = None
        self._semicolons = semicolons

    def read(self, column: Column) -> Array:
        """Typed numbers as they are, and text as the nearest float64."""
        kind = column.type
        if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
            return np.asarray(column)
        original = column.cast(pa.large_string())
        text = original if pa.types.is_decimal(kind) else self._with_points(original)

        def fails(rows: int) -> bool:
            with suppress(pa.ArrowInvalid):
                text[: rows + 1].cast(pa.float64())
                return False
            return True

        try:
            numbers = np.asarray(text.cast(pa.float64()))
        except pa.ArrowInvalid:  # which does not say where
            row = bisect_left(range(len(text)), True, key=fails)
            raise fault(row, f"{original[row].as_py()[:60]!r} is not a number") from None
        for row in np.flatnonzero(np.abs(numbers) >= 2**53).tolist():
            written, near = Decimal(text[row].as_py()), float(numbers[row])
            if written != near and (math.isinf(near) or written.as_tuple().exponent == 0):
                cause = "is too large for float64 to rank exactly; subtract an offset"
                raise fault(row, f"{written} {cause}")
        return numbers

    def _with_points(self, text: Column) -> Column:
        import pyarrow.compute as pc

        if may_hold(text, "\N{MINUS SIGN}"):
            text = pc.replace_substring(text, "\N{MINUS SIGN}", "-")
        if self._stated:
            self._mark = self._stated
            separator = "." if self._mark == "," else ","
            grouped = rf"^[-+]?[1-9]\d{{0,2}}([{separator}]\d{{3}})+([{self._mark}]\d*)?$"
            plain = pc.replace_substring(text, separator, "")
            text = pc.if_else(pc.match_substring_regex(text, grouped), plain, text)
        for mark in ".,":
            if mark == self._mark or not may_hold(text, mark):
                continue
            marked = pc.match_substring(text, mark)
            if not marked.true_count:
                continue
            row = int(np.argmax(marked))
            value = text[row].as_py()
            if not re.fullmatch(r"[-+\d.,eE]+", value):
                raise fault(row, f"{value[:60]!r} is not a number")
            like_thousands = rf"^[-+]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+$"
            if self._mark is not None:
                cause = f"has {mark!r} where the decimal mark is {self._mark!r}"
                cure = "use one mark, and pass --decimal if the other separates thousands"
                raise fault(row, f"{value!r} {cause}; {cure}")
            if (mark == "," or self._semicolons) and not pc.match_substring_regex(
                text.filter(marked), like_thousands
            ).false_count:
                cause = "is ambiguous: a decimal, or thousands"
                raise fault(row, f"{value!r} {cause}; pass --decimal point or --decimal comma")
            self._mark = mark
        return pc.replace_substring(text, ",", ".") if self._mark == "," else text


def as_text(column: Column) -> Column:
    """One spelling for a value, whatever the width, scale or time unit of its type."""
    if pa.types.is_integer(column.type) or _is_text(column):
        return column.cast(pa.large_string())
    if isinstance(column, pa.ExtensionArray) or "binary" in str(column.type):
        texts, indices = _per_distinct(column, _text_of_object)
    else:  # spelled by Arrow: Python's times cannot hold nanoseconds
        texts, indices = _per_distinct(column.cast(pa.large_string()), _without_padding)
    return pa.array(texts, pa.large_string()).take(indices)


def _text_of_object(value: Any) -> str:
    if isinstance(value, bytes):
        return value.replace(b"\\", b"\\\\").decode(errors="backslashreplace")
    return str(value)


def _without_padding(text: str) -> str | None:
    text = re.sub(r"(\.\d*[1-9])0*|\.0+", r"\1", text)
    return {"nan": None, "-0": "0"}.get(text, text)


def as_ids(column: Column) -> Column:
    """Integers stay integers until they meet text; all else is text."""
    if pa.types.is_floating(column.type):
        return pa.array(read_column(np.asarray(column)).values)  # refuses those that lost digits
    if pa.types.is_integer(column.type):
        return column if column.type.bit_width == 64 else column.cast(pa.int64())
    return as_text(column)


def as_written_ids(column: Column) -> Column:
    """Ids from a text file, where a spreadsheet writes many long ones as the same `1.23E+18`."""
    import pyarrow.compute as pc

    if _is_text(column) and may_hold(column, "+"):
        # It does so from 12 digits on. R's 1e+05 is exact.
        rounded = pc.match_substring_regex(column, r"^-?\d([.,]\d+)?[eE]\+(1[1-9]|[2-9]\d)$")
        if rounded.true_count:
            row = int(np.argmax(rounded))
            cause = "was rounded, which mixes groups up; export the ids as text"
            raise fault(row, f"the id {column[row].as_py()!r} {cause}")
    return as_ids(column)


def as_slices(column: Column) -> Column:
    """Text for every row: those with no value make a slice of their own."""
    names, indices = _per_distinct(as_text(column).fill_null(""), _slice_name)
    return pa.array(names, pa.large_string()).take(indices)


def _slice_name(text: str) -> str:
    """Values that look the same in a table are one slice."""
    name = unicodedata.normalize("NFC", text).strip()
    return _SLICE_OF_MISSING if name in _NULLS else name
