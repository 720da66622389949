"""CSV and its kin. No type is guessed from text, so that ids stay as they are written."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial, reduce
from itertools import chain, islice
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from aucplug.cli.output import say
from aucplug.cli.sources import Column, Piece, Source, find_columns, folded, may_hold
from aucplug.errors import InputError
from aucplug.kernels.jit import Array
from aucplug.kernels.threads import run_ahead

_SEPARATORS = ",;\t| "
_PADDING = " \t\xa0\ufeff"
_HEADER_LINES = 100
_BLOCK_LETTERS = 1 << 22  # in a piece, and so in the longest row
_NUMBER = r"[-+]?(\d*[.,])?\d+([eE][-+]?\d+)?"


class _Block(NamedTuple):
    """Whole records, as UTF-8."""

    content: bytes
    first_line: int
    lines: int


def _trimmed(column: Any) -> Column:
    cells = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return pc.utf8_trim(cells, _PADDING) if may_hold(cells, _PADDING) else cells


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
        self._first_line = above + 1
        more = iter(partial(text.read, _BLOCK_LETTERS), "")
        self._texts = chain(["".join(lines[above:]) + next(more, "")], more, ["\n"])
        # Only a quote that starts a cell opens it, and lets it span lines. Groups are atomic
        # and not possessive, which Python matches wrongly before 3.11.5.
        quoted = rf'(?<![^{separator}\n])"[^"]*+(?>(?:""[^"]*+)*)"'
        quote = rf'(?:{quoted}|(?<=[^{separator}\n])")'
        self._record = rf'(?>(?:[^"\n]++|{quote})*)\n'
        self._closed_quotes = re.compile(rf'[^"]*+(?>(?:{quote}[^"]*+)*)')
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

    def _end_of_records(self, text: str) -> int:
        """Where the last whole record ends: at the last line break, unless that is in quotes."""
        end = text.rfind("\n") + 1
        if '"' not in text or self._closed_quotes.fullmatch(text, 0, end):
            return end
        return next(re.finditer(f"(?:{self._record})*", text)).end()

    def _blocks(self) -> Iterator[_Block]:
        """Cut here, since Arrow's own streaming reads from a thread that can hang the exit."""
        rest, line = "", self._first_line
        for more in self._texts:
            text = rest + more
            end = self._end_of_records(text)
            content, rest = text[:end].encode(), text[end:]
            if end:
                lines = int(np.count_nonzero(np.frombuffer(content, np.uint8) == ord("\n")))
                yield _Block(content, line, lines)
                line += lines
            if len(rest) > _BLOCK_LETTERS:
                break
        if rest:
            raise InputError(f"line {line}: a quote is not closed, or the row is over 4 MB")

    def _parse(self, block: _Block) -> tuple[Any, Array]:
        """Every cell as text, and each row's number among the records, which may be blank."""
        names, misshapen = [str(index) for index in range(len(self._header))], []

        def skip(row: Any) -> str:
            misshapen.append(row)
            return "skip"

        content = pa.BufferOutputStream()
        content.write(block.content)
        table = pyarrow.csv.read_csv(
            content.getvalue(),
            # Arrow's threads would lose count of the records.
            pyarrow.csv.ReadOptions(use_threads=False, block_size=1 << 30, column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=self._separator, ignore_empty_lines=False, invalid_row_handler=skip
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False
            ),
        )
        for row in misshapen:
            if row.text.replace(self._separator, "").strip():
                raise InputError(
                    f"{self._place(block, row.number - 1)}, {row.text.strip()[:60]!r}: it has "
                    f"{row.actual_columns} cells and the header {len(names)}; "
                    "check its separators and quotes"
                )
        count = len(table) + len(misshapen)
        records = np.delete(np.arange(count), [row.number - 1 for row in misshapen])
        if block.lines > count:
            self._refuse_hidden_rows(table, lambda row: self._place(block, records[row]))
        return table, records

    def _refuse_hidden_rows(self, table: Any, place: Callable[[int], str]) -> None:
        """Two stray quotes make one cell of all that is between them, in which rows then show."""
        cells, join = [rf"[^{self._separator}\n]*"] * len(self._header), f"[{self._separator}]".join
        cells[self._score_position] = f" *{_NUMBER} *"
        for index, column in enumerate(table.columns):
            last = cells[: index + 1] if index > self._score_position else cells
            hiding = pc.match_substring_regex(column, rf"\n({join(cells)}(\n|$)|{join(last)}$)")
            if (row := hiding.index(True).as_py()) >= 0:
                raise InputError(f"{place(row)}: a quote is not closed, and hides rows below")

    def _piece(self, block: _Block) -> Piece | None:
        table, records = self._parse(block)
        if not len(table):
            return None
        titles = [self._header[at].strip() for at in self._positions.values()]
        columns = [_trimmed(table[at]) for at in self._positions.values()]
        # The header, which files joined by `cat` repeat.
        no_row = reduce(pc.and_, map(pc.equal, columns, titles))
        if pc.equal(columns[0], "").true_count:
            empty = reduce(pc.and_, (pc.equal(_trimmed(cells), "") for cells in table.columns))
            no_row = pc.or_(no_row, empty)
        if no_row.true_count:
            records = records[~np.asarray(no_row)]
            columns = [column.filter(pc.invert(no_row)) for column in columns]
        named = dict(zip(self._positions, columns, strict=True))
        return Piece(named, lambda row: self._place(block, records[row])) if len(records) else None

    def pieces(self) -> Iterator[Piece]:
        return filter(None, run_ahead(self._piece, self._blocks()))

    def _place(self, block: _Block, record: int) -> str:
        text = block.content.decode()
        start = next(islice(re.finditer(self._record, text), record, None)).start()
        return "line " + str(block.first_line + text.count("\n", 0, start))
