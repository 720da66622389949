"""What a file of any format offers: its named columns, a batch at a time."""

import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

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


class Source(ABC):
    """One file. Its errors leave out its name, which the caller adds.

    Attributes
    ----------
    semicolons : bool
        Whether the file is of the kind in which a point may separate thousands.
    """

    semicolons = False

    @abstractmethod
    def batches(self) -> Iterator[dict[str, Column]]:
        """The wanted columns, under the names they were asked for by. No batch is empty."""

    @abstractmethod
    def place(self, row: int) -> str:
        """Where a person finds this row of the latest batch."""


class ParquetSource(Source):
    def __init__(self, file: Any, wanted: Sequence[str]) -> None:
        import pyarrow.parquet

        # Without these settings the reader holds a whole row group, or the whole file.
        self._file = pyarrow.parquet.ParquetFile(file, pre_buffer=False, buffer_size=1 << 20)
        self._names = find_columns(wanted, self._file.schema_arrow.names)
        self._rows_before = 0

    def batches(self) -> Iterator[dict[str, Column]]:
        for batch in self._file.iter_batches(_BATCH_ROWS, columns=[*{*self._names.values()}]):
            if len(batch):
                yield {name: batch.column(actual) for name, actual in self._names.items()}
            self._rows_before += len(batch)

    def share_read(self) -> float:
        return float(self._rows_before / self._file.metadata.num_rows)

    def place(self, row: int) -> str:
        return f"row {self._rows_before + row + 1}"
