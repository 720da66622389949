"""GAUC in memory that grows with the groups and not the rows, with certain bounds."""

from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Self

import numpy as np

from aucplug.errors import UndefinedMetricError, undefined
from aucplug.inputs.batch import Batch
from aucplug.inputs.ids import GroupIds
from aucplug.inputs.labels import Label, stored_negative
from aucplug.inputs.rows import Rows
from aucplug.kernels import group_buckets
from aucplug.kernels.group_buckets import GroupTallies
from aucplug.kernels.threads import over_rows
from aucplug.metrics.bucketed import check_max_buckets, stored_tallies
from aucplug.metrics.doubt import check_bounds
from aucplug.metrics.grouped import GroupedMetric
from aucplug.metrics.groups import GroupValues, check_weighting, no_groups

_FEWEST_BLOCK_ROWS = 1 << 18


@dataclass(frozen=True)
class _Part:
    """One or more distinct ids, and a tally for each."""

    ids: GroupIds
    tallies: GroupTallies

    @property
    def size(self) -> int:
        return len(self.ids) + int(self.tallies.starts[-1])

    @classmethod
    def of(cls, batch: Batch) -> Self:
        assert batch.ids is not None
        keys, ids_of = batch.ids.keys()
        keys, rows = group_buckets.sorted_rows(keys, batch.positive, batch.scores, batch.weights)
        return cls(ids_of(keys)[:].copy(), rows)  # slicing drops the strings that no row uses

    def merged(self, other: "_Part | None", limit: int) -> "_Part":
        ids = self.ids if other is None else GroupIds.concatenate([self.ids, other.ids])
        theirs = group_buckets.empty() if other is None else other.tallies
        keys, ids_of = ids.keys()
        keys, tallies = group_buckets.merge(keys, self.tallies, theirs, limit)
        return _Part(ids_of(keys), tallies)


def _stacked(parts: list[_Part], new: _Part, limit: int) -> list[_Part]:
    """`parts` and `new` as a stack, each under half the size of the one before it.

    A merge rewrites both sides, so small parts meet each other before they meet a large one. All
    have the same kind of id, and the first is always in buckets.
    """
    if not parts:
        return [new.merged(None, limit)]
    parts, ids = parts.copy(), new.ids.like(parts[0].ids)
    if ids is not None:
        new = replace(new, ids=ids)
    # If the kept ids must change type instead, all merge now, which raises if they cannot.
    while parts and (ids is None or parts[-1].size <= 2 * new.size):
        new = parts.pop().merged(new, limit)
    return [*parts, new]


