"""GAUC in memory that grows with the groups and not the rows, with certain bounds."""

from aucplug.errors import UndefinedMetricError, undefined
from aucplug.inputs.labels import Label
from aucplug.inputs.settings import check_count
from aucplug.kernels import group_buckets
from aucplug.metrics.base import Metric
from aucplug.metrics.gauc import GAUC
from aucplug.metrics.grouped import MeanOverGroups
from aucplug.state.buckets import MOST_BUCKETS
from aucplug.state.buffered import Buffered
from aucplug.state.group_buckets import GroupBuckets
from aucplug.views.doubt import check_bounds
from aucplug.views.group_means import GroupValues, no_groups


class BucketedGAUC(MeanOverGroups):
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

    base_name, value_column, title = "auc_grouped_bucketed", "auc", "GAUC"
    value_range, chance = (0, 1), 0.5

    def __init__(
        self,
        weighting: str = "impressions",
        *,
        max_buckets: int = 16384,
        pos_label: Label | None = None,
    ) -> None:
        self.max_buckets = check_count("max_buckets", max_buckets, 2, MOST_BUCKETS)
        super().__init__(weighting, pos_label=pos_label)

    def exact(self) -> Metric:
        return GAUC(self.weighting, pos_label=self.pos_label)

    def empty_state(self) -> Buffered[GroupBuckets]:
        return Buffered(GroupBuckets(self.max_buckets, []))

    def _values_and_doubts(self, state: Buffered[GroupBuckets]) -> tuple[GroupValues, GroupValues]:
        if not state.summary.parts:
            return no_groups(), no_groups()
        (whole,) = state.summary.parts
        values, doubts, class_totals = group_buckets.areas(whole.tallies)
        groups = GroupValues.of(values, class_totals, lambda: whole.ids, self.weighting)
        return groups, groups._replace(values=doubts)

    def groups_of(self, state: Buffered[GroupBuckets]) -> GroupValues:
        return self._values_and_doubts(state)[0]

    def _value_and_bounds(self, state: Buffered[GroupBuckets]) -> tuple[float, float, float]:
        value, doubt = (each.totals().mean() for each in self._values_and_doubts(state))
        if doubt:
            doubt += 1e-12  # covers rounding
        return value, max(0.0, value - doubt), min(1.0, value + doubt)

    def value_of(self, state: Buffered[GroupBuckets]) -> float:
        value, low, high = self._value_and_bounds(state)
        check_bounds(value, low, high, "GAUC")
        return value

    def bounds(self) -> tuple[float, float]:
        """`(low, high)`, between which the exact GAUC certainly lies."""
        try:
            return self._value_and_bounds(self.state)[1:]
        except UndefinedMetricError as error:
            return (undefined(error),) * 2
