"""Where a gain holds: one comparison for each time slice or cohort."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from aucplug.errors import InputError
from aucplug.inputs.batch import Batch
from aucplug.inputs.ids import GroupIds
from aucplug.inputs.labels import Label
from aucplug.kernels import grouping
from aucplug.kernels.jit import Array
from aucplug.metrics.grouped import _portable
from aucplug.statistics.intervals import Method, check_rows
from aucplug.statistics.results import BETTER, NO_VERDICT, UNCLEAR, WORSE, Comparison
from aucplug.table import Table

MOST_SLICES = 10_000
_NUMBERS = "baseline", "candidate", "difference", "stderr", "low", "high", "p_value"


class Slices:
    """The rows under each distinct value of a column, by ascending value.

    Attributes
    ----------
    keys : list of ndarray
        Each slice's value, one array for each column of the key.
    sizes : ndarray
    """

    def __init__(self, column: Any, rows: Batch, name: str, limit: int) -> None:
        try:
            ids = GroupIds.read(column, len(rows))
        except InputError as error:
            raise InputError(str(error).replace("group_id", name)) from error
        if len(ids) != len(rows):
            raise InputError(
                f"y_true and {name} have unequal lengths, {len(rows)} and {len(ids)}; "
                "pass one of each per row"
            )
        if not len(rows):
            raise InputError(f"{name} has no rows to slice")
        keys, ids_of = ids.keys()
        groups, self._order = grouping.arrange_rows(keys, rows.positive)
        if len(groups.keys) > limit:
            raise InputError(
                f"{name} has {len(groups.keys):,} distinct values, and the limit is {limit:,} "
                "slices; coarsen it, say from times to days or from numbers to bands"
            )
        values = ids_of(groups.keys).to_numpy()
        ascending = np.lexsort(values[::-1])
        self.keys = [_portable(part[ascending]) for part in values]
        self._starts = groups.edges[:-1:2][ascending]
        self.sizes = np.diff(groups.edges[::2])[ascending]

    def of(self, batches: Sequence[Batch]) -> Iterator[list[Batch]]:
        """Each slice of `batches`, which are the same rows under different scores."""
        for start, size in zip(self._starts, self.sizes, strict=True):
            rows: Array = self._order[start : start + size].astype(np.intp)
            first = batches[0][rows]
            yield [first, *(first.with_scores(other.scores[rows]) for other in batches[1:])]


class SliceComparison(Table):
    """A table with one comparison a slice.

    Its columns are slice, rows, baseline, candidate, difference, stderr, low, high, p_value and
    verdict. A composite key gives ``slice_0``, ``slice_1`` and so on.

    Attributes
    ----------
    comparisons : list of Comparison
        Each slice's full result.
    """

    comparisons: list[Comparison]

    @classmethod
    def _of(cls, slices: Slices, comparisons: list[Comparison]) -> "SliceComparison":
        keys = slices.keys
        names = ["slice"] if len(keys) == 1 else [f"slice_{index}" for index in range(len(keys))]
        table = cls(zip(names, keys, strict=True), rows=slices.sizes)
        for name in (*_NUMBERS, "verdict"):
            table[name] = np.array([getattr(result, name) for result in comparisons])
        table.comparisons = comparisons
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
    slices = Slices(slice_id, rows[0], "slice_id", MOST_SLICES)
    return SliceComparison._of(slices, [method.compare(*pair) for pair in slices.of(rows)])
