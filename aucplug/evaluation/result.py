"""The table that `evaluate` gives."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from aucplug.errors import InputError
from aucplug.kernels.jit import Array
from aucplug.statistics.results import UNCLEAR, Comparison, Interval, decimals, p_text
from aucplug.table import Table, aligned

_MOST_SLICES_SHOWN = 12
_MOST_NOTES_SHOWN = 8
# Each column of comparisons, and its field in a Comparison.
_COMPARED = {
    "difference": "difference",
    "difference_low": "low",
    "difference_high": "high",
    "p_value": "p_value",
}


class Evaluation(Table):
    """A row for each slice, score and metric, in that order. It prints as a grid.

    Its columns are those of `by`, then score, metric, value, rows and positives; with a `level`,
    also the intervals and the comparisons with the first score.

    Attributes
    ----------
    intervals, comparisons : list
        With a `level`, each row's `Interval` and its `Comparison`: None for the first score.
    """

    intervals: list[Interval]
    comparisons: list[Comparison | None]
    # Each row's slice as text, column by column.
    slice_texts: list[tuple[str, ...]]

    @classmethod
    def of(
        cls,
        slices: dict[str, Array],
        texts: list[tuple[str, ...]],
        models: list[str],
        metrics: list[str],
        counts: Any,
        columns: dict[str, Any],
    ) -> "Evaluation":
        """`counts` has each slice's rows and positives, and `columns` the value and any more.

        With no slicing, `slices` is empty and `texts` is one empty tuple.
        """
        each = len(models) * len(metrics)
        table = cls({name: values.repeat(each) for name, values in slices.items()})
        table["score"] = np.tile(np.repeat(models, len(metrics)), len(texts))
        table["metric"] = np.tile(metrics, len(texts) * len(models))
        table["value"] = np.ravel(columns["value"])
        rows, positives = np.array(counts, np.int64).reshape(-1, 2).T
        table.update(rows=rows.repeat(each), positives=positives.repeat(each))
        table.update({name: np.ravel(values) for name, values in columns.items()})
        table.slice_texts = [text for text in texts for _ in range(each)]
        return table

    def with_results(self, intervals: list[Interval], comparisons: list[Comparison | None]) -> Self:
        """Add the columns of each row's interval and comparison."""
        self.intervals, self.comparisons = intervals, comparisons
        for name in "stderr", "low", "high":
            self[name] = np.array([getattr(one, name) for one in intervals], float)
        for name, field in _COMPARED.items():
            self[name] = np.array([getattr(one, field, np.nan) for one in comparisons], float)
        self["verdict"] = np.array([one.verdict if one else "" for one in comparisons], str)
        return self

    def _places(self) -> Iterator[tuple[tuple[str, ...], str, str]]:
        return zip(self.slice_texts, self["score"].tolist(), self["metric"].tolist(), strict=True)

    def to_dict(self) -> dict[str, float]:
        """Each value as a plain float under ``score/metric/slice``, for MLflow or JSON."""
        keys = ["/".join([score, metric, *texts]) for texts, score, metric in self._places()]
        values = dict(zip(keys, self["value"].tolist(), strict=True))
        if len(values) < len(keys):
            raise InputError(
                "two slices have the same key, as a/b with c and a with b/c do; rename one"
            )
        return values

    def _cell(self, row: int) -> str:
        text = f"{self['value'][row]:.4f}"
        if "low" in self and not np.isnan(self["low"][row]):
            text += f" ({self['low'][row]:.4f} to {self['high'][row]:.4f})"
        return text

    def _verdict(self, row: int) -> str:
        one = self.comparisons[row]
        assert one is not None
        if one.verdict == UNCLEAR and one.detectable > 0:
            return f"{UNCLEAR} (could show {one.detectable:.{decimals(one.detectable / 4)}f})"
        return one.verdict if np.isnan(one.p_value) else f"{one.verdict} ({p_text(one.p_value)})"

    def _notes(self, rows: int) -> list[str]:
        """Each distinct note on the first `rows` rows, with where it first applies."""
        first: dict[str, str] = {}
        for row, (texts, score, metric) in zip(range(rows), self._places(), strict=False):
            note = (self.comparisons[row] or self.intervals[row]).note
            if note and note not in first:
                first[note] = f"{', '.join([*texts, metric, score])}: {note}"
        return [*first.values()][:_MOST_NOTES_SHOWN]

    def __repr__(self) -> str:
        if not self.row_count:
            return super().__repr__()
        models = [*dict.fromkeys(self["score"].tolist())]
        each = len(models) * len(set(self["metric"].tolist()))
        grid: dict[Any, list[Any]] = {}
        for row, (texts, score, metric) in enumerate(self._places()):
            cells = grid.setdefault((row // each, metric), [*texts, metric])
            cells.append(self._cell(row))
            if "verdict" in self and score != models[0]:
                cells.append(self._verdict(row))
        header = [*[*self][: len(self.slice_texts[0])], "metric", models[0]]
        for model in models[1:]:
            header += [model, "verdict"] if "verdict" in self else [model]
        lines, slices = [*grid.values()], self.row_count // each
        shown = len(lines) // slices * _MOST_SLICES_SHOWN
        text = aligned([header, *lines[:shown]], left=len(self.slice_texts[0]) + 1)
        rest = f"\n... and {slices - _MOST_SLICES_SHOWN:,} more slices"
        notes = self._notes(shown * len(models)) if "verdict" in self else []
        return "\n".join([text + rest * (slices > _MOST_SLICES_SHOWN), *notes])
