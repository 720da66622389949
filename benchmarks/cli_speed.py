"""`aucplug score` on 10M rows of Parquet beside the scripts it replaces, as whole processes."""

import compileall
import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from harness import best_time, clicks, duration, heading, race, rows_argument, users

import aucplug

ROWS = rows_argument(10_000_000)

PANDAS_SCRIPT = """
import sys
import pandas as pd
from sklearn.metrics import roc_auc_score
frame = pd.read_parquet(sys.argv[1], columns=["y", "s"])
print(roc_auc_score(frame["y"], frame["s"]))
"""

# The query of peers.polars_gauc, without that module's other imports.
POLARS_SCRIPT = """
import sys
import polars as pl
n, p = pl.col("n"), pl.col("p").cast(pl.Float64)
ranks = (pl.col("s").rank().cast(pl.Float64) * pl.col("y")).sum()
groups = pl.scan_parquet(sys.argv[1]).group_by("g").agg(n=pl.len(), p=pl.col("y").sum(), r=ranks)
auc = (pl.col("r") - p * (p + 1) / 2) / (p * (n - p))
print(groups.filter(p > 0, p < n).select((auc * n).sum() / n.sum()).collect().item())
"""


def python(*arguments):
    output = subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.PIPE)
    return json.loads(output.stdout)


def score(path, metric, *options):
    command = "-m", "aucplug", "score", path, "--label", "y", "--score", "s", "--json"
    return python(*command, *options)["scores"]["s"][metric]


def main():
    # As installing does, and as the peers have had done.
    compileall.compile_dir(Path(aucplug.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "predictions.parquet"))
        labels, scores = clicks(ROWS)
        pq.write_table(pa.table({"y": labels, "s": scores, "g": users(ROWS)}), path)
        auc, gauc = partial(score, path, "auc"), partial(score, path, "gauc", "--group", "g")
        heading()
        race(
            f"`aucplug score --no-intervals`, {ROWS:,} rows of Parquet",
            partial(auc, "--no-intervals"),
            {"pandas and scikit-learn script": partial(python, "-c", PANDAS_SCRIPT, path)},
            target=3,
            least=2,
        )
        race(
            "the same with `--group`: AUC and GAUC",
            partial(gauc, "--no-intervals"),
            {"Polars script, GAUC alone": partial(python, "-c", POLARS_SCRIPT, path)},
            target=2,
        )
        times = [duration(best_time(call, least=2)[1]) for call in (auc, gauc)]
        print(f"\nWith intervals: {times[0]} for AUC, and {times[1]} for AUC and GAUC.")


if __name__ == "__main__":
    main()
