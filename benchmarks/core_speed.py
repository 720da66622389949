"""`auc` and `gauc` beside their fastest peers."""

import numpy as np
import pyarrow as pa
from harness import best_time, clicks, duration, heading, race, users
from peers import auc_peers, gauc_peers

import aucplug

MILLION = 1_000_000


def race_auc(work, labels, scores, target, weights=None):
    peers = auc_peers(labels, scores, weights)
    # Peers keep float32 input in float32, which limits how well they can agree.
    race(work, lambda: aucplug.auc(labels, scores, sample_weight=weights), peers, target, 1e-6)


def race_gauc(work, labels, scores, ids, target):
    race(work, lambda: aucplug.gauc(labels, scores, ids), gauc_peers(labels, scores, ids), target)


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

    ours = best_time(lambda: aucplug.auc(labels, scores))[1]
    sort = best_time(lambda: np.sort(scores))[1]
    print(f"\n`auc` on 10M float32 takes {ours / sort:.2f}× one `np.sort` (target: at most 1.25×).")
    usual = auc_peers(labels, scores, slow_too=True)["scikit-learn"]
    value, seconds = best_time(usual, least=1)
    assert abs(value - aucplug.auc(labels, scores)) < 1e-9
    print(f"scikit-learn takes {duration(seconds)} there, {seconds / ours:.0f}× as long.")


if __name__ == "__main__":
    main()
