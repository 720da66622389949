"""CSV and JSON Lines. DuckDB parses every cell as text, so no type is guessed from a sample."""

import csv
import glob
import io
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa

from aucplug.cli import sql, values
from aucplug.cli.output import say
from aucplug.cli.values import NUMBER, PADDING, folded, pc
from aucplug.errors import InputError
from aucplug.kernels.threads import read_ahead

_SEPARATORS = ",;\t| "
_BLOCK = 1 << 22  # also the longest row of CSV, and the sample that gives JSON's keys
_HEADER_LINES, _LONGEST_LINE = 100, 1 << 24
_FILE = "getvariable('path'), compression = 'uncompressed', hive_partitioning = false"
_JSON_NAME = r"(?i)\.(nd)?jsonl?(\.gz|\.zst)?$"
_QUOTING = 'check separators and quotes; for \\" inside cells, as in Spark, pass --backslash-quotes'
_EMPTY_ROW = f'(?m)^(?:[{_SEPARATORS}]|""|\xa0|\u3000)+\r?$'
_IN_EMPTY_ROW = np.isin(np.arange(256), [*f'{_SEPARATORS}"\xa0\u3000\r\n'.encode()])


def _survey(path: str, is_json: bool) -> set[str]:
    """Finds any "quotes", "open quotes" at a line's end, and lines too "untidy" for DuckDB."""
    found = set()
    with open(path, "rb") as file:
        while block := file.read(_BLOCK) + (rest := file.readline(_BLOCK)):
            letters = np.frombuffer(block, np.uint8)
            starts = np.append(0, np.flatnonzero(letters[:-1] == 10) + 1)
            if not is_json and b'"' in block:
                counts = np.flatnonzero(letters == 34).searchsorted(np.append(starts, len(block)))
                found |= {"quotes", "open quotes"} if (counts % 2).any() else {"quotes"}
            found.add("CRLF" if (returns := b"\r" in block) else "LF")
            mixed = returns and not np.array_equal(letters[:-1] == 13, letters[1:] == 10)
            starts = starts[_IN_EMPTY_ROW[letters[starts]]]
            maybe = _IN_EMPTY_ROW[letters.take(starts + 1, mode="clip")].any()  # spares the regex
            empty = maybe and re.search(_EMPTY_ROW.encode(), block)
            if mixed or empty or found >= {"CRLF", "LF"} or len(rest) == _BLOCK:
                return {"untidy", "quotes", "open quotes"}
    return found


def _tidied(text: io.TextIOBase, separator: str, backslashes: bool) -> Iterator[bytes]:
    """The text with its empty rows blanked. A line inside a quoted cell is no row, and stays."""
    or_cell, reopened = rf'|((?<![^\n{separator}]) ?"[^"]*+(?:""[^"]*+)*"?)', ""
    while block := text.read(_BLOCK):
        if len(rest := text.readline(_LONGEST_LINE)) == _LONGEST_LINE:
            raise InputError("it has a line of over 16 MB; write one row to a line")
        block = reopened + block + rest
        block = re.sub(r'(\\\\)|\\(")', r"\1\2\2", block) if backslashes else block
        parts = re.split(_EMPTY_ROW + or_cell * bool(separator and '"' in block), block)
        yield "".join(filter(None, parts)).removeprefix(reopened).encode()
        reopened = "" if parts[-1] else '"\n'  # the block's last line ending is inside a cell


def _query(source: "Csv | JsonLines", select: str, columns: Any = None) -> Iterator[Any]:
    """The path and the columns' names go in as variables, so that they never become SQL."""
    source.engine.execute("SET VARIABLE path = ?", [glob.escape(os.path.abspath(source.file.path))])
    source.engine.execute("SET VARIABLE names = ?", [columns])
    try:
        batches = source.engine.sql(select).to_arrow_reader(values.BATCH_ROWS)
        yield from read_ahead(batches) if isinstance(source, Csv) else batches
    except (duckdb.Error, OSError) as error:
        # It counts records and not lines, so Python finds the line, where Ctrl-C can stop it.
        if record := re.search(r"(?:Error on Line:|in line) (\d+)", str(error)):
            source.refuse(int(record[1]))
        raise InputError(str(error).splitlines()[0]) from error  # the rest is advice on settings


