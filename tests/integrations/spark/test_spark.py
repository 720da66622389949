"""aucplug_spark on real local Spark, in one session."""

import math
import os
import shutil
import sys

import numpy as np
import pytest
from pyspark import TaskContext
from pyspark.ml.classification import LogisticRegression
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.functions import array_to_vector
from pyspark.ml.tuning import CrossValidator, CrossValidatorModel, TrainValidationSplit
from pyspark.sql import SparkSession, functions
from sklearn.metrics import roc_auc_score

import aucplug
from aucplug import (
    AUC,
    GAUC,
    MRR,
    BucketedAUC,
    CalibrationRatio,
    InputError,
    LogLoss,
    PerColumn,
    ReservoirAUC,
    SumMetric,
)
from aucplug.distributed import sizing
from aucplug_spark import MetricEvaluator, aggregate, evaluate
from tests.core.distributed.clicks import assert_same_table, click_log, gauc_of

pytestmark = pytest.mark.skipif(
    not (shutil.which("java") or os.environ.get("JAVA_HOME")),
    reason="Spark needs Java 17, and neither `java` nor JAVA_HOME was found",
)

COLUMNS = {"label": "click", "score": "p"}
LOG = click_log()
EXACT = roc_auc_score(LOG["click"], LOG["p"])


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setattr(sizing, "_FEWEST_RANGE_ROWS", 100)
        settings = {
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.sql.shuffle.partitions": "5",
            "spark.sql.execution.arrow.maxRecordsPerBatch": "700",
            "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        }
        # Two threads, and two attempts at each task.
        with SparkSession.builder.master("local[2,2]").config(map=settings).getOrCreate() as spark:
            yield spark


@pytest.fixture(scope="module")
def frame(spark, tmp_path_factory):
    """Each user's rows lie in two partitions, and one more is empty."""
    path = str(tmp_path_factory.mktemp("log") / "log.parquet")
    LOG.to_parquet(path, coerce_timestamps="us")
    return spark.read.parquet(path).repartition(3, "click").cache()


def vectors(*elements):
    return array_to_vector(functions.array(*elements))


def test_exact_auc(frame):
    assert frame.select(functions.spark_partition_id()).distinct().count() < 3
    assert evaluate(frame, AUC(), **COLUMNS) == aucplug.auc(LOG["click"], LOG["p"])


def test_weights_pos_label_and_odd_column_names(frame):
    renamed = frame.selectExpr("if(click = 1, 'yes', 'no') `a.b`", "p `c``d`", "struct(w) key")
    value = evaluate(renamed, AUC(pos_label="yes"), label="a.b", score="c`d", sample_weight="key.w")
    expected = roc_auc_score(LOG["click"], LOG["p"], sample_weight=LOG["w"])
    assert value == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("group_id", ["user", ["name", "day"]])
def test_gauc(frame, group_id):
    value = evaluate(frame, GAUC(), **COLUMNS, group_id=group_id)
    assert value == pytest.approx(gauc_of(LOG, group_id), abs=1e-12)


@pytest.mark.parametrize("collation", ["UTF8_LCASE", "UNICODE_CI_AI_RTRIM"])
def test_collated_ids_and_labels_group_as_in_spark(frame, collation):
    other = "upper({})" if collation == "UTF8_LCASE" else "concat(translate({}, 'éy', 'EY'), ' ')"
    columns = {"name": "name", "click": "if(click = 1, 'yes', 'no')"}
    columns["parity"] = "if(user % 2 = 0, 'day', 'may')"
    spelled = frame.selectExpr(
        "p",
        *(
            f"collate(if(w > 1, {other.format(column)}, {column}), '{collation}') {name}"
            for name, column in columns.items()
        ),
    )
    assert spelled.groupBy("name").count().count() == 60
    table = evaluate(spelled, [GAUC(pos_label="yes")], **COLUMNS, group_id="name", by="parity")
    expected = [gauc_of(rows, "name") for _, rows in LOG.groupby(LOG["user"] % 2)]
    assert table["value"] == pytest.approx(expected, abs=1e-12)
    with pytest.raises(InputError, match="collated strings inside"):
        evaluate(spelled.selectExpr("array(click) click", "p"), PerColumn(AUC()), **COLUMNS)


def test_a_pair_of_logits_is_refused_and_the_cure_is_right(frame):
    logits = frame.coalesce(1).withColumn("p", functions.array("w", frame["w"] + frame["p"]))
    with pytest.raises(InputError, match="element 1 minus element 0"):
        evaluate(logits, BucketedAUC(), **COLUMNS)
    cured = logits.selectExpr("click", "round(p[1] - p[0], 9) p")
    assert evaluate(cured, BucketedAUC(), **COLUMNS) == pytest.approx(EXACT, abs=1e-12)


def test_the_table_and_a_metric_of_the_users_own(frame):
    class Brier(SumMetric):  # local, as in a notebook, so plain pickle cannot name it
        def terms(self, rows):
            return [(rows.scores - rows.labels) ** 2]

    log = LOG.assign(q=LOG["p"] / (1 + LOG["w"]), slot=LOG["slot"].astype("Int64").replace(2, None))
    scored = frame.withColumns(
        {"q": frame["p"] / (1 + frame["w"]), "slot": functions.expr("nullif(slot, 2)")}
    ).withColumn("p", vectors(1 - frame["p"], frame["p"]))
    metrics = [AUC(), GAUC(), MRR(), LogLoss(), Brier()]
    keywords = {"label": "click", "score": ["q", "p"], "group_id": "name", "by": "slot"}
    found = evaluate(scored, metrics, **keywords, level=0.95)
    assert_same_table(found, aucplug.evaluate(log, metrics, **keywords, level=0.95))
    expected = np.mean((LOG["p"] - LOG["click"]) ** 2)
    assert evaluate(frame, Brier(), **COLUMNS) == pytest.approx(expected, abs=1e-12)


def test_a_search_follows_a_loss_downward(frame):
    data = VectorAssembler(inputCols=["p"], outputCol="features").transform(frame.coalesce(1))
    model = LogisticRegression(labelCol="click", maxIter=2, elasticNetParam=1)
    search = TrainValidationSplit(
        estimator=model,
        estimatorParamMaps=[{model.regParam: 100}, {model.regParam: 0}],
        evaluator=MetricEvaluator(LogLoss(), labelCol="click"),
        seed=0,
    ).fit(data)
    assert search.validationMetrics[0] == pytest.approx(math.log(2), abs=0.01)
    assert search.bestModel.getRegParam() == 0
    with pytest.raises(InputError, match="without from_logits"):
        MetricEvaluator(LogLoss(from_logits=True), labelCol="click").evaluate(
            search.transform(data)
        )
    with pytest.raises(InputError, match="neither high nor low"):
        MetricEvaluator(CalibrationRatio()).isLargerBetter()


def test_aggregate_gives_bounds(frame):
    low, high = aggregate(frame, BucketedAUC(64), **COLUMNS).bounds()
    assert (low, high) == BucketedAUC(64).update(LOG["click"], LOG["p"]).bounds()
    assert low < EXACT < high


def test_a_seed_fixes_a_reservoirs_sample(spark):
    rows = spark.range(9000, numPartitions=18).selectExpr("id % 2 click", "id p")
    first, second = (aggregate(rows, ReservoirAUC(300), **COLUMNS) for _ in range(2))
    assert first.compute() == second.compute() == pytest.approx(0.5, abs=4 * first.stderr())


def test_an_empty_name_means_no_column_as_in_spark(frame):
    evaluator = MetricEvaluator(BucketedAUC(), labelCol="click", scoreCol="p", weightCol="")
    assert evaluator.evaluate(frame) == pytest.approx(EXACT, abs=1e-12)


def test_no_rows(frame):
    with pytest.warns(aucplug.UndefinedMetricWarning, match="no rows"):
        assert math.isnan(evaluate(frame.limit(0), AUC(), **COLUMNS))
    with pytest.raises(aucplug.UndefinedMetricError, match="no rows"):
        MetricEvaluator(BucketedAUC(), labelCol="click", scoreCol="p").evaluate(frame.limit(0))


def test_a_vector_gives_the_score_of_pos_label(frame):
    scored = frame.withColumn("p", vectors(1 - frame["p"], frame["p"]))
    assert evaluate(scored, BucketedAUC(pos_label=0), **COLUMNS) == pytest.approx(EXACT, abs=1e-12)


def test_per_column_on_a_vector_and_on_lists_of_columns(frame):
    scored = frame.withColumn("both", vectors(frame["p"], frame["w"]))
    expected = (EXACT + roc_auc_score(LOG["click"], LOG["w"])) / 2
    value = evaluate(scored, PerColumn(AUC()), label=["click", "click"], score="both")
    assert value == pytest.approx(expected, abs=1e-12)
    value = evaluate(frame, PerColumn(BucketedAUC()), label=["click", "click"], score=["p", "w"])
    assert value == pytest.approx(expected, abs=1e-12)


def test_cross_validator_chooses_saves_and_loads(frame, tmp_path):
    data = VectorAssembler(inputCols=["p"], outputCol="features").transform(
        frame.withColumn("fold", (frame["w"] > 0.7).cast("int")).coalesce(1)
    )
    model = LogisticRegression(labelCol="click", maxIter=2, elasticNetParam=1)
    search = CrossValidator(
        estimator=model,
        estimatorParamMaps=[{model.regParam: 100}, {model.regParam: 0}],
        evaluator=MetricEvaluator(GAUC(), labelCol="click", groupCol="user"),
        numFolds=2,
        foldCol="fold",
    ).fit(data)
    expected = np.mean([gauc_of(fold, "user") for _, fold in LOG.groupby(LOG["w"] > 0.7)])
    assert search.avgMetrics == pytest.approx([0.5, expected], abs=1e-12)
    assert search.bestModel.getRegParam() == 0
    search.save(str(tmp_path / "search"))
    evaluator = CrossValidatorModel.load(str(tmp_path / "search")).getEvaluator()
    assert evaluator.getMetric().specification == "GAUC()"
    assert evaluator.getOrDefault("groupCol") == ["user"]
    changed = evaluator.copy({evaluator.metric: GAUC("uniform")})
    assert changed.getMetric().weighting == "uniform"


def test_a_retried_task_counts_once(frame, tmp_path):
    def fail_once(batches):
        yield from batches
        if TaskContext.get().attemptNumber() == 0:
            (tmp_path / "failed").touch()
            raise OSError("planted")

    flaky = frame.coalesce(1).mapInArrow(fail_once, frame.schema)
    merged = aggregate(flaky, BucketedAUC(), **COLUMNS)
    assert (tmp_path / "failed").exists()
    assert merged.table().positives.sum() == LOG["click"].sum()


def test_a_long_partition_is_read_in_chunks(spark):
    rows = spark.range(2_200_000, numPartitions=1).selectExpr("id % 2 click", "id p")
    # The k-th of n positives outscores k negatives.
    assert evaluate(rows, AUC(), **COLUMNS) == (1_100_000 + 1) / (2 * 1_100_000)


def test_a_null_id_gives_the_cores_error(frame):
    spoiled = frame.coalesce(1).selectExpr("click", "p", "if(w > 5, null, user) user")
    with pytest.raises(InputError, match=r"^group_id is NaN or missing at row \d+.*'user'\)$"):
        evaluate(spoiled, GAUC(), **COLUMNS, group_id="user")


def test_a_vector_of_three_classes_is_refused(frame):
    with pytest.raises(InputError, match="vectors of size 3, not 2"):
        evaluate(
            frame.coalesce(1).withColumn("p", vectors("p", "p", "p")), BucketedAUC(), **COLUMNS
        )


def test_bad_arguments(frame):
    with pytest.raises(InputError, match="needs group_id"):
        evaluate(frame, GAUC(), **COLUMNS)
    with pytest.raises(InputError, match=r"pass a pyspark\.sql DataFrame"):
        evaluate(LOG, AUC(), **COLUMNS)
    with pytest.raises(InputError, match="pass an aucplug metric"):
        MetricEvaluator("areaUnderROC")
