"""CSV and JSON Lines, parsed by DuckDB with every value as text and nothing guessed.

DuckDB's sniffer is never asked: it drops leading rows that it cannot fit, and takes `#` in an id
for a comment. The names that the user asked for settle the separator and the header instead.
"""

import csv
import glob
import gzip
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import reduce
from itertools import islice
from typing import IO, Any

import duckdb
import pyarrow.compute as pc

from aucplug.cli.output import say
from aucplug.cli.sources import BATCH_ROWS, Column, Source, find_columns, folded
from aucplug.errors import InputError

_SEPARATORS = ",;\t| "
_HEADER_LINES, _KEYED_RECORDS = 100, 2000  # how far to look for the columns' names
_LONGEST_LINE = 1 << 22
_MOST_REJECTS = 100_000
_MOST_ROWS_RECOUNTED = 2_000_000
_NUMBER = re.compile(r"[-+]?(\d*[.,])?\d+([eE][-+]?\d+)?")
_ENCODING_CURE = "pass its --encoding (utf-16 or latin-1), or save it as UTF-8"


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _file_arguments(path: str, gzipped: bool) -> str:
    """Just this file, whatever its name would mean as a glob, an address or a partition."""
    return (
        f"{_literal(glob.escape(os.path.abspath(path)))}, hive_partitioning = false, "
        f"compression = {_literal('gzip' if gzipped else 'uncompressed')}"
    )


