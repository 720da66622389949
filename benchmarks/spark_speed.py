"""Exact AUC on Spark `local[2]` against MLlib's evaluator, both reading the same Parquet files."""

import argparse
import os
import sys
import tempfile
import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from harness import clicks, heading, report, timed
from pyspark.ml.evaluation import BinaryClassificationEvaluator
from pyspark.sql import SparkSession

import aucplug
import aucplug_spark

FILES = 8


def local_spark():
    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    settings = {
        "spark.driver.memory": "6g",  # for MLlib, which sorts every row as a JVM object
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    return SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()


def main(rows):
    labels, scores = clicks(rows, dtype=np.float64)  # MLlib takes doubles only
    with tempfile.TemporaryDirectory() as folder, local_spark() as spark:
        for file in range(FILES):
            table = pa.table({"click": labels[file::FILES], "p": scores[file::FILES]})
            pq.write_table(table, f"{folder}/{file}.parquet")
        frame = spark.read.parquet(folder)
        value, our_time = timed(
            lambda: aucplug_spark.evaluate(frame, aucplug.AUC(), label="click", score="p"), least=2
        )
        mllib = BinaryClassificationEvaluator(labelCol="click", rawPredictionCol="p", numBins=0)
        mllib.evaluate(frame.sample(0.05))  # a full run to warm the JVM would take too long
        start = time.perf_counter()
        theirs = mllib.evaluate(frame)
        their_time = time.perf_counter() - start
    if value != aucplug.auc(labels, scores) or abs(value - theirs) > 1e-9:
        raise AssertionError(f"aucplug gives {value}, MLlib gives {theirs}")
    heading()
    work = f"Spark `local[2]`, exact AUC, {rows:,} rows of Parquet"
    report(work, our_time, "MLlib's evaluator, `numBins=0`", their_time)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="?", type=float, default=1e7, help="default: 1e7")
    main(int(parser.parse_args().rows))
