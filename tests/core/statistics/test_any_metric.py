"""Standard errors from moments, influences and resamples, each against a slower reckoning."""

import pickle
from functools import reduce
from operator import add

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import aucplug
from aucplug import AUC, GAUC, KS, NDCG, XAUC, AveragePrecision, LogLoss, PerColumn, RowView
from aucplug.statistics.intervals import read_models
from aucplug.statistics.moments import Moments
from aucplug.statistics.sampling import is_bootstrapped, sampling_of
from aucplug.views.resampled import Resampled
from aucplug.views.rows import rescored

rng = np.random.default_rng(0)
Y, REQUEST, WEIGHTS = rng.random(1200) < 0.3, np.arange(1200) // 6, rng.random(1200) + 0.2
USER = REQUEST // 4
OLD = (
    special.expit(rng.normal(size=1200) + Y * rng.normal(1, 1, 50)[USER] - 1)
    .round(2)
    .clip(0.01, 0.99)
)
NEW = special.expit(special.logit(OLD) + 0.3 * Y + 0.3 * rng.normal(size=1200))
SUMMED = [LogLoss(), aucplug.NormalizedEntropy(), aucplug.CalibrationRatio()]


class MeanScore(aucplug.RowMetric):
    """It reads the rows themselves, and not their weights."""

    def value(self, rows):
        return rows.scores.mean()


class GaucByHand(aucplug.RowMetric):
    needs_groups = True

    def value(self, rows):
        return GAUC("uniform").value(rows)


def value(metric, scores, weights=None, labels=Y):
    ids = REQUEST if metric.needs_groups else None
    return metric.fresh().update(labels, scores, ids, sample_weight=weights).compute()


def slopes(function, units):
    """How `function` of the weights follows a growth in all the weights of each unit."""
    steps = 1e-6 * WEIGHTS * (units == np.unique(units)[:, None])
    return np.array([function(WEIGHTS + s) - function(WEIGHTS - s) for s in steps]) / 2e-6


@pytest.mark.parametrize(
    ("metric", "labels"),
    [
        (AUC(), Y),
        (aucplug.Gini(), Y),
        (AveragePrecision(), Y),
        (AveragePrecision(), ~Y),
        (XAUC(), Y * rng.integers(0, 40, 1200) - 3.0),
    ],
)
def test_an_influence_is_the_slope_in_each_rows_weight(metric, labels):
    found, pulls = metric.influence(RowView(metric.read(labels, OLD, None, WEIGHTS)))
    assert found == pytest.approx(value(metric, OLD, WEIGHTS, labels), abs=1e-14)
    expected = slopes(lambda w: value(metric, OLD, w, labels), np.minimum(np.arange(1200), 60))
    assert pulls[:60] == pytest.approx(expected[:60], abs=1e-9)
    plain, ones = (metric.read(labels, OLD, None, w) for w in (None, np.ones(1200)))
    assert metric.influence(RowView(plain))[1] == pytest.approx(metric.influence(RowView(ones))[1])


@pytest.mark.parametrize("metric", [*SUMMED, GAUC(), NDCG(3, "positives")], ids=lambda m: m.name)
def test_moments_give_the_delta_method_for_clusters(metric):
    options = {"group_id": REQUEST, "cluster_id": USER, "sample_weight": WEIGHTS}
    one = aucplug.interval(metric, Y, OLD, **options)
    two = aucplug.compare(metric, Y, OLD, NEW, **options)
    old, new = (slopes(lambda w, s=s: value(metric, s, w), USER) for s in (OLD, NEW))
    assert one.value == pytest.approx(value(metric, OLD, WEIGHTS), abs=1e-14)
    assert one.stderr == pytest.approx(np.sqrt(50) * old.std(ddof=1), rel=1e-6)
    assert two.stderr == pytest.approx(np.sqrt(50) * (new - old).std(ddof=1), rel=1e-6)


