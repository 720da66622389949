"""Each kind of metric gives one machine's value, or is refused with the way round."""

import numpy as np
import pytest
from scipy.stats import ks_2samp
from sklearn.metrics import average_precision_score, roc_auc_score

from aucplug import (
    AUC,
    GAUC,
    KS,
    MRR,
    NDCG,
    XAUC,
    AveragePrecision,
    BucketedAUC,
    BucketedGAUC,
    Gini,
    GroupedXAUC,
    InputError,
    LogLoss,
    MetricSet,
    PartialAUC,
    PerColumn,
    RecallAtFPR,
    RecallAtPrecision,
    ReservoirAUC,
    TopAUC,
    UndefinedMetricError,
    Window,
)
from aucplug.distributed import aggregate, evaluate, shuffles, sizing
from tests.core.distributed.engine import of_partitions, spread

METRICS = [
    AUC(),
    AUC(max_fpr=0.2),
    AveragePrecision(),
    KS(),
    PartialAUC(0.7, 0.9),
    BucketedAUC(),
    ReservoirAUC(),
    GAUC(),
    NDCG(3),
    BucketedGAUC(),
    Gini(),
    RecallAtFPR(0.3),
    RecallAtPrecision(0.55),
    MRR(),
    XAUC(),
    GroupedXAUC(),
]
METRICS += [PerColumn(metric, "weighted") for metric in METRICS]


@pytest.fixture(autouse=True)
def small_ranges(monkeypatch):
    monkeypatch.setattr(sizing, "_FEWEST_RANGE_ROWS", 1)
    monkeypatch.setattr(sizing, "_ONE_IN", 4)


def rows_for(metric, seed, rows=400):
    rng = np.random.default_rng(seed)
    shape = (rows, 3) if metric.multi_column else rows
    labels = rng.integers(0, 2, shape)
    scores = rng.normal(labels * rng.uniform(-3, 3)).round(seed % 3)
    return {
        "y_true": labels,
        "y_score": np.where(rng.random(shape) < 0.03, np.copysign(np.inf, scores), scores),
        "group_id": rng.integers(0, 20, rows) if metric.needs_groups else None,
        "sample_weight": rng.choice([0, 0.01, 1, 7], rows) if seed % 2 else None,
    }


@pytest.mark.parametrize("metric", METRICS, ids=lambda metric: metric.name)
def test_the_value_is_one_machines(metric):
    for seed in range(6):
        rows = rows_for(metric, seed)
        expected = metric.fresh().update(**rows).compute()
        assert evaluate(spread(seed=seed, **rows), metric) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("tasks", [None, ["click", "buy"]])
@pytest.mark.parametrize("segmented", [False, True])
@pytest.mark.parametrize(
    "listed", [[AUC(), KS(), GAUC(), NDCG(3), TopAUC(0.9)], [AUC(), GAUC()], []]
)
def test_a_metric_set_gives_its_dict_from_one_shuffle(tasks, segmented, listed):
    metrics = MetricSet([*listed, BucketedAUC(), LogLoss()], tasks, ignore_label=-1)
    rng, count = np.random.default_rng(0), 900
    shape = (count, 2) if tasks else count
    labels, segments = (
        rng.integers(-1, 2, shape),
        rng.choice(["10", "9", "BR"], count, p=[0.8, 0.1, 0.1]),
    )
    labels.reshape(count, -1)[segments == "BR", -1] = -1  # a segment that one task lacks
    rows = {
        "y_true": labels,
        "y_score": rng.random(shape).round(2),
        "sample_weight": rng.random(shape),
    }
    rows |= {"group_id": rng.integers(0, 9, count), "segment": segments if segmented else None}
    expected, engine = metrics.fresh().update(**rows).compute(), spread(**rows)
    found = evaluate(engine, metrics)
    assert list(found) == list(expected)
    assert found == pytest.approx(expected, abs=1e-12)
    assert engine.shuffles == bool(listed)
    with pytest.raises(UndefinedMetricError, match="no rows"):
        evaluate(spread(y_true=[], y_score=[], group_id=[]), metrics, strict=True)


