"""How the long calls scale with OMP_NUM_THREADS, in turn. Needs only NumPy and Numba."""

import os
from functools import partial

import numpy as np
from harness import clicks, duration, in_turn, rows_argument, users

import aucplug
from aucplug import AUC, GAUC, MRR, NDCG, LogLoss

COUNTS = 1, 2, 4, 8


def on_threads(count, call):
    os.environ["OMP_NUM_THREADS"] = str(count)
    return call()


def main(rows):
    (y, s), g = clicks(rows), users(rows)
    frame = {"y": y, "s": s, "g": g, "day": np.arange(rows) % 200}
    five = [AUC(), GAUC(), LogLoss(), NDCG(10), MRR()]
    table = partial(aucplug.evaluate, frame, five, label="y", score="s", group_id="g")
    calls = {
        "`auc`": partial(aucplug.auc, y, s),
        "`gauc`": partial(aucplug.gauc, y, s, g),
        "`evaluate`, five metrics": lambda: table()["value"],
        "The same by 200 slices": lambda: table(by="day")["value"],
    }
    print(f"| {rows:,} rows, on threads |", *(f"{count} |" for count in COUNTS))
    print("|---" * (len(COUNTS) + 1) + "|")
    for work, call in calls.items():
        values, times = in_turn([partial(on_threads, count, call) for count in COUNTS], least=5)
        np.testing.assert_allclose(values, [values[0]] * len(COUNTS), rtol=0, atol=1e-14)
        print(f"| {work} |", *(f"{duration(time)} |" for time in times), flush=True)


if __name__ == "__main__":
    main(rows_argument(10_000_000))
