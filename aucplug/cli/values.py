"""From a file's columns, typed or text, to labels, numbers and ids."""

import math
import re
import unicodedata
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
import pyarrow as pa

from aucplug.errors import InputError, calling
from aucplug.inputs.id_columns import read_column
from aucplug.inputs.labels import Label
from aucplug.kernels.jit import Array

Column = Any  # an Arrow array
BATCH_ROWS = 1 << 18
NUMBER = r"[-+]?(\d*[.,])?\d+([eE][-+]?\d+)?"
PADDING = " \t\xa0\ufeff"
_TEXT = pa.string(), pa.large_string()
_NULLS = [None, "", r"\N", r"\\N"]  # as Hive and MySQL write one, and Snowflake
_MISSING = "a value is missing; fill it, or leave such rows out with --where"


class Lazy(ModuleType):
    """A module that is imported on first use, as start-up is most of a run on typed files."""

    def __getattr__(self, name: str) -> Any:
        return getattr(import_module(self.__name__), name)


pc = Lazy("pyarrow.compute")


def folded(name: str) -> str:
    """A column's name without what differs unseen or by habit: case, spaces and Unicode form."""
    return "_".join(unicodedata.normalize("NFKC", name).casefold().strip("\ufeff").split())


def is_number(text: str) -> bool:
    return bool(re.fullmatch(NUMBER, text.strip()))


def numbered(batches: Iterable[Any], start: int = 0) -> Iterator[tuple[Any, Array]]:
    for batch in batches:
        yield batch, np.arange(start, start := start + len(batch))


def refuse(faulty: Any, cause: str, column: Column = None) -> None:
    """Raise for the first row that is marked, if any, and show what `column` holds there."""
    if (faulty := np.asarray(faulty))[row := int(faulty.argmax())]:
        raise InputError(cause if column is None else f"{str(column[row])[:60]!r} {cause}", row=row)


def may_hold(text: Column, letters: str) -> bool:
    """False only if no cell holds any of `letters`. Many times quicker than Arrow's searches."""
    content = bytes(text.buffers()[2] or b"")
    return any(letter.encode()[0] in content for letter in letters)


def _cast(column: Column, kind: Any) -> Column | None:
    with suppress(pa.ArrowInvalid):
        column[:8].cast(kind)  # a cast that fails on every row is slow
        return column.cast(kind)
    return None


def _whole(column: Column, missing: str = _MISSING) -> Column:
    if pa.types.is_nested(column.type):
        raise InputError(f"it holds {column.type}, not one value a row")
    if column.null_count:
        refuse(column.is_null(), missing)
    if column.type in _TEXT and (may_hold(column, "\\") or not np.all(pc.binary_length(column))):
        refuse(pc.is_in(column, pa.array(_NULLS, column.type)), missing)
    return column


def _per_distinct(column: Column, convert: Callable[[Any], Any]) -> tuple[list[Any], Array]:
    """Each distinct value converted, in order of first appearance, and each row's index to it."""
    stored = column.storage if isinstance(column, pa.ExtensionArray) else column  # such as UUIDs
    encoded = stored.dictionary_encode("encode")
    return [*map(convert, encoded.dictionary.cast(column.type).tolist())], np.array(encoded.indices)


def as_label(value: Any) -> Label:
    """One label for all its spellings: `1`, `1.0`, `1,0` and `TRUE`."""
    text = str(value).strip()
    with suppress(InvalidOperation):
        number = Decimal({"true": "1", "false": "0"}.get(text.lower(), text.replace(",", ".")))
        if number.is_finite() and number.adjusted() < 30:
            return int(number) if number == int(number) else float(number)
    return text


def as_positives(column: Column, pos_label: Label | None, negatives: set[Label]) -> Array:
    """0 or 1 for each row. `negatives` gathers the other label, so that all files have the same."""
    wanted, column = 1 if pos_label is None else pos_label, _whole(column)
    usual = pa.types.is_integer(column.type) and wanted == 1 and negatives <= {0}
    if usual and (labels := np.asarray(column)).min() == 0 and labels.max() <= 1:
        negatives.add(0)
        return labels.astype(np.uint8)
    distinct, codes = _per_distinct(column, as_label)
    for code, label in enumerate(distinct):
        if label in ("", "nan", "NaN"):
            refuse(codes == code, _MISSING)
        if pos_label is None and label not in (1, 0, -1):
            cure = "pass --pos-label for another pair, or a condition such as 'rating >= 4'"
            refuse(codes == code, f"{label!r} is not a label of 0/1, -1/1 or true/false; {cure}")
        for other in negatives - {label} if label != wanted else ():
            refuse(codes == code, f"{label!r} is a third label, after {wanted!r} and {other!r}")
        negatives |= {label} - {wanted}
    return np.array([label == wanted for label in distinct], np.uint8).take(codes)


