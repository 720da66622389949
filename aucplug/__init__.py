"""Exact AUC, bucketed AUC and GAUC as fast, mergeable metrics."""

from aucplug.errors import (
    InputError,
    PrecisionWarning,
    StateFileError,
    UndefinedMetricError,
    UndefinedMetricWarning,
    needs_extra,
)
from aucplug.inputs.ids import GroupIds
from aucplug.metrics.auc import AUC, auc
from aucplug.metrics.base import Metric
from aucplug.metrics.bucketed import BucketedAUC
from aucplug.metrics.bucketed_gauc import BucketedGAUC
from aucplug.metrics.gauc import GAUC, gauc
from aucplug.metrics.ks import KS
from aucplug.metrics.ndcg import NDCG
from aucplug.metrics.partial_auc import PartialAUC
from aucplug.metrics.per_column import PerColumn
from aucplug.metrics.precision import AveragePrecision, average_precision
from aucplug.metrics.score_table import ScoreTable, score_table
from aucplug.metrics.segments import by_segment
from aucplug.metrics.top_auc import TopAUC
from aucplug.reporting.document import Report, report
from aucplug.statistics.intervals import auc_interval, compare_auc, compare_gauc, gauc_interval
from aucplug.statistics.results import Comparison, Interval
from aucplug.statistics.slices import SliceComparison, compare_by_slice
from aucplug.storage import from_bytes, load
from aucplug.streams.alerts import Alert
from aucplug.streams.drawn_pairs import auc_from_pairs
from aucplug.streams.monitor import Monitor
from aucplug.streams.reservoir import ReservoirAUC
from aucplug.streams.window import Window
from aucplug.table import Table

__version__ = "0.1.0"

__all__ = [
    "AUC",
    "GAUC",
    "KS",
    "NDCG",
    "Alert",
    "AveragePrecision",
    "BucketedAUC",
    "BucketedGAUC",
    "Comparison",
    "GroupIds",
    "InputError",
    "Interval",
    "Metric",
    "Monitor",
    "PartialAUC",
    "PerColumn",
    "PrecisionWarning",
    "Report",
    "ReservoirAUC",
    "ScoreTable",
    "SliceComparison",
    "StateFileError",
    "Table",
    "TopAUC",
    "UndefinedMetricError",
    "UndefinedMetricWarning",
    "Window",
    "auc",
    "auc_from_pairs",
    "auc_interval",
    "average_precision",
    "by_segment",
    "compare_auc",
    "compare_by_slice",
    "compare_gauc",
    "from_bytes",
    "gauc",
    "gauc_interval",
    "load",
    "needs_extra",
    "report",
    "score_table",
]
