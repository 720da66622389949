import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import average_precision_score, ndcg_score, roc_auc_score

from aucplug import (
    AUC,
    GAUC,
    NDCG,
    AveragePrecision,
    BucketedAUC,
    BucketedGAUC,
    InputError,
    PerColumn,
    UndefinedMetricWarning,
    by_segment,
)
from tests import oracle
from tests.core.views.rows import make_rows, weighty

# Groups of one row to several hundred, on both sides of the kernel's choice of method.
IDS = np.random.default_rng(0).permutation(np.repeat(np.arange(14), [*range(1, 12), 34, 300, 600]))


@pytest.mark.parametrize("k", [1, 5, 200, 10**30])
@pytest.mark.parametrize("levels", [None, 30, 2])
@pytest.mark.parametrize("weighted", [False, True])
def test_ndcg_matches_scikit_learn_in_each_group(k, levels, weighted):
    labels, scores, weights = make_rows(7, len(IDS), weighted, levels, np.float32)
    expected = np.full(14, np.nan)
    for group in range(14):
        own = group == IDS
        y, s, w = weighty(labels[own], scores[own], weights[own] if weighted else None)
        if len(set(y * w)) > 1:
            expected[group] = ndcg_score([y * w], [s], k=min(k, len(y)))
    metric = NDCG(k).update(labels, scores, IDS, sample_weight=weights)
    assert_allclose(metric.per_group()["ndcg"], expected, atol=1e-12)
    assert metric.groups_skipped == np.isnan(expected).sum() > 0
    mean = pytest.approx(np.nanmean(expected), abs=1e-12)
    assert metric.compute() == mean
    assert metric.bind(labels, group_id=IDS, sample_weight=weights)(scores) == mean


def test_ndcg_weighs_groups_as_asked_and_orders_infinities():
    rows = [1, 0, 0, 1, 0], [np.inf, 0, -np.inf, -np.inf, -np.inf], list("aaabb")
    assert NDCG(1).update(*rows).compute() == pytest.approx((1 + 0) / 2)  # -inf gains nothing
    assert NDCG(1, "impressions").update(*rows).compute() == pytest.approx((3 + 2 * 0) / 5)


def test_ndcg_on_threads_and_with_one_huge_tied_group(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    labels, scores, _ = make_rows(8, 400_000, levels=5)
    ids = np.minimum(np.arange(400_000) // 50_000, 2)
    expected = [ndcg_score([labels[ids == g]], [scores[ids == g]], k=20_000) for g in range(3)]
    assert_allclose(NDCG(20_000).update(labels, scores, ids).per_group()["ndcg"], expected)


@pytest.mark.parametrize("k", [0, -1, 2.5, None])
def test_ndcg_refuses_a_bad_k(k):
    with pytest.raises(InputError, match=r"^k is"):
        NDCG(k)


def test_ndcg_without_a_usable_group_is_undefined():
    with pytest.warns(UndefinedMetricWarning, match="no group has both classes"):
        assert np.isnan(NDCG(3).update([1, 1, 0], [1, 2, 3], [1, 1, 2]).compute())


@pytest.mark.parametrize("kind", [GAUC, BucketedGAUC])
def test_quantiles_count_each_usable_group_once(kind):
    labels, scores, weights = make_rows(9, len(IDS), weighted=True)
    own = [group == IDS for group in range(14)]
    usable = [rows for rows in own if len(set(labels[rows & (weights > 0)])) == 2]
    values = [roc_auc_score(labels[r], scores[r], sample_weight=weights[r]) for r in usable]
    metric = kind().update(labels, scores, IDS, sample_weight=weights)
    assert_allclose(metric.quantiles([0, 0.3, 1]), np.quantile(values, [0, 0.3, 1]))
    assert metric.quantiles(0.5) == pytest.approx(np.median(values))


def test_quantiles_of_no_groups_or_bad_shares():
    with pytest.warns(UndefinedMetricWarning, match="no rows"):
        assert_array_equal(GAUC().quantiles([0, 0.5]), [np.nan, np.nan])
    for q in (50, [0.5, -0.1], np.nan, "median"):
        with pytest.raises(InputError, match=r"^q is"):
            GAUC().quantiles(q)


@pytest.mark.parametrize(
    ("metric", "expected_of"),
    [
        (AUC(), roc_auc_score),
        (BucketedAUC(), roc_auc_score),
        (AveragePrecision(), average_precision_score),
        (PerColumn(AUC()), roc_auc_score),
    ],
)
def test_by_segment_matches_scikit_learn(metric, expected_of):
    labels, scores, weights = make_rows(10, weighted=True, levels=20)
    if metric.multi_column:
        labels, scores = np.c_[labels, labels[::-1]], np.c_[scores, -scores]
    country = np.random.default_rng(0).choice(["nz", "ch", "br"], len(labels))
    table = by_segment(metric, labels, scores, pd.Categorical(country), sample_weight=weights)
    own = [country == name for name in ("br", "ch", "nz")]
    assert table["segment"].tolist() == ["br", "ch", "nz"]
    assert table["rows"].tolist() == [rows.sum() for rows in own]
    expected = [expected_of(labels[r], scores[r], sample_weight=weights[r]) for r in own]
    assert_allclose(table["value"], expected, atol=1e-12)


def test_by_segment_with_groups_and_a_composite_key_leaves_the_metric_alone():
    labels, scores, _ = make_rows(11, 200)
    row = np.arange(200)
    users, day, app = (row % 7).astype(str), row // 100, row % 2 == 0
    metric = GAUC().update([1, 0], [0, 1], ["0", "0"])
    table = by_segment(metric, labels, scores, [day, app], group_id=users)
    keys = zip(table["segment_0"], table["segment_1"], strict=True)
    own = [(day == first) & (app == second) for first, second in keys]
    assert len(own) == 4
    assert_allclose(table["value"], [oracle.gauc(labels[r], scores[r], users[r]) for r in own])
    assert metric.compute() == 0


def test_by_segment_warns_once_and_names_the_first_undefined_segment():
    with pytest.warns(UndefinedMetricWarning, match="2 of 3 .* first, b, .*no positive") as caught:
        table = by_segment(AUC(), [1, 0, 1, 0], [4, 3, 2, 1], ["c", "b", "a", "a"])
    assert len(caught) == 1
    assert_array_equal(table["value"], [1, np.nan, np.nan])
    assert by_segment(AUC(), [], [], []).row_count == 0


@pytest.mark.parametrize(
    ("metric", "segment", "message"),
    [
        (AUC(), ["a", 1], "segment holds 1, a int, at row 1"),
        (AUC(), ["a"], "segment have unequal lengths"),
        (GAUC(), ["a", "a"], "needs group_id"),
        ("auc", ["a", "a"], "pass a metric"),
    ],
)
def test_by_segment_names_bad_input(metric, segment, message):
    with pytest.raises(InputError, match=message):
        by_segment(metric, [1, 0], [0.3, 0.2], segment)
