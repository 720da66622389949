"""Tune a Spark model by per-student GAUC, then score it exactly and in fixed memory."""

import os
import sys

from insteval import load
from pyspark.ml.classification import LogisticRegression
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.tuning import TrainValidationSplit
from pyspark.sql import SparkSession

from aucplug import AUC, GAUC, BucketedAUC, LogLoss
from aucplug_spark import MetricEvaluator, aggregate, evaluate

os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
settings = {
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.execution.arrow.pyspark.enabled": "true",
}
with SparkSession.builder.master("local[2]").config(map=settings).getOrCreate() as spark:
    spark.sparkContext.setLogLevel("ERROR")
    train, valid = (
        VectorAssembler(inputCols=list(features), outputCol="features").transform(
            spark.createDataFrame(features.assign(label=liked, student=student)).localCheckpoint()
        )
        for features, liked, student in load()
    )
    model = LogisticRegression(maxIter=5, elasticNetParam=1)
    search = TrainValidationSplit(
        estimator=model,
        estimatorParamMaps=[{model.regParam: penalty} for penalty in (0.001, 0.2)],
        evaluator=MetricEvaluator(GAUC(), groupCol="student"),
        seed=0,
    ).fit(train)
    print("GAUC of each candidate:", [round(value, 4) for value in search.validationMetrics])

    scored = search.transform(valid).cache()
    columns = {"label": "label", "score": "probability"}
    print(evaluate(scored, [AUC(), GAUC(), LogLoss()], **columns, group_id="student"))
    low, high = aggregate(scored, BucketedAUC(1024), **columns).bounds()
    print(f"1,024 buckets put the AUC between {low:.6f} and {high:.6f}")
