"""Writes columns in each format that the command line reads."""

import gzip
import json
from itertools import compress
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests import oracle

ROLES = "--label y --score s --group g --no-intervals"
FORMATS = ["csv", "tsv", "jsonl", "parquet"]


def assert_right(result, columns):
    y, s, g = columns["y"], columns["s"], columns["g"]
    (entry,) = result["scores"].values()
    assert result["rows"] == len(y)
    assert entry == pytest.approx({"auc": oracle.auc(y, s), "gauc": oracle.gauc(y, s, g)})


def csv_text(columns, separator=","):
    rows = [columns, *zip(*columns.values(), strict=True)]
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def part(columns, rows):
    return {name: values[rows] for name, values in columns.items()}


def chosen(columns, keep):
    return {name: [*compress(values, keep)] for name, values in columns.items()}


def write(name, columns):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    if ".parquet" in name:
        pq.write_table(pa.table(columns), path)
    elif ".arrow" in name:
        pl.DataFrame(columns).write_ipc(path)  # with views for strings
    elif ".jsonl" in name:
        rows = zip(*columns.values(), strict=True)
        path.write_text(
            "".join(json.dumps(dict(zip(columns, r, strict=True))) + "\n" for r in rows)
        )
    else:
        path.write_text(csv_text(columns, "\t" if ".tsv" in name else ","), encoding="utf-8")
    if name.endswith(".zst"):
        path.write_bytes(pa.compress(path.read_bytes(), "zstd", asbytes=True))
    if name.endswith(".gz"):
        path.write_bytes(gzip.compress(path.read_bytes()))
    return name
