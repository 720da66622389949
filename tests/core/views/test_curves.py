import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import quad
from scipy.stats import ks_2samp
from sklearn import metrics as sklearn

import aucplug
from aucplug import KS, AveragePrecision, InputError, PartialAUC, TopAUC, UndefinedMetricWarning
from tests.core.views.rows import any_rows, band_weights, either_table, make_rows, weighty

METRICS = [AveragePrecision(), PartialAUC(0.1, 0.4), TopAUC(0.5), KS()]


def close(value):
    return pytest.approx(value, abs=1e-12)


def value_of(metric, labels, scores, weights=None):
    return metric.fresh().update(labels, scores, sample_weight=weights).compute()


@either_table
@any_rows
def test_curves_match_scikit_learn(table_of, labels, scores, weights):
    table = table_of(labels, scores, sample_weight=weights)
    labels, scores, weights = weighty(labels, scores, weights)
    fpr, tpr, thresholds = sklearn.roc_curve(
        labels, scores, sample_weight=weights, drop_intermediate=False
    )
    assert_allclose(list(table.roc_curve().values()), [thresholds, fpr, tpr], atol=1e-12)
    precision, recall, thresholds = sklearn.precision_recall_curve(
        labels, scores, sample_weight=weights
    )
    expected = [thresholds[::-1], precision[-2::-1], recall[-2::-1]]
    assert_allclose(list(table.precision_recall_curve().values()), expected, atol=1e-12)


@either_table
@any_rows
def test_areas_match_scikit_learn(table_of, labels, scores, weights):
    table = table_of(labels, scores, sample_weight=weights)
    assert table.auc() == close(sklearn.roc_auc_score(labels, scores, sample_weight=weights))
    wide = scores.astype(float)  # scikit-learn 1.10 would divide in float32
    expected = close(sklearn.average_precision_score(labels, wide, sample_weight=weights))
    assert table.average_precision() == expected
    assert aucplug.average_precision(labels, scores, sample_weight=weights) == expected
    assert value_of(AveragePrecision(), labels, scores, weights) == expected
    for rate in (0.003, 0.25, 1):
        expected = close(sklearn.roc_auc_score(labels, scores, sample_weight=weights, max_fpr=rate))
        assert table.partial_auc(max_fpr=rate) == expected
        assert value_of(PartialAUC(max_fpr=rate), labels, scores, weights) == expected
        assert aucplug.auc(labels, scores, sample_weight=weights, max_fpr=rate) == expected


@any_rows
@pytest.mark.parametrize(("low", "high"), [(0.1, 0.3), (0.5, 0.501), (0.7, 1.0)])
def test_partial_auc_is_the_scaled_integral_of_the_curve(labels, scores, weights, low, high):
    fpr, tpr, _ = sklearn.roc_curve(labels, scores, sample_weight=weights)
    corners = fpr[(fpr > low) & (fpr < high)]
    area = quad(np.interp, low, high, (fpr, tpr), points=corners, limit=500)[0]
    chance = (high**2 - low**2) / 2
    expected = pytest.approx((1 + (area - chance) / (high - low - chance)) / 2, abs=1e-9)
    assert value_of(PartialAUC(low, high), labels, scores, weights) == expected
    table = aucplug.score_table(labels, scores, sample_weight=weights)
    assert table.partial_auc(low, high) == expected


@either_table
@any_rows
def test_top_auc_shares_out_the_tie_on_the_cut(table_of, labels, scores, weights):
    table, rows = table_of(labels, scores, sample_weight=weights), weighty(labels, scores, weights)
    for fraction in (0.333, 0.5, 1):
        kept = band_weights(*rows[1:], 0, fraction)
        expected = close(sklearn.roc_auc_score(*rows[:2], sample_weight=kept))
        assert table.top_auc(fraction) == expected
        assert value_of(TopAUC(fraction), labels, scores, weights) == expected


def test_top_auc_without_ties_is_the_auc_of_the_top_rows():
    labels, scores, _ = make_rows(0, 1000)
    top = scores.argsort()[-290:]
    expected = sklearn.roc_auc_score(labels[top], scores[top])
    assert value_of(TopAUC(0.29), labels, scores) == close(expected)


@pytest.mark.parametrize("weight", [1, 0.1, 1 / 3])
@pytest.mark.parametrize(("rows", "top"), [(30, 3), (100, 7), (100, 29), (100_000, 7000)])
def test_rounding_lets_no_sliver_of_the_next_row_into_the_top(rows, top, weight):
    labels = np.arange(rows) < top
    with pytest.warns(UndefinedMetricWarning, match="top .*% of rows hold only one class"):
        value = value_of(TopAUC(top / rows), labels, -np.arange(rows), np.full(rows, weight))
    assert np.isnan(value)