class Numbers:
    """Reads one file's numbers. In text, the file's values must settle on one decimal mark."""

    def __init__(self, decimal: str | None, semicolons: bool) -> None:
        self._mark = self._stated = {"point": ".", "comma": ",", None: None}[decimal]
        self._semicolons = semicolons  # in such files, a point may separate thousands

    def read(self, column: Column, whole: bool = True) -> Array:
        """Typed numbers as they are, and text as the nearest float64."""
        kind = (_whole(column) if whole else column).type
        if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
            return np.asarray(column)
        text = original = column if column.type in _TEXT else column.cast(pa.large_string())
        text = text if pa.types.is_decimal(kind) else self._with_points(text)
        if (floats := _cast(text, "f8") or _cast(text, "bool")) is None:  # it does not say where
            row = bisect_left(range(len(text)), True, key=lambda n: not _cast(text[: n + 1], "f8"))
            raise InputError(f"{str(original[row])[:60]!r} is not a number", row=row)
        for row in np.flatnonzero(np.abs(numbers := np.asarray(floats)) >= 2**53).tolist():
            written, near = Decimal(text[row].as_py()), float(numbers[row])
            if written != near and (math.isinf(near) or written.as_tuple().exponent == 0):
                cause = "is too large for float64 to rank exactly; subtract an offset"
                raise InputError(f"{written} {cause}", row=row)
        return numbers

    def _with_points(self, text: Column) -> Column:
        def like(pattern: str) -> Column:
            return pc.match_substring_regex(text, f"^[-+]?{pattern}$").fill_null(False)

        if may_hold(text, "\N{MINUS SIGN}"):
            text = pc.replace_substring(text, "\N{MINUS SIGN}", "-")
        for mark in ".,":
            if mark == self._mark or not may_hold(text, mark):
                continue
            marked, thousands = rf"[\d.,]*[{mark}][-+\d.,eE]*", rf"[1-9]\d?\d?([{mark}]\d\d\d)+"
            if self._stated:
                grouped = like(rf"{thousands}([{self._mark}]\d*)?")
                text = pc.if_else(grouped, pc.replace_substring(text, mark, ""), text)
            if self._mark is not None:
                cause = f"has {mark!r} where the decimal mark is {self._mark!r}; use one mark"
                refuse(like(marked), f"{cause}, or --decimal if the other is for thousands", text)
            elif (found := like(marked)).true_count:
                if (mark == "," or self._semicolons) and found.equals(like(thousands)):
                    cure = "pass --decimal point or --decimal comma"
                    refuse(found, f"is ambiguous: a decimal, or thousands; {cure}", text)
                self._mark = mark
        return pc.replace_substring(text, ",", ".") if self._mark == "," else text

    def operand(self, column: Column, as_written: bool) -> Column:
        """A column for a condition. NaN and empty text are null, and text of numbers is numbers."""
        if column.type in _TEXT:
            absent = pc.is_in(column, pa.array([*_NULLS, "nan", "NaN"], column.type))
            if (column := pc.if_else(absent, None, column)).null_count == len(column):
                return pa.nulls(len(column))
            if not as_written and pc.match_substring_regex(column, f"^{NUMBER}$").true_count:
                column = _cast(column, "i8") or pa.array(self.read(column, whole=False))
            elif not as_written:
                column = _cast(column, "bool") or column
        floating = pa.types.is_floating(column.type)
        return pa.array(np.asarray(column), from_pandas=True) if floating else column


def as_text(column: Column) -> Column:
    """One spelling for a value, whatever the width, scale or time unit of its type."""

    def spelled(value: Any) -> str | None:
        if isinstance(value, bytes):
            return value.replace(b"\\", b"\\\\").decode(errors="backslashreplace")
        text = re.sub(r"(\.\d*[1-9])0*|\.0+", r"\1", str(value))
        return {"None": None, "nan": None, "-0": "0"}.get(text, text)

    if pa.types.is_integer(column.type) or column.type in _TEXT:
        return column.cast(pa.large_string())
    if not (isinstance(column, pa.ExtensionArray) or "binary" in str(column.type)):
        column = column.cast(pa.large_string())  # Python's times cannot hold nanoseconds
    texts, indices = _per_distinct(column, spelled)
    return pa.array(texts, pa.large_string()).take(indices)


def as_ids(column: Column, missing: str = _MISSING) -> Column:
    """Integers where that keeps every id apart, and otherwise text. 7.0 is 7, and 007 is not."""
    if pa.types.is_integer(_whole(column, missing).type):
        return column if column.type.bit_width == 64 else column.cast(pa.int64())
    if pa.types.is_floating(column.type):
        with calling(group_id="the id"):  # which refuses those that may have lost digits
            return pa.array(read_column(np.asarray(column)).values)
    if may_hold(text := column if column.type in _TEXT else as_text(column), ".+"):
        # A spreadsheet rounds from 12 digits on, and a float from 2**53. R's 1e+05 is exact.
        lossy = r"^-?(\d([.,]\d+)?[eE]\+(1[1-9]|[2-9]\d)|(9\d{15}|\d{17,})\.0)$"
        refuse(pc.match_substring_regex(text, lossy), "was rounded; export the ids as text", text)
        text = pc.replace_substring_regex(text, r"^(0|-?[1-9]\d*)\.0+$", r"\1")
    if numbers := _cast(text, "i8"):
        zeros = pc.or_(pc.starts_with(text, "0"), pc.starts_with(text, "-0"))
        if not pc.not_equal(text.filter(zeros), "0").true_count:
            return numbers
    return text.cast(pa.large_string())


def as_slices(column: Column) -> Column:
    """Text for every row. Values that look the same in a table are one slice."""
    texts, indices = _per_distinct(as_text(column), lambda t: unicodedata.normalize("NFC", t or ""))
    names = ["(missing)" if text in _NULLS else text for text in map(str.strip, texts)]
    return pa.array(names, pa.large_string()).take(indices)


def crossed(columns: list[Column]) -> Column:
    """Text such as `de, mobile`. A comma in a part is doubled, so no two rows are confused."""
    parts = (pc.replace_substring(as_text(column), ",", ",,") for column in columns)
    separator = pa.scalar(", ", pa.large_string())
    return pc.binary_join_element_wise(*parts, separator) if columns[1:] else columns[0]
