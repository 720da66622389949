"""Intervals and comparisons."""

from aucplug.statistics.intervals import auc_interval, compare_auc, compare_gauc, gauc_interval
from aucplug.statistics.results import Comparison, Interval
from aucplug.statistics.slices import SliceComparison, compare_by_slice

__all__ = [
    "Comparison",
    "Interval",
    "SliceComparison",
    "auc_interval",
    "compare_auc",
    "compare_by_slice",
    "compare_gauc",
    "gauc_interval",
]