def test_against_scikit_learn_and_scipy():
    rng = np.random.default_rng(0)
    classes, weights = rng.integers(0, 3, 900), rng.random(900)
    scores = rng.dirichlet(np.ones(3), 900) + np.eye(3)[classes] * 0.2
    scores /= 1.2
    y, s = classes == 0, scores[:, 0].round(2)
    value = evaluate(spread(y_true=y, y_score=s, sample_weight=weights), AveragePrecision())
    assert value == pytest.approx(average_precision_score(y, s, sample_weight=weights), abs=1e-12)
    value = evaluate(spread(y_true=y, y_score=s), KS())
    assert value == pytest.approx(ks_2samp(s[y], s[~y]).statistic, abs=1e-12)
    names = np.array(["x", "y", "z"])
    for average in ("macro", "weighted"):
        metric = PerColumn(AUC(), average, classes=names)
        expected = roc_auc_score(classes, scores, multi_class="ovr", average=average)
        value = evaluate(spread(y_true=names[classes], y_score=scores), metric)
        assert value == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("seed", range(10))
def test_a_perfect_ranking_is_exactly_one_and_its_reverse_zero(seed):
    scores, weights = np.random.default_rng(seed).random((2, 300))
    for expected, labels in ((1, scores > 0.4), (0, scores < 0.4)):
        engine = spread(y_true=labels, y_score=scores, sample_weight=weights)
        assert evaluate(engine, AUC()) == expected


@pytest.mark.parametrize("inner", [AUC(), BucketedAUC()])
def test_columns_must_agree_across_partitions(inner):
    two, three = ({"y_true": np.arange(k), "y_score": np.eye(k)} for k in (2, 3))
    with pytest.raises(InputError, match=r"y_score has \d columns.*across partitions"):
        evaluate(of_partitions(two, three), PerColumn(inner))
    with pytest.raises(UndefinedMetricError, match="in column 2"):
        evaluate(of_partitions(three | {"y_true": [0, 1, 1]}), PerColumn(inner), strict=True)
    with pytest.raises(UndefinedMetricError, match="no rows"):
        evaluate(spread(y_true=[], y_score=[]), PerColumn(inner), strict=True)


def test_what_cannot_be_spread_is_refused(monkeypatch):
    engine = spread(y_true=[1, 0, 1, 0], y_score=[4, 3, 2, 1])
    assert evaluate(engine, TopAUC(0.75)) == 0.5
    monkeypatch.setattr(sizing, "MOST_WHOLE_ROWS", 3)
    with pytest.raises(InputError, match=r"TopAUC.*at most 3 rows.*random sample"):
        evaluate(engine, TopAUC(0.75))
    assert [*map(shuffles, (TopAUC(0.75), BucketedAUC(), PerColumn(AUC())))] == [False, False, True]
    for call in (evaluate, aggregate):
        with pytest.raises(InputError, match=r"Window.*filter the frame"):
            call(engine, Window(BucketedAUC(), rows=2))
    with pytest.raises(InputError, match="keeps every row"):
        aggregate(engine, PerColumn(AUC()))


def test_a_reservoir_states_its_error_even_if_partitions_are_alike():
    rng = np.random.default_rng(0)
    y = rng.random(2000) < 0.3
    rows = {"y_true": y, "y_score": rng.normal(y)}
    engine = of_partitions(*[rows] * 8)
    states = [aggregate(engine, ReservoirAUC(200, seed)) for seed in range(150)]
    errors = np.array([state.compute() for state in states]) - AUC().update(**rows).compute()
    stated = np.mean([state.stderr() for state in states])
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(stated, rel=0.15)
    assert evaluate(engine, ReservoirAUC(200, 5)) == states[5].compute()
    assert aggregate(of_partitions(rows), ReservoirAUC(200, 5)).seed == 5
