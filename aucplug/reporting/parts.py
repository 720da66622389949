"""Rates and distances within parts of the rows, and how far chance alone may move them."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from aucplug.kernels.jit import Array
from aucplug.kernels.partition import Partition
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
        self._view, self._codes, self._count = rows, codes.astype(np.uint32, copy=False), count
        weights = rows.weights
        self._weights = None if weights is None else weights / (weights.max() or 1)
        self._total = self.rows = self._sums(self._weights)
        if self._weights is not None:
            self.rows = ratio(self._total**2, self._sums(self._weights**2))

    def _sums(self, values: Array | None) -> Array:
        return sum_by_cell(self._codes, values, self._count)

    def _weighted(self, values: Array) -> Array:
        return values if self._weights is None else values * self._weights

    def means(self, values: Array) -> Any:
        """Of values from 0 to 1. NaN for a part with no weight."""
        return ratio(self._sums(self._weighted(values)), self._total).clip(0, 1)

    def worth(self, deviations: Array) -> Any:
        """For each part, how many independent rows would give as noisy a mean of `deviations`."""
        if (units := self._view.shared(unit_numbers)) is None:
            return self.rows
        by_part = Partition(self._codes, self._count)
        units, pulls = by_part(units), by_part(self._weighted(deviations))
        # One table of users serves each part in turn, which spares a sort by user and part.
        totals, (together, apart) = np.zeros(units.max() + 1), np.empty((2, self._count))
        for part, (start, stop) in enumerate(pairwise(by_part.starts)):
            users, own = units[start:stop], pulls[start:stop]
            np.add.at(totals, users, own)
            together[part], apart[part] = totals[users] @ own, own @ own
            totals[users] = 0
        return self.rows / np.fmax(ratio(together, apart), 1)
