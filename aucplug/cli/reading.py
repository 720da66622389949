"""Checked rows from files, a batch at a time, with any fault traced to its file and line."""

import gzip
import io
import os
import re
import shutil
import sys
import tempfile
import zlib
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from aucplug.cli import values
from aucplug.cli.sources import Column, ParquetSource, Piece, Source
from aucplug.errors import InputError
from aucplug.inputs.labels import Label
from aucplug.inputs.numbers import check_scores, check_weights

_PROGRESS_DELAY = 1.0  # seconds


@dataclass(frozen=True)
class Roles:
    """Which of the user's columns holds what. The fields are named as the options are."""

    label: str
    score: list[str]
    group: list[str]
    weight: str | None
    by: list[str]
    pos_label: Label | None

    def __post_init__(self) -> None:
        for option in ("score", "group", "by"):
            names = getattr(self, option)
            if len(set(names)) < len(names):
                raise InputError(f"--{option} names the same column twice")


@contextmanager
def _progress(total: int) -> Iterator[Callable[[float], Any]]:
    """A function to call with the bytes read so far."""
    if not sys.stderr.isatty():
        yield lambda done: None
        return
    from tqdm import tqdm

    with tqdm(total=total, unit="B", unit_scale=True, delay=_PROGRESS_DELAY, leave=False) as bar:
        yield lambda done: bar.update(max(int(done) - bar.n, 0))


class Reader:
    """Gives Arrow tables of the columns `label` (boolean bytes), `weight` and `ROLE:NAME`."""

    def __init__(self, roles: Roles, options: Namespace) -> None:
        self.labels = values.Labels(roles.pos_label)
        self._roles, self._decimal, self._encoding = roles, options.decimal, options.encoding

    def read(self, paths: Sequence[str]) -> Iterator[tuple[str, Any]]:
        """Each batch of rows, with the path that it came from."""
        sizes = [os.path.getsize(path) for path in paths]
        with _progress(sum(sizes)) as show:
            done = 0
            for path, size in zip(paths, sizes, strict=True):
                try:
                    with ExitStack() as cleanup:
                        raw = cleanup.enter_context(open(path, "rb"))
                        source = self._open(path, raw, cleanup)
                        for table in self._tables(source):
                            parquet = source if isinstance(source, ParquetSource) else None
                            show(done + (size * parquet.share_read() if parquet else raw.tell()))
                            yield path, table
                except UnicodeError as error:
                    cure = "pass its --encoding, such as cp1252, gbk or utf-16"
                    raise InputError(f"{path}: it is not {self._encoding} text; {cure}") from error
                except (ValueError, OSError, EOFError, zlib.error, pa.ArrowException) as error:
                    cause = getattr(error, "strerror", None) or error
                    raise InputError(f"{path}: {cause}") from error
                done += size

    def _open(self, path: str, file: Any, cleanup: ExitStack) -> Source:
        """The first bytes tell the format, whatever the file is called."""
        roles = self._roles
        weight = [] if roles.weight is None else [roles.weight]
        wanted = [*dict.fromkeys([roles.label, *roles.score, *roles.group, *weight, *roles.by])]
        if gzipped := file.peek().startswith(b"\x1f\x8b"):
            file = gzip.GzipFile(fileobj=file)
        start = file.peek(64)
        if start.startswith(b"PAR1"):
            if not gzipped:
                return ParquetSource(cleanup.enter_context(pa.OSFile(path)), wanted)
            unpacked = cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            shutil.copyfileobj(file, unpacked)  # Parquet is read from its end
            return ParquetSource(unpacked, wanted)
        if start.startswith(
            (b"PK\x03\x04", b"\xd0\xcf\x11", b"\x28\xb5\x2f\xfd", b"ARROW1", b"BZh9")
        ):
            raise InputError("this format is not read; save it as Parquet, CSV or JSON Lines")
        from aucplug.cli.csv_source import CsvSource
        from aucplug.cli.json_source import JsonSource

        encoding = "utf-8-sig" if self._encoding == "utf-8" else self._encoding
        text = cleanup.enter_context(io.TextIOWrapper(file, encoding))
        is_json = re.match(r'\s*(\[\s*)?\{\s*["}]', text.read(4096))
        text.seek(0)
        if is_json or re.search(r"\.(nd)?jsonl?(\.gz)?$", path, re.IGNORECASE):
            return JsonSource(text, wanted)
        return CsvSource(text, wanted, roles.score[0], path)

    def _tables(self, source: Source) -> Iterator[Any]:
        roles, numbers = self._roles, values.Numbers(self._decimal, source.semicolons)

        def scores(column: Column) -> Any:
            return check_scores(numbers.read(column), "the score")

        ids = values.as_ids if isinstance(source, ParquetSource) else values.as_written_ids
        steps: dict[str, tuple[str, Callable[[Column], Any]]] = {
            "label": (roles.label, lambda column: self.labels.positives(column).view(np.uint8)),
            **{f"score:{name}": (name, scores) for name in roles.score},
            **{f"group:{name}": (name, ids) for name in roles.group},
            **{f"by:{name}": (name, values.as_slices) for name in roles.by},
        }
        if roles.weight is not None:
            steps["weight"] = roles.weight, lambda column: check_weights(numbers.read(column))
        for piece in source.pieces():
            checked = {}
            for key, (name, convert) in steps.items():
                column = piece.columns[name]
                try:
                    if pa.types.is_nested(column.type):
                        raise InputError(f"it holds {column.type}, not one value a row")
                    if pa.types.is_dictionary(column.type):
                        column = column.dictionary_decode()
                    if convert is not values.as_slices:
                        values.refuse_missing(column)
                    checked[key] = convert(column)
                except InputError as error:
                    raise _located(str(error), name, piece) from error
            yield pa.table(checked)


def _located(message: str, column: str, piece: Piece) -> InputError:
    """Restate an error about a row of one piece in the file's own terms."""
    place = f"column {column!r}"
    if parts := re.fullmatch(r"(.*) at row (\d+)(.*)", message, re.DOTALL):
        message, place = parts[1] + parts[3], f"{piece.place(int(parts[2]))}, {place}"
    message = re.sub("^sample_weight", "the weight", re.sub("^group_id", "the id", message))
    return InputError(f"{place}: {message}")
