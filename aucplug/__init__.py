"""Fast, mergeable metrics for ranking and risk models, with intervals and verdicts."""

from aucplug import moved  # noqa: F401
from aucplug.errors import (
    InputError,
    PrecisionWarning,
    StateFileError,
    UndefinedMetricError,
    UndefinedMetricWarning,
    needs_extra,
)
from aucplug.evaluation.result import Evaluation
from aucplug.evaluation.segments import by_segment
from aucplug.evaluation.walk import evaluate
from aucplug.inputs.ids import GroupIds
from aucplug.metrics.auc import AUC, auc
from aucplug.metrics.base import Metric, RowMetric
from aucplug.metrics.bucketed import BucketedAUC
from aucplug.metrics.bucketed_gauc import BucketedGAUC
from aucplug.metrics.gauc import GAUC, gauc
from aucplug.metrics.gini import Gini
from aucplug.metrics.grouped import GroupMetric
from aucplug.metrics.ks import KS
from aucplug.metrics.metric_set import MetricSet
from aucplug.metrics.ndcg import NDCG
from aucplug.metrics.partial_auc import PartialAUC
from aucplug.metrics.per_column import PerColumn
from aucplug.metrics.precision import AveragePrecision, average_precision
from aucplug.metrics.probability import CalibrationRatio, LogLoss, NormalizedEntropy
from aucplug.metrics.recall_at import RecallAtFPR, RecallAtPrecision
from aucplug.metrics.summed import SumMetric
from aucplug.metrics.top_auc import TopAUC
from aucplug.metrics.top_k import MRR, HitRate, PrecisionAtK, RecallAtK
from aucplug.metrics.xauc import XAUC, GroupedXAUC
from aucplug.reporting.document import Report, report
from aucplug.state.storage import from_bytes, load, unpickle
from aucplug.statistics.intervals import (
    auc_interval,
    compare,
    compare_auc,
    compare_gauc,
    gauc_interval,
    interval,
)
from aucplug.statistics.results import Comparison, Interval
from aucplug.statistics.slices import SliceComparison, compare_by_slice
from aucplug.streams.alerts import Alert
from aucplug.streams.drawn_pairs import auc_from_pairs
from aucplug.streams.monitor import Monitor
from aucplug.streams.reservoir import ReservoirAUC
from aucplug.streams.window import Window
from aucplug.table import Table
from aucplug.views.groups import GroupView
from aucplug.views.rows import RowView
from aucplug.views.score_table import ScoreTable, score_table

__version__ = "0.2.0"

__all__ = [
    "AUC",
    "GAUC",
    "KS",
    "MRR",
    "NDCG",
    "XAUC",
    "Alert",
    "AveragePrecision",
    "BucketedAUC",
    "BucketedGAUC",
    "CalibrationRatio",
    "Comparison",
    "Evaluation",
    "Gini",
    "GroupIds",
    "GroupMetric",
    "GroupView",
    "GroupedXAUC",
    "HitRate",
    "InputError",
    "Interval",
    "LogLoss",
    "Metric",
    "MetricSet",
    "Monitor",
    "NormalizedEntropy",
    "PartialAUC",
    "PerColumn",
    "PrecisionAtK",
    "PrecisionWarning",
    "RecallAtFPR",
    "RecallAtK",
    "RecallAtPrecision",
    "Report",
    "ReservoirAUC",
    "RowMetric",
    "RowView",
    "ScoreTable",
    "SliceComparison",
    "StateFileError",
    "SumMetric",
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
    "compare",
    "compare_auc",
    "compare_by_slice",
    "compare_gauc",
    "evaluate",
    "from_bytes",
    "gauc",
    "gauc_interval",
    "interval",
    "load",
    "needs_extra",
    "report",
    "score_table",
    "unpickle",
]

# So that pickles of results name public paths. Metrics do so through `unpickle`.
for _kind in (
    Alert,
    Comparison,
    Evaluation,
    GroupIds,
    Interval,
    Report,
    ScoreTable,
    SliceComparison,
    Table,
):
    _kind.__module__ = __name__
