"""Each method for the exact AUC, forced onto inputs small enough for exact fractions."""

from fractions import Fraction

import numpy as np
import pytest

from aucplug.kernels import areas, threads

EDGES = [-np.inf, -3e38, -1.0, -1e-45, -0.0, 0.0, 1e-45, 0.5, 3e38, np.inf]


@pytest.fixture(autouse=True)
def any_size(monkeypatch):
    for name in "FEWEST_TO_COUNT", "_LEAST_BYTES_TO_LOOK_UP", "_FEWEST_WEIGHTED_TO_LOOK_UP":
        monkeypatch.setattr(areas, name, 1)
    monkeypatch.setattr(threads, "ROWS_PER_THREAD", 300)
    monkeypatch.setattr(threads, "_CHUNK_ROWS", 700)


def by_fractions(positive, scores, weights):
    totals = {}
    for label, score, weight in zip(
        *(a.tolist() for a in (positive, scores, weights)), strict=True
    ):
        totals.setdefault(score, [0, 0])[label] += Fraction(weight)
    won = negatives = positives = 0
    for _, (negative, own) in sorted(totals.items()):
        won += own * (2 * negatives + negative)
        negatives, positives = negatives + negative, positives + own
    return float(won / (2 * negatives * positives)) if negatives * positives else np.nan


def assert_right(method, positive, scores, rng):
    rows = len(scores)
    np.testing.assert_equal(
        method(positive, scores, None), by_fractions(positive, scores, np.ones(rows))
    )
    for weights in (
        rng.integers(0, 3, rows).astype(np.float32),
        rng.integers(0, 3, rows) * np.where(positive, 5e-324, 5e279),
        rng.integers(0, 3, rows) * np.where(positive, 5e279, 5e-324),
        rng.integers(0, 3, rows) * 5e-324,
        np.full(rows, 1e280),
        10 ** rng.uniform(-300, 280, rows),
        1.0 * positive,
    ):
        expected = pytest.approx(by_fractions(positive, scores, weights), abs=1e-15, nan_ok=True)
        assert method(positive, scores, weights) == expected


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("cuts", [0, 1, 15, 16, 17, 255, 256, 272])
def test_looking_up(cuts, dtype):
    rng = np.random.default_rng(cuts)
    rare = rng.permutation(1500) < cuts
    scores = np.where(rng.random(1500) < 0.3, rng.choice(EDGES, 1500), rng.normal(size=1500) + rare)
    for side in True, False:
        method = lambda *rows, side=side: areas._looked_up_auc(*rows, side)  # noqa: E731
        assert_right(method, rare == side, scores.astype(dtype), rng)


@pytest.mark.filterwarnings("ignore:overflow encountered in cast")
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1", "i8"])
def test_counting(dtype):
    rng = np.random.default_rng(0)
    values = np.array(EDGES if dtype[0] == "f" else range(-100, 100)).astype(dtype)
    assert_right(areas.counted_auc, rng.random(900) < 0.4, rng.choice(values, 900), rng)


@pytest.mark.parametrize("odd", [np.float16("nan"), np.nan, np.int64(2**53), np.int64(2**63 - 1)])
def test_counting_leaves_bad_scores_to_the_checks(odd):
    scores, weights = np.append(np.zeros(900, type(odd)), odd), np.append(np.ones(900), 0)
    assert areas.counted_auc(np.arange(901) < 9, scores, weights) is None


def test_counting_gives_way_to_many_scores():
    rng = np.random.default_rng(0)
    positive, scores = rng.random(80_000) < 0.1, rng.random(80_000) * (rng.random(80_000) < 0.8)
    scores[:40_000] = 0
    assert areas.counted_auc(positive, scores, None) is None
    assert areas.exact_auc(positive, scores, None) == by_fractions(
        positive, scores, np.ones(80_000)
    )


@pytest.mark.parametrize("rate", [0.05, 0.5, 0.95])
def test_any_choice_of_method_is_right(rate):
    rng = np.random.default_rng(0)
    positive, scores = rng.random(1500) < rate, rng.normal(size=1500)
    for some in scores, np.sort(scores):
        assert_right(areas.exact_auc, positive, some, rng)


def test_a_perfect_ranking_is_exactly_one():
    rng = np.random.default_rng(0)
    scores, weights = rng.random(999), rng.random(999)
    for cut in 0.1, 0.9:
        assert areas.exact_auc(scores > cut, scores, weights) == 1
        assert areas.exact_auc(scores < cut, scores, weights) == 0
