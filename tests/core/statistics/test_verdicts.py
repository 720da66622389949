"""What a verdict says, alone and in a table."""

import numpy as np
import pytest
from scipy import special

import aucplug
from aucplug import AUC, GAUC, NDCG, AveragePrecision, CalibrationRatio, LogLoss
from aucplug.statistics.verdicts import disagreement

rng = np.random.default_rng(0)
Y, USER, DAY = rng.random(6000) < 0.3, rng.integers(0, 300, 6000), np.arange(6000) % 12
NOISE = rng.normal(size=(3, 6000))
WEAK, STRONG = (special.expit(lift * (Y - 0.5) + NOISE[0] - 0.8) for lift in (0.7, 1.5))
RISING = special.expit(special.logit(WEAK) + 0.4 * NOISE[1] + Y * DAY / 25)
FRAME = {"y": Y, "user": USER, "day": DAY, "weak": WEAK, "strong": STRONG, "rising": RISING}
METRICS = [AUC(), GAUC(), NDCG(5), AveragePrecision(), LogLoss()]


def evaluate(metrics, score, **options):
    return aucplug.evaluate(FRAME, metrics, label="y", score=score, group_id="user", **options)


@pytest.mark.parametrize("metric", METRICS, ids=lambda metric: metric.name)
def test_a_verdict_follows_the_metrics_direction(metric):
    forward = aucplug.compare(metric, Y, WEAK, STRONG, group_id=USER)
    assert forward.verdict == "better" and (forward.difference > 0) == metric.higher_is_better
    assert aucplug.compare(metric, Y, STRONG, WEAK, group_id=USER).verdict == "worse"


def test_a_metric_with_no_direction_only_says_which_way_it_moved():
    assert aucplug.compare(CalibrationRatio(), Y, WEAK, WEAK / 2).verdict == "lower"
    assert aucplug.compare(CalibrationRatio(), Y, WEAK / 2, WEAK).verdict == "higher"


@pytest.mark.parametrize("metric", METRICS, ids=lambda metric: metric.name)
def test_reversed_scores_are_named(metric):
    for old, new, who in [
        (1 - WEAK, 1 - STRONG, "both scores rank"),
        (1 - WEAK, STRONG, "the baseline ranks"),
        (WEAK, 1 - STRONG, "the candidate ranks"),
    ]:
        result = aucplug.compare(metric, Y, old, new, group_id=USER)
        assert result.verdict == "scores reversed" and result.note.startswith(who)


def test_reversed_scores_are_seen_at_a_glance_in_many_rows():
    y, weak, strong = np.tile([Y, WEAK, STRONG], 4)
    assert aucplug.compare(LogLoss(), y, weak, 1 - strong).verdict == "scores reversed"
    assert "wrong way round" in aucplug.auc_interval(y, -weak).note


def test_noise_and_bad_calibration_are_not_reversed():
    for noise in np.random.default_rng(1).normal(size=(200, 600)):
        assert aucplug.compare_auc(Y[:600], noise, STRONG[:600]).verdict == "better"
    result = aucplug.compare(aucplug.NormalizedEntropy(), Y, STRONG, STRONG / 50)
    assert result.candidate > 1 and result.verdict == "worse"


@pytest.mark.parametrize("metric", [*METRICS, aucplug.KS()], ids=lambda metric: metric.name)
def test_the_interval_reaches_zero_at_the_level_of_the_p_value(metric):
    rows = Y[:1500], WEAK[:1500], RISING[:1500]
    p_value = aucplug.compare(metric, *rows, group_id=USER[:1500]).p_value
    result = aucplug.compare(metric, *rows, group_id=USER[:1500], level=1 - p_value)
    assert min(abs(result.low), abs(result.high)) < 1e-4 * result.stderr


