"""JSON Lines, parsed by Python, since Arrow refuses a key whose values differ in type."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, filterfalse
from typing import IO, Any

import pyarrow as pa

from aucplug.cli.sources import Column, Piece, Source, find_columns
from aucplug.errors import InputError

_BLOCK_LETTERS = 1 << 22
_RUN_LINES = 256  # parsed in one call, and few enough that their objects stay in the cache


class JsonSource(Source):
    def __init__(self, text: IO[str], wanted: Sequence[str]) -> None:
        self._text, self._wanted = text, wanted

    def pieces(self) -> Iterator[Piece]:
        first_line, keys = 1, None
        while lines := self._text.readlines(_BLOCK_LETTERS):
            if not all(map(str.isspace, lines)):
                runs: Iterable[list[Any]] = _runs_of_records(lines, first_line)
                if keys is None:
                    runs = list(runs)
                    found = dict.fromkeys(key for run in runs for record in run for key in record)
                    keys = find_columns(self._wanted, list(found))
                yield Piece(_columns(runs, keys), partial(_place, lines, first_line))
            first_line += len(lines)


def _runs_of_records(lines: list[str], first_line: int) -> Iterator[list[Any]]:
    for start in range(0, len(lines), _RUN_LINES):
        run = lines[start : start + _RUN_LINES]
        if (records := _records(run)) is None:
            line = next(n for n, one in enumerate(run, start) if _records([one]) is None)
            raise InputError(
                f"line {first_line + line} is not one whole JSON object, as in JSON Lines"
            )
        yield records


def _records(lines: list[str]) -> list[Any] | None:
    """The object on each line that is not blank; None if any line holds something else."""
    filled = [*filterfalse(str.isspace, lines)]
    if not filled:
        return []
    with suppress(ValueError):
        # A list round each line shows any that holds more, or less, than one value.
        per_line = json.loads(f"[[{'],['.join(filled)}]]")
        if set(map(type, per_line)) == {list} and set(map(len, per_line)) == {1}:
            records = [*chain.from_iterable(per_line)]
            if len(records) == len(filled) and set(map(type, records)) == {dict}:
                return records
    return None


def _place(lines: list[str], first_line: int, row: int) -> str:
    filled = [number for number, line in enumerate(lines, first_line) if not line.isspace()]
    return f"line {filled[row]}"


def _columns(runs: Iterable[list[Any]], keys: dict[str, str]) -> dict[str, Column]:
    values: dict[str, list[Any]] = {name: [] for name in keys}
    for records in runs:
        for name, key in keys.items():
            values[name] += [record.get(key) for record in records]
    return {name: _column(column) for name, column in values.items()}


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
