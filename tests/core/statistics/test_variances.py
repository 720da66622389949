"""Values and standard errors against the papers' formulas, worked over every pair."""

import numpy as np
import pytest
from scipy import stats

import aucplug
from tests import oracle

SCORES = {
    "ties": lambda rng, n: rng.integers(0, 5, n),
    "float32": lambda rng, n: rng.random(n, np.float32),
    "logits": lambda rng, n: rng.normal(size=n) * 10,
    "spike": lambda rng, n: np.where(
        rng.random(n) < 0.9, 0.5 + rng.random(n) * 1e-13, rng.random(n)
    ),
    "extremes": lambda rng, n: rng.choice([-np.inf, -1e308, -0.0, 0.0, 5e-324, 1, np.inf], n),
}


def pair_stderr(y, scores, groups=None, weights=None):
    """Obuchowski (1997), which is DeLong (1988) when each row is its own cluster."""
    groups = np.arange(len(y)) if groups is None else groups
    weights = np.ones(len(y)) if weights is None else weights
    wins = [(s[y, None] > s[~y]) + 0.5 * (s[y, None] == s[~y]) for s in scores]
    wins = wins[0] if len(wins) == 1 else wins[1] - wins[0]
    up, down = weights[y] / weights[y].sum(), weights[~y] / weights[~y].sum()
    theta = up @ wins @ down
    clusters = np.unique(groups[weights > 0])
    own_up, own_down = (groups[side] == clusters[:, None] for side in (y, ~y))
    d10, d01 = own_up @ (up * (wins @ down - theta)), own_down @ (down * (up @ wins - theta))
    i10, i01, i = (own_up @ up > 0).sum(), (own_down @ down > 0).sum(), len(clusters)
    variance = i10 / (i10 - 1) * d10 @ d10 + i01 / (i01 - 1) * d01 @ d01
    return np.sqrt(variance + 2 * i / (i - 1) * d10 @ d01)


@pytest.mark.parametrize("kind", SCORES)
@pytest.mark.parametrize("clustered", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
def test_auc_variances_match_every_pair(kind, clustered, weighted):
    for seed, (rows, rate) in enumerate([(40, 0.5), (90, 0.2), (90, 0.8), (700, 0.45)]):
        rng = np.random.default_rng(seed)
        y, a, b = rng.random(rows) < rate, SCORES[kind](rng, rows), SCORES[kind](rng, rows)
        groups = rng.integers(0, rows // 4, rows) if clustered else None
        weights = rng.lognormal(size=rows) * (rng.random(rows) < 0.85) if weighted else None
        options = {"group_id": groups, "sample_weight": weights}
        one, two = aucplug.auc_interval(y, a, **options), aucplug.compare_auc(y, a, b, **options)
        assert one.stderr == pytest.approx(pair_stderr(y, [a], groups, weights), rel=1e-11)
        assert two.stderr == pytest.approx(pair_stderr(y, [a, b], groups, weights), rel=1e-11)
        if rows < 100:
            expected = oracle.auc(y, a, weights), oracle.auc(y, b, weights)
            assert one.value == pytest.approx(expected[0], abs=1e-14)
            assert (two.baseline, two.candidate) == pytest.approx(expected, abs=1e-14)


@pytest.mark.parametrize("rate", [0.05, 0.6])
def test_enough_rows_for_threads_match_midranks(rate, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    rng = np.random.default_rng(0)
    y = rng.random(400_000) < rate
    scores = (rng.normal(size=len(y)) + y).astype(np.float32)
    ranks = stats.rankdata(scores)
    shares = [(ranks[side] - stats.rankdata(scores[side])) / (~side).sum() for side in (y, ~y)]
    expected = np.sqrt(sum(share.var(ddof=1) / len(share) for share in shares))
    for groups in None, rng.permutation(len(y)):
        result = aucplug.auc_interval(y, scores, group_id=groups)
        assert result.value == aucplug.auc(y, scores)
        assert result.stderr == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("weighting", ["impressions", "positives", "uniform", "pairs"])
@pytest.mark.parametrize("weighted", [False, True])
def test_gauc_variances_follow_the_groups(weighting, weighted):
    rng = np.random.default_rng(1)
    y, (a, b), user = rng.random(300) < 0.3, rng.integers(0, 9, (2, 300)), rng.integers(0, 60, 300)
    weights = rng.lognormal(size=300) if weighted else np.ones(300)
    per_group = []
    for own in user == np.unique(user)[:, None]:
        up, down = weights[own & y].sum(), weights[own & ~y].sum()
        size = {"impressions": up + down, "positives": up, "uniform": 1, "pairs": up * down}
        if up and down:
            aucs = [oracle.auc(y[own], scores[own], weights[own]) for scores in (a, b)]
            per_group.append([*aucs, size[weighting]])
    first, second, w = np.array(per_group).T

    def expected(d):
        mean = np.average(d, weights=w)
        return mean, np.sqrt(len(d) / (len(d) - 1) * np.sum((w * (d - mean)) ** 2)) / w.sum()

    options = {"weighting": weighting, "sample_weight": weights if weighted else None}
    one = aucplug.gauc_interval(y, a, user, **options)
    two = aucplug.compare_gauc(y, a, b, user, **options)
    assert (one.value, one.stderr) == pytest.approx(expected(first), rel=1e-11)
    assert (two.difference, two.stderr) == pytest.approx(expected(second - first), rel=1e-11)


@pytest.mark.parametrize("scale", [5e-324, 7.0, 1e280])
def test_the_scale_of_weights_does_not_matter(scale):
    rng = np.random.default_rng(2)
    y, scores = rng.random(100) < 0.4, rng.random(100)
    plain = aucplug.auc_interval(y, scores)
    scaled = aucplug.auc_interval(y, scores, sample_weight=np.full(100, scale))
    assert (scaled.value, scaled.stderr) == pytest.approx((plain.value, plain.stderr), rel=1e-12)


def test_the_normal_method_is_symmetric():
    rng = np.random.default_rng(3)
    y = rng.random(300) < 0.4
    a, b = rng.normal(size=(2, 300)) + y * np.array([[0.7], [1.2]])
    one = aucplug.auc_interval(y, a, level=0.8, method="normal")
    two = aucplug.compare_auc(y, a, b, level=0.99, method="normal")
    assert (one.low, one.high) == pytest.approx(stats.norm.interval(0.8, one.value, one.stderr))
    assert (two.low, two.high) == pytest.approx(
        stats.norm.interval(0.99, two.difference, two.stderr)
    )
    assert two.p_value == pytest.approx(2 * stats.norm.sf(abs(two.difference) / two.stderr))
    before, after = oracle.auc(y, a), oracle.auc(y, b)
    assert two.relative_improvement == pytest.approx((after - 0.5) / (before - 0.5) - 1)
