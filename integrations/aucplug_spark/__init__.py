"""Any aucplug metric on a Spark DataFrame, and as a `pyspark.ml` Evaluator."""

from aucplug import needs_extra

with needs_extra("spark"):
    from aucplug_spark.evaluator import MetricEvaluator
    from aucplug_spark.frames import aggregate, evaluate

__all__ = ["MetricEvaluator", "aggregate", "evaluate"]
