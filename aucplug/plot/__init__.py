"""Matplotlib plots of aucplug's tables. Each takes `ax=`, returns the axes, and stays small.

Call one again with the same `ax` to add another model.
"""

from aucplug.errors import needs_extra

with needs_extra("plot"):
    import matplotlib  # noqa: F401

from aucplug.plot.groups import gain_by_slice, group_auc
from aucplug.plot.scores import calibration, lift, precision_recall, roc, score_distribution

__all__ = [
    "calibration",
    "gain_by_slice",
    "group_auc",
    "lift",
    "precision_recall",
    "roc",
    "score_distribution",
]
