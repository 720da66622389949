"""AUC in fixed memory, with certain bounds."""

from aucplug.errors import UndefinedMetricError, undefined
from aucplug.inputs.labels import Label
from aucplug.inputs.settings import check_count
from aucplug.metrics.auc import AUC
from aucplug.metrics.base import Metric
from aucplug.state.buckets import MOST_BUCKETS, Buckets
from aucplug.state.buffered import Buffered
from aucplug.views.bounds import Bounded, class_totals
from aucplug.views.score_table import ScoreTable, require_both_classes


class BucketedAUC(Metric):
    """AUC over any number of rows in fixed memory, with no score range to choose.

    Buckets follow the scores: they are as fine as `max_buckets` allows, and logarithmic toward
    both 0 and 1. Those that hold much of a class, as a spike of scores does, are split further.
    With no more distinct scores than buckets the value is exact.

    Parameters
    ----------
    max_buckets : int
        The most buckets to keep, at 32 bytes each. Splitting them adds at most 1.6 MB.
    pos_label : number or str, optional
        The label of the positive class.

    Examples
    --------
    >>> metric = BucketedAUC().update([1, 1, 0, 0], [9.0, -2.0, 3.5, -40.0])
    >>> metric.compute(), metric.bounds()
    (0.75, (0.75, 0.75))
    """

    base_name, title, value_range, chance = "auc_bucketed", "AUC", (0, 1), 0.5
    format_version = 2

    def __init__(self, max_buckets: int = 65536, *, pos_label: Label | None = None) -> None:
        self.max_buckets = check_count("max_buckets", max_buckets, 2, MOST_BUCKETS)
        super().__init__(pos_label=pos_label)

    def exact(self) -> Metric:
        return AUC(pos_label=self.pos_label)

    def empty_state(self) -> Buffered[Buckets]:
        return Buffered(Buckets(self.max_buckets))

    def value_of(self, state: Buffered[Buckets]) -> float:
        return bounded_auc(state.summary).checked("AUC")

    def bounds(self) -> tuple[float, float]:
        """`(low, high)`, between which the exact AUC certainly lies."""
        try:
            return bounded_auc(self.state.summary).bounds(rounding=1e-14)
        except UndefinedMetricError as error:
            return (undefined(error),) * 2

    def table(self) -> ScoreTable:
        """The weight of each class in each bucket, from which every curve is drawn."""
        return ScoreTable.of_buckets(self.state.summary)


def bounded_auc(buckets: Buckets) -> Bounded:
    totals = class_totals(buckets.grid)
    require_both_classes(*totals)
    return Bounded.of_grid(buckets.grid, *totals).refined(buckets)
