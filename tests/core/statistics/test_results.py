"""What users read: printed lines, slices, and plain words where there is no interval."""

import math

import numpy as np
import pandas as pd
import polars as pl
import pytest

import aucplug
from aucplug import AUC, GAUC, KS, InputError, LogLoss, UndefinedMetricWarning

Y, OLD, NEW = [1, 1, 0, 0] * 50, [4, 2, 3, 1] * 50, [4, 3, 3, 1] * 50
NORMAL = {"method": "normal"}


def test_results_print_one_line():
    # Each class's placements are 0.75 ± 0.25, so the variance is 2 * 0.25² / 99.
    assert (
        str(aucplug.auc_interval(Y, OLD, **NORMAL)) == "AUC 0.7500 (95% interval 0.6804 to 0.8196)"
    )
    assert str(aucplug.compare_auc(Y, OLD, NEW, **NORMAL)) == (
        "AUC 0.7500 -> 0.8750: better, +0.1250 (95% interval +0.0902 to +0.1598, p < 0.0001)"
    )
    assert aucplug.compare_auc(Y, NEW, OLD).verdict == "worse"


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: aucplug.auc_interval([], []), "no rows"),
        (lambda: aucplug.gauc_interval([], [], []), "no rows"),
        (lambda: aucplug.auc_interval([1, 1], [1, 2]), "one class"),
        (lambda: aucplug.auc_interval([1, 0], [1, 2], sample_weight=[0, 1]), "zero total weight"),
        (lambda: aucplug.auc_interval([1, 0, 0], [2, 1, 3]), "only one positive row"),
        (lambda: aucplug.auc_interval(Y, OLD, group_id=[7] * 200), "only one group"),
        (lambda: aucplug.compare_gauc(Y, OLD, NEW, [7] * 200), "only one group"),
        (lambda: aucplug.interval(LogLoss(), [0, 0], [0.1, 0.2]), "no positive row"),
        (lambda: aucplug.interval(LogLoss(), Y, [0.5] * 200), "zero variance"),
        (lambda: aucplug.interval(LogLoss(), Y, Y, sample_weight=[0] * 200), "any weight"),
        (lambda: aucplug.interval(KS(), [1, 1], [1, 2]), "one class"),
        (lambda: aucplug.gauc_interval(Y, OLD, Y), "no group has both classes"),
        (lambda: aucplug.auc_interval(Y, Y, **NORMAL), "zero variance"),
        (lambda: aucplug.auc_interval(Y, [3] * 200, **NORMAL), "zero variance"),
        (lambda: aucplug.compare_auc(Y, [3] * 200, Y, **NORMAL), "zero variance"),
        (lambda: aucplug.gauc_interval(Y, OLD, np.arange(200) // 4, **NORMAL), "zero variance"),
    ],
)
def test_a_missing_interval_is_explained(call, words):
    with pytest.warns(UndefinedMetricWarning, match=words):
        result = call()
    assert math.isnan(result.low) and math.isnan(result.high)
    assert words in str(result)
    assert getattr(result, "verdict", "too little data") == "too little data"


def test_equal_rankings_do_not_differ():
    result = aucplug.compare_auc(Y, OLD, np.exp(OLD))
    assert (result.difference, result.p_value) == (0, 1)
    assert -0.02 < result.low == -result.high < 0
    assert result.verdict == "not distinguishable"


def test_a_perfect_score_gets_clopper_and_pearsons_interval():
    y = np.arange(50_000) < 500
    result = aucplug.auc_interval(y, y)
    assert (result.stderr, result.high, result.note) == (0, 1, "")
    assert result.low == pytest.approx(0.025 ** (1 / 500), abs=1e-9)
    assert aucplug.compare_auc(y, np.zeros(len(y)), y).verdict == "better"


def test_a_few_groups_give_no_verdict():
    result = aucplug.compare_auc(Y, OLD, NEW, group_id=np.arange(200) % 7, **NORMAL)
    assert result.low > 0 and result.verdict == "too little data"
    assert "only 7 groups" in str(result)


