"""Metrics over endless streams."""

from aucplug.streams.alerts import Alert
from aucplug.streams.drawn_pairs import auc_from_pairs
from aucplug.streams.monitor import Monitor
from aucplug.streams.reservoir import ReservoirAUC
from aucplug.streams.window import Window

__all__ = ["Alert", "Monitor", "ReservoirAUC", "Window", "auc_from_pairs"]