@pytest.mark.parametrize("scale", [None, 1e-200, 1e200])
def test_a_mean_loss_has_the_standard_error_of_a_mean(scale):
    y, scores = np.tile(Y, 40), np.tile(OLD, 40)
    weights = scale and np.full(len(y), scale)
    result = aucplug.interval(LogLoss(), y, scores, sample_weight=weights)
    assert result.stderr == pytest.approx(stats.sem(np.log(np.where(y, scores, 1 - scores))))


@pytest.mark.parametrize("metric", [*SUMMED, GAUC(), NDCG(3)], ids=lambda m: m.name)
@pytest.mark.parametrize("clusters", [None, USER])
def test_moments_of_parts_add_up_to_those_of_the_whole(metric, clusters):
    weights = WEIGHTS * (USER != 7)
    batches, _ = read_models(metric, Y, REQUEST, clusters, weights, old=OLD, new=NEW)
    parts = [[batch[own] for batch in batches] for own in (USER == 7, USER < 7, USER > 7)]
    moments = [pickle.loads(pickle.dumps(Moments.of(metric, rescored(part)))) for part in parts]
    joined, whole = reduce(add, moments).sampling(metric), sampling_of(metric, rescored(batches))
    assert joined.values == pytest.approx(whole.values, rel=1e-12)
    assert joined.covariance == pytest.approx(whole.covariance, rel=1e-7)
    assert joined.units == pytest.approx(whole.units)


@pytest.mark.parametrize("weights", [None, WEIGHTS * (REQUEST % 5 > 0)])
@pytest.mark.parametrize(
    "metric", [KS(), aucplug.TopAUC(0.3), aucplug.RecallAtPrecision(0.5), AUC(max_fpr=0.2)]
)
def test_a_resample_is_the_repeated_rows_without_a_sort(metric, weights):
    copies = np.random.default_rng(1).poisson(1, 1200)
    drawn = Resampled(RowView(metric.read(Y, OLD, None, weights)), copies.astype(float))
    repeated = None if weights is None else weights.repeat(copies)
    expected = value(metric, OLD.repeat(copies), repeated, Y.repeat(copies))
    assert metric.measure(drawn) == pytest.approx(expected, abs=1e-12)
    assert "batch" not in vars(drawn)
    assert drawn.table.low.tolist() == RowView(drawn.batch).table.low.tolist()


def test_the_bootstrap_draws_units_and_pairs_the_scores():
    def stderr(*scores, **options):
        call = aucplug.interval if len(scores) == 1 else aucplug.compare
        return call(MeanScore(), Y, *scores, resamples=1000, **options).stderr

    assert stderr(OLD) == pytest.approx(stats.sem(OLD), rel=0.08)
    assert stderr(OLD, NEW) == pytest.approx(stats.sem(NEW - OLD), rel=0.08)
    by_user = stats.sem(OLD.reshape(50, -1).mean(axis=1))
    assert stderr(OLD, group_id=USER) == pytest.approx(by_user, rel=0.08)
    assert stderr(OLD, group_id=USER) == stderr(OLD, cluster_id=USER.astype(str))
    assert stderr(OLD, seed=1) != stderr(OLD)


def test_each_copy_of_a_group_is_a_group():
    by_hand, exact = (
        aucplug.interval(metric, Y, OLD, group_id=REQUEST, cluster_id=USER, resamples=1000)
        for metric in (GaucByHand(), GAUC("uniform"))
    )
    assert by_hand.stderr == pytest.approx(exact.stderr, rel=0.08)


def test_several_columns_are_resampled_together():
    twice = aucplug.interval(PerColumn(AUC()), np.c_[Y, Y], np.c_[OLD, OLD])
    assert twice.stderr == pytest.approx(aucplug.auc_interval(Y, OLD).stderr, rel=0.1)