class BucketedGAUC(GroupedMetric):
    """GAUC for groups too large to keep as rows, such as ad slots or countries.

    Each group has buckets of its own, as in `BucketedAUC`, and is exact while it has no more
    distinct scores than buckets. For small groups, such as users, `GAUC` is smaller and faster.

    Parameters
    ----------
    weighting : {"impressions", "positives", "uniform", "pairs"}
        As for `gauc`.
    max_buckets : int
        The most buckets to keep for one group, at 32 bytes each.
    pos_label : number or str, optional
        The label of the positive class.

    Examples
    --------
    >>> metric = BucketedGAUC().update([1, 0, 1, 0], [9, -2, 3, 40], ["ch", "ch", "nz", "nz"])
    >>> metric.compute(), metric.bounds()
    (0.5, (0.5, 0.5))
    """

    _base_name = "auc_grouped_bucketed"

    def __init__(
        self,
        weighting: str = "impressions",
        *,
        max_buckets: int = 16384,
        pos_label: Label | None = None,
    ) -> None:
        self.weighting = check_weighting(weighting)
        self.max_buckets = check_max_buckets(max_buckets)
        super().__init__(pos_label=pos_label)

    def _clear(self) -> None:
        self._waiting = Rows()
        self._parts: list[_Part] = []
        self._count = 0

    def _with_rows(self, batch: Batch) -> list[_Part]:
        """The parts with `batch` added, leaving the state as it is."""

        def stack_of(share: slice) -> list[_Part]:
            parts, start = self._parts if share.start == 0 else [], share.start
            while start < share.stop:
                stop = min(start + _block_rows(parts), share.stop)
                parts = _stacked(parts, _Part.of(batch[start:stop]), self.max_buckets)
                start = stop
            return parts

        parts, *others = over_rows(stack_of, len(batch))
        for part in chain(*others):
            parts = _stacked(parts, part, self.max_buckets)
        return parts

    def _add(self, batch: Batch) -> None:
        ids = batch.ids
        if ids is not None and self._parts and len(batch):
            ids = ids.like(self._parts[0].ids)
        # Only rows that are sure to join the parts may wait: an error must come from this call.
        if ids is not None and len(batch) < _FEWEST_BLOCK_ROWS // 2:
            self._waiting.add(replace(batch, ids=ids))
            if len(self._waiting) >= _block_rows(self._parts):
                self._flush()
        else:
            self._flush()
            parts = self._with_rows(batch)
            self._waiting.admit(batch)
            self._parts = parts
        self._count += len(batch)

    def _flush(self) -> None:
        if len(self._waiting):
            self._parts = self._with_rows(self._waiting.batch())
            self._waiting.drain()

    def _whole(self) -> _Part | None:
        """The state as one part, if it has any rows."""
        self._flush()
        while len(self._parts) > 1:
            self._parts[-2:] = [self._parts[-2].merged(self._parts[-1], self.max_buckets)]
        return self._parts[0] if self._parts else None

    def _absorb(self, other: Self) -> None:
        theirs = other._whole()
        if theirs is not None:
            self._flush()
            parts = _stacked(self._parts, deepcopy(theirs), self.max_buckets)
            self._waiting.admit(other._waiting.batch(), merging=True)
            self._parts, self._count = parts, self._count + other._count

    def _values_and_doubts(self) -> tuple[GroupValues, GroupValues]:
        with self._lock:
            whole = self._whole()
        if whole is None:
            return no_groups(), no_groups()
        values, doubts, class_totals = group_buckets.areas(whole.tallies)
        groups = GroupValues(values, class_totals, lambda: whole.ids)
        return groups, groups._replace(values=doubts)

    def _group_values(self) -> GroupValues:
        return self._values_and_doubts()[0]

    def _value_and_bounds(self) -> tuple[float, float, float]:
        value, doubt = (each.totals(self.weighting).mean() for each in self._values_and_doubts())
        if doubt:
            doubt += 1e-12  # covers rounding
        return value, max(0.0, value - doubt), min(1.0, value + doubt)

    def _value(self) -> float:
        value, low, high = self._value_and_bounds()
        check_bounds(value, low, high, "GAUC")
        return value

    def bounds(self) -> tuple[float, float]:
        """`(low, high)`, between which the exact GAUC certainly lies."""
        try:
            return self._value_and_bounds()[1:]
        except UndefinedMetricError as error:
            return (undefined(error),) * 2

    def _describe(self) -> str:
        return f"{self._count:,} rows"

    def _state(self) -> dict[str, Any]:
        whole = self._whole()
        starts, levels, entries = group_buckets.empty() if whole is None else whole.tallies
        return {
            "ids": None if whole is None else whole.ids.to_state(),
            "sizes": np.diff(starts),
            "levels": levels.astype(np.int8),
            "buckets": np.stack(entries),
            "rows": self._count,
            "negative_label": self._waiting.negative_label,
        }

    def _restore(self, state: dict[str, Any]) -> None:
        ids = GroupIds([]) if state["ids"] is None else GroupIds.from_state(state["ids"]).copy()
        tallies = stored_tallies(state, state["sizes"], state["levels"], self.max_buckets)
        if len(ids) != len(tallies.levels) or not np.diff(np.sort(ids.keys()[0])).all():
            raise ValueError("the groups do not each have one id")
        self._parts = [_Part(ids, tallies)] if len(ids) else []
        self._count, self._waiting.negative_label = state["rows"], stored_negative(state)


def _block_rows(parts: list[_Part]) -> int:
    """How many rows to sort at a time: enough to repay a pass over all the buckets."""
    return max(_FEWEST_BLOCK_ROWS, parts[0].size if parts else 0)