def test_a_table_is_corrected_as_holm_does_and_agrees_with_itself():
    table = evaluate(METRICS, ["weak", "rising", "strong"], by="day", level=0.9).to_pandas()
    assert table[table.score == "weak"].p_value.isna().all()
    table, metrics = table[table.score != "weak"], {metric.name: metric for metric in METRICS}
    alone = []
    for row in table.itertuples():
        own = row.day == DAY
        scores = WEAK[own], FRAME[row.score][own]
        one = aucplug.compare(metrics[row.metric], Y[own], *scores, group_id=USER[own], level=0.9)
        assert (row.value, row.difference) == pytest.approx((one.candidate, one.difference))
        assert row.difference_low <= one.low + 1e-12 and one.high <= row.difference_high + 1e-12
        alone.append(one.p_value)
    holm = [min(max(q * sum(r >= q for r in alone) for q in alone if q <= p), 1) for p in alone]
    assert table.p_value.tolist() == pytest.approx(holm)
    decided = table.verdict != "not distinguishable"
    assert 10 < decided.sum() < sum(p < 0.1 for p in alone)
    assert decided.equals(table.p_value < 0.1)
    assert decided.equals((table.difference_low > 0) | (table.difference_high < 0))


def test_the_normal_method_leaves_each_slice_alone():
    table = aucplug.compare_by_slice(Y, WEAK, RISING, DAY, method="normal")
    alone = aucplug.compare_auc(Y[3::12], WEAK[3::12], RISING[3::12], method="normal")
    assert table.comparisons[3] == alone


def test_a_table_takes_seeds_clusters_and_bucketed_metrics():
    models = {"old": ["weak", "rising"], "new": ["strong"]}
    FRAME["town"] = USER // 5
    table = evaluate([aucplug.BucketedAUC()], models, cluster_id="town", level=0.95)
    old = np.c_[WEAK, RISING]
    assert table.comparisons == [None, aucplug.compare(AUC(), Y, old, STRONG, cluster_id=USER // 5)]
    assert table.intervals[0] == aucplug.interval(AUC(), Y, old, cluster_id=USER // 5)
    assert [*table][2:] == [
        *("value", "rows", "positives", "stderr", "low", "high"),
        *("difference", "difference_low", "difference_high", "p_value", "verdict"),
    ]


def test_a_table_keeps_and_explains_what_it_cannot_judge():
    with pytest.warns(aucplug.UndefinedMetricWarning, match="only one class"):
        table = evaluate([AUC()], ["weak", "strong"], by="y", level=0.95)
    assert table["verdict"].tolist() == ["", "too little data"] * 2
    assert "only one class" in str(table)


def test_the_gain_that_could_have_shown_does_show_four_times_in_five():
    def compare(lift, seed):
        first, second = np.random.default_rng(seed).normal(size=(2, 2000))
        return aucplug.compare_auc(Y[:2000], first + Y[:2000], second + lift * Y[:2000])

    equal = compare(1, 0)
    assert f"could have shown a gain or loss of {equal.detectable:.4f}" in str(equal)
    lift = 2**0.5 * special.ndtri(special.ndtr(0.5**0.5) + equal.detectable)
    shown = [compare(lift, seed).verdict == "better" for seed in range(400)]
    assert np.mean(shown) == pytest.approx(0.8, abs=0.06)


def test_sets_disagree_only_as_often_as_chance_allows():
    def p_value(seed, lift=1):
        noise = np.random.default_rng(seed).normal(size=(24, 1000))
        lifts = [lift] + [1] * 23
        y = Y[:1000]
        return disagreement(
            aucplug.auc_interval(y, z + by * y) for z, by in zip(noise, lifts, strict=True)
        )

    assert 0.01 <= np.mean([p_value(seed) < 0.05 for seed in range(200)]) <= 0.06
    assert p_value(0, lift=50) < 1e-9  # a memorised set, whose standard error is zero
    assert disagreement(aucplug.compare_by_slice(Y, WEAK, RISING, DAY).comparisons) < 0.001
    assert np.isnan(disagreement([aucplug.auc_interval(Y, WEAK)]))
