"""Find scores among sorted cuts through a tree, at the same cost however the cuts are spread."""

from itertools import accumulate

import numpy as np

from aucplug.kernels.instructions import LANES, count_below
from aucplug.kernels.jit import Array, at, kernel

# Scores searched in step with each other, so that their loads overlap.
BLOCK = 512

# All levels of nodes in one array, root first, and where each starts. The last holds the cuts.
Tree = tuple[Array, Array]


def search_tree(cuts: Array) -> Tree:
    """Each level holds the last cut of every full node below it, and is padded with infinity."""
    levels = [cuts]
    while len(levels[0]) >= LANES:
        levels.insert(0, levels[0][LANES - 1 :: LANES])
    starts = [0, *accumulate(len(level) // LANES * LANES + LANES for level in levels)]
    nodes = np.full(starts[-1] + LANES, np.inf, cuts.dtype)
    nodes = nodes[-nodes.ctypes.data % 64 // nodes.itemsize :]  # no node straddles cache lines
    for start, level in zip(starts, levels, strict=False):
        nodes[start : start + len(level)] = level
    return nodes, np.array(starts[:-1])


@kernel
def locate(tree: Tree, scores: Array, out: Array) -> Array:
    """Write to `out` (uint64) how many cuts lie below each score. Returns the padded cuts."""
    nodes, starts = tree
    for index in range(len(scores)):
        out[index] = count_below(nodes, at(0), scores[index])
    for depth in range(1, len(starts)):
        level = nodes[starts[depth] :]
        for index in range(len(scores)):
            first = out[index] * at(LANES)
            out[index] = first + count_below(level, first, scores[index])
    return nodes[starts[-1] :]
