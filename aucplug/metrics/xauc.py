"""AUC for graded or continuous labels, such as watch time."""

import numpy as np

from aucplug.errors import UndefinedMetricError
from aucplug.kernels.concordance import concordance, group_concordances
from aucplug.kernels.jit import Array
from aucplug.metrics.base import RowMetric
from aucplug.metrics.grouped import GroupMetric
from aucplug.views.group_means import GroupValues
from aucplug.views.groups import GroupView
from aucplug.views.rows import RowView


class XAUC(RowMetric):
    """The share of pairs with unequal labels that the scores put in order, a tie counting half.

    That is (Somers' D + 1) / 2, and for two classes the AUC. Labels may be any numbers.

    Examples
    --------
    >>> XAUC().update([12.5, 3.0, 3.0, 40.0], [0.6, 0.1, 0.7, 0.9]).compute()
    0.8
    """

    base_name, label_kind, value_range, chance = "xauc", "real", (0, 1), 0.5

    def value(self, rows: RowView) -> float:
        return _share(rows)

    def influence(self, rows: RowView) -> tuple[float, Array]:
        pulls = np.empty(len(rows))
        return _share(rows, pulls), pulls


def _share(rows: RowView, pulls: Array | None = None) -> float:
    share, _ = concordance(rows.labels, rows.scores, rows.weights, pulls)
    if np.isnan(share):
        raise UndefinedMetricError("the metric is undefined: all rows have the same label")
    return share


class GroupedXAUC(GroupMetric):
    """The mean of each group's `XAUC`. A group whose labels are all equal is skipped.

    Parameters
    ----------
    weighting : {"impressions", "positives", "uniform", "pairs"}
        A group counts by its rows, its labels above 0, once, or by its pairs of unequal labels.

    Examples
    --------
    >>> GroupedXAUC().update([30, 5, 8, 2], [9, 1, 2, 7], ["ann", "ann", "bo", "bo"]).compute()
    0.5
    """

    base_name, value_column, title = "xauc_grouped", "xauc", "Grouped XAUC"
    label_kind, value_range, chance = "real", (0, 1), 0.5

    def group_values(self, groups: GroupView) -> Array:
        return _shares_and_pairs(groups)[:, 0]

    def weighed(self, groups: GroupView) -> GroupValues:
        if self.weighting != "pairs":
            return super().weighed(groups)
        values, pairs = _shares_and_pairs(groups).T.copy()
        return GroupValues(values, pairs, groups.layout.class_totals, groups.layout.ids)


def _shares_and_pairs(groups: GroupView) -> Array:
    return group_concordances(groups.labels, groups.scores, groups.weights, groups.layout.edges)
