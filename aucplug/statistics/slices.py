"""Where a gain holds: one comparison for each time slice or cohort."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from aucplug.errors import InputError
from aucplug.inputs.batch import Batch
from aucplug.inputs.labels import Label
from aucplug.statistics.intervals import Method, check_rows
from aucplug.statistics.results import BETTER, NO_VERDICT, UNCLEAR, WORSE, Comparison
from aucplug.table import Table
from aucplug.views.slices import MOST_SLICES, Slices

_NUMBERS = "baseline", "candidate", "difference", "stderr", "low", "high", "p_value"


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

    @classmethod
    def each(
        cls, slices: Slices, methods: Sequence[Method], baseline: Batch, candidate: Batch
    ) -> list["SliceComparison"]:
        """The comparison in every slice, once for each method."""
        pairs = slices.of([baseline, candidate])
        rows = [[method.compare(*pair) for method in methods] for pair in pairs]
        return [cls._of(slices, [row[index] for row in rows]) for index in range(len(methods))]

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
    if metric == "auc" and weighting != "impressions":
        raise InputError(f"weighting={weighting!r} is a setting of GAUC; pass metric='gauc' too")
    method = Method(metric.upper(), level, weighting)
    scores = {"baseline": baseline, "candidate": candidate}
    rows = check_rows(y_true, group_id, sample_weight, pos_label, **scores)
    if not len(rows[0]):
        raise InputError("slice_id has no rows to slice")
    slices = Slices(slice_id, len(rows[0]), "slice_id", MOST_SLICES)
    return SliceComparison.each(slices, [method], *rows)[0]
