"""Where a gain holds: one comparison for each time slice or cohort."""

from collections import Counter
from typing import Any

import numpy as np

from aucplug.errors import InputError
from aucplug.inputs.containers import as_column
from aucplug.inputs.labels import Label
from aucplug.metrics.auc import AUC
from aucplug.metrics.gauc import GAUC
from aucplug.statistics.intervals import read_models
from aucplug.statistics.results import BETTER, NO_VERDICT, UNCLEAR, WORSE, Comparison
from aucplug.statistics.sampling import sampling_of
from aucplug.statistics.verdicts import Cell, Judge
from aucplug.table import Table
from aucplug.views.rows import rescored
from aucplug.views.slices import Slices

_FIELDS = "baseline", "candidate", "difference", "stderr", "low", "high", "p_value", "verdict"


class SliceComparison(Table):
    """A table with one comparison a slice.

    Its columns are slice, rows, baseline, candidate, difference, stderr, low, high, p_value and
    verdict. A frame's columns keep their names; unnamed ones are ``slice_0``, ``slice_1`` and on.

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
    def of(cls, slices: Slices, comparisons: list[Comparison]) -> "SliceComparison":
        found = {name: np.array([getattr(one, name) for one in comparisons]) for name in _FIELDS}
        table = cls({name: column.copy() for name, column in slices.table.joined(found).items()})
        table.names, table.comparisons = slices.names, comparisons
        return table

    @property
    def counts(self) -> dict[str, int]:
        """How many slices have each verdict."""
        usual = dict.fromkeys([BETTER, WORSE, UNCLEAR, NO_VERDICT], 0)
        return usual | Counter(self["verdict"].tolist())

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
    cluster_id: Any = None,
    metric: str = "auc",
    weighting: str = "impressions",
    sample_weight: Any = None,
    pos_label: Label | None = None,
    level: float = 0.95,
    method: str = "guarded",
) -> SliceComparison:
    """Compare two scores within each slice of the rows, and count where the gain holds.

    The slices are corrected together, unless `method` is "normal". For other metrics, several
    candidates or training seeds, use `evaluate`.

    Parameters
    ----------
    slice_id : array-like of shape (n,), or a frame, dict or list of them
        Each row's day, country or cohort. At most 10,000 distinct values.
    metric : {"auc", "gauc"}
    y_true, baseline, candidate, group_id, cluster_id, sample_weight, level, method
        As for `compare`.
    weighting, pos_label
        As for `gauc`.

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
    measure = AUC(pos_label=pos_label) if metric == "auc" else GAUC(weighting, pos_label=pos_label)
    judge, scores = Judge(level, method), {"baseline": baseline, "candidate": candidate}
    scores = {name: as_column(column, name) for name, column in scores.items()}
    rows, seeds = read_models(measure, y_true, group_id, cluster_id, sample_weight, **scores)
    if not len(rows[0]):
        raise InputError("slice_id has no rows to slice")
    slices = Slices(slice_id, len(rows[0]), "slice_id")
    cells = slices.map(
        lambda part: Cell(measure, sampling_of(measure, rescored(part))), slices.of(rows)
    )
    return SliceComparison.of(slices, [only for (only,) in judge.comparisons(cells, seeds)])
