"""Rates and distances within parts of the rows, and how far chance alone may move them."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from aucplug.kernels.jit import Array
from aucplug.kernels.unit_sums import sum_by_cell
from aucplug.statistics.units import unit_numbers
from aucplug.views.bands import ratio
from aucplug.views.rows import RowView
from aucplug.views.score_table import ScoreTable


def _shares_below(table: ScoreTable) -> Array:
    weight = np.append(0, np.cumsum(table.negatives + table.positives))
    return weight / weight[-1]  # type: ignore[no-any-return]


def ks_distance(main: ScoreTable) -> Callable[[ScoreTable], float]:
    """The KS distance from `main` to another table, in time that grows only with the other."""
    shares = _shares_below(main)

    def distance(other: ScoreTable) -> float:
        own = _shares_below(other)
        before, after = main.low.searchsorted(other.low), main.low.searchsorted(other.low, "right")
        return float(max((shares[before] - own[:-1]).max(), (own[1:] - shares[after]).max()))

    return distance


class Parts:
    """Rows cut into `count` parts by their `codes`, allowing for weights and for users."""

    def __init__(self, rows: RowView, codes: Array, count: int) -> None:
        self._codes, self._count = codes.astype(np.uint32, copy=False), count
        weights, self._units = rows.weights, rows.shared(unit_numbers)
        self._weights = None if weights is None else weights / (weights.max() or 1)
        self._total = self.rows = self._sums(self._weights)
        if self._weights is not None:
            self.rows = ratio(self._total**2, self._sums(self._weights**2))
        self.observed = self.means(rows.labels)

    @cached_property
    def _cells(self) -> tuple[Array, Array]:
        """A cell is one user's rows in one part. Gives each row's cell, and each cell's part."""
        assert self._units is not None
        pairs = self._units * np.int64(self._count) + self._codes
        pairs, cells = np.unique(pairs, return_inverse=True)
        return cells, pairs % self._count

    def _sums(self, values: Array | None) -> Array:
        return sum_by_cell(self._codes, values, self._count)

    def _weighted(self, values: Array) -> Array:
        return values if self._weights is None else values * self._weights

    def means(self, values: Array) -> Any:
        """Of values from 0 to 1. NaN for a part with no weight."""
        return ratio(self._sums(self._weighted(values)), self._total).clip(0, 1)

    def worth(self, deviations: Array) -> Any:
        """For each part, how many independent rows would give as noisy a mean of `deviations`."""
        if self._units is None:
            return self.rows
        pulls, (cells, parts) = self._weighted(deviations), self._cells
        together = np.bincount(parts, np.bincount(cells, pulls) ** 2, self._count)
        return self.rows / np.fmax(ratio(together, self._sums(pulls**2)), 1)
