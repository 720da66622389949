"""Where a gain holds: one comparison for each time slice or cohort."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from aucplug.errors import InputError
from aucplug.inputs.batch import Batch, _length_error
from aucplug.inputs.ids import GroupIds
from aucplug.inputs.labels import Label
from aucplug.kernels import grouping
from aucplug.kernels.jit import Array
from aucplug.metrics.grouped import table_by_id
from aucplug.statistics.intervals import Method, check_rows
from aucplug.statistics.results import BETTER, NO_VERDICT, UNCLEAR, WORSE, Comparison
from aucplug.table import Table

MOST_SLICES = 10_000
_NUMBERS = "baseline", "candidate", "difference", "stderr", "low", "high", "p_value"


def _as_text(values: Array) -> list[str]:
    if values.dtype.kind == "M":
        return np.datetime_as_string(values, "auto").tolist()  # type: ignore[no-any-return]
    return [v.decode(errors="backslashreplace") if type(v) is bytes else str(v) for v in values]


def _natural_order(text: str) -> list[Any]:
    """Sorts `day 2` before `day 10`."""
    parts = re.split(r"([0-9]+)", text)
    return [(len(part), part) if index % 2 else part for index, part in enumerate(parts)]


class Slices:
    """The rows under each distinct value of a column, in order of value.

    Attributes
    ----------
    table : Table
        Each slice's value, in one column or several, and its number of `rows`.
    names : list of str
        Those values as text.
    """

    def __init__(self, column: Any, rows: int, name: str, limit: int) -> None:
        try:
            ids = GroupIds.read(column, rows)
        except InputError as error:
            raise InputError(str(error).replace("group_id", name)) from None
        if len(ids) != rows:
            raise _length_error(name, len(ids), rows)
        if not rows:
            raise InputError(f"{name} has no rows to slice")
        keys, ids_of = ids.keys()
        groups, self._order = grouping.arrange_rows(keys, np.zeros(rows, np.bool_))
        if len(groups.keys) > limit:
            raise InputError(
                f"{name} has {len(groups.keys):,} distinct values, and the limit is {limit:,}; "
                "coarsen it, say from times to days or from numbers to bands"
            )
        edges = groups.edges[::2]
        places = {"rows": np.diff(edges), "start": edges[:-1]}
        table = table_by_id("slice", ids_of(groups.keys), places)
        values = [*table.values()][:-2]
        names = [", ".join(parts) for parts in zip(*map(_as_text, values), strict=True)]
        order = list(range(len(names)))
        if all(part.dtype.kind == "O" for part in values):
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

    def compare(
        self, methods: Sequence[Method], baseline: Batch, candidate: Batch
    ) -> list["SliceComparison"]:
        """The comparison in every slice, once for each method."""
        rows = [
            [method.compare(*pair) for method in methods] for pair in self.of([baseline, candidate])
        ]
        return [SliceComparison._of(self, list(column)) for column in zip(*rows, strict=True)]

    def same_rows(self, other: "Slices") -> bool:
        return self.names == other.names and np.array_equal(self._order, other._order)


class SliceComparison(Table):
    """A table with one comparison a slice.

    Its columns are slice, rows, baseline, candidate, difference, stderr, low, high, p_value and
    verdict. A composite key gives ``slice_0``, ``slice_1`` and so on.

    Attributes
    ----------
    names : list of str
        Each slice's value as text.
    comparisons : list of Comparison
        Each slice's full result.
    """

    names: list[str]
    comparisons: list[Comparison]

    @classmethod
    def _of(cls, slices: Slices, comparisons: list[Comparison]) -> "SliceComparison":
        table = cls({name: column.copy() for name, column in slices.table.items()})
        for name in (*_NUMBERS, "verdict"):
            table[name] = np.array([getattr(result, name) for result in comparisons])
        table.names, table.comparisons = slices.names, comparisons
        return table

    @property
    def counts(self) -> dict[str, int]:
        """How many slices have each verdict."""
        found = Counter(self["verdict"].tolist())
        return {verdict: found[verdict] for verdict in (BETTER, WORSE, UNCLEAR, NO_VERDICT)}

    @property
    def summary(self) -> str:
        """In how many slices the gain holds, in words."""
        counts = self.counts
        slices = "slice" if self.row_count == 1 else "slices"
        parts = [f"better in {counts.pop(BETTER):,} of {self.row_count:,} {slices}"]
        return ", ".join(
            parts + [f"{word} in {count:,}" for word, count in counts.items() if count]
        )

    def __repr__(self) -> str:
        return f"{super().__repr__()}\nThe candidate: {self.summary}."


def compare_by_slice(
    y_true: Any,
    baseline: Any,
    candidate: Any,
    slice_id: Any,
    *,
    group_id: Any = None,
    metric: str = "auc",
    weighting: str = "impressions",
    sample_weight: Any = None,
    pos_label: Label | None = None,
    level: float = 0.95,
) -> SliceComparison:
    """Compare two scores within each slice of the rows, and count where the gain holds.

    Parameters
    ----------
    slice_id : array-like of shape (n,), or a list of them
        Each row's day, country or cohort, in any type that `group_id` takes. At most 10,000
        distinct values.
    metric : {"auc", "gauc"}
    y_true, baseline, candidate, group_id, weighting, sample_weight, pos_label, level
        As for `compare_auc` and `compare_gauc`.

    Returns
    -------
    SliceComparison
        A slice too small to judge stays in the table, with the verdict "too little data".

    Examples
    --------
    >>> y, day = [1, 1, 0, 0] * 100, ["mon"] * 200 + ["tue"] * 200
    >>> compare_by_slice(y, [4, 2, 3, 1] * 100, [4, 3, 3, 1] * 50 + [4, 2, 3, 1] * 50, day).summary
    'better in 1 of 2 slices, not distinguishable in 1'
    """
    if not isinstance(metric, str) or metric not in ("auc", "gauc"):
        raise InputError(f"metric is {metric!r}; choose 'auc' or 'gauc'")
    method = Method(metric.upper(), level, weighting)
    scores = {"baseline": baseline, "candidate": candidate}
    rows = check_rows(y_true, group_id, sample_weight, pos_label, **scores)
    slices = Slices(slice_id, len(rows[0]), "slice_id", MOST_SLICES)
    return slices.compare([method], *rows)[0]
