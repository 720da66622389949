"""Seeded simulations with a known truth: intervals must cover it, and verdicts be seldom wrong."""

import numpy as np
import pytest
from scipy.stats import norm

import aucplug
from benchmarks.interval_coverage import cases, figure

CASES = dict(cases())
TRIALS, USERS = 2000, 200
SHIFTS = 0.8, 1.0  # how far each model lifts the positives


def sample(rng, user_spread):
    """Each user shifts each model's positives by an amount of their own."""
    user = np.repeat(np.arange(USERS), rng.integers(4, 24, USERS))
    y, shared = rng.random(len(user)) < 0.35, rng.normal(size=len(user))
    scores = [
        0.8 * shared
        + 0.6 * rng.normal(size=len(user))
        + y * rng.normal(shift, user_spread, USERS)[user]
        for shift in SHIFTS
    ]
    return y, *scores, user


def coverage(interval, compare, user_spread):
    """How often the baseline's interval, and that of the difference, hold the true value."""
    # A positive's lead over any negative is normal, in its own group or another.
    first, second = norm.cdf(np.array(SHIFTS) / np.sqrt(2 + user_spread**2))
    rng, hits = np.random.default_rng(0), []
    for _ in range(TRIALS):
        y, a, b, user = sample(rng, user_spread)
        one, two = interval(y, a, user), compare(y, a, b, user)
        hits.append([one.low <= first <= one.high, two.low <= second - first <= two.high])
    return np.mean(hits, axis=0)


def auc_coverage(options, user_spread):
    return coverage(
        lambda y, a, user: aucplug.auc_interval(y, a, **options(user)),
        lambda y, a, b, user: aucplug.compare_auc(y, a, b, **options(user)),
        user_spread,
    )


def sampling_weights(user):
    return {"sample_weight": np.random.default_rng(user.sum()).choice([1, 10], len(user))}


@pytest.mark.parametrize(
    ("options", "user_spread"),
    [(lambda user: {}, 0), (sampling_weights, 0), (lambda user: {"group_id": user}, 1)],
    ids=["independent", "weighted", "clustered"],
)
def test_auc_coverage(options, user_spread):
    assert auc_coverage(options, user_spread) == pytest.approx([0.95, 0.95], abs=0.02)


def test_ignoring_clusters_covers_too_seldom():
    assert (auc_coverage(lambda user: {}, 1) < 0.88).all()


def test_gauc_coverage():
    covered = coverage(aucplug.gauc_interval, aucplug.compare_gauc, 1)
    assert covered == pytest.approx([0.95, 0.95], abs=0.02)


def meets_target(case, method):
    """Whether a tenth of the trials land within two of their standard errors of the target."""
    trials, (low, high) = case.trials // 10, case.target
    slack = [2 * np.sqrt(max(end * (1 - end), 0) / trials) for end in (low, high)]
    return low - slack[0] <= figure(case, trials, method) <= high + slack[1]


@pytest.mark.parametrize("name", CASES)
def test_the_default_meets_each_target(name):
    assert meets_target(CASES[name], "guarded")


@pytest.mark.parametrize(
    "name",
    [
        "Coverage: 50 positives, AUC 0.99, exponential",
        "False better: both 0.97, 4% blind, 30 positives, binormal",
        "False better: equal log loss, 4% blind, about 30 positives",
        "False verdict: any of 30 slices",
    ],
)
def test_the_normal_method_does_not(name):
    assert not meets_target(CASES[name], "normal")
