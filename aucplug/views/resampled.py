"""Rows drawn again with replacement, as a bootstrap sees them."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from aucplug.inputs.batch import Batch
from aucplug.inputs.ids import GroupIds
from aucplug.kernels.jit import Array
from aucplug.kernels.partition import number_keys
from aucplug.kernels.unit_sums import sum_by_cell
from aucplug.views.rows import RowView
from aucplug.views.score_table import ScoreTable


class Resampled(RowView):
    """Each row of `source` as many times as `copies` says; each copy of a group is a new group.

    Its tables are recounted in the order that `source` has already found, with no sort. The rows
    themselves are only copied for a formula that reads them.
    """

    def __init__(self, source: RowView, copies: Array) -> None:
        self._source, self._copies, self._common, self._made = source, copies, None, {}

    def __len__(self) -> int:
        return int(self._copies.sum())

    @cached_property
    def batch(self) -> Batch:  # type: ignore[override]
        source, copies = self._source.batch, self._copies.astype(np.intp)
        rows = np.arange(len(copies)).repeat(copies)
        batch = replace(source, ids=None, clusters=None)[rows]
        if (groups := self._source.shared(_group_numbers)) is not None:
            copy = np.arange(len(rows)) - (copies.cumsum() - copies)[rows]
            batch.ids = GroupIds.read(copy * len(groups) + groups[rows])
        return batch

    def _recounted(self, scores: Array, cells: Array) -> ScoreTable:
        weights = self._source.weights
        weights = self._copies if weights is None else self._copies * weights
        totals = sum_by_cell(cells, weights, 2 * len(scores))
        drawn = np.flatnonzero(totals[::2] + totals[1::2] > 0)
        scores = scores[drawn]
        table = ScoreTable(scores, scores, totals[::2][drawn], totals[1::2][drawn])
        return table.strict(self._source.positive)

    @cached_property
    def table(self) -> ScoreTable:
        return self._recounted(*self._source.shared(_cells, False))

    @cached_property
    def outline(self) -> ScoreTable:
        return self._recounted(*self._source.shared(_cells, True))


def id_numbers(ids: GroupIds) -> Array:
    """Each row's id as a number, in order of appearance: the same however the ids are written."""
    numbered = number_keys(ids.keys()[0], len(ids))
    assert numbered is not None
    return numbered[0]


def _group_numbers(rows: RowView) -> Array | None:
    return None if rows.batch.ids is None else id_numbers(rows.batch.ids)


def _cells(rows: RowView, outlined: bool) -> tuple[Array, Array]:
    """A table's scores, and for each row twice the number of its entry, plus one if positive."""
    batch = replace(rows.batch, weights=None)
    scores = (ScoreTable.outline(batch) if outlined else ScoreTable.of(batch)).low
    entries = scores.searchsorted(rows.scores, "right") - 1
    return scores, (2 * entries + rows.positive).astype(np.uint32)
