"""Matplotlib plots of aucplug's tables. Each takes `ax=`, returns the axes, and stays small.

Call one again with the same `ax` to add another model.
"""

from aucplug.errors import needs_extra

with needs_extra("plot"):
    import matplotlib  # noqa: F401

from aucplug.plot.scores import (
    calibration,
    group_auc,
    lift,
    precision_recall,
    roc,
    score_distribution,
)
from aucplug.plot.slices import gain_by_slice

__all__ = [
    "calibration",
    "gain_by_slice",
    "group_auc",
    "lift",
    "precision_recall",
    "roc",
    "score_distribution",
]
