"""AUC in fixed memory, with certain bounds."""

import operator
from numbers import Integral
from typing import Any, Self

import numpy as np

from aucplug.errors import InputError, UndefinedMetricError, undefined
from aucplug.inputs.batch import Batch
from aucplug.inputs.labels import Label, stored_negative
from aucplug.inputs.rows import Rows
from aucplug.kernels import buckets, tally
from aucplug.kernels.group_buckets import GroupTallies, are_buckets
from aucplug.kernels.jit import Array
from aucplug.metrics import doubt
from aucplug.metrics.base import Metric
from aucplug.metrics.score_table import ScoreTable

# Rows are sorted this many at a time: enough to repay a pass over the buckets, within 16 MB.
_BLOCK_ROWS = 1 << 18
_MOST_BUCKETS = 1 << 26


def check_max_buckets(max_buckets: Any) -> int:
    if not isinstance(max_buckets, Integral) or not 2 <= int(max_buckets) <= _MOST_BUCKETS:
        raise InputError(
            f"max_buckets is {max_buckets!r}; pass a whole number from 2 to {_MOST_BUCKETS:,}"
        )
    return int(max_buckets)


def stored_tallies(state: dict[str, Any], sizes: Array, levels: Array, limit: int) -> GroupTallies:
    """The stored buckets, copied, in runs of `sizes`. Checks all that kernels take on trust."""
    sizes, levels = (column.astype(np.int64, casting="safe") for column in (sizes, levels))
    low, high, negatives, positives = np.array(state["buckets"], np.float64, order="C")
    tallies = GroupTallies(np.append(0, sizes.cumsum()), levels, (low, high, negatives, positives))
    if not (
        sizes.shape == levels.shape == (len(sizes),)
        and ((sizes >= 0) & (sizes <= limit)).all()
        and low.shape == (tallies.starts[-1],)
        and len(low) <= operator.index(state["rows"])
        and ((np.minimum(negatives, positives) >= 0) & (negatives + positives > 0)).all()
        and np.isfinite(negatives.sum() + positives.sum())
        and are_buckets(tallies)
    ):
        raise ValueError("the buckets are inconsistent")
    return tallies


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
            if counted:
                self._fold(counted)
            else:
                sides = tally.sorted_rows(*rows, block.weights)
                self._fold(*buckets.coarse_tally(*sides, self._level, self.max_buckets))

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
        doubt.check_bounds(value, *table._auc_bounds(), "AUC")
        return value

    def bounds(self) -> tuple[float, float]:
        """`(low, high)`, between which the exact AUC certainly lies."""
        try:
            return self.table()._auc_bounds()
        except UndefinedMetricError as error:
            return (undefined(error),) * 2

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
        size, level = np.array([state["buckets"].shape[1]]), np.array([state["level"]])
        self._buckets = stored_tallies(state, size, level, self.max_buckets).entries
        self._level, self._count = state["level"], state["rows"]
        self._waiting.negative_label = stored_negative(state)
