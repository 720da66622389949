"""Writes columns in each format that the command line reads."""

import gzip
import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq


def csv_text(columns, separator=","):
    rows = [columns, *zip(*columns.values(), strict=True)]
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def part(columns, rows):
    return {name: values[rows] for name, values in columns.items()}


def write(name, columns):
    path = Path(name)
    if ".parquet" in name:
        pq.write_table(pa.table(columns), path)
    elif ".jsonl" in name:
        rows = zip(*columns.values(), strict=True)
        path.write_text(
            "".join(json.dumps(dict(zip(columns, r, strict=True))) + "\n" for r in rows)
        )
    else:
        path.write_text(csv_text(columns, "\t" if ".tsv" in name else ","), encoding="utf-8")
    if name.endswith(".gz"):
        path.write_bytes(gzip.compress(path.read_bytes()))
    return name
