import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import calibration_curve
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import roc_auc_score, roc_curve

import aucplug
from aucplug import BucketedAUC, InputError, PrecisionWarning, UndefinedMetricWarning
from tests.core.views.rows import any_rows, band_weights, either_table, make_rows, weighty

NUMBERS = {
    "auc": (),
    "average_precision": (),
    "partial_auc": (0, 0.2),
    "top_auc": (0.3,),
    "ks": (),
    "calibration_ratio": (),
}
TABLES = ["roc_curve", "precision_recall_curve", "lift", "auc_by_band", "calibration"]


@either_table
@any_rows
@pytest.mark.parametrize("bands", [1, 7, [0.4, 0.5]], ids=str)
def test_bands_match_their_rows(table_of, labels, scores, weights, bands):
    table = table_of(labels, scores, sample_weight=weights)
    labels, scores, weights = weighty(labels, scores.astype(float), weights)
    if isinstance(bands, int):
        parts = [band_weights(scores, weights, i / bands, (i + 1) / bands) for i in range(bands)]
    else:
        parts = [weights * (np.digitize(scores, bands) == band) for band in (2, 1, 0)]
    parts = np.array(parts)
    used = parts.sum(1) > 0
    weight, positives = parts.sum(1), parts @ labels
    lift, calibration = table.lift(bands), table.calibration(bands)
    assert_allclose(lift["weight"], weight)
    assert_allclose(lift["positives"], positives, atol=1e-10)
    assert_allclose(lift["gain"], positives.cumsum() / positives.sum())
    assert_allclose(lift["cumulative_lift"], lift["gain"] * weight.sum() / weight.cumsum())
    assert_array_equal(lift["low"][used], [scores[part > 0].min() for part in parts[used]])
    assert_array_equal(lift["high"][used], [scores[part > 0].max() for part in parts[used]])
    with np.errstate(invalid="ignore"):
        rate, predicted = positives / weight, parts @ scores / weight
    assert_allclose(lift["lift"], rate / np.average(labels, weights=weights))
    assert_allclose(calibration["observed"], rate)
    assert_allclose(calibration["predicted"], predicted)
    assert_allclose(calibration["ratio"][rate > 0], predicted[rate > 0] / rate[rate > 0])
    assert table.calibration_ratio() == pytest.approx(weights @ scores / (weights @ labels))


@either_table
@any_rows
def test_auc_by_band_matches_scikit_learn(table_of, labels, scores, weights):
    table = table_of(labels, scores, sample_weight=weights)
    labels, scores, weights = weighty(labels, scores, weights)
    thirds = [band_weights(scores, weights, i / 3, (i + 1) / 3) for i in range(3)]
    halves = [weights * (scores >= 0.5), weights * (scores < 0.5)]
    for bands, parts in ((3, thirds), ([0.5], halves)):
        expected = [roc_auc_score(labels, scores, sample_weight=part) for part in parts]
        assert_allclose(table.auc_by_band(bands)["auc"], expected, atol=1e-12)


def test_one_tie_across_all_bands_gives_each_the_overall_rate():
    for labels in ([1, 1, 1, 0, 0], [0, 0, 1, 1, 1]):
        lift = aucplug.score_table(labels, [0.5] * 5).lift(10)
        assert_allclose(
            [lift["weight"], lift["rate"], lift["lift"]], np.tile([[0.5], [0.6], [1]], 10)
        )


def test_bands_keep_rows_however_little_they_weigh():
    lift = aucplug.score_table([1, 0, 1], [3, 2, 1], sample_weight=[1e-30, 1, 1e-30]).lift(2)
    assert_array_equal([lift["positives"], lift["low"]], [[1e-30, 1e-30], [2, 1]])


def test_bands_outside_the_scores_are_empty():
    table = aucplug.score_table([0, 1, 0, 1], [1, 2, 3, 4])
    assert_array_equal(table.lift([-5, 0, 1, 4, 9, np.inf])["weight"], [0, 0, 1, 3, 0, 0, 0])
    with pytest.warns(UndefinedMetricWarning, match="2 of 3 bands, first in band 1"):
        assert_array_equal(table.auc_by_band([0, 4])["auc"], [np.nan, 0.5, np.nan])


def test_calibration_matches_scikit_learn():
    labels, scores, _ = make_rows(3, 1000)
    table = aucplug.score_table(labels, scores)
    for bands, strategy in ((5, "quantile"), ([0.2, 0.4, 0.6, 0.8], "uniform")):
        expected = calibration_curve(labels, scores, n_bins=5, strategy=strategy)
        found = table.calibration(bands)
        assert_allclose([found["observed"][::-1], found["predicted"][::-1]], expected)


@either_table
@any_rows
def test_isotonic_map_matches_scikit_learn(table_of, labels, scores, weights):
    corners = table_of(labels, scores, sample_weight=weights).isotonic_map()
    model = IsotonicRegression(out_of_bounds="clip").fit(scores.astype(float), labels, weights)
    new = np.linspace(0, 1, 501)
    assert_allclose(np.interp(new, *corners.values()), model.predict(new), atol=1e-12)


def test_isotonic_map_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "scipy.optimize", None)
    with pytest.raises(ModuleNotFoundError, match=r"aucplug\[plot\]"):
        aucplug.score_table([0, 1], [0.1, 0.9]).isotonic_map()


