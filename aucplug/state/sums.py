"""Sums over the rows, which take the same memory however many there are."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from aucplug.inputs.batch import Batch
from aucplug.inputs.labels import Label, same_negative, stored_negative
from aucplug.inputs.settings import check_count
from aucplug.kernels.jit import Array


class Sums(NamedTuple):
    """What `sums_of` gave for each batch, added up. `totals` is empty until there are rows."""

    sums_of: Callable[[Batch], Array]
    totals: Array = np.empty(0)
    rows: int = 0
    negative_label: Label | None = None

    def _with(self, totals: Array, rows: int, label: Label | None) -> "Sums":
        if self.rows:
            totals = self.totals + totals if rows else self.totals
        return Sums(self.sums_of, totals, self.rows + rows, label)

    def added(self, batch: Batch) -> "Sums":
        label = same_negative(self.negative_label, batch.negative_label, batch.positive)
        return self._with(self.sums_of(batch), len(batch), label) if len(batch) else self

    def merged(self, other: "Sums") -> "Sums":
        label = same_negative(self.negative_label, other.negative_label, None)
        return self._with(other.totals, other.rows, label)

    def settled(self) -> "Sums":
        return self

    def describe(self) -> str:
        return f"{self.rows:,} rows"

    def to_stored(self) -> dict[str, Any]:
        return {"sums": self.totals, "rows": self.rows, "negative_label": self.negative_label}

    def restored(self, stored: dict[str, Any]) -> "Sums":
        totals, rows = np.array(stored["sums"], np.float64), check_count("rows", stored["rows"], 0)
        with np.errstate(all="ignore"):
            width = len(self.sums_of(Batch(np.ones(1, np.bool_), np.full(1, 0.5)))) if rows else 0
        if totals.shape != (width,):
            raise ValueError("the sums do not suit this metric")
        return self._with(totals, rows, stored_negative(stored))
