"""`aucplug score` on 10M rows in each format beside the scripts it replaces, as whole processes."""

import compileall
import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from harness import best_time, clicks, duration, heading, race, rows_argument, users

import aucplug

ROWS = rows_argument(10_000_000)

PANDAS_SCRIPT = """
import sys
import pandas as pd
from sklearn.metrics import roc_auc_score
frame = pd.{}
print(roc_auc_score(frame["y"], frame["s"]))
"""

# The query of peers.polars_gauc, without that module's other imports.
POLARS_SCRIPT = """
import sys
import polars as pl
n, p = pl.col("n"), pl.col("p").cast(pl.Float64)
ranks = (pl.col("s").rank().cast(pl.Float64) * pl.col("y")).sum()
groups = pl.{}(sys.argv[1]).group_by("g").agg(n=pl.len(), p=pl.col("y").sum(), r=ranks)
auc = (pl.col("r") - p * (p + 1) / 2) / (p * (n - p))
print(groups.filter(p > 0, p < n).select((auc * n).sum() / n.sum()).collect().item())
"""


def python(*arguments):
    output = subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.PIPE)
    return json.loads(output.stdout)


def score(path, metric, *options):
    command = "-m", "aucplug", "score", path, "--label", "y", "--score", "s", "--json"
    return python(*command, *options)["scores"]["s"][metric]


def write_parquet(frame, path):
    pq.write_table(pa.table({name: frame[name].to_numpy() for name in frame.columns}), path)


# How each format is written, how pandas and Polars read it, and the target for AUC alone.
FORMATS = {
    "Parquet": (write_parquet, 'read_parquet(sys.argv[1], columns=["y", "s"])', "scan_parquet", 3),
    "CSV": (pl.DataFrame.write_csv, 'read_csv(sys.argv[1], usecols=["y", "s"])', "scan_csv", 2),
    "JSON Lines": (
        pl.DataFrame.write_ndjson,
        "read_json(sys.argv[1], lines=True)",
        "scan_ndjson",
        2,
    ),
}


def main():
    # As installing does, and as the peers have had done.
    compileall.compile_dir(Path(aucplug.__file__).parent, quiet=1)
    labels, scores = clicks(ROWS)
    frame = pl.DataFrame({"y": labels, "s": scores, "g": users(ROWS)})
    heading()
    with tempfile.TemporaryDirectory() as folder:
        for name, (write, pandas_reader, polars_reader, target) in FORMATS.items():
            path = str(Path(folder, name))
            write(frame, path)
            pandas = partial(python, "-c", PANDAS_SCRIPT.format(pandas_reader), path)
            polars = partial(python, "-c", POLARS_SCRIPT.format(polars_reader), path)
            race(
                f"`aucplug score --no-intervals`, {ROWS:,} rows of {name}",
                partial(score, path, "auc", "--no-intervals"),
                {"pandas and scikit-learn script": pandas},
                target,
                least=2,
            )
            race(
                "the same with `--group`: AUC and GAUC",
                partial(score, path, "gauc", "--group", "g", "--no-intervals"),
                {"Polars script, GAUC alone": polars},
            )
        path = str(Path(folder, "Parquet"))
        calls = partial(score, path, "auc"), partial(score, path, "gauc", "--group", "g")
        times = [duration(best_time(call, least=2)[1]) for call in calls]
        print(f"\nParquet with intervals: {times[0]} for AUC, and {times[1]} for AUC and GAUC.")


if __name__ == "__main__":
    main()
