"""What a file of any format offers: its named columns, a piece at a time."""

import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from aucplug.errors import InputError

Column = Any  # an Arrow array
_BATCH_ROWS = 1 << 20
_MOST_NAMES_LISTED = 60


def folded(name: str) -> str:
    """A column's name without what differs unseen or by habit: case, spaces and Unicode form."""
    return "_".join(unicodedata.normalize("NFKC", name).casefold().strip("\ufeff").split())


def find_columns(wanted: Sequence[str], header: Sequence[str]) -> dict[str, str]:
    """Each wanted name as `header` spells it. An exact match goes before a folded one."""
    titles = {}
    for name in wanted:
        matches = [index for index, other in enumerate(header) if other.strip() == name] or [
            index for index, other in enumerate(header) if folded(other) == folded(name)
        ]
        if not matches:
            names = ", ".join(repr(other[:60]) for other in header[:_MOST_NAMES_LISTED])
            more = len(header) - _MOST_NAMES_LISTED
            names += f" and {more:,} more" if more > 0 else ""
            raise InputError(f"no column {name!r}; the columns are {names}")
        if len(matches) > 1:
            twins = " and ".join(f"{index + 1} ({header[index]!r})" for index in matches)
            raise InputError(f"the name {name!r} is ambiguous: it fits columns {twins}; rename one")
        titles[name] = header[matches[0]]
    return titles


def may_hold(text: Column, letters: str) -> bool:
    """False only if no cell holds any of `letters`. Many times quicker than Arrow's searches."""
    content = bytes(text.buffers()[2] or b"")
    return any(letter.encode()[0] in content for letter in letters)


class Piece(NamedTuple):
    """One or more rows of a file."""

    columns: dict[str, Column]  # under the names they were asked for by
    place: Callable[[int], str]  # where a person finds one of these rows


class Source(ABC):
    """One file. Its errors leave out its name, which the caller adds.

    Attributes
    ----------
    semicolons : bool
        Whether the file is of the kind in which a point may separate thousands.
    """

    semicolons = False

    @abstractmethod
    def pieces(self) -> Iterator[Piece]:
        """The wanted columns of all rows, in order."""


class ParquetSource(Source):
    def __init__(self, file: Any, wanted: Sequence[str]) -> None:
        import pyarrow.parquet

        # Without these settings the reader holds a whole row group, or the whole file.
        self._file = pyarrow.parquet.ParquetFile(file, pre_buffer=False, buffer_size=1 << 20)
        self._names = find_columns(wanted, self._file.schema_arrow.names)
        self._rows_before = 0

    def pieces(self) -> Iterator[Piece]:
        for batch in self._file.iter_batches(_BATCH_ROWS, columns=[*{*self._names.values()}]):
            if len(batch):
                columns = {name: batch.column(actual) for name, actual in self._names.items()}
                yield Piece(columns, partial(_row_place, self._rows_before))
            self._rows_before += len(batch)

    def share_read(self) -> float:
        return float(self._rows_before / self._file.metadata.num_rows)


def _row_place(rows_before: int, row: int) -> str:
    return f"row {rows_before + row + 1}"