@either_table
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("levels", [None, 6])
def test_ks_matches_scipy_with_weights_as_repeats(table_of, sign, levels):
    labels, scores, _ = make_rows(1, levels=levels)
    scores, repeats = sign * scores, np.random.default_rng(0).integers(0, 4, len(labels))
    many_labels, many = labels.repeat(repeats), scores.repeat(repeats)
    expected = close(ks_2samp(many[many_labels == 1], many[many_labels == 0]).statistic)
    assert table_of(labels, scores, sample_weight=repeats).ks() == expected
    assert value_of(KS(), labels, scores, repeats) == expected
    assert value_of(KS(), many_labels, many) == expected


def test_every_short_arrangement_of_ties_and_infinities():
    rng = np.random.default_rng(0)
    values = np.array([-np.inf, -1, -0.0, 0.0, *range(1, 30), np.inf])
    for _ in range(300):
        rows = rng.integers(2, 40)
        labels = np.append([0, 1], rng.random(rows - 2) < rng.random() ** 2)
        scores = rng.choice(rng.choice(values, rng.integers(1, 30)), rows)
        finite = scores.clip(-99, 99)
        precision = [labels[finite >= score].mean() for score in finite[labels == 1]]
        assert aucplug.average_precision(labels, scores) == close(np.mean(precision))
        gaps = [
            np.mean(finite[labels == 1] >= s) - np.mean(finite[labels == 0] >= s) for s in finite
        ]
        assert value_of(KS(), labels, scores) == close(np.abs(gaps).max())


@pytest.mark.parametrize("metric", METRICS, ids=repr)
def test_weights_of_any_size_give_the_same_value(metric):
    labels, scores, _ = make_rows(2, levels=20)
    weights = np.random.default_rng(0).integers(1, 9, len(labels))
    expected = close(value_of(metric, labels.repeat(weights), scores.repeat(weights)))
    for scale in (1e-300, 1, 1e11, 1e270):
        assert value_of(metric, labels, scores, weights * scale) == expected


@pytest.mark.parametrize("metric", [*METRICS[:2], TopAUC(0.9), KS()], ids=repr)
def test_a_perfect_ranking_is_exactly_one(metric):
    weights = np.random.default_rng(0).random(100)
    assert value_of(metric, np.arange(100) >= 63, np.arange(100), weights) == 1


@pytest.mark.parametrize("metric", METRICS, ids=repr)
@pytest.mark.parametrize(
    ("labels", "weights", "cause"),
    [
        ([], None, "no rows"),
        ([1, 1], None, "no negative labels"),
        ([0, 0], None, "no positive labels"),
        ([0, 1], [1, 0], "positive class has zero total weight"),
    ],
)
def test_a_metric_without_both_classes_is_undefined(metric, labels, weights, cause):
    with pytest.warns(UndefinedMetricWarning, match=cause):
        assert np.isnan(value_of(metric, labels, range(len(labels)), weights))


def test_the_function_names_labels_and_is_undefined_for_one_class():
    assert aucplug.average_precision(["y", "n", "y"], [3, 2, 1], pos_label="y") == close(5 / 6)
    assert aucplug.score_table(["y", "n", "y"], [3, 2, 1], pos_label="n").auc() == 0.5
    with pytest.warns(UndefinedMetricWarning, match="only one class"):
        assert np.isnan(aucplug.average_precision([1, 1], [0.2, 0.4]))


def test_no_score_reaches_the_first_threshold_even_if_infinite():
    scores = np.array([np.inf, 1, -np.inf])
    curve = aucplug.score_table([1, 0, 1], scores).roc_curve()
    assert [np.sum(scores >= threshold) for threshold in curve["threshold"]] == [0, 1, 2, 3]
    assert_array_equal(curve["tpr"], [0, 0.5, 0.5, 1])


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (PartialAUC, "max_fpr"),
        (lambda: PartialAUC(0.1), "max_fpr"),
        (lambda: PartialAUC(0.3, 0.3), "min_fpr"),
        (lambda: PartialAUC(-0.1, 0.3), "min_fpr"),
        (lambda: PartialAUC(max_fpr=float("nan")), "max_fpr"),
        (lambda: TopAUC(10), "fraction"),
        (lambda: TopAUC("0.1"), "fraction"),
        (lambda: aucplug.score_table([0, 1], [0, 1]).top_auc(0), "fraction"),
    ],
)
def test_bad_settings_are_named(call, name):
    with pytest.raises(InputError, match=f"^{name} is"):
        call()
