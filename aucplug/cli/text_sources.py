"""CSV and JSON Lines. No type is guessed from text, so that ids stay as they are written."""

import csv
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial, reduce
from itertools import chain, islice
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from aucplug.cli.output import say
from aucplug.cli.sources import Column, Source, find_columns, folded
from aucplug.errors import InputError

_SEPARATORS = ",;\t| "
_HEADER_LINES = 100
_BLOCK_LETTERS = 1 << 22  # in a batch, and so in the longest row
_NUMBER = r"[-+]?(\d*[.,])?\d+([eE][-+]?\d+)?"


class JsonSource(Source):
    """Parsed by Python, since Arrow refuses a key whose values differ in type."""

    def __init__(self, text: IO[str], wanted: Sequence[str]) -> None:
        self._text, self._wanted = text, wanted
        self._lines: list[int] = []

    def batches(self) -> Iterator[dict[str, Column]]:
        line, keys, decode = 0, None, json.JSONDecoder().decode
        while block := self._text.readlines(_BLOCK_LETTERS):
            records, self._lines = [], []
            for text in block:
                line += 1
                if text.isspace():
                    continue
                try:
                    record = decode(text)
                except ValueError:
                    record = None
                if type(record) is not dict:
                    raise InputError(f"line {line} is not one whole JSON object, as in JSON Lines")
                records.append(record)
                self._lines.append(line)
            if records:
                keys = keys or find_columns(self._wanted, [*{k: 0 for r in records for k in r}])
                yield {name: _column([r.get(key) for r in records]) for name, key in keys.items()}

    def place(self, row: int) -> str:
        return f"line {self._lines[row]}"


def _column(values: list[Any]) -> Column:
    """Values of one type keep it. Others meet as text, in which 7 and 7.0 are both `7`."""
    if set(map(type, values)) in ({float}, {int}, {bool}, {str}):
        with suppress(OverflowError):
            return pa.array(values)

    def text(value: Any) -> str | None:
        if value is None or value != value:
            return None
        return value if type(value) is str else json.dumps(value).removesuffix(".0")

    return pa.array(map(text, values), pa.string())


def _find_header(lines: list[str], wanted: Sequence[str]) -> tuple[str, int, list[str]]:
    """The separator, the number of lines above the header, and the header that best fit `wanted`.

    A sniffer would guess without the names, and drop the leading rows that do not fit its guess.
    """
    names, readings = set(map(folded, wanted)), []
    for rank, separator in enumerate(_SEPARATORS):
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")
        rows, starts = [], [0]
        with suppress(csv.Error):  # a cell of over 128 kB, which is no header
            for cells in reader:
                rows.append(cells)
                starts.append(reader.line_num)
        for index, cells in enumerate(rows):
            if "".join(cells).strip():
                fit, width = len(names.intersection(map(folded, cells))), len(cells)
                # A title may hold the names as words; it is not as wide as the rows below.
                shaped = sum(len(row) == width > 1 for row in rows[index : index + 3]) > 1
                order = fit, separator != " ", shaped, -index, width, -rank
                readings.append((order, (separator, starts[index], cells)))
    if not readings:
        raise InputError("the file is empty")
    return max(readings)[1]


