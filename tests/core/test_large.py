"""Inputs large enough for the threaded, partitioned and sorting paths, and for memory limits."""

import sys
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from scipy.stats import rankdata
from sklearn.metrics import average_precision_score, roc_auc_score

import aucplug
from aucplug import AUC, GAUC, BucketedAUC, PrecisionWarning
from aucplug.kernels import grouping, threads

ROWS = 320_000
RNG = np.random.default_rng(0)
LABELS = RNG.random(ROWS) < 0.3
SIGNAL = RNG.standard_normal(ROWS) + LABELS
WEIGHTS = RNG.integers(0, 4, ROWS)
SCORES = {
    "float64": SIGNAL,
    "float32": SIGNAL.astype(np.float32),
    "heavy ties": SIGNAL.round(),
    "all tied": np.zeros(ROWS),
    "sorted": np.sort(SIGNAL),
    "reversed": np.sort(SIGNAL)[::-1],
    "last bits, wide range": np.where(RNG.random(ROWS) < 0.9, 1 + SIGNAL * 1e-13, SIGNAL * 1e9),
}
SKEWED = np.minimum(RNG.zipf(1.3, ROWS), 10**6)
IDS = {
    "skewed": SKEWED,
    "together": np.sort(SKEWED) * 0x1E3779B97F4A7C15,
    "together but for one row": np.append(np.arange(ROWS - 1) // 50, 0),
    "one giant group": np.zeros(ROWS, int),
    "high bits only": RNG.integers(0, 2**14, ROWS) << 50,
    "nearly all single rows": RNG.integers(0, 20 * ROWS, ROWS),
}


@pytest.fixture(autouse=True, params=[1, 5])
def cores(request, monkeypatch):
    """One thread, and an odd number of them, whatever the machine has."""
    monkeypatch.setattr(threads.os, "sched_getaffinity", lambda _: range(request.param), False)
    monkeypatch.setattr(threads, "ROWS_PER_THREAD", 20_000)
    monkeypatch.setattr(grouping, "_ROUND_ROWS", 100_000 * request.param)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)


def rank_sum_gauc(labels, scores, ids, repeats):
    """Whole weights are repeated rows, for which mid-ranks give each group's AUC."""
    frame = pd.DataFrame({"y": labels, "s": scores, "g": ids}).loc[np.arange(ROWS).repeat(repeats)]
    frame["rank"] = frame.groupby("g")["s"].rank().to_numpy() * frame["y"].to_numpy()
    groups = frame.groupby("g").agg(n=("y", "size"), p=("y", "sum"), ranks=("rank", "sum"))
    n, p, ranks = groups.query("0 < p < n").T.to_numpy()
    return np.average((ranks - p * (p + 1) / 2) / (p * (n - p)), weights=n)


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize("scores", SCORES.values(), ids=SCORES)
def test_auc_matches_scikit_learn(scores, weights):
    expected = roc_auc_score(LABELS, scores, sample_weight=weights)
    assert aucplug.auc(LABELS, scores, sample_weight=weights) == pytest.approx(expected, abs=1e-13)
    low, high = BucketedAUC().update(LABELS, scores, sample_weight=weights).bounds()
    assert low - 1e-15 <= expected <= high + 1e-15


@pytest.mark.parametrize("kind", ["float16", "bfloat16", "int8", "int64", "bool"])
def test_scores_of_other_types(kind):
    scores = torch.tensor(9 * SIGNAL * (SIGNAL > -1)).to(getattr(torch, kind))
    for extreme in [scores[0], -np.inf] if scores.is_floating_point() else [scores[0]]:
        scores[0] = extreme
        plain = scores.double().numpy()
        for weights in None, WEIGHTS.astype(np.float32):
            expected = aucplug.auc(LABELS, plain, sample_weight=weights)
            assert aucplug.auc(LABELS, scores, sample_weight=weights) == expected
    expected = pytest.approx(roc_auc_score(LABELS, plain.clip(-999)), abs=1e-13)
    column = plain.astype(kind.replace("bfloat16", "float32"))
    assert [aucplug.auc(LABELS, column), AUC().update(LABELS, column).compute()] == [expected] * 2


