"""Stream generated rows through one BucketedAUC, and record time, peak memory and bounds."""

import argparse
import resource
import sys
import time

import numpy as np
from harness import duration

from aucplug import BucketedAUC

BATCH_ROWS = 1 << 18
CLICK_RATE = 0.05
# For uniform u the score is u**4 / 4, and is also the chance of a click. Clicks then have density
# 5 u**4, and the other rows the distribution (u - u**5 / 20) / 0.95, whose product integrates to:
POPULATION_AUC = (5 / 6 - 1 / 40) / (1 - CLICK_RATE)


def batches(rows):
    """New random rows in every batch."""
    rng = np.random.Generator(np.random.SFC64(0))
    for start in range(0, rows, BATCH_ROWS):
        uniform, chance = rng.random((2, min(BATCH_ROWS, rows - start)), np.float32)
        scores = np.square(np.square(uniform, out=uniform), out=uniform) / 4
        yield chance < scores, scores


def peak_megabytes():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak * (1 if sys.platform == "darwin" else 1024) / 1e6


def main(rows):
    BucketedAUC(1024).update(*next(batches(BATCH_ROWS))).bounds()  # loads the kernels
    metric, in_metric, before = BucketedAUC(), 0.0, peak_megabytes()
    began = time.perf_counter()
    for labels, scores in batches(rows):
        start = time.perf_counter()
        metric.update(labels, scores)
        in_metric += time.perf_counter() - start
    value, (low, high), table = metric.compute(), metric.bounds(), metric.table()
    in_all = time.perf_counter() - began

    if table.negatives.sum() + table.positives.sum() != rows:
        raise AssertionError("the buckets do not hold every row")
    noise = 5 * 0.5 / (CLICK_RATE * rows) ** 0.5  # five times the most a standard error can be
    if not low - noise <= POPULATION_AUC <= high + noise:
        raise AssertionError(f"the bounds {low} and {high} are far from {POPULATION_AUC}")
    cells = {
        "Rows": f"{rows:,}",
        "In `update`": f"{duration(in_metric)} ({in_metric / rows * 1e9:.1f} ns a row)",
        "With generation": duration(in_all),
        "Peak process memory": f"{peak_megabytes():.0f} MB ({before:.0f} MB after one batch)",
        "AUC": f"{value:.9f}",
        "Bounds": f"{low:.9f} to {high:.9f}",
    }
    for line in (cells, ["---"] * len(cells), cells.values()):
        print("| " + " | ".join(line) + " |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="?", type=float, default=1e10, help="default: 1e10")
    main(int(parser.parse_args().rows))