@either_table
@pytest.mark.parametrize("view", ["calibration", "calibration_ratio", "isotonic_map"])
@pytest.mark.parametrize("scores", [[-0.2, 0.5], [0.5, 1.5]])
def test_calibration_refuses_logits(table_of, view, scores):
    with pytest.raises(InputError, match=r"needs probabilities.*logits, apply the sigmoid"):
        getattr(table_of([0, 1], scores), view)()


@either_table
@any_rows
@pytest.mark.parametrize("bins", [1, 10, [0.25, 0.3, 0.5, 0.75], [-3, -2], [2, 3]], ids=str)
def test_histogram_matches_numpy(table_of, labels, scores, weights, bins):
    found = table_of(labels, scores, sample_weight=weights).histogram(bins)
    labels, scores, weights = weighty(labels, scores.astype(float), weights)
    for name, rows in (("positives", labels), ("negatives", 1 - labels)):
        counts, edges = np.histogram(scores, bins, weights=weights * rows)
        assert_allclose(found[name], counts, atol=1e-10)
    assert_array_equal([found["low"], found["high"]], [edges[:-1], edges[1:]])


@pytest.mark.parametrize(
    ("scores", "counts"),
    [
        ([-np.inf, 0, 1, np.inf, np.inf], [2, 3]),
        ([-1.7e308, 1.7e308, 1], [1, 2]),
        ([7, 7], [0, 2]),
        ([np.inf, -np.inf], [1, 1]),
        ([], [0, 0]),
    ],
)
def test_histogram_counts_every_row(scores, counts):
    table = aucplug.score_table([1] * len(scores), scores)
    assert_array_equal(table.histogram(2)["positives"], counts)


@pytest.mark.parametrize("bands", [0, -1, 2.5, 10**9, None, "ten", [], [2, 1], [1, 1], [np.nan]])
def test_bad_bands_are_named(bands):
    table = aucplug.score_table([0, 1], [0.1, 0.9])
    with pytest.raises(InputError, match=r"^bands"):
        table.lift(bands)
    with pytest.raises(InputError, match=r"^bins"):
        table.histogram(bands)


@either_table
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("labels", [[], [0, 0, 0]], ids=["no rows", "no positives"])
def test_views_without_positives_warn_and_make_nothing_up(table_of, labels):
    table = table_of(labels, [0.2, 0.4, 0.6][: len(labels)])
    for view, arguments in NUMBERS.items():
        with pytest.warns(UndefinedMetricWarning, match="no rows|no positive"):
            assert np.isnan(getattr(table, view)(*arguments))
    for view, column in zip(TABLES, ["tpr", "recall", "lift", "auc", "ratio"], strict=True):
        with pytest.warns(UndefinedMetricWarning):
            assert np.isnan(getattr(table, view)()[column]).all()


def test_full_buckets_stay_close_to_the_exact_views():
    labels, scores, weights = make_rows(4, 300_000, weighted=True)
    exact = aucplug.score_table(labels, scores, sample_weight=weights)
    bucketed = BucketedAUC().update(labels, scores, sample_weight=weights).table()
    assert len(bucketed) < len(exact) / 4
    for view, arguments in NUMBERS.items():
        expected = pytest.approx(getattr(exact, view)(*arguments), abs=1e-4)
        assert getattr(bucketed, view)(*arguments) == expected
    for view, column in [("lift", "gain"), ("auc_by_band", "auc"), ("calibration", "ratio")]:
        for bands in (10, [0.3, 0.6]):
            found, expected = (getattr(table, view)(bands)[column] for table in (bucketed, exact))
            assert_allclose(found, expected, atol=1e-3)
    assert_allclose(bucketed.histogram()["positives"], exact.histogram()["positives"], atol=20)


def test_a_bucketed_curve_has_only_points_of_the_exact_one():
    labels, scores, _ = make_rows(5)
    curve = BucketedAUC(16).update(labels, scores).table().roc_curve()
    fpr, tpr, thresholds = roc_curve(labels, scores, drop_intermediate=False)
    shared = np.isin(thresholds, curve["threshold"])
    assert_allclose([curve["fpr"], curve["tpr"]], [fpr[shared], tpr[shared]])


@pytest.mark.parametrize("view", [*NUMBERS, "lift", "auc_by_band", "calibration"])
def test_coarse_buckets_are_never_passed_off_in_silence(view):
    labels, scores, _ = make_rows(5)
    table = BucketedAUC(8).update(labels, scores).table()
    with pytest.warns(PrecisionWarning, match="raise max_buckets"):
        getattr(table, view)(*NUMBERS.get(view, ()))


def test_a_bucket_of_positives_alone_still_leaves_average_precision_in_doubt():
    table = BucketedAUC(2).update([0, 1, 1], [0.9, -0.10, -0.11]).table()
    assert table.auc() == 0
    with pytest.warns(PrecisionWarning):
        table.average_precision()


@pytest.mark.parametrize("view", [*TABLES, "histogram", "isotonic_map"])
def test_tables_convert_and_share_no_memory_with_their_source(view):
    table = aucplug.score_table(*make_rows(6)[:2])
    found = getattr(table, view)()
    for frame in (found.to_pandas(), found.to_polars()):
        assert_array_equal(frame.to_numpy().T, list(found.values()))
    sources = table.low, table.negatives, table.positives
    assert not any(np.shares_memory(a, b) for a in found.values() for b in sources)
