"""`auc` and `gauc` beside their fastest peers, and what a first call costs.

Usage: core_speed.py [WORD...], to run only the rows that hold one of the words.
"""

import os
import subprocess
import sys
import tempfile
import tracemalloc
from functools import partial

import numpy as np
import polars as pl
import pyarrow as pa
import torch
from harness import clicks, duration, heading, race, users
from peers import auc_peers, gauc_peers

import aucplug

MILLION = 1_000_000
ROWS = "[1, 0, 1, 0], [0.9, 0.1, 0.2, 0.7]"


def auc_case(labels, scores, weights=None, given=None):
    """Peers take no 16-bit scores, so they get `scores`, the same values as `given`."""
    ours = partial(aucplug.auc, labels, scores if given is None else given, sample_weight=weights)
    return ours, auc_peers(labels, scores, weights)


def gauc_case(labels, scores, ids):
    return partial(aucplug.gauc, labels, scores, ids), gauc_peers(labels, scores, ids)


def in_new_process(code, **variables):
    return float(subprocess.check_output([sys.executable, "-c", code], env=os.environ | variables))


def cases(labels, scores, weights):
    yield "`auc`, 10M float32, 5% positive", auc_case(labels, scores)
    yield "`auc`, 10M float64, 50% positive", auc_case(*clicks(10 * MILLION, 0.5, np.float64))
    yield "`auc`, 10M float32, weighted", auc_case(labels, scores, weights)
    half, brain = scores.astype(np.float16), torch.tensor(scores).bfloat16()
    yield "`auc`, 10M float16", auc_case(labels, half.astype(np.float32), given=half)
    yield "`auc`, 10M bfloat16", auc_case(labels, brain.float().numpy(), given=brain)
    yield "`auc`, 10M, 100 distinct scores", auc_case(labels, scores.round(2))
    yield "`auc`, 100k float32", auc_case(*clicks(100_000))
    yield "`auc`, 1,000 rows", auc_case(*clicks(1000))

    ids = users(len(labels))
    yield "`gauc`, 10M rows, 330k skewed 64-bit ids, shuffled", gauc_case(labels, scores, ids)
    yield "`gauc`, 10M rows, each group's together", gauc_case(labels, scores, np.sort(ids) * 3)
    few = labels[: 2 * MILLION], scores[: 2 * MILLION]
    names = [f"user-{number % 10**9}" for number in users(2 * MILLION).tolist()]
    yield "`gauc`, 2M rows, Polars string ids", gauc_case(*few, pl.Series(names))
    yield "`gauc`, 2M rows, Arrow string ids", gauc_case(*few, pa.array(names))
    yield "`gauc`, 2M rows, 20 groups", gauc_case(*few, users(2 * MILLION, 20))

    ours = partial(in_new_process, f"import aucplug; print(aucplug.gauc({ROWS}, [7] * 4))")
    peer = partial(in_new_process, f"import sklearn.metrics as m; print(m.roc_auc_score({ROWS}))")
    yield "New process: import, then a first `gauc`", (ours, {"scikit-learn": peer})


def print_memory(labels, scores, weights):
    for name, given in ("`auc`", None), ("Weighted `auc`", weights):
        aucplug.auc(labels, scores, sample_weight=given)  # loads the kernels
        tracemalloc.start()
        aucplug.auc(labels, scores, sample_weight=given)
        print(f"{name} allocates {tracemalloc.get_traced_memory()[1] / len(labels):.1f} B a row.")
        tracemalloc.stop()


def print_first_calls():
    code = "from time import perf_counter as t; s = t(); import aucplug; aucplug.{}; print(t() - s)"
    for name, call in ("auc", f"auc({ROWS})"), ("gauc", f"gauc({ROWS}, [7] * 4)"):
        with tempfile.TemporaryDirectory() as empty:
            seconds = in_new_process(code.format(call), NUMBA_CACHE_DIR=empty)
        print(f"With an empty cache, the import and a first `{name}` take {duration(seconds)}.")


def main(words):
    def wanted(work):
        return not words or any(word in work for word in words)

    rows = *clicks(10 * MILLION), np.random.default_rng(2).random(10 * MILLION, np.float32)
    heading()
    for work, (ours, peers) in cases(*rows):
        if wanted(work):
            # Peers keep float32 input in float32, which limits how well they can agree.
            race(work, ours, peers, tolerance=1e-6 if "`auc`" in work else 1e-9, least=9)
    print()
    if wanted("memory"):
        print_memory(*rows)
    if wanted("cache"):
        print_first_calls()


if __name__ == "__main__":
    main(sys.argv[1:])
