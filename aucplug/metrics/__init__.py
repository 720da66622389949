"""The metrics: one file each, on the bases in `base` and `grouped`."""

from aucplug.metrics.ks import KS
from aucplug.metrics.ndcg import NDCG
from aucplug.metrics.partial_auc import PartialAUC
from aucplug.metrics.per_column import PerColumn
from aucplug.metrics.precision import AveragePrecision, average_precision
from aucplug.metrics.score_table import score_table
from aucplug.metrics.segments import by_segment
from aucplug.metrics.top_auc import TopAUC

__all__ = [
    "KS",
    "NDCG",
    "AveragePrecision",
    "PartialAUC",
    "PerColumn",
    "TopAUC",
    "average_precision",
    "by_segment",
    "score_table",
]
