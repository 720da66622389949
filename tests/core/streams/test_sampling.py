import pickle

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

import aucplug
from aucplug import InputError, ReservoirAUC, UndefinedMetricWarning, auc_from_pairs
from tests import oracle


def scored(rows, seed=0, gap=1.0, rate=0.3):
    rng = np.random.default_rng(seed)
    y = rng.random(rows) < rate
    s = (rng.standard_normal(rows) + gap * y).round(1)
    return y, s, np.where(y == (s > 0.5), 0.5, 2.0)  # weights that change the value


def numbered(rows, size, seed):
    """A reservoir in which each row's score is its number."""
    return ReservoirAUC(size, seed).update(rows % 2, rows)


def kept(reservoir):
    return reservoir.table().low.astype(int)


def test_a_reservoir_is_exact_until_it_is_full():
    y, s, w = scored(60)
    metric = ReservoirAUC(60).update(y[:20], s[:20])
    metric.merge(ReservoirAUC(60, seed=5).update(y[20:], s[20:], sample_weight=w[20:]))
    assert metric.compute() == pytest.approx(oracle.auc(y, s, np.append(np.ones(20), w[20:])))
    assert metric.stderr() == 0


def test_the_sample_does_not_depend_on_batch_sizes_or_on_a_restart():
    rows, metric = np.arange(3000), ReservoirAUC(50, 3)
    for part in np.split(rows, [1, 3, 49, 49, 60, 700]):
        metric = pickle.loads(pickle.dumps(metric.update(part % 2, part)))
        metric = aucplug.from_bytes(metric.to_bytes())
    assert kept(metric).tolist() == kept(numbered(rows, 50, 3)).tolist()
    assert kept(metric).tolist() != kept(numbered(rows, 50, 4)).tolist()


@pytest.mark.parametrize("cuts", [[], [4], [15, 30], [70, 73]])
def test_every_row_is_equally_likely_after_merges_with_one_seed_and_more_rows(cuts):
    counts = np.zeros(100)
    for seed in range(1000):
        metric = ReservoirAUC(10, seed)
        for part in np.split(np.arange(80), cuts):
            metric.merge(numbered(part, 10, seed))
        sample = kept(metric.update(np.arange(20) % 2, np.arange(80, 100)))
        assert len(sample) == 10
        counts[sample] += 1
    assert stats.chisquare(counts).pvalue > 0.001


def test_streams_with_one_seed_keep_different_positions():
    first, second = (numbered(np.arange(10_000) + start, 1000, 0) for start in (0, 10_000))
    assert 60 < len(np.intersect1d(kept(first), kept(second) - 10_000)) < 140  # 100 by chance


def as_if_seen(metric, rows):
    return aucplug.unpickle(ReservoirAUC, metric.settings, metric.snapshot() | {"seen": rows})


def test_very_long_streams_merge_in_proportion():
    long, short = numbered(np.arange(2000), 2000, 0), numbered(np.arange(2000, 4000), 2000, 0)
    long, short = as_if_seen(long, 9 * 10**10), as_if_seen(short, 10**10)
    assert 150 < (kept(long.merge(short)) >= 2000).sum() < 250


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("method", ["reservoir", "pairs"])
def test_estimates_are_unbiased_and_their_standard_errors_are_true(method, weighted):
    long, short = scored(2500, 1, gap=2), scored(500, 2, gap=-1)
    y, s, w = map(np.concatenate, zip(long, short, strict=True))
    weights = w if weighted else np.ones(3000)

    def estimate(seed):
        if method == "pairs":
            result = auc_from_pairs(
                y, s, pairs=500, seed=seed, sample_weight=w if weighted else None
            )
            return result.value, result.stderr
        first, second = (
            ReservoirAUC(1000, seed).update(y[part], s[part], sample_weight=weights[part])
            for part in (slice(2500), slice(2500, None))
        )
        return first.merge(second).compute(), first.stderr()

    values, stderrs = np.transpose([estimate(seed) for seed in range(400)])
    exact = roc_auc_score(y, s, sample_weight=weights)
    assert abs(values.mean() - exact) < 3.5 * values.std() / 20
    assert stderrs.mean() == pytest.approx(values.std(), rel=0.12)


def test_pairs_are_drawn_from_a_rare_class_and_never_from_rows_of_no_weight():
    y, s, _ = scored(5000, rate=0.01)
    result = auc_from_pairs(y, s, level=0.999)
    assert result.low < roc_auc_score(y, s) < result.high
    labels = ["no", "yes", "no", "yes"]
    weights = [0, 0, 1, 1]
    assert auc_from_pairs(labels, [9, 0, 1, 1], sample_weight=weights, pos_label="yes").value == 0.5


def test_undefined_estimates_are_nan_with_the_cause():
    with pytest.warns(UndefinedMetricWarning, match="only one class"):
        assert np.isnan(auc_from_pairs([1, 1], [1, 2]).value)
    with pytest.warns(UndefinedMetricWarning, match="zero total weight"):
        assert np.isnan(auc_from_pairs([1, 0], [1, 2], sample_weight=[0, 1]).stderr)
    with pytest.warns(UndefinedMetricWarning, match="no rows"):
        assert np.isnan(ReservoirAUC().stderr())
    with pytest.warns(UndefinedMetricWarning, match="raise size"):
        ReservoirAUC(2).update(np.arange(10_000) == 50, np.arange(10_000)).compute()


def test_bad_input_is_refused_and_changes_nothing():
    metric = ReservoirAUC(2).update([1, 0], [2, 1])
    for call in (
        lambda: metric.update([-1] * 99, [5] * 99),
        lambda: metric.merge(ReservoirAUC(2).update([-1] * 99, [5] * 99)),
        lambda: metric.merge(ReservoirAUC(3)),
        lambda: ReservoirAUC(0),
        lambda: ReservoirAUC(seed=-1),
        lambda: auc_from_pairs([1, 0], [2, 1], pairs=10**12),
    ):
        with pytest.raises(InputError):
            call()
    assert metric.compute() == 1
    stored = metric.snapshot() | {"seen": -1}
    metric.snapshot = lambda: stored
    with pytest.raises(aucplug.StateFileError):
        aucplug.from_bytes(metric.to_bytes())
