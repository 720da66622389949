"""The bases of metrics that average a value over groups."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from aucplug.errors import InputError, UndefinedMetricError, undefined
from aucplug.inputs.batch import Batch
from aucplug.inputs.ids import GroupIds
from aucplug.inputs.labels import Label
from aucplug.kernels.jit import Array
from aucplug.metrics.base import Metric, RowMetric
from aucplug.metrics.groups import GroupTotals, GroupValues, Layout, check_weighting, no_groups
from aucplug.table import Table


def _portable(ids: Array) -> Array:
    """Ids in a type that both pandas and Polars take."""
    if ids.dtype.kind in "mM":
        unit = np.datetime_data(ids.dtype)[0]
        if unit not in ("ms", "us", "ns") and ids.dtype != "datetime64[D]":
            return ids.astype(f"{ids.dtype.kind}8[ms]")
    return ids


def table_by_id(name: str, group_ids: GroupIds, columns: dict[str, Array]) -> Table:
    """`columns` in ascending order of the ids, which come first as `name`, or `name_0` and on."""
    ids = group_ids.to_numpy()
    names = [name] if len(ids) == 1 else [f"{name}_{index}" for index in range(len(ids))]
    columns = dict(zip(names, map(_portable, ids), strict=True)) | columns
    order = ids[0].argsort() if len(ids) == 1 else np.lexsort(ids[::-1])
    return Table({name: column[order] for name, column in columns.items()})


class GroupedMetric(Metric):
    """A weighted mean over groups. A subclass gives `_group_values`."""

    needs_groups = True
    _value_column = "auc"
    weighting: str

    @abstractmethod
    def _group_values(self) -> GroupValues:
        """The value of each group in the state."""

    def _value(self) -> float:
        return self.totals().mean()

    def totals(self) -> GroupTotals:
        """The sums behind the mean, and the counts of groups used and skipped."""
        with self._lock:
            return self._group_values().totals(self.weighting)

    @property
    def groups_used(self) -> int:
        """How many groups count toward the value."""
        return self.totals().used

    @property
    def groups_skipped(self) -> int:
        """How many groups are left out for lack of a class."""
        return self.totals().skipped

    def per_group(self) -> Table:
        """One row per group, by ascending id: id, its value, positives, negatives and weight.

        A skipped group has the value NaN and the weight 0. A composite key gives the columns
        ``id_0``, ``id_1`` and so on.
        """
        with self._lock:
            groups = self._group_values()
            columns = {
                self._value_column: groups.values,
                "positives": groups.class_totals[1::2],
                "negatives": groups.class_totals[::2],
                "weight": groups.weights(self.weighting),
            }
            return table_by_id("id", groups.ids(), columns)

    def quantiles(self, q: Any = (0.1, 0.25, 0.5, 0.75, 0.9)) -> Any:
        """Quantiles of the groups' values, as `numpy.quantile` gives them.

        Each group that is not skipped counts once, whatever the weighting.

        Parameters
        ----------
        q : float or array-like of floats from 0 to 1
            The result has the same shape.
        """
        shares = np.asarray(q)
        if shares.dtype.kind not in "iuf" or not ((shares >= 0) & (shares <= 1)).all():
            raise InputError(f"q is {q!r}; pass numbers from 0 to 1")
        with self._lock:
            groups = self._group_values()
            values = groups.values[~np.isnan(groups.values)]
        try:
            groups.totals("uniform").mean()
        except UndefinedMetricError as error:
            return shares * undefined(error)
        return np.quantile(values, shares)


class GroupedRowMetric(GroupedMetric, RowMetric):
    """A grouped metric that keeps every row. A subclass gives only `_score_groups`."""

    def __init__(self, weighting: str = "impressions", *, pos_label: Label | None = None) -> None:
        self.weighting = check_weighting(weighting)
        super().__init__(pos_label=pos_label)

    @abstractmethod
    def _score_groups(self, layout: Layout, scores: Array) -> Array:
        """Each group's value, or NaN to skip it. The arranged `scores` may be overwritten."""

    def _values_of(self, batch: Batch) -> GroupValues:
        if not len(batch):
            return no_groups()
        layout, scores = Layout.with_scores(batch)
        return layout.label(self._score_groups(layout, scores))

    def _group_values(self) -> GroupValues:
        return self._values_of(self._rows.batch())

    def _score(self, batch: Batch) -> float:
        return self._values_of(batch).totals(self.weighting).mean()

    def _prepare(self, targets: Batch) -> Callable[[Batch], float]:
        if not len(targets):
            return self._score
        layout = Layout.reusable(targets)

        def evaluate(batch: Batch) -> float:
            values = self._score_groups(layout, layout.arrange(batch.scores))
            return layout.label(values).totals(self.weighting).mean()

        return evaluate
