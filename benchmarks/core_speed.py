"""`auc` and `gauc` beside their fastest peers."""

import subprocess
import sys

import numpy as np
import pyarrow as pa
import torch
from harness import best_time, clicks, duration, heading, race, users
from peers import auc_peers, gauc_peers
from torchmetrics.classification import BinaryAUROC

import aucplug

MILLION = 1_000_000


def race_auc(work, labels, scores, target, weights=None):
    peers = auc_peers(labels, scores, weights)
    # Peers keep float32 input in float32, which limits how well they can agree.
    race(work, lambda: aucplug.auc(labels, scores, sample_weight=weights), peers, target, 1e-6)


def race_gauc(work, labels, scores, ids, target):
    race(work, lambda: aucplug.gauc(labels, scores, ids), gauc_peers(labels, scores, ids), target)


def in_new_process(code):
    return lambda: float(subprocess.check_output([sys.executable, "-c", code]))


def race_start_up():
    rows = "[1, 0, 1, 0], [0.9, 0.1, 0.2, 0.7]"
    ours = in_new_process(f"import aucplug; print(aucplug.gauc({rows}, [7] * 4))")
    peer = in_new_process(f"import sklearn.metrics as m; print(m.roc_auc_score({rows}))")
    race("New process: import, then a first `gauc`", ours, {"scikit-learn": peer}, 1)


def race_single_rows():
    labels, scores = clicks(5000)
    rows = list(zip(labels[:, None], scores[:, None], strict=True))
    tensors = [(torch.tensor(score), torch.tensor(label)) for label, score in rows]

    def fed(metric, batches):
        for batch in batches:
            metric.update(*batch)
        return float(metric.compute())

    peers = {"`BinaryAUROC`": lambda: fed(BinaryAUROC(), tensors)}
    race("`AUC`, 5,000 updates of one row", lambda: fed(aucplug.AUC(), rows), peers, 2, 1e-6)


def main():
    heading()
    labels, scores = clicks(10 * MILLION)
    race_auc("`auc`, 10M float32, 5% positive", labels, scores, 20)
    race_auc("`auc`, 10M float64, 50% positive", *clicks(10 * MILLION, 0.5, np.float64), 8)
    race_auc("`auc`, 100k float32", *clicks(100_000), 5)
    race_auc("`auc`, 1,000 rows", *clicks(1000), 2)
    weights = np.random.default_rng(2).random(len(labels), np.float32)
    race_auc("`auc`, 10M float32, weighted", labels, scores, 4, weights)

    ids = users(len(labels))
    race_gauc("`gauc`, 10M rows, 330k skewed 64-bit ids, shuffled", labels, scores, ids, 10)
    race_gauc("the same, each group's rows together", labels, scores, np.sort(ids) * 3, 30)
    few = labels[: 2 * MILLION], scores[: 2 * MILLION]
    names = pa.array([f"user-{number % 10**9}" for number in users(2 * MILLION).tolist()])
    race_gauc("`gauc`, 2M rows, Arrow string ids", *few, names, 2)
    race_gauc("`gauc`, 2M rows, 20 groups", *few, users(2 * MILLION, 20), 4)
    race_single_rows()
    race_start_up()

    ours = best_time(lambda: aucplug.auc(labels, scores))[1]
    sort = best_time(lambda: np.sort(scores))[1]
    print(f"\n`auc` on 10M float32 takes {ours / sort:.2f}× one `np.sort` (target: at most 1.25×).")
    usual = auc_peers(labels, scores, slow_too=True)["scikit-learn"]
    value, seconds = best_time(usual, least=1)
    assert abs(value - aucplug.auc(labels, scores)) < 1e-9
    print(f"scikit-learn takes {duration(seconds)} there, {seconds / ours:.0f}× as long.")


if __name__ == "__main__":
    main()