def test_long_narrow_columns_are_checked_as_any_other():
    half, weights = SIGNAL.astype(np.float16), WEIGHTS.astype(np.float32)
    with pytest.warns(aucplug.UndefinedMetricWarning, match="negative class has zero total"):
        assert np.isnan(aucplug.auc(LABELS, half, sample_weight=weights * LABELS))
    with pytest.raises(aucplug.InputError, match="unequal lengths"):
        aucplug.auc(LABELS, half[1:])
    half[-1], weights[-2] = np.nan, np.inf
    with pytest.raises(aucplug.InputError, match=f"y_score is NaN or missing at row {ROWS - 1}"):
        aucplug.auc(LABELS, half)
    with pytest.raises(aucplug.InputError, match=f"infinite .inf. at row {ROWS - 2}"):
        aucplug.auc(LABELS, SIGNAL, sample_weight=weights)


def test_weighted_auc_of_a_rare_class_takes_six_bytes_a_row():
    rng = np.random.default_rng(0)
    scores, weights = rng.random((2, 3_000_000), np.float32)
    labels = rng.random(len(scores)) < 0.1
    aucplug.auc(labels, scores, sample_weight=weights)  # loads the kernels
    tracemalloc.start()
    aucplug.auc(labels, scores, sample_weight=weights)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak <= 6 * len(scores)


@pytest.mark.parametrize("max_fpr", [1e-7, 0.1, 0.999, 1])
def test_max_fpr_matches_scikit_learn(max_fpr):
    labels, scores, weights = LABELS[:5000], SIGNAL[:5000].round(1), WEIGHTS[:5000]
    expected = roc_auc_score(labels, scores, sample_weight=weights, max_fpr=max_fpr)
    value = aucplug.auc(labels, scores, sample_weight=weights, max_fpr=max_fpr)
    assert value == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize("ids", IDS.values(), ids=IDS)
def test_gauc_matches_rank_sums(ids, weights):
    scores = SIGNAL.round(2).astype(np.float32)
    expected = rank_sum_gauc(LABELS, scores, ids, 1 if weights is None else weights)
    value = aucplug.gauc(LABELS, scores, ids, sample_weight=weights)
    bound = GAUC().bind(LABELS, group_id=ids, sample_weight=weights)
    assert [value, bound(scores), 1 - bound(-scores)] == pytest.approx([expected] * 3, abs=1e-13)


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
def test_gauc_in_pieces_is_the_same_to_the_last_bit(weights, monkeypatch):
    monkeypatch.setattr(sys.modules[GAUC.__module__], "_FEWEST_FOR_PIECES", 1)
    monkeypatch.setattr(threads, "_CHUNK_ROWS", 30_000)
    assert len(grouping.whole_runs(IDS["together"])) > 5
    for ids in *IDS.values(), IDS["together"].astype(str):
        whole = GAUC("pairs").update(LABELS, SIGNAL, ids, sample_weight=weights).compute()
        assert aucplug.gauc(LABELS, SIGNAL, ids, weighting="pairs", sample_weight=weights) == whole


def test_many_string_ids_in_many_batches():
    ids = IDS["nearly all single rows"] % 150_000
    names = pa.array([f"user-{number}" for number in ids.tolist()])
    metric = GAUC()
    for part in threads.spans(ROWS, 300):
        metric.update(LABELS[part], SIGNAL[part], names[part])
    expected = pytest.approx(rank_sum_gauc(LABELS, SIGNAL, ids, 1), abs=1e-13)
    assert metric.compute() == expected
    assert aucplug.gauc(LABELS, SIGNAL, names) == expected
    assert aucplug.gauc(LABELS, SIGNAL, pl.Series(names)) == expected


@pytest.mark.parametrize("weight", [0.1, 1e-300, 1e250])
def test_equal_weights_of_any_size_change_nothing(weight):
    scores, weights = SCORES["heavy ties"], np.full(ROWS, weight)
    for metric, ids in (AUC(), None), (BucketedAUC(), None), (GAUC("uniform"), SKEWED):
        expected = metric.bind(LABELS, group_id=ids)(scores)
        value = metric.update(LABELS, scores, ids, sample_weight=weights).compute()
        assert value == pytest.approx(expected, abs=1e-14)


def sigmoid(logits):
    return 1 / (1 + np.exp(-logits))


SCALES = {
    "near 0": lambda z: sigmoid(z - 11.5),
    "near 1": lambda z: sigmoid(z + 12),
    "near both": lambda z: sigmoid(5 * z),
    "logits": lambda z: 8 * z,
    "narrow": lambda z: 0.5 + 1e-6 * z,
    "offset": lambda z: 1e9 + z,
}


