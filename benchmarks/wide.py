"""The core on data that it was not tuned to, at three sizes, as ratios to the fastest peer.

Usage: wide.py [ROWS...]
"""

import contextlib
import io
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from harness import clicks, race, users
from peers import auc_peers, gauc_peers, polars_gauc

import aucplug


def ungrouped(rows):
    labels, scores = clicks(rows, 0.2, seed=7)
    weights = np.random.default_rng(8).exponential(size=rows)
    data = {
        "0.5% positive": clicks(rows, 0.005, seed=7),
        "90% positive": clicks(rows, 0.9, seed=7),
        "100 distinct scores": (labels, scores.round(2)),
        "all scores tied": (labels, np.full_like(scores, 0.5)),
        "sorted scores": (labels, np.sort(scores)),
        "reversed scores": (labels, np.sort(scores)[::-1].copy()),
        "float64": clicks(rows, 0.2, np.float64, seed=7),
        "float32, weighted": (labels, scores, weights),
        "float64, weighted": (*clicks(rows, 0.2, np.float64, seed=7), weights),
    }
    for name, (y, s, *w) in data.items():
        w = w[0] if w else None
        ours = lambda y=y, s=s, w=w: aucplug.auc(y, s, sample_weight=w)  # noqa: E731
        yield f"`auc`, {name}", ours, auc_peers(y, s, w)
    half = scores.astype(np.float16)
    yield "`auc`, float16", lambda: aucplug.auc(labels, half), auc_peers(labels, half.astype("f4"))
    peers = auc_peers(labels, scores)
    for name, wrap in {"pandas": pd.Series, "Polars": pl.Series, "Arrow": pa.array}.items():
        columns = wrap(labels), wrap(scores)
        yield f"`auc`, {name} columns", lambda columns=columns: aucplug.auc(*columns), peers
    for kind in aucplug.AUC, aucplug.BucketedAUC:
        yield f"`{kind.__name__}`", lambda k=kind: k().update(labels, scores).compute(), peers


def grouped(rows):
    rng = np.random.default_rng(9)
    labels, scores = clicks(rows, 0.3, seed=7)
    ids = users(rows, seed=9)
    texts = np.array([f"user-{number % 10**9}" for number in ids.tolist()], dtype=object)
    kinds = {
        "Zipf-sized groups": rng.zipf(1.3, rows),
        "one giant group": np.zeros(rows, np.int64),
        "groups of 1,000": rng.integers(0, max(rows // 1000, 2), rows),
        "groups of one row, bar one": np.append(rng.permutation(rows - 50), np.full(50, -1)),
        "ids that differ in high bits": rng.integers(0, rows // 30, rows) << 44,
        "pandas string ids": pd.Series(texts, dtype="str"),
        "pandas categorical ids": pd.Series(texts, dtype="category"),
        "Polars string ids": pl.Series(texts),
        "Polars categorical ids": pl.Series(texts, dtype=pl.Categorical),
    }
    for name, column in kinds.items():
        ours = lambda column=column: aucplug.gauc(labels, scores, column)  # noqa: E731
        yield f"`gauc`, {name}", ours, gauc_peers(labels, scores, column)
    # Polars cannot use Python objects as they are, so here it converts them too.
    peer = {"Polars": lambda: polars_gauc(pl.DataFrame({"y": labels, "s": scores, "g": texts}))}
    yield "`gauc`, Python string ids", lambda: aucplug.gauc(labels, scores, texts), peer
    ours = lambda: aucplug.GAUC().update(labels, scores, ids).compute()  # noqa: E731
    yield "`GAUC`", ours, gauc_peers(labels, scores, ids)
    slots = rng.integers(0, 20, rows)
    ours = lambda: aucplug.BucketedGAUC().update(labels, scores, slots).compute()  # noqa: E731
    yield "`BucketedGAUC`, 20 groups", ours, gauc_peers(labels, scores, slots)


def main(sizes):
    ratios = {}
    for rows in sizes:
        for cases in ungrouped, grouped:
            for work, ours, peers in cases(rows):
                with contextlib.redirect_stdout(io.StringIO()) as line:
                    ratio = race(work, ours, peers, tolerance=1e-4, seconds=0.1, least=2)
                print(f"{rows:,}", line.getvalue(), end="", file=sys.stderr)
                ratios.setdefault(work, []).append(f"{ratio:.1f}×")
    print("| Work |", *(f"{rows:,} rows |" for rows in sizes))
    print("|---" * (len(sizes) + 1) + "|")
    for work, cells in ratios.items():
        print("|", " | ".join([work, *cells]), "|")


if __name__ == "__main__":
    main([int(rows) for rows in sys.argv[1:]] or [1000, 100_000, 10_000_000])
