"""The plan that every cluster engine shares: the engine moves the data, and this does the sums.

A plugin wraps its engine's data in a `Cluster`, and calls `evaluate` or `aggregate`.
"""

from aucplug.distributed.cluster import Chunk, Cluster, Names, arguments_of
from aucplug.distributed.front import Front
from aucplug.distributed.plan import aggregate, evaluate, settings_of, shuffles
from aucplug.distributed.ranks import RankCluster, Ranks, on_every_rank

__all__ = [
    "Chunk",
    "Cluster",
    "Front",
    "Names",
    "RankCluster",
    "Ranks",
    "aggregate",
    "arguments_of",
    "evaluate",
    "on_every_rank",
    "settings_of",
    "shuffles",
]
