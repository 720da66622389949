"""Cut rows by the values of a column, such as the day or the country."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from aucplug.errors import InputError
from aucplug.inputs.batch import Batch, length_error
from aucplug.inputs.containers import library_of
from aucplug.inputs.ids import GroupIds
from aucplug.kernels import grouping
from aucplug.kernels.jit import Array
from aucplug.metrics.grouped import table_by_id
from aucplug.table import Table

MOST_SLICES = 10_000


def _as_text(values: Array) -> list[str]:
    if values.dtype.kind == "M":
        return np.datetime_as_string(values, "auto").tolist()  # type: ignore[no-any-return]
    return [v.decode(errors="backslashreplace") if type(v) is bytes else str(v) for v in values]


def _natural_order(text: str) -> list[Any]:
    """Sorts `day 2` before `day 10`."""
    parts = re.split(r"([0-9]+)", text)
    return [(len(part), part) if index % 2 else part for index, part in enumerate(parts)]


class Slices:
    """The rows under each distinct value of the argument `name`, in order of value.

    Attributes
    ----------
    table : Table
        Each slice's value, under `heading` in one column or several, and its number of `rows`.
    names : list of str
        Those values as text.
    """

    def __init__(
        self, column: Any, rows: int, name: str, limit: int, heading: str = "slice"
    ) -> None:
        try:
            ids = GroupIds.read(column, rows)
        except InputError as error:
            raise InputError(str(error).replace("group_id", name)) from None
        if len(ids) != rows:
            raise length_error(name, len(ids), rows)
        edges, self._order = np.zeros(1, np.int64), np.empty(0, np.int64)
        if rows:
            keys, ids_of = ids.keys()
            groups, self._order = grouping.arrange_rows(keys, np.zeros(rows, np.bool_))
            ids, edges = ids_of(groups.keys), groups.edges[::2]
        if len(ids) > limit:
            raise InputError(
                f"{name} has {len(ids):,} distinct values, and the limit is {limit:,}; "
                "coarsen it, say from times to days or from numbers to bands"
            )
        table = table_by_id(heading, ids, {"rows": np.diff(edges), "start": edges[:-1]})
        values = [*table.values()][:-2]
        names = [", ".join(parts) for parts in zip(*map(_as_text, values), strict=True)]
        order = list(range(len(names)))
        if library_of(column) == "pandas" and getattr(
            getattr(column, "dtype", 0), "ordered", False
        ):
            # Ordered categories, such as those of pandas.cut, keep their own order.
            order = getattr(column, "array", column).codes[self._order[table["start"]]].argsort()
        elif all(part.dtype.kind == "O" for part in values):
            order.sort(key=lambda index: _natural_order(names[index]))
        self.names = [names[index] for index in order]
        self.table = Table({key: part[order] for key, part in table.items()})
        self._starts = self.table.pop("start")

    def of(self, batches: Sequence[Batch]) -> Iterator[list[Batch]]:
        """Each slice of `batches`, which are the same rows under different scores."""
        for start, size in zip(self._starts, self.table["rows"], strict=True):
            rows = self._order[start : start + size].astype(np.intp)
            first = batches[0][rows]
            yield [first, *(replace(first, scores=other.scores[rows]) for other in batches[1:])]

    def same_rows(self, other: "Slices") -> bool:
        return self.names == other.names and np.array_equal(self._order, other._order)