class CsvSource(Source):
    """Parsed by Arrow. `score` is the one of the `wanted` columns by which a row is known."""

    def __init__(self, text: IO[str], wanted: Sequence[str], score: str, path: str) -> None:
        lines = [*islice(iter(partial(text.readline, _BLOCK_LETTERS), ""), _HEADER_LINES)]
        separator, above, self._header = _find_header(lines, wanted)
        titles = find_columns(wanted, self._header)
        self._positions = {name: self._header.index(title) for name, title in titles.items()}
        self._separator, self.semicolons = separator, separator == ";"
        self._check_titles(lines[:above], path)
        self._line, self._block = above + 1, ""
        more = iter(partial(text.read, _BLOCK_LETTERS), "")
        self._texts = chain(["".join(lines[above:]) + next(more, "")], more, ["\n"])
        # Only a quote that starts a cell opens it, and lets it span lines.
        quoted = rf'(?<![^{separator}\n])"(?:[^"]++|"")*+"'
        self._record = rf'(?:[^"\n]++|{quoted}|(?<=[^{separator}\n])")*+\n'
        self._score_position = self._positions[score]

    def _check_titles(self, lines: list[str], path: str) -> None:
        """Lines above the header are left out, aloud, unless they may be rows."""
        for line, cells in enumerate(csv.reader(lines, delimiter=self._separator), 1):
            numbers = sum(bool(re.fullmatch(_NUMBER, cell.strip())) for cell in cells)
            filled = sum(bool(cell.strip()) for cell in cells)
            if numbers > 1 or (numbers and filled > 1 and filled >= len(self._header) - 1):
                raise InputError(f"line {line} looks like a row, but is above the header; move it")
        if "".join(lines).replace(self._separator, "").strip():
            say(f"note: {path}: the header is on line {len(lines) + 1}; what is above is not read")

    def _blocks(self) -> Iterator[str]:
        """Whole records. Arrow's own streaming would read from a thread that can hang the exit."""
        rest = ""
        for more in self._texts:
            text = rest + more
            whole = re.match(f"(?:{self._record})*+", text) if '"' in text else None
            end = whole.end() if whole else text.rfind("\n") + 1
            self._block, rest = text[:end], text[end:]
            if end:
                yield self._block
            self._line += self._block.count("\n")
            if len(rest) > _BLOCK_LETTERS:
                break
        if rest:
            raise InputError(f"line {self._line}: a quote is not closed, or the row is over 4 MB")

    def _parse(self, block: str) -> Any:
        """Every cell as text, and a row for each record but the misshapen ones."""
        names, misshapen = [str(index) for index in range(len(self._header))], []

        def skip(row: Any) -> str:
            misshapen.append(row)
            return "skip"

        content = pa.BufferOutputStream()
        content.write(block.encode())
        table = pyarrow.csv.read_csv(
            content.getvalue(),
            # Threads would lose count of the records.
            pyarrow.csv.ReadOptions(use_threads=False, block_size=1 << 30, column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=self._separator, ignore_empty_lines=False, invalid_row_handler=skip
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
        for row in misshapen:
            if row.text.replace(self._separator, "").strip():
                raise InputError(
                    f"{self._place_of(row.number - 1)}, {row.text.strip()[:60]!r}: it has "
                    f"{row.actual_columns} cells and the header {len(names)}; "
                    "check its separators and quotes"
                )
        records = np.arange(len(table) + len(misshapen))
        self._records = np.delete(records, [row.number - 1 for row in misshapen])
        if block.count("\n") > len(records):
            self._refuse_hidden_rows(table)
        return table

    def _refuse_hidden_rows(self, table: Any) -> None:
        """Two stray quotes make one cell of all that is between them, in which rows then show."""
        cells, join = [rf"[^{self._separator}\n]*"] * len(self._header), f"[{self._separator}]".join
        cells[self._score_position] = f" *{_NUMBER} *"
        for index, column in enumerate(table.columns):
            last = cells[: index + 1] if index > self._score_position else cells
            hiding = pc.match_substring_regex(column, rf"\n({join(cells)}(\n|$)|{join(last)}$)")
            if (row := hiding.index(True).as_py()) >= 0:
                raise InputError(f"{self.place(row)}: a quote is not closed, and hides rows below")

    def batches(self) -> Iterator[dict[str, Column]]:
        def trimmed(column: Any) -> Column:
            return pc.utf8_trim(column.combine_chunks(), " \t\xa0\ufeff")

        titles = [self._header[at].strip() for at in self._positions.values()]
        for table in filter(len, map(self._parse, self._blocks())):
            columns = [trimmed(table[at]) for at in self._positions.values()]
            # The header, which files joined by `cat` repeat.
            no_row = reduce(pc.and_, map(pc.equal, columns, titles))
            if pc.equal(columns[0], "").true_count:
                empty = reduce(pc.and_, (pc.equal(trimmed(cells), "") for cells in table.columns))
                no_row = pc.or_(no_row, empty)
            self._records = self._records[~np.asarray(no_row)]
            if len(self._records):
                kept = [column.filter(pc.invert(no_row)) for column in columns]
                yield dict(zip(self._positions, kept, strict=True))

    def _place_of(self, record: int) -> str:
        start = next(islice(re.finditer(self._record, self._block), record, None)).start()
        return "line " + str(self._line + self._block.count("\n", 0, start))

    def place(self, row: int) -> str:
        return self._place_of(int(self._records[row]))
