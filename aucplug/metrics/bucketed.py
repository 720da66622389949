"""AUC in fixed memory, with certain bounds."""

from numbers import Integral
from typing import Any, Self

import numpy as np

from aucplug.errors import InputError, PrecisionWarning, UndefinedMetricError, undefined, warn
from aucplug.inputs.batch import Batch
from aucplug.inputs.labels import Label
from aucplug.inputs.rows import Rows
from aucplug.kernels import buckets, tally
from aucplug.metrics.base import Metric
from aucplug.metrics.score_table import ScoreTable

# Rows are sorted this many at a time: enough to repay a pass over the buckets, within 16 MB.
_BLOCK_ROWS = 1 << 18
_WIDEST_QUIET_BOUND = 0.001
_MOST_BUCKETS = 1 << 26


def check_max_buckets(max_buckets: Any) -> int:
    if not isinstance(max_buckets, Integral) or not 2 <= int(max_buckets) <= _MOST_BUCKETS:
        raise InputError(
            f"max_buckets is {max_buckets!r}; pass a whole number from 2 to {_MOST_BUCKETS:,}"
        )
    return int(max_buckets)


def warn_if_wide(value: float, low: float, high: float, exact_class: str) -> None:
    """Never pass off a coarse value in silence."""
    if max(value - low, high - value) > _WIDEST_QUIET_BOUND:
        warn(
            f"the buckets are coarse for these scores: the bounds on the exact value are "
            f"{low:.6f} and {high:.6f}; raise max_buckets, or use {exact_class}",
            PrecisionWarning,
        )


class BucketedAUC(Metric):
    """AUC over any number of rows in fixed memory, with no score range to choose.

    Buckets follow the scores: they are as fine as `max_buckets` allows, and logarithmic toward
    both 0 and 1. With no more distinct scores than buckets the value is exact.

    Parameters
    ----------
    max_buckets : int
        The most buckets to keep, at 32 bytes each.
    pos_label : number or str, optional
        The label of the positive class.

    Examples
    --------
    >>> metric = BucketedAUC().update([1, 1, 0, 0], [9.0, -2.0, 3.5, -40.0])
    >>> metric.compute(), metric.bounds()
    (0.75, (0.75, 0.75))
    """

    _base_name = "auc_bucketed"

    def __init__(self, max_buckets: int = 65536, *, pos_label: Label | None = None) -> None:
        self.max_buckets = check_max_buckets(max_buckets)
        super().__init__(pos_label=pos_label)

    def _clear(self) -> None:
        self._waiting = Rows()
        self._buckets, self._level = tally.empty(), tally.EXACT
        self._count = 0

    def _fold(self, more: tally.Tally, level: int = tally.EXACT) -> None:
        if len(more[0]):
            self._buckets, self._level = buckets.coarse_tally(
                self._buckets, more, max(level, self._level), self.max_buckets
            )

    def _fold_rows(self, batch: Batch) -> None:
        # Sorting with weights takes several times the memory.
        step = max(_BLOCK_ROWS if batch.weights is None else _BLOCK_ROWS // 2, self.max_buckets)
        for start in range(0, len(batch), step):
            block = batch[start : start + step]
            rows = block.positive, block.scores
            counted = block.weights is None and buckets.counted_buckets(*rows, self._level)
            for part in [counted] if counted else tally.sorted_rows(*rows, block.weights):
                self._fold(part)

    def _add(self, batch: Batch) -> None:
        if len(batch) >= _BLOCK_ROWS // 2:
            self._waiting.admit(batch)
            self._fold_rows(batch)
        else:
            self._waiting.add(batch)
            if len(self._waiting) >= _BLOCK_ROWS // (1 if batch.weights is None else 2):
                self._flush()
        self._count += len(batch)

    def _flush(self) -> None:
        if len(self._waiting):
            self._fold_rows(self._waiting.drain())

    def _absorb(self, other: Self) -> None:
        other._flush()
        self._waiting.admit(other._waiting.batch(), merging=True)
        self._fold(other._buckets, other._level)
        self._count += other._count

    def _value(self) -> float:
        table = self.table()
        value = table._auc()
        warn_if_wide(value, *table._auc_bounds(), "AUC")
        return value

    def bounds(self) -> tuple[float, float]:
        """`(low, high)`, between which the exact AUC certainly lies."""
        try:
            return self.table()._auc_bounds()
        except UndefinedMetricError as error:
            nan = undefined(error)
            return nan, nan

    def table(self) -> ScoreTable:
        """The weight of each class in each bucket, from which every curve is drawn."""
        with self._lock:
            self._flush()
            return ScoreTable(*(column.copy() for column in self._buckets))

    def _describe(self) -> str:
        return f"{self._count:,} rows"

    def _state(self) -> dict[str, Any]:
        self._flush()
        return {
            "buckets": np.stack(self._buckets),
            "level": self._level,
            "rows": self._count,
            "negative_label": self._waiting.negative_label,
        }

    def _restore(self, state: dict[str, Any]) -> None:
        low, high, negatives, positives = np.array(state["buckets"], np.float64)
        if not (
            state["level"] in range(tally.EXACT, buckets.COARSEST + 1)
            and low.ndim == 1
            and len(low) <= self.max_buckets
            and (low <= high).all()
            and (high[:-1] < low[1:]).all()
            and (np.minimum(negatives, positives) >= 0).all()
            and np.isfinite(negatives + positives).all()
        ):
            raise ValueError("the buckets are inconsistent")
        self._buckets, self._level = (low, high, negatives, positives), int(state["level"])
        self._count, self._waiting.negative_label = int(state["rows"]), state["negative_label"]
