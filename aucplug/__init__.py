"""Exact AUC, bucketed AUC and GAUC as fast, mergeable metrics."""

from aucplug import metrics, reporting, statistics, streams
from aucplug.errors import (
    InputError,
    PrecisionWarning,
    StateFileError,
    UndefinedMetricError,
    UndefinedMetricWarning,
    needs_extra,
)
from aucplug.inputs.ids import GroupIds
from aucplug.metrics import *  # noqa: F403
from aucplug.metrics.auc import AUC, auc
from aucplug.metrics.base import Metric
from aucplug.metrics.bucketed import BucketedAUC
from aucplug.metrics.bucketed_gauc import BucketedGAUC
from aucplug.metrics.gauc import GAUC, gauc
from aucplug.metrics.score_table import ScoreTable
from aucplug.reporting import *  # noqa: F403
from aucplug.statistics import *  # noqa: F403
from aucplug.storage import from_bytes, load
from aucplug.streams import *  # noqa: F403
from aucplug.table import Table

__version__ = "0.1.0"

__all__ = [
    "AUC",
    "GAUC",
    "BucketedAUC",
    "BucketedGAUC",
    "GroupIds",
    "InputError",
    "Metric",
    "PrecisionWarning",
    "ScoreTable",
    "StateFileError",
    "Table",
    "UndefinedMetricError",
    "UndefinedMetricWarning",
    "auc",
    "from_bytes",
    "gauc",
    "load",
    "needs_extra",
    *metrics.__all__,
    *reporting.__all__,
    *statistics.__all__,
    *streams.__all__,
]
