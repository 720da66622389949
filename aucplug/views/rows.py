"""The rows as a formula sees them."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from aucplug.inputs.batch import Batch
from aucplug.kernels.jit import Array, frozen
from aucplug.state.segments import each_segment
from aucplug.views.groups import GroupView, Layout
from aucplug.views.score_table import ScoreTable, require_both_classes


class RowView:
    """Checked rows under one score, read-only, with all that metrics derive from them.

    Attributes
    ----------
    positive : ndarray of bool
        Which rows are positive: for grades and real labels, those above 0.
    labels : ndarray
        The labels as numbers; two classes are 0 and 1.
    scores : ndarray of float32 or float64
    weights : ndarray, or None if all are 1
    table : ScoreTable
        The weight of each class at each score. Its methods raise where they have no value.
    groups : GroupView
        The rows arranged by group, if they have ids.
    """

    def __init__(self, batch: Batch, common: dict[Hashable, Any] | None = None) -> None:
        """Views of the same rows under other scores share what is kept in one `common` dict."""
        self.batch, self._common = batch, common
        self._made: dict[Hashable, Any] = {}

    def __len__(self) -> int:
        return len(self.batch)

    def shared[Shared](self, make: Callable[..., Shared], *settings: Hashable) -> Shared:
        """`make(self, *settings)`, computed once for all the metrics that ask for it."""
        key = make, settings
        if key not in self._made:
            self._made[key] = make(self, *settings)
        return self._made[key]  # type: ignore[no-any-return]

    @property
    def positive(self) -> Array:
        return frozen(self.batch.positive)

    @property
    def labels(self) -> Array:
        grades = self.batch.grades
        return frozen(np.asarray(self.positive if grades is None else grades, np.float64))

    @property
    def scores(self) -> Array:
        return frozen(self.batch.scores)

    @property
    def weights(self) -> Array | None:
        return None if self.batch.weights is None else frozen(self.batch.weights)

    @property
    def table(self) -> ScoreTable:
        return self.shared(_table)

    @property
    def outline(self) -> ScoreTable:
        """A quicker table with the same curves' shapes and areas, but not all their thresholds."""
        return self.shared(_outline)

    @property
    def groups(self) -> GroupView:
        return self.shared(RowView._groups)

    def require_both_classes(self) -> None:
        """Raise UndefinedMetricError, naming the cause, unless both classes have weight."""
        positive, weights = self.batch.positive, self.batch.weights
        present = positive if weights is None or weights.all() else positive[weights > 0]
        require_both_classes(not present.all(), bool(present.any()), positive)

    def _groups(self) -> GroupView:
        if self._common is None:
            return GroupView.of(self.batch)
        if Layout not in self._common:
            self._common[Layout] = Layout.of(self.batch)
        return GroupView.under(self._common[Layout], self.batch.scores)

    def _part(self, key: Hashable, batch: Batch) -> "RowView":
        return RowView(batch, None if self._common is None else self._common.setdefault(key, {}))

    def columns(self) -> list["RowView"]:
        """The labelled rows of each column of scores."""
        return [self._part(index, part) for index, part in enumerate(self.batch.columns())]

    def segments(self) -> dict[str, "RowView"]:
        """The rows of each segment, by its name."""
        return {name: self._part(name, part) for name, part in each_segment(self.batch).items()}


def _table(rows: RowView) -> ScoreTable:
    return ScoreTable.of(rows.batch).strict(rows.batch.positive)


def _outline(rows: RowView) -> ScoreTable:
    return ScoreTable.outline(rows.batch).strict(rows.batch.positive)


def rescored(batches: list[Batch]) -> list[RowView]:
    """Views of the same rows under several scores, which arrange their groups once."""
    common: dict[Hashable, Any] | None = {} if len(batches) > 1 else None
    return [RowView(batch, common) for batch in batches]
