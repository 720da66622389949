"""Which local files to read or write, and their columns, whose every cell can be traced."""

import glob
import os
import re
import shutil
import sys
import tempfile
import weakref
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import pyarrow as pa

from aucplug.cli import values
from aucplug.errors import InputError
from aucplug.inputs.arrow import plain_arrow

pq, text = values.Lazy("pyarrow.parquet"), values.Lazy("aucplug.cli.text")
_PIPE, _MOST_NAMES, _BLOCK = "-", 60, 1 << 20
_END_TO_END = "it is several files end to end, which only text can be; name each file instead"
# What Spark and its kin leave beside the rows.
_MARKER = re.compile(r"_SUCCESS|_temporary|_(committed|started)_\w+|_(common_|spark_)?metadata")
_TABLE_LOGS = "_delta_log", ".hoodie", "metadata/*.metadata.json"  # Delta, Hudi and Iceberg
_CODECS = {rb"\x1f\x8b": "gzip", rb"\x28\xb5\x2f\xfd": "zstd"}
_UNREAD = {rb"\xfd7zXZ": "xz", rb"BZh\d1AY": "bzip2", rb"PK\x03\x04|\xd0\xcf\x11": "zip or Excel"}
_UNREAD |= {rb"ORC.{0,4}[\x00-\x08\x80-\xbf]": "ORC", rb"Obj\x01": "Avro"}


def _files_in(path: str) -> list[str]:
    """The file itself, or the visible files of a folder at any depth."""
    if any(map(_MARKER.fullmatch, Path(path).parts)):
        return []
    names = sorted(os.listdir(path)) if os.path.isdir(path) else []
    inside = (os.path.join(path, name) for name in names if not name.startswith("."))
    return [file for part in inside for file in _files_in(part)] if os.path.isdir(path) else [path]


def find_files(patterns: Sequence[str]) -> list[str]:
    """The files named, each once. A name that exists is never taken as a glob."""
    found: dict[str, str] = {}
    for pattern in patterns:
        exists = pattern == _PIPE or os.path.exists(pattern)
        if not (matches := [pattern] if exists else sorted(glob.glob(pattern, recursive=True))):
            cure = "; only local files are read" if "://" in pattern else ""
            raise InputError(f"{pattern}: no such file{cure}")
        # `**` matches a folder and also what is in it.
        for path in dict.fromkeys(path for match in matches for path in _files_in(match)):
            if (real := os.path.realpath(path)) in found:
                raise InputError(f"{path} is named twice, so its rows would count double")
            found[real] = path
    if not found:
        raise InputError(f"{patterns[0]} holds no files to read")
    unnamed = {*found.values()} - {*patterns}  # who names the files may know which are current
    for folder in {above for path in unnamed for above in Path(path).resolve().parents}:
        if any(any(folder.glob(log)) for log in _TABLE_LOGS):
            raise InputError(f"the table {folder} keeps deleted and older rows too; export it")
    return list(found.values())


def check_output(path: str | None, inputs: Sequence[str], start: bytes) -> None:
    """Only an earlier output, known by its `start`, is replaced: `-o *.csv` must lose nothing."""
    if path is not None and os.path.isfile(path):
        if any(other != _PIPE and os.path.samefile(path, other) for other in inputs):
            raise InputError(f"{path} is also an input, and would be lost; choose another name")
        with open(path, "rb") as file:
            if not re.search(rb"\A\Z|" + start, file.read(64).lower()):
                raise InputError(f"{path} is another kind of file, which would be lost; remove it")
    elif path is not None and (Path(path).exists() or not Path(path).resolve().parent.is_dir()):
        raise InputError(f"cannot write {path!r}: it is no file, or its folder does not exist")


def _refuse_seam(file: Any, seam: bytes, last_file: int = 0) -> None:
    """Readers see only the last of files that `cat` joined. It is at least so many bytes."""
    for start in range(0, file.size() - last_file, _BLOCK):
        if seam in file.read_at(_BLOCK + len(seam), start):
            raise InputError(_END_TO_END)


