"""The shared plan, with no engine but `engine.Engine`."""

import itertools
import math
import os
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import aucplug
from aucplug import AUC, GAUC, BucketedAUC, GroupIds, InputError
from aucplug.distributed import aggregate, by_score, evaluate, sizing
from aucplug.distributed.cells import part_of
from aucplug.inputs.batch import check_batch
from tests import oracle
from tests.core.distributed.engine import Engine, of_partitions, spread


@pytest.fixture(autouse=True)
def small_ranges(monkeypatch):
    monkeypatch.setattr(sizing, "_FEWEST_RANGE_ROWS", 1)


def awkward_rows(seed, rows=90):
    rng = np.random.default_rng(seed)
    pool = np.array([-np.inf, np.inf, -0.0, 0.0, 1.0, *rng.normal(size=rng.choice([1, 8, 200]))])
    labels = np.append([0, 1], rng.random(rows - 2) < rng.uniform(0.1, 0.9))
    weights = np.append([1, 1], rng.choice([0, 1e-9, 0.3, 1, 1e9], rows - 2))
    return labels, rng.choice(pool, rows).astype(rng.choice(["f4", "f8"])), weights


def clicks(rows, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.integers(0, 2, rows)
    return labels, rng.normal(size=rows) + labels, rng.exponential(size=rows)


@pytest.mark.parametrize("seed", range(30))
def test_exact_auc_under_any_partitions_and_cuts(seed, monkeypatch):
    monkeypatch.setattr(sizing, "_ONE_IN", [1, 5, 64][seed % 3])
    y, s, w = awkward_rows(seed)
    layout = {"count": 1 + seed % 6, "seed": seed, "parts": [1, 2, 7, 100][seed % 4]}
    assert evaluate(spread(**layout, y_true=y, y_score=s), AUC()) == oracle.auc(y, s)
    weighted = evaluate(spread(**layout, y_true=y, y_score=s, sample_weight=w), AUC())
    assert weighted == pytest.approx(oracle.auc(y, s, w), abs=1e-12)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("max_fpr", [0.01, 0.3])
def test_max_fpr(max_fpr, weighted):
    y, s, w = clicks(5000)
    s, w = s.round(2), w if weighted else None
    value = evaluate(spread(y_true=y, y_score=s, sample_weight=w), AUC(max_fpr=max_fpr))
    assert value == pytest.approx(roc_auc_score(y, s, sample_weight=w, max_fpr=max_fpr), abs=1e-12)


@pytest.mark.parametrize("crowd", ["one score", "narrow spike", "light rows"])
def test_crowded_scores_spread_evenly(crowd):
    y, s, w = clicks(200_000)
    crowded = np.random.default_rng(1).random(len(s)) < 0.5
    if crowd == "light rows":
        w[s < 0.5] = 1e-12
    else:
        s[crowded] = 0.25 + (crowd == "narrow spike") * s[crowded] * 1e-12
    engine = spread(parts=20, y_true=y, y_score=s, sample_weight=w)
    assert evaluate(engine, AUC()) == pytest.approx(roc_auc_score(y, s, sample_weight=w), abs=1e-12)
    assert max(engine.received.values()) < 0.09 * (s.nbytes + w.nbytes)
    assert engine.returned < 10_000


def test_ranges_stay_small_when_the_engine_has_few_parts(monkeypatch):
    monkeypatch.setattr(by_score, "_MOST_RANGE_ROWS", 2000)
    monkeypatch.setattr(sizing, "_SAMPLE_SIZE", 300)
    y, s, _ = clicks(40_000)
    order = s.argsort()  # each partition's sample then covers its own scores only
    engine = spread(parts=2, y_true=y[order], y_score=s[order])
    assert evaluate(engine, AUC()) == pytest.approx(roc_auc_score(y, s), abs=1e-14)
    assert len(engine.received) >= 20
    assert max(engine.received.values()) < s.nbytes / 8


def test_pair_counts_past_64_bits():
    y, s, _ = awkward_rows(3)
    blocks = enumerate(by_score.split(check_batch(y, s), np.array([-0.5, 0.0, 1.0])))
    ranges = [next(by_score.finish([AUC()], n, [block], weighted=False)) for n, block in blocks]
    times = 3_000_000_019  # repeating every row leaves the AUC as it is
    repeated = [by_score.Range(n, totals * times, inner * times**2) for n, totals, inner in ranges]
    assert Fraction(int(y.sum()) * times) * int((1 - y).sum()) * times > 2**64
    assert by_score.value(AUC(), repeated, weighted=False) == oracle.auc(y, s)


def test_rows_that_differ_on_each_reading_give_the_value_of_one_reading():
    readings, seeds = [], itertools.count()

    def read():
        seed = next(seeds)
        y, s, _ = clicks(3000 + 500 * seed, seed)
        readings.append((y, s + seed))
        return [{"y_true": y[i::3], "y_score": s[i::3] + seed} for i in range(3)]

    value = evaluate(Engine(read), AUC())
    assert value == pytest.approx(roc_auc_score(*readings[-1]), abs=1e-14)


def test_partitions_may_differ_in_type():
    engine = of_partitions(
        {"y_true": [True, False], "y_score": np.float32([0.1, 0.1])},
        {"y_true": [0.0, 1.0], "y_score": np.float64([0.1, 0.1])},
    )
    scores = [float(np.float32(0.1))] * 2 + [0.1] * 2
    assert evaluate(engine, AUC()) == oracle.auc([1, 0, 0, 1], scores)


IDS = {
    "neighbours past 2**53": lambda codes: codes + (2**63 - 100),
    "unsigned": lambda codes: codes.astype(np.uint64) + np.uint64(2**63 - 5),
    "text": lambda codes: np.array([f"é{'x' * code}" for code in codes], object),
    "bytes": lambda codes: np.array([b"\0" * code for code in codes], object),
    "dates": lambda codes: codes.astype("datetime64[D]"),
    "composite": lambda codes: GroupIds([codes % 3, (codes // 3).astype(str)]),
}


@pytest.mark.parametrize("kind", IDS)
@pytest.mark.parametrize("weighting", ["impressions", "positives", "uniform", "pairs"])
def test_gauc(kind, weighting):
    y, s, w = awkward_rows(5, 200)
    codes = np.random.default_rng(0).integers(0, 25, len(y))
    for weights in (None, w):
        engine = spread(y_true=y, y_score=s, group_id=IDS[kind](codes), sample_weight=weights)
        expected = oracle.gauc(y, s, codes, weights, weighting)
        assert evaluate(engine, GAUC(weighting)) == pytest.approx(expected, abs=1e-12)
        assert len(engine.received) > 3


@pytest.mark.parametrize(
    "kinds", [("i1", "u8"), ("f8", "i8"), ("M8[D]", "M8[ns]"), ("m8[D]", "m8[ms]")]
)
def test_one_id_in_two_types_is_one_group(kinds):
    ids = np.arange(40).astype(kinds[0])
    engine = of_partitions(
        {"y_true": np.ones(40), "y_score": np.arange(40), "group_id": ids},
        {"y_true": np.zeros(40), "y_score": np.full(40, 9.5), "group_id": ids.astype(kinds[1])},
    )
    assert evaluate(engine, GAUC()) == 0.75


def test_parts_are_even_and_the_same_in_another_process():
    for ids in (np.arange(8000) << 32, np.arange(8000).astype(str)):
        assert np.bincount(part_of(GroupIds(ids), 8)).min() > 850
    code = (
        "import aucplug, aucplug.distributed.cells as g;"
        "print(g.part_of(aucplug.GroupIds([*'abcdefgh']), 1000).tolist())"
    )
    environment = os.environ | {"PYTHONHASHSEED": "12345"}
    theirs = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert theirs.strip() == str(part_of(GroupIds([*"abcdefgh"]), 1000).tolist())


def test_bucketed_state_equals_one_machines():
    y, s, _ = clicks(20_000)
    specification = BucketedAUC(512).update([1, 0], [-50, 50])  # its rows must not count
    merged = aggregate(spread(9, y_true=y, y_score=s), specification)
    assert merged.bounds() == BucketedAUC(512).update(y, s).bounds()
    assert merged.bounds()[0] < roc_auc_score(y, s) < merged.bounds()[1]
    assert specification.compute() == 0
    with pytest.warns(aucplug.PrecisionWarning):
        evaluate(spread(y_true=y, y_score=s), BucketedAUC(4))


def partition(metric, y, s, **more):
    groups = {"group_id": np.zeros(len(y), int)} if metric.needs_groups else {}
    return {"y_true": y, "y_score": s} | groups | more


KINDS = pytest.mark.parametrize("kind", [AUC, BucketedAUC, GAUC])


@KINDS
def test_pos_label(kind):
    metric = kind(pos_label="buy")
    parts = partition(metric, ["buy", "buy"], [3, 1]), partition(metric, ["no", "no"], [2, 0])
    assert evaluate(of_partitions(*parts), metric) == 0.75


@KINDS
@pytest.mark.parametrize(("pos_label", "labels"), [(None, [1, 0, -1]), ("a", ["a", "b", "c"])])
def test_a_third_label_on_another_partition(kind, pos_label, labels):
    metric = kind(pos_label=pos_label)
    for other in range(6):  # whether or not the two partitions' groups share a part
        ids = {"group_id": [other, other]} if metric.needs_groups else {}
        parts = partition(metric, labels[:2], [1, 2]), partition(metric, labels[::2], [3, 4], **ids)
        with pytest.raises(InputError, match=r"third value.*across partitions"):
            evaluate(of_partitions(*parts), metric)


@pytest.mark.parametrize("other", "0123")
def test_ids_of_two_kinds_on_two_partitions(other):
    parts = [partition(GAUC(), [1, 0], [1, 2], group_id=[i, i]) for i in (0, other)]
    with pytest.raises(InputError, match="group_id mixes"):
        evaluate(of_partitions(*parts), GAUC())


@KINDS
@pytest.mark.parametrize("row", [64, 65])  # in the sample, and not
def test_bad_input_names_its_partition_and_row(kind, row):
    y, s, _ = clicks(100)
    bad = np.where(np.arange(100) == row, np.nan, s)
    with pytest.raises(InputError, match=f"y_score is NaN or missing at row {row}.*partition 1"):
        evaluate(of_partitions(partition(kind(), y, s), partition(kind(), y, bad)), kind())


@pytest.mark.parametrize("metric", [AUC(), AUC(max_fpr=0.5), BucketedAUC(), GAUC()])
@pytest.mark.parametrize(
    ("y", "more"), [([], {}), ([1] * 200, {}), ([0, 1] * 100, {"sample_weight": [1, 0] * 100})]
)
def test_undefined_for_the_reason_one_machine_gives(metric, y, more):
    rows = partition(metric, y, np.arange(len(y)), **more)
    with pytest.raises(aucplug.UndefinedMetricError) as expected:
        metric.fresh().update(**rows).compute(strict=True)
    with pytest.raises(aucplug.UndefinedMetricError) as raised:
        evaluate(spread(**rows), metric, strict=True)
    assert str(raised.value) == str(expected.value)
    with pytest.warns(aucplug.UndefinedMetricWarning):
        assert math.isnan(evaluate(spread(**rows), metric))


def test_refusals():
    plain = spread(y_true=[1, 0], y_score=[1, 0])
    with pytest.raises(InputError, match="GAUC needs group_id"):
        evaluate(plain, GAUC())
    with pytest.raises(InputError, match="AUC takes no group_id"):
        evaluate(spread(y_true=[], y_score=[], group_id=[]), AUC())
    with pytest.raises(InputError, match="pass an aucplug metric"):
        evaluate(plain, AUC)
    with pytest.raises(InputError, match=r"keeps every row.*call evaluate"):
        aggregate(plain, AUC())
