"""GAUC in memory that grows with the groups and not the rows, with certain bounds."""

import numpy as np

from aucplug.errors import UndefinedMetricError, undefined
from aucplug.inputs.ids import GroupIds
from aucplug.inputs.labels import Label
from aucplug.inputs.settings import check_count
from aucplug.kernels.jit import Array
from aucplug.metrics.gauc import GAUC
from aucplug.metrics.grouped import MeanOverGroups
from aucplug.state.buckets import MOST_BUCKETS
from aucplug.state.group_buckets import GroupBuckets
from aucplug.views.bounds import CLOSE_ENOUGH, Bounded, class_totals
from aucplug.views.group_means import GroupValues
from aucplug.views.rows import RowView


class BucketedGAUC(MeanOverGroups):
    """GAUC where some groups are too large to keep as rows, such as ad slots or countries.

    A group stays as rows, as in `GAUC`, until it has more than `max_buckets`. It then gets buckets
    of its own, as in `BucketedAUC`.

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

    base_name, value_column, title = "auc_grouped_bucketed", "auc", "GAUC"
    value_range, chance, format_version = (0, 1), 0.5, 2

    def __init__(
        self,
        weighting: str = "impressions",
        *,
        max_buckets: int = 16384,
        pos_label: Label | None = None,
    ) -> None:
        self.max_buckets = check_count("max_buckets", max_buckets, 2, MOST_BUCKETS)
        super().__init__(weighting, pos_label=pos_label)

    def exact(self) -> GAUC:
        return GAUC(self.weighting, pos_label=self.pos_label)

    def empty_state(self) -> GroupBuckets:
        return GroupBuckets(self.max_buckets)

    def _by_grids(self, state: GroupBuckets) -> tuple[GroupValues, Array]:
        """Each group's value and margin without any detail. The large groups come first."""
        small = self.exact().each_group(RowView(state.small.batch()))
        totals = [class_totals(group.grid) for group in state.large]
        large = [Bounded.of_grid(g.grid, *own) for g, own in zip(state.large, totals, strict=True)]
        values, margins = np.reshape(large, (-1, 2)).T

        def ids() -> GroupIds:
            parts = [part for part in (state.ids, small.ids()) if len(part)]
            return GroupIds.concatenate(parts) if parts else state.ids

        values, all_totals = np.append(values, small.values), np.append(totals, small.class_totals)
        return GroupValues.of(values, all_totals, ids, self.weighting), margins

    def _mean(self, state: GroupBuckets) -> Bounded:
        groups, margins = self._by_grids(state)
        mean = _mean_of(groups, margins)
        return mean if mean.margin <= CLOSE_ENOUGH else _mean_of(*_refined(state, groups, margins))

    def groups_of(self, state: GroupBuckets) -> GroupValues:
        return _refined(state, *self._by_grids(state))[0]

    def value_of(self, state: GroupBuckets) -> float:
        return self._mean(state).checked("GAUC")

    def bounds(self) -> tuple[float, float]:
        """`(low, high)`, between which the exact GAUC certainly lies."""
        try:
            return self._mean(self.state).bounds(rounding=1e-12)
        except UndefinedMetricError as error:
            return (undefined(error),) * 2


def _mean_of(groups: GroupValues, margins: Array) -> Bounded:
    totals = groups.totals()
    value = totals.mean()
    return Bounded(
        value, float(np.nansum(groups.weights[: len(margins)] / totals.weight * margins))
    )


def _refined(state: GroupBuckets, groups: GroupValues, margins: Array) -> tuple[GroupValues, Array]:
    values, margins = groups.values.copy(), margins.copy()
    for index, buckets in enumerate(state.large):
        values[index], margins[index] = Bounded(values[index], margins[index]).refined(buckets)
    return groups._replace(values=values), margins