class _Bytes:
    """A path to read at will: the user's file, or a temporary copy that goes when this does."""

    def __init__(self, name: str) -> None:
        self.name = self.path = name
        if name == _PIPE or not os.path.isfile(name):
            with sys.stdin.buffer if name == _PIPE else open(name, "rb") as pipe:
                self.replace(iter(partial(pipe.read, _BLOCK), b""))
        for start in filter(self.starts, _CODECS):  # Arrow verifies checksums; DuckDB would not
            with pa.CompressedInputStream(pa.OSFile(self.path), _CODECS[start]) as stream:
                self.replace(iter(partial(stream.read, _BLOCK), b""))
        for start in filter(self.starts, _UNREAD):
            cure = "save it as Parquet, Arrow, CSV or JSON Lines, plain or in gzip or zstd"
            raise InputError(f"this format is not read ({_UNREAD[start]}); {cure}")

    def starts(self, pattern: bytes) -> bool:
        with open(self.path, "rb") as file:
            return bool(re.match(pattern, file.read(8), re.DOTALL))

    def replace(self, blocks: Iterable[bytes]) -> None:
        folder = tempfile.mkdtemp(prefix="aucplug-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        with open(path := os.path.join(folder, "rows"), "wb") as file:
            file.writelines(blocks)
        self.path = path


class Cells(NamedTuple):
    """Part of one column."""

    values: values.Column
    place: Callable[[int], str]  # the file, line and column of one of these rows
    numbers: values.Numbers

    def take(self, rows: Any) -> "Cells":
        return Cells(self.values.take(rows), lambda row: self.place(rows[row]), self.numbers)

    def convert(self, function: Callable[..., Any], *more: Any) -> Any:
        try:
            return function(self.values, *more)
        except InputError as error:
            raise InputError(f"{self.place(error.row or 0)}: {error.restated(row=None)}") from None


Rows = dict[str, Cells]  # under the names they were asked for by


class File:
    """`hints` are the likely names of its columns, and `columns` stand in for a header."""

    def __init__(self, path: str, hints: list[str], columns: list[str], options: Namespace) -> None:
        pairs = (map(unquote, part.split("=", 1)) for part in Path(path).parts[:-1] if "=" in part)
        self._keys = {key: value.replace("__HIVE_DEFAULT_PARTITION__", "") for key, value in pairs}
        self.path, self._options = path, options
        with self._named():
            self._file = _Bytes(path)
            typed = self._file.starts(rb"PAR1|ARROW1|\xff{4}")
            self._text: Any = None if typed else text.open_text(self._file, hints, columns, options)
            self.header = self._text.header if self._text else next(self._typed([])).names

    @contextmanager
    def _named(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError as error:
            cure = "if it is text at all, pass its --encoding, such as cp1252, gbk or utf-16"
            raise InputError(f"{self.path}: it is not {self._options.encoding}; {cure}") from error
        except (ValueError, OSError, pa.ArrowException) as error:
            raise InputError(f"{self.path}: {getattr(error, 'strerror', None) or error}") from error

    def _typed(self, titles: list[str]) -> Iterator[Any]:
        """The schema of a Parquet or Arrow file, and then its batches."""
        with pa.OSFile(self._file.path) as stream:
            if self._file.starts(b"PAR1"):
                # Without these settings the reader holds a whole row group, or the whole file.
                file = pq.ParquetFile(stream, pre_buffer=False, buffer_size=_BLOCK)
                yield file.schema_arrow
                # Asking where an encrypted column lies aborts Python. Its footer has a signature.
                footer = int.from_bytes(stream.read_at(4, stream.size() - 8), "little")
                count = file.num_row_groups if footer == file.metadata.serialized_size else 0
                groups = map(file.metadata.row_group, range(count))
                pages = (group.column(group.num_columns - 1).data_page_offset for group in groups)
                _refuse_seam(stream, b"\0PAR1PAR1\x15", max(pages, default=0))
                yield from file.iter_batches(values.BATCH_ROWS, columns=titles)
                return
            indexed = self._file.starts(b"ARROW1")
            yield (file := (pa.ipc.open_file if indexed else pa.ipc.open_stream)(stream)).schema
            if indexed:
                _refuse_seam(stream, b"\0ARROW1ARROW1\0\0")
            for batch in map(file.get_batch, range(file.num_record_batches)) if indexed else file:
                batch.select(titles).validate(full=True)
                yield batch
            if not indexed and stream.read(1):
                raise InputError(_END_TO_END)

    def title(self, name: str) -> str | None:
        """`name` as the file or its folders spell it. An exact match goes before a folded one."""
        titles = [*self.header, *(key for key in self._keys if key not in self.header)]
        matches = [title for title in titles if title.strip() == name]
        matches = matches or [t for t in titles if values.folded(t) == values.folded(name)]
        if len(matches) > 1:
            raise InputError(f"{self.path}: the name {name!r} is ambiguous: it fits {matches}")
        return next(iter(matches), None)

    def _place(self, rows: Any, name: str, row: int) -> str:
        with self._named():
            line = self._text and next(islice(self._text.rows(), rows[row], None))[0]
        return f"{self.path}: {f'line {line}' if line else f'row {rows[row] + 1}'}, column {name!r}"

    def read(self, names: Sequence[str], joined: Sequence[str] = ()) -> Iterator[Rows]:
        """The score comes first among `names`, if it is here: a row of CSV is known by it."""
        titles: dict[str, Any] = {name: self.title(name) for name in names}
        for name in (name for name in names if titles[name] is None):
            known = [repr(title[:60]) for title in (*self.header, *self._keys, *joined)]
            shown = ", ".join(known[:_MOST_NAMES]) + " and more" * (len(known) > _MOST_NAMES)
            if self._text and any(map(values.is_number, self.header)):
                shown += "; if the file has no header, name its columns with --columns a,b,c"
            raise InputError(f"{self.path}: no column {name!r}; the columns are {shown}")
        stored = [t for t in dict.fromkeys(titles.values()) if t in self.header] or self.header[:1]
        numbers = values.Numbers(self._options.decimal, getattr(self._text, "separator", "") == ";")
        typed = values.numbered(islice(self._typed(stored), 1, None))
        with self._named():
            for batch, rows in self._text.batches(stored) if self._text else typed:
                columns = {key: pa.repeat(self._keys[key], len(rows)) for key in self._keys}
                for title in stored:  # a UUID keeps its type, by which it is spelled
                    own = batch[title]
                    columns[title] = own if own.type == pa.uuid() else plain_arrow(own)
                place = partial(self._place, rows)
                cells = {n: Cells(columns[titles[n]], partial(place, n), numbers) for n in titles}
                yield from [cells] if len(rows) else []