class _DuckSource(Source):
    def __init__(self) -> None:
        self._database = duckdb.connect(
            config={
                # An extension is the only way to the network.
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "python_enable_replacements": False,
                "temp_directory": "",
                "threads": min(os.cpu_count() or 1, 8),  # each holds buffers of its own
            }
        )
        self._database.execute("SET enable_progress_bar = true")
        self._database.execute("SET enable_progress_bar_print = false")

    def _run(self, query: str) -> Iterator[Any]:
        try:
            yield from filter(len, self._database.sql(query).to_arrow_reader(BATCH_ROWS // 4))
        except (duckdb.Error, OSError) as error:
            cause = re.sub(r'^[\w ]+ Error: | in file ".*"(?=, at)', "", str(error).split("\n")[0])
            # DuckDB's count of a JSON file's lines can be one off.
            raise InputError(re.sub(r", at byte \d+ in", " near", cause.strip())) from error

    def share_read(self) -> float:
        return max(self._database.query_progress(), 0) / 100


class JsonSource(_DuckSource):
    def __init__(self, path: str, gzipped: bool, wanted: Sequence[str]) -> None:
        super().__init__()
        self._records = f"read_json_objects({_file_arguments(path, gzipped)}, format = 'auto')"
        query = f"SELECT unnest(json_keys(json)) FROM (FROM {self._records} LIMIT {_KEYED_RECORDS})"
        keys = list({key: None for batch in self._run(query) for key in batch[0].to_pylist()})
        self._keys = {name: keys[at] for name, at in find_columns(wanted, keys).items()}

    def batches(self) -> Iterator[dict[str, Column]]:
        pointers = ("/" + key.replace("~", "~0").replace("/", "~1") for key in self._keys.values())
        values = f"json_extract_string(json, [{', '.join(map(_literal, pointers))}])"
        columns = ", ".join(f"v[{index + 1}]" for index in range(len(self._keys)))
        for batch in self._run(f"SELECT {columns} FROM (SELECT {values} v FROM {self._records})"):
            yield dict(zip(self._keys, batch.columns, strict=True))

    def place(self, row: int) -> str:
        return f"record {row + 1}"


class CsvSource(_DuckSource):
    def __init__(self, path: str, gzipped: bool, wanted: Sequence[str], encoding: str) -> None:
        super().__init__()
        self._path, self._gzipped, self._encoding = path, gzipped, encoding
        self._separator, self._above, self._header = self._find_header(wanted)
        self._positions = find_columns(wanted, self._header)
        self.semicolons = self._separator == ";"
        self._check_titles()

    def _open(self, errors: str) -> IO[str]:
        encoding = "utf-8-sig" if self._encoding == "utf-8" else self._encoding
        if self._gzipped:
            return gzip.open(self._path, "rt", encoding=encoding, errors=errors)
        return open(self._path, encoding=encoding, errors=errors)

    def _records(self, separator: str) -> Iterator[tuple[int, list[str]]]:
        """Cells with their line number: to find the header, and the line of a fault."""
        with self._open(errors="replace") as file:
            lines = iter(lambda: file.readline(_LONGEST_LINE), "")
            reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")
            with suppress(csv.Error):  # the wrong separator, or a cell of over 128 kB
                for cells in reader:
                    yield reader.line_num, cells

    def _find_header(self, wanted: Sequence[str]) -> tuple[str, list[list[str]], list[str]]:
        """The separator, the rows above the header, and the header: the best fit to `wanted`."""
        names = set(map(folded, wanted))
        readings = []
        for rank, separator in enumerate(_SEPARATORS):
            rows = [cells for _, cells in islice(self._records(separator), _HEADER_LINES)]
            for index, cells in enumerate(rows):
                if "".join(cells).strip():
                    fit = len(names.intersection(map(folded, cells)))
                    # A title may hold the names as words; it is not as wide as the rows below.
                    width = len(cells)
                    shaped = sum(len(row) == width > 1 for row in rows[index : index + 3]) > 1
                    order = fit, separator != " ", shaped, -index, width, -rank
                    readings.append((order, separator, rows[:index], cells))
        if not readings:
            raise InputError("the file is empty")
        (fit, *_), separator, above, header = max(readings)
        if fit < len(names) and {"\0", "\ufffd"} & set("".join(header)):
            raise InputError(f"it is not {self._encoding.upper()} text; {_ENCODING_CURE}")
        return separator, above, header

    def _check_titles(self) -> None:
        """Lines above the header are left out, aloud, unless they may be rows."""
        for line, cells in enumerate(self._above, 1):
            numbers = sum(bool(_NUMBER.fullmatch(cell.strip())) for cell in cells)
            filled = sum(bool(cell.strip()) for cell in cells)
            if numbers > 1 or (numbers and filled > 1 and filled >= len(self._header) - 1):
                raise InputError(f"line {line} looks like a row, but is above the header; move it")
        if any("".join(cells).strip() for cells in self._above):
            lines = len(self._above)
            say(f"note: {self._path}: the header is on line {lines + 1}; what is above is not read")

    def _query(self, file: str, encoding: str) -> str:
        """The wanted cells of the header and of each row that is not empty."""
        cells = [f"c{index}" for index in range(len(self._header))]
        wanted = [cells[at] for at in self._positions.values()]
        return f"""
            SELECT {", ".join(wanted)}
            FROM read_csv(
                {file}, encoding = {_literal(encoding)}, auto_detect = false,
                delim = {_literal(self._separator)}, quote = '"', escape = '"', comment = '',
                header = false, skip = {len(self._above)}, strict_mode = true,
                max_line_size = {_LONGEST_LINE}, buffer_size = {2 * _LONGEST_LINE},
                columns = {{{", ".join(f"{cell}: 'VARCHAR'" for cell in cells)}}},
                store_rejects = true, rejects_limit = {_MOST_REJECTS}
            )
            WHERE CASE WHEN {wanted[0]} >= '!' THEN true
                ELSE regexp_matches(concat({", ".join(cells)}), '\\S') END
        """

    def _raw_batches(self) -> Iterator[Any]:
        file, rows = _file_arguments(self._path, self._gzipped), 0
        try:
            for batch in self._run(self._query(file, self._encoding)):
                rows += len(batch)
                yield batch
        except InputError as error:
            if "state machine" not in str(error):
                raise
            # DuckDB takes mixed line endings only in a lax mode that also loses cells.
            with tempfile.TemporaryDirectory() as folder, self._open("surrogateescape") as text:
                path = os.path.join(folder, "copy.csv")
                with open(path, "w", encoding="utf-8", errors="surrogateescape") as copy:
                    shutil.copyfileobj(text, copy)
                query = self._query(_file_arguments(path, False), "utf-8")
                yield from self._run(f"{query} OFFSET {rows}")

    def batches(self) -> Iterator[dict[str, Column]]:
        titles = [self._header[at].strip() for at in self._positions.values()]
        header_seen = False
        for batch in self._raw_batches():
            columns = [pc.utf8_trim(column, " \t\xa0\ufeff") for column in batch.columns]
            # Files joined by `cat` repeat the header.
            is_header = reduce(pc.and_, map(pc.equal, columns, titles)).fill_null(False)
            if not header_seen and not is_header[0].as_py():
                raise InputError(
                    f"the header cannot be read; check its quotes, or {_ENCODING_CURE}"
                )
            header_seen = True
            if is_header.true_count:
                columns = [column.filter(pc.invert(is_header)) for column in columns]
            if len(columns[0]):
                columns = [pc.if_else(pc.equal(column, ""), None, column) for column in columns]
                yield dict(zip(self._positions, columns, strict=True))
        self._refuse_rejects()
        if not header_seen:
            raise InputError("the header cannot be read; check its quotes")

    def _refuse_rejects(self) -> None:
        """Of the lines that DuckDB set aside, only blank ones may go unread."""
        query = "SELECT line, error_type, csv_line, error_message FROM reject_errors ORDER BY line"
        rejects = self._database.sql(query).fetchall()
        for line, kind, text, message in rejects:
            if text.replace(self._separator, "").strip():
                cause = {
                    "MISSING COLUMNS": f"it has fewer than the header's {len(self._header)} cells",
                    "TOO MANY COLUMNS": f"it has more than the header's {len(self._header)} cells "
                    "(quote any value that holds the separator)",
                    "UNQUOTED VALUE": "a quote is not closed",
                    "INVALID ENCODING": f"the file is not UTF-8; {_ENCODING_CURE}",
                }.get(kind, message)
                raise InputError(f"line {line}, {text.strip()[:60]!r}: {cause}")
        if len(rejects) >= _MOST_REJECTS:
            raise InputError("too many lines hold only spaces or separators; remove them")

    def place(self, row: int) -> str:
        if row < _MOST_ROWS_RECOUNTED:
            lines = (
                line
                for line, cells in islice(self._records(self._separator), len(self._above), None)
                if "".join(cells).strip() and cells != self._header
                # Those that DuckDB set aside are not counted.
                if len(cells) >= len(self._header) and not any(cells[len(self._header) :])
            )
            for line in islice(lines, row, row + 1):
                return f"line {line}"
        return f"row {row + 1} below the header"
