"""The bases of metrics that average a value over groups."""

from abc import abstractmethod
from typing import Any

import numpy as np

from aucplug.errors import InputError, UndefinedMetricError, undefined
from aucplug.inputs.labels import Label
from aucplug.inputs.settings import check_choice
from aucplug.kernels.jit import Array
from aucplug.metrics.base import Metric, RowMetric
from aucplug.state.rows import Rows
from aucplug.table import Table, portable
from aucplug.views.group_means import WEIGHTINGS, GroupTotals, GroupValues, no_groups
from aucplug.views.groups import GroupView
from aucplug.views.rows import RowView


class MeanOverGroups(Metric):
    """A weighted mean over groups, whatever it keeps of them."""

    needs_groups = True
    value_column = ""

    def __init__(self, weighting: str = "impressions", *, pos_label: Label | None = None) -> None:
        self.weighting = check_choice("weighting", weighting, WEIGHTINGS)
        super().__init__(pos_label=pos_label)

    @abstractmethod
    def groups_of(self, state: Any) -> GroupValues:
        """The value of each group in a settled state."""

    def value_of(self, state: Any) -> float:
        return self.groups_of(state).totals().mean()

    def totals(self) -> GroupTotals:
        """The sums behind the mean, and the counts of groups used and skipped."""
        return self.groups_of(self.state).totals()

    @property
    def groups_used(self) -> int:
        """How many groups count toward the value."""
        return self.totals().used

    @property
    def groups_skipped(self) -> int:
        """How many groups are left out, as for lack of a class."""
        return self.totals().skipped

    def per_group(self) -> Table:
        """One row per group, by ascending id: id, its value, positives, negatives and weight.

        A skipped group has the value NaN and the weight 0. A composite key gives the columns
        ``id_0``, ``id_1`` and so on.
        """
        groups = self.groups_of(self.state)
        ids = groups.ids().to_numpy()
        names = ["id"] if len(ids) == 1 else [f"id_{index}" for index in range(len(ids))]
        columns = dict(zip(names, map(portable, ids), strict=True)) | {
            self.value_column or self.base_name or "value": groups.values,
            "positives": groups.class_totals[1::2],
            "negatives": groups.class_totals[::2],
            "weight": groups.weights,
        }
        order = ids[0].argsort() if len(ids) == 1 else np.lexsort(ids[::-1])
        return Table({name: column[order] for name, column in columns.items()})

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
        groups = self.groups_of(self.state)
        values = groups.values[~np.isnan(groups.values)]
        try:
            return np.quantile(values, shares) if len(values) else groups.totals().mean()
        except UndefinedMetricError as error:
            return shares * undefined(error)


class GroupMetric(MeanOverGroups, RowMetric):
    """A mean over groups that keeps every row. A subclass gives only `group_values`.

    Parameters
    ----------
    weighting : {"impressions", "positives", "uniform", "pairs"}
        A group counts by its rows, its positives, once, or by its positive-negative pairs.
    pos_label : number or str, optional
        The label of the positive class.

    Examples
    --------
    >>> class TopIsPositive(GroupMetric):
    ...     def group_values(self, groups):
    ...         return [groups.labels[own][groups.scores[own].argmax()] for own in groups]
    >>> TopIsPositive().update([1, 0, 1, 0], [9, 1, 2, 7], ["ann", "ann", "bo", "bo"]).compute()
    0.5
    """

    @abstractmethod
    def group_values(self, groups: GroupView) -> Array:
        """Each group's value, or NaN to skip it."""

    def weighed(self, groups: GroupView) -> GroupValues:
        """`group_values`, with each group's weight in the mean."""
        layout, values = groups.layout, self.group_values(groups)
        return GroupValues.of(values, layout.class_totals, layout.ids, self.weighting)

    def each_group(self, rows: RowView) -> GroupValues:
        """The value and weight of each group of any rows."""
        return self.weighed(rows.groups) if len(rows) else no_groups()

    def groups_of(self, state: Rows) -> GroupValues:
        return self.each_group(RowView(state.batch()))

    def value(self, rows: RowView) -> float:
        return self.each_group(rows).totals().mean()

    def value_of(self, state: Rows) -> float:
        return RowMetric.value_of(self, state)  # through `value`, which a subclass may replace