def _layout(head: str, hints: list[str], columns: list[str]) -> tuple[str, list[Any], list[str]]:
    """The separator, title and header that best fit the names. A sniffer would drop misfit rows."""
    csv.field_size_limit(_LONGEST_LINE)
    lines = [*islice(io.StringIO(head), _HEADER_LINES)]
    names, readings = {*map(folded, hints)}, []
    for rank, separator in enumerate(_SEPARATORS):
        rows = [*csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")]
        for index, cells in enumerate(rows):
            fit = len(cells) == len(columns) if columns else len(names & {*map(folded, cells)})
            # A title may hold the names as words; it is not as wide as the rows below.
            shaped = sum(len(row) == len(cells) > 1 for row in rows[index : index + 3]) > 1
            filled = bool("".join(cells).strip())
            order = fit, filled, separator != " ", shaped, -index, len(cells), -rank
            readings.append((order, separator, rows[:index], cells))
    return max(readings)[1:]


class Csv:
    def __init__(self, file: Any, found: set[str], layout: Any, columns: Any) -> None:
        self.separator, above, header = layout
        self._above, self.header = [] if columns else above, columns or header
        self.file, self.engine = file, sql.connect("files")
        self._found, self._headed = found, not columns

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        with open(self.file.path, encoding="utf-8-sig") as text:
            padded, line = self.separator != " ", 1
            reader = csv.reader(text, delimiter=self.separator, skipinitialspace=padded)
            try:
                for cells in reader:
                    yield line, cells
                    line = reader.line_num + 1
            except csv.Error:  # a quote with no end
                yield line, self.header

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        return (row for row in islice(self._records(), len(self._above), None) if row[1])

    def refuse(self, record: int) -> None:
        for line, cells in islice(self._records(), record - 1, record):
            if len(cells) == len(self.header) or "\n" in "".join(cells[-1:]):
                cause = "a quote is not closed at the end of its cell, or the row is over 4 MB"
                raise InputError(f"line {line}: {cause}; {_QUOTING}")
            row = f"line {line}, {self.separator.join(cells)[:60]!r}: it has {len(cells)} cells"
            raise InputError(f"{row} and the header {len(self.header)}; {_QUOTING}")

    def _select(self, positions: list[int]) -> str:
        """The wanted cells, then whether two stray quotes made one cell of several rows."""
        width, score, separator = len(self.header), positions[0], f"chr({ord(self.separator)})"
        cells = ", ".join(f"c{index}" for index in range(width))
        bare = f"[if(chr(10) IN c, c, replace(c, {separator}, '.')) FOR c IN [{cells}]]"
        hiding = f"""CASE WHEN chr(10) IN concat({cells}) THEN 1 < len([1 FOR row IN
            [split(line, {separator})
            FOR line IN split(array_to_string({bare}, {separator}), chr(10))] IF len(row) = {width}
            AND (trim(row[{score + 1}]) ~ '{NUMBER}') = (trim(c{score}) ~ '{NUMBER}')]) END"""
        # With an empty nullstr, DuckDB would pass a row that has one more cell, if that is empty.
        # Its threads must guess where rows start, and may guess wrong if cells span lines.
        return f"""SELECT c{", c".join(map(str, positions))}, {"quotes" in self._found and hiding}
            FROM read_csv({_FILE}, auto_detect = false, header = false, skip = {len(self._above)},
            columns = getvariable('names'), delim = {separator}, quote = '"', escape = '"',
            nullstr = chr(1), max_line_size = {_BLOCK}, buffer_size = {2 * _BLOCK},
            parallel = {"open quotes" not in self._found})"""

    def batches(self, titles: list[str]) -> Any:
        for line, cells in enumerate(self._above, 1):
            numbers, filled = sum(map(values.is_number, cells)), sum(map(bool, cells))
            if numbers > 1 or (numbers and filled > 1 and filled >= len(self.header) - 1):
                raise InputError(f"line {line} looks like a row, but is above the header; move it")
        if "".join(map("".join, self._above)).strip():
            line = next(self.rows())[0]
            say(f"note: {self.file.name}: the header is on line {line}; what is above is not read")
            with open(self.file.path, "rb") as file:  # a stray quote there would hide every row
                if b'"' in (top := b"".join(islice(file, line - 1))):
                    self.file.replace(chain([top.replace(b'"', b"")], file))
                    self._above = [[]] * (line - 1)
        select, count = self._select([*map(self.header.index, titles)]), 0
        types = {f"c{index}": "VARCHAR" for index in range(len(self.header))}
        for batch, rows in values.numbered(_query(self, select, types)):
            (*cells, hiding), count = batch.columns, count + len(batch)
            if hiding.true_count:
                line = next(islice(self.rows(), rows[hiding.index(True).as_py()], None))[0]
                raise InputError(f"line {line}: a quote is not closed, and hides rows below")
            cells = [pc.utf8_trim(c, PADDING) if values.may_hold(c, PADDING) else c for c in cells]
            batch = pa.record_batch(cells, titles)
            # `cat` repeats the header. One of numbers, such as 0,1, may be a row further down.
            kept = (rows >= self._headed) & all(map(values.is_number, titles))
            for title in titles:
                if not kept.all():
                    kept |= np.asarray(pc.not_equal(batch[title], title.strip(PADDING)), np.bool_)
            yield (batch, rows) if kept.all() else (batch.filter(kept), rows[kept])
        # DuckDB may drop, in silence, all that follows a quote that is never closed.
        if "open quotes" in self._found and count != sum(1 for _ in self.rows()):
            self.refuse(sum(1 for _ in self._records()))


class JsonLines:
    def __init__(self, file: Any, head: str, by: list[str]) -> None:
        self.file, self.engine = file, sql.connect("files")
        self._slices = {*map(folded, [*by, *",".join(by).split(",")])}
        self.refuse(1)
        objects = f"FROM read_ndjson_objects({_FILE}) LIMIT {head.count(chr(10)) + 1}"
        keys = _query(self, f"SELECT unnest(json_keys(json)) FROM ({objects})")
        self.header = [*dict.fromkeys(key for part in keys for key in part[0].unique().tolist())]

    def rows(self) -> Iterator[tuple[int, str]]:
        with open(self.file.path, encoding="utf-8-sig") as text:
            yield from (record for record in enumerate(text, 1) if record[1].strip(" \t\n\f\v"))

    def refuse(self, record: int) -> None:
        for line, text in islice(self.rows(), max(record - 3, 0), record):
            with suppress(ValueError, RecursionError):
                pairs = json.loads(text, object_pairs_hook=tuple)
                if type(pairs) is tuple and len(dict(pairs)) == len(pairs):
                    continue
            raise InputError(f"line {line} is not one whole JSON object; check keys and nesting")

    def batches(self, titles: list[str]) -> Any:
        # Of a slice, the number 7.0 is `7` as it is in Parquet, and the string "7.0" stays.
        spelled = """if(# ^@ '"', # ->> '$', nullif(regexp_replace(#, '[.]0$', ''), 'NaN'))"""
        forms = {t: spelled if folded(t) in self._slices else "nullif(#, 'NaN')" for t in titles}
        cells = (form.replace("#", f"#{at}") for at, form in enumerate(forms.values(), 1))
        select = f"""SELECT {", ".join(cells)} FROM read_json({_FILE}, records = true,
            format = 'newline_delimited', columns = getvariable('names'))"""
        types = {title: "JSON" if forms[title] == spelled else "VARCHAR" for title in titles}
        return values.numbered(part.rename_columns(titles) for part in _query(self, select, types))


def open_text(file: Any, hints: list[str], columns: list[str], options: Any) -> Any:
    """The first bytes tell the format, whatever the name. A blank file is JSON with no keys."""
    plain = options.encoding == "utf-8"
    with open(file.path, encoding="utf-8-sig" if plain else options.encoding) as text:
        head = text.read(_BLOCK)
        if re.match(r'\s*\[\s*(\{\s*["}]|\[|\]\s*$)', head):
            raise InputError("it is a JSON array; write one object to a line, as jq -c '.[]' does")
        is_json = bool(re.match(r'\s*(\{\s*["}]|$)', head) or re.search(_JSON_NAME, file.name))
        layout = ("",) if is_json else _layout(head, hints, columns)
        backslashes = options.backslash_quotes and not is_json
        if backslashes or not plain or "untidy" in (found := _survey(file.path, is_json)):
            text.seek(0)
            file.replace(_tidied(text, layout[0], backslashes))
            found = _survey(file.path, is_json)
    return JsonLines(file, head, options.by) if is_json else Csv(file, found, layout, columns)