@pytest.mark.parametrize("scale", SCALES.values(), ids=SCALES)
def test_buckets_need_no_score_range(scale):
    scores = scale(SIGNAL)
    exact, whole = aucplug.auc(LABELS, scores), BucketedAUC().update(LABELS, scores)
    low, high = whole.bounds()
    assert abs(whole.compute() - exact) < 1e-6
    assert exact - 1e-4 < low <= exact <= high < exact + 1e-4
    merged = BucketedAUC()
    for rows in np.array_split(scores.argsort()[::-1], 7):
        merged.merge(BucketedAUC().update(LABELS[rows], scores[rows]))
    assert (merged.compute(), merged.bounds()) == (whole.compute(), (low, high))


def test_wide_bounds_are_never_silent():
    scores = SCORES["last bits, wide range"]
    metric = BucketedAUC(256).update(LABELS, scores)
    with pytest.warns(PrecisionWarning, match="raise max_buckets"):
        metric.compute()
    assert metric.bounds()[0] <= aucplug.auc(LABELS, scores) <= metric.bounds()[1]


def test_neighbouring_floats_stay_apart_while_they_fit():
    assert BucketedAUC().update([0, 1], [0.5, np.nextafter(0.5, 1)]).bounds() == (1, 1)


def test_counts_are_right_past_a_hundred_billion_rows():
    labels, scores = LABELS[:1000], SIGNAL[:1000]
    metric = BucketedAUC().update(labels, scores)
    for _ in range(27):
        metric.merge(metric)
    assert "134,217,728,000 rows" in repr(metric)
    assert metric.compute() == pytest.approx(roc_auc_score(labels, scores), abs=1e-15)


def memory_of(metric, ids, repeats):
    """Bytes held after all updates, the peak until then, and the peak of compute."""
    scores = SCORES["float32"]
    metric.fresh().update(LABELS, scores, ids).compute()  # loads the kernels
    tracemalloc.start()
    for part in threads.spans(ROWS, 80) * repeats:
        metric.update(LABELS[part], scores[part], None if ids is None else ids[part])
    held, update_peak = tracemalloc.get_traced_memory()
    tracemalloc.reset_peak()
    metric.compute()
    compute_peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return held, update_peak, compute_peak


@pytest.mark.parametrize(
    ("kind", "ids", "bytes_per_row"),
    [
        (AUC, None, 5),
        (GAUC, IDS["high bits only"], 13),
        (GAUC, pa.array([f"user-{number:030}" for number in SKEWED.tolist()]), 13),
    ],
)
def test_memory_per_row(kind, ids, bytes_per_row):
    held, _, peak = memory_of(kind(), ids, repeats=6)
    assert held <= bytes_per_row * 6 * ROWS
    assert peak <= 3 * bytes_per_row * 6 * ROWS


def test_bucketed_memory_is_fixed():
    assert max(memory_of(BucketedAUC(), None, repeats=6)) < 16e6


@pytest.mark.parametrize(
    "scores",
    [
        *SCORES.values(),
        np.where(abs(SIGNAL) > 2, SIGNAL * np.inf, SIGNAL),
        np.where(~LABELS & (abs(SIGNAL) > 2), SIGNAL * np.inf, SIGNAL),
    ],
    ids=[*SCORES, "infinite", "only negatives infinite"],
)
def test_weighted_outline_has_the_curves_of_the_whole_table(scores):
    rows = slice(None, None, 10)
    labels, scores = LABELS[rows] & (np.arange(ROWS // 10) % 3 == 0), scores[rows]
    weights = np.where(np.arange(len(labels)) % 7, WEIGHTS[rows], 0)
    table = aucplug.AUC().update(labels, scores, sample_weight=weights).table()
    ranks = rankdata(scores)  # scikit-learn takes no infinite score
    expected = {
        aucplug.AveragePrecision(): average_precision_score(labels, ranks, sample_weight=weights),
        aucplug.AUC(max_fpr=0.1): roc_auc_score(labels, ranks, sample_weight=weights, max_fpr=0.1),
        aucplug.KS(): table.ks(),
        aucplug.TopAUC(0.5): table.top_auc(0.5),
        aucplug.RecallAtFPR(0.1): table.recall_at_fpr(0.1),
        aucplug.RecallAtPrecision(0.1): table.recall_at_precision(0.1),
    }
    for metric, value in expected.items():
        found = metric.update(labels, scores, sample_weight=weights).compute()
        assert found == pytest.approx(value, abs=1e-12), metric
