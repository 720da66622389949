"""The plan that every cluster engine shares: the engine moves the data, and this does the sums.

A plugin wraps its engine's data in a `Cluster`, and calls `evaluate` or `aggregate`.
"""

from aucplug.distributed.cluster import Chunk, Cluster, Names, arguments_of
from aucplug.distributed.front import Front
from aucplug.distributed.plan import aggregate, evaluate, settings_of, shuffles

__all__ = [
    "Chunk",
    "Cluster",
    "Front",
    "Names",
    "aggregate",
    "arguments_of",
    "evaluate",
    "settings_of",
    "shuffles",
]