def test_a_new_formula_does_not_inherit_the_old_ones_variance():
    class Halved(AUC):
        def value(self, rows):
            return super().value(rows) / 2

    class Best(GAUC):
        def value(self, rows):
            return np.nanmax(self.each_group(rows).values)

    assert all(map(is_bootstrapped, [Halved(), Best(), AUC(max_fpr=0.1)]))
    assert not any(map(is_bootstrapped, [AUC(), GAUC(), LogLoss(), XAUC()]))
    assert aucplug.interval(Halved(), Y, OLD).value == aucplug.auc(Y, OLD) / 2


def test_a_bounded_formula_of_sums_counts_the_units_that_it_rests_on():
    class Errors(aucplug.SumMetric):
        value_range = (0, 1)

        def terms(self, rows):
            return [(rows.scores > 0) != rows.positive, rows.positive]

    class Misses(Errors):
        def from_sums(self, weight, errors, positives):
            return errors / positives

    y = np.arange(5000) < 50
    scores = y & (np.arange(5000) >= 8)
    for metric, units in (Errors(), 5000), (Misses(), 50):
        result, exact = aucplug.interval(metric, y, scores), stats.binomtest(8, units)
        assert (result.low, result.high) == pytest.approx(exact.proportion_ci(), rel=0.1)


def test_an_approximate_metric_gives_way_to_the_exact_one():
    assert aucplug.interval(aucplug.BucketedAUC(), Y, NEW) == aucplug.auc_interval(Y, NEW)
    bucketed = aucplug.interval(aucplug.BucketedGAUC(), Y, NEW, group_id=USER)
    assert bucketed == aucplug.gauc_interval(Y, NEW, USER)


@pytest.mark.parametrize("metric", [GAUC(), GaucByHand()])
def test_groups_that_straddle_clusters_are_refused_with_a_cure(metric):
    with pytest.raises(aucplug.InputError, match="pass both columns as group_id"):
        aucplug.interval(metric, Y, OLD, group_id=REQUEST % 4, cluster_id=USER)
    cured = aucplug.interval(metric, Y, OLD, group_id=[USER, REQUEST % 4], cluster_id=USER)
    right = aucplug.interval(metric, Y, OLD, group_id=REQUEST, cluster_id=USER)
    assert (cured.low, cured.high) == pytest.approx((right.low, right.high))


def test_seeds_that_differ_by_a_constant_add_welchs_variance():
    shifts = np.array([[0, 0.02, 0.05, 0.01], [0.1, 0.03, 0.2, 0.15]])

    class Mean(aucplug.SumMetric):
        def terms(self, rows):
            return [rows.scores]

    old, new = (pd.DataFrame(OLD[:, None] + own) for own in shifts)
    result, welch = (
        aucplug.compare(Mean(), Y, old, new),
        stats.ttest_ind(*shifts[::-1], equal_var=False),
    )
    assert result.difference / result.stderr == pytest.approx(welch.statistic)
    assert result.p_value == pytest.approx(welch.pvalue, rel=0.1)
    spread = np.hypot(stats.sem(OLD), stats.sem(shifts[0]))
    assert aucplug.interval(Mean(), Y, old).stderr == pytest.approx(spread)


def test_columns_can_be_picked_after_sampling():
    batches, _ = read_models(KS(), Y, None, None, None, a=OLD, b=NEW, c=OLD + NEW)
    picked = sampling_of(KS(), rescored(batches)).columns([2, 1])
    direct = sampling_of(KS(), rescored(batches[:0:-1]))
    for name in "values", "covariance", "bias":
        assert getattr(picked, name) == pytest.approx(getattr(direct, name))


@pytest.mark.parametrize("metric", [AUC(), GAUC(), LogLoss()], ids=lambda metric: metric.name)
def test_a_row_of_no_weight_is_absent(metric):
    kept = (np.arange(1200) % 3 > 0) & (USER > 3)
    masked = aucplug.compare(metric, Y, OLD, NEW, group_id=USER, sample_weight=kept)
    dropped = aucplug.compare(metric, Y[kept], OLD[kept], NEW[kept], group_id=USER[kept])
    assert (masked.low, masked.high) == pytest.approx((dropped.low, dropped.high))