def test_an_interval_stays_inside_the_possible():
    assert aucplug.auc_interval([0, 0, 0, 1, 0, 1, 1, 1], range(8), **NORMAL).high == 1
    assert aucplug.interval(LogLoss(), [0, 1] * 2, [0, 1, 0.5, 0.001]).low == 0


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: aucplug.auc_interval(Y, OLD, level=95), "level is 95"),
        (lambda: aucplug.compare_by_slice(Y, OLD, NEW, Y, weighting="uniform"), "metric='gauc'"),
        (lambda: aucplug.compare_auc(Y, OLD, NEW[1:]), "candidate"),
        (lambda: aucplug.compare_auc(Y, [np.nan] * 200, NEW), "baseline is NaN"),
        (lambda: aucplug.gauc_interval(Y, OLD, None), "needs group_id"),
        (lambda: aucplug.gauc_interval(Y, OLD, Y, weighting="rows"), "weighting"),
        (lambda: aucplug.compare_by_slice(Y, OLD, NEW, Y, metric="ks"), "metric is 'ks'"),
        (lambda: aucplug.compare_by_slice(Y, OLD, NEW, Y, metric="gauc"), "needs group_id"),
        (lambda: aucplug.auc_interval(Y, OLD, method="beta"), "method is 'beta'"),
        (lambda: aucplug.interval("auc", Y, OLD), "pass a metric"),
        (lambda: aucplug.interval(KS(), Y, OLD, resamples=1), "resamples is 1"),
        (lambda: aucplug.interval(LogLoss(), Y, OLD), "from_logits"),
        (lambda: aucplug.interval(AUC(), Y, OLD, cluster_id=[1]), "cluster_id have unequal"),
        (lambda: aucplug.interval(AUC(), Y, OLD, cluster_id=[None] * 200), "cluster_id is NaN"),
        (lambda: aucplug.interval(GAUC(), Y, OLD, cluster_id=Y), "needs group_id"),
        (lambda: aucplug.interval(AUC(), Y, np.array([OLD, NEW])), "200 columns"),
        (lambda: aucplug.auc_interval(Y, np.c_[OLD, NEW]), "has shape"),
        (lambda: aucplug.interval(AUC(), [0, 1], [[0.9, 0.1], [0.3, 0.7]]), "each class"),
        (lambda: aucplug.interval(AUC(), Y, np.c_[np.negative(OLD), NEW]), "each class"),
        (lambda: aucplug.compare_by_slice(Y, OLD, NEW, [1]), "slice_id have unequal"),
        (lambda: aucplug.compare_by_slice(Y * 51, OLD * 51, NEW * 51, range(10_200)), "10,000"),
    ],
)
def test_bad_input_is_named(call, words):
    with pytest.raises(InputError, match=words):
        call()


@pytest.mark.parametrize("metric", ["auc", "gauc"])
def test_each_slice_is_compared_on_its_own_rows(metric):
    rng = np.random.default_rng(0)
    day, user = rng.choice(["tue", "mon", "wed"], 3000), rng.integers(0, 100, 3000).astype(str)
    y, weights = rng.random(3000) < 0.4, rng.random(3000)
    day[:2], y[:2] = "sun", True
    old = rng.normal(size=3000) + y
    new = rng.normal(size=3000) + y * np.select([day == "mon", day == "tue"], [2, 0], 1)
    table = aucplug.compare_by_slice(
        y, old, new, day, group_id=user, metric=metric, sample_weight=weights
    )
    assert table["slice"].tolist() == ["mon", "sun", "tue", "wed"]
    for index in 0, 2, 3:
        own = day == table["slice"][index]
        alone = getattr(aucplug, f"compare_{metric}")(
            y[own], old[own], new[own], group_id=user[own], sample_weight=weights[own]
        )
        assert table["rows"][index] == own.sum()
        for name in "baseline", "difference", "stderr":
            assert table[name][index] == pytest.approx(getattr(alone, name))
    assert table.summary == (
        "better in 1 of 4 slices, worse in 1, not distinguishable in 1, too little data in 1"
    )
    assert pd.DataFrame(table).shape == pl.DataFrame(table).shape == (4, 10)


def test_slices_may_be_dates_or_composite():
    day = np.repeat(np.array(["2024-03-02", "2024-03-01"], "datetime64[D]"), 100)
    table = aucplug.compare_by_slice(Y, OLD, NEW, [day, ["b"] * 60 + ["a"] * 140])
    assert table["slice_0"].astype(str).tolist() == ["2024-03-01", "2024-03-02", "2024-03-02"]
    assert table["slice_1"].tolist() == ["a", "a", "b"]
    assert table["rows"].tolist() == [100, 40, 60]


def test_a_frames_columns_keep_their_names():
    slices = pl.DataFrame({"day": [1] * 100 + [2] * 100, "country": ["a", "a", "a", None] * 50})
    assert [*aucplug.compare_by_slice(Y, OLD, NEW, slices)][:3] == ["day", "country", "rows"]


def test_one_dominant_user_or_row_gives_no_verdict():
    # With no true difference, verdicts from these intervals would be wrong 30-100% of the time.
    rng = np.random.default_rng(0)
    user = np.repeat(np.arange(201), [8000] + [10] * 200)
    y = rng.random(len(user)) < 0.3
    old, new = y + rng.normal(size=(2, len(y)))
    heavy = np.append(1e5, np.ones(len(y) - 1))
    for result in [
        aucplug.compare_gauc(y, old, new, user),
        aucplug.compare_gauc(y, old, new, user, weighting="pairs"),
        aucplug.compare_auc(y, old, new, group_id=user),
        aucplug.compare_auc(y, old, new, sample_weight=heavy),
        aucplug.compare_auc(y, old, new, group_id=np.arange(len(y)) // 5, sample_weight=heavy),
    ]:
        assert result.verdict == "too little data"
        assert "weigh so unevenly" in str(result)
    # 10,000² / (8,000² + 200 * 10²) is 1.6.
    assert "count as about 2:" in aucplug.gauc_interval(y, old, user).note
    assert not aucplug.compare_gauc(y, old, new, user, weighting="uniform").note
