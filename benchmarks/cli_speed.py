"""`aucplug score` with eight metrics beside a Polars script, as whole processes, and its memory."""

import compileall
import inspect
import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import evaluate_speed
import polars as pl
from harness import clicks, duration, heading, race, rows_argument, timed, users

import aucplug

ROWS = rows_argument(10_000_000)
EIGHT = ["auc", "gauc", "log_loss", "normalized_entropy", "calibration_ratio"]
EIGHT += ["ndcg@10", "mrr", "recall@10"]
FORMATS = {"Parquet": "parquet", "CSV": "csv", "JSON Lines": "ndjson"}

# The peer of evaluate_speed.py, without that module's other imports.
QUERIES = evaluate_speed.polars_losses, evaluate_speed.polars_grouped, evaluate_speed.polars_eight
POLARS_SCRIPT = f"""
import sys, numpy as np, polars as pl, rapidstats
Y, S = pl.col("y"), pl.col("s")
{"".join(map(inspect.getsource, QUERIES))}
print(polars_eight(getattr(pl, "read_" + sys.argv[1])(sys.argv[2]), []).tolist())
"""

# A child's peak starts from its parent's size, so a small process stands between.
PEAK_SCRIPT = """
import resource, subprocess, sys
subprocess.run([sys.executable, *sys.argv[1:]], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (sys.platform == "darwin" or 1024))
"""


def python(*arguments):
    return json.loads(subprocess.check_output([sys.executable, *arguments]))


def command(path, *options):
    return "-m", "aucplug", "score", path, "--label=y", "--score=s", "--group=g", "--json", *options


def eight(path, *options):
    entry = python(*command(path, *(f"--metric={key}" for key in EIGHT), *options))["scores"]["s"]
    return [entry[key] for key in EIGHT]


def peak_bytes(path):
    return python("-c", PEAK_SCRIPT, *command(path, "--metric=gauc", "--no-intervals"))


def main():
    # As installing does, and as the peers have had done.
    compileall.compile_dir(Path(aucplug.__file__).parent, quiet=1)
    labels, scores = clicks(ROWS)
    frame, memory = pl.DataFrame({"y": labels, "s": scores, "g": users(ROWS)}), []
    heading()
    with tempfile.TemporaryDirectory() as folder:
        for name, kind in FORMATS.items():
            path, small = str(Path(folder, kind)), str(Path(folder, "small"))
            getattr(frame, f"write_{kind}")(path)
            race(
                f"`aucplug score --no-intervals`, eight metrics, {ROWS:,} rows of {name}",
                partial(eight, path, "--no-intervals"),
                {"Polars script": partial(python, "-c", POLARS_SCRIPT, kind, path)},
                tolerance=1e-4,  # Polars gives tied rows their mean rank
                least=2,
            )
            getattr(frame.head(1000), f"write_{kind}")(small)
            memory.append(f"{(peak_bytes(path) - peak_bytes(small)) / ROWS:.0f} for {name}")
        seconds = timed(partial(eight, str(Path(folder, "parquet"))), least=1)[1]
    print(f"\nParquet with intervals, the default: {duration(seconds)}.")
    print(f"Exact GAUC, peak bytes a row beyond start-up: {', '.join(memory)}.")


if __name__ == "__main__":
    main()
