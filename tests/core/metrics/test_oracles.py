"""The metrics beyond AUC, against outside implementations, on rows with ties and weights."""

import lightgbm as lgb
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.special import expit
from scipy.stats import entropy, somersd
from sklearn import metrics as sk
from torchmetrics.functional import classification, retrieval

import aucplug
from aucplug import (
    MRR,
    NDCG,
    XAUC,
    CalibrationRatio,
    GroupedXAUC,
    HitRate,
    InputError,
    LogLoss,
    NormalizedEntropy,
    PrecisionAtK,
    RecallAtFPR,
    RecallAtK,
    RecallAtPrecision,
)
from tests import oracle

# Groups on both sides of each kernel's choice of method.
SIZES = [*range(1, 9), 40, 300, 700]
IDS = np.random.default_rng(0).permutation(np.repeat(np.arange(len(SIZES)), SIZES))
GROUPS = [group == IDS for group in range(len(SIZES))]
weighted = pytest.mark.parametrize("weighted", [False, True], ids=["plain", "weighted"])


def rows(weighted=False, levels=None, count=None, seed=1):
    rng, count = np.random.default_rng(seed), count or len(IDS)
    grades = rng.choice(5, count, p=[0.5, 0.2, 0.1, 0.1, 0.1])
    scores = expit(rng.normal(size=count) + grades / 2 - 1)
    scores = np.round(scores * levels) / levels if levels else scores
    return grades, scores, rng.integers(0, 5, count) / 2 if weighted else None


def close(value):
    return pytest.approx(value, rel=1e-12, abs=1e-12, nan_ok=True)


@weighted
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_losses(weighted, dtype):
    grades, scores, weights = rows(weighted, 20, 400_000)  # some are 0 or 1, on either label
    labels, scores = grades > 0, scores.astype(dtype)
    loss = sk.log_loss(labels, scores.astype(float), sample_weight=weights)
    rate, predicted = (np.average(each.astype(float), weights=weights) for each in (labels, scores))
    right = {
        LogLoss: loss,
        NormalizedEntropy: loss / entropy([rate, 1 - rate]),
        CalibrationRatio: predicted / rate,
    }
    for kind, value in right.items():
        assert kind().update(labels, scores, sample_weight=weights).compute() == close(value)


def test_logits_are_exact_however_large_and_other_scales_are_refused():
    labels, logits = [1, 0, 1, 0, 1.0], [-800, 50, 40, -0.5, 2]
    right = torch.binary_cross_entropy_with_logits(*torch.tensor([logits, labels]).double()).mean()
    assert LogLoss(from_logits=True).update(labels, logits).compute() == close(right.item())
    infinite = LogLoss(from_logits=True).update([1, 0], [np.inf, np.inf])
    assert infinite.compute() == close(sk.log_loss([1, 0], [1.0, 1.0]))
    for score in (-1e-9, 1.0000001, np.inf):
        with pytest.raises(InputError, match=r"outside 0 to 1 .* at row 1; .*from_logits=True"):
            NormalizedEntropy().update([1, 0], [0.5, score])


@weighted
@pytest.mark.parametrize("levels", [None, 4])
@pytest.mark.parametrize("k", [1, 10, 100, 10**9])
@pytest.mark.parametrize("gain", ["linear", "exponential"])
def test_graded_ndcg_matches_scikit_learn(gain, k, levels, weighted):
    grades, scores, weights = rows(weighted, levels)
    gains = (grades if gain == "linear" else 2**grades - 1) * (1 if weights is None else weights)
    groups = [own & (True if weights is None else weights > 0) for own in GROUPS]
    right = [
        sk.ndcg_score([gains[g]], [scores[g]], k=min(k, g.sum()))
        if len(set(gains[g])) > 1
        else np.nan
        for g in groups
    ]
    metric = NDCG(k, gain=gain).update(grades, scores, IDS, sample_weight=weights)
    assert_allclose(metric.per_group()["ndcg"], right, atol=1e-12)


def test_keeping_all_groups_matches_scikit_learn_on_the_whole_matrix():
    grades, scores, _ = rows(levels=4, count=300)
    grades[:3], grades[3:6] = 0, 2
    metric = NDCG(2, keep_all_groups=True).update(grades, scores, np.arange(300) // 3)
    assert metric.compute() == close(
        sk.ndcg_score(grades.reshape(-1, 3), scores.reshape(-1, 3), k=2)
    )
    assert metric.groups_skipped == 0


def test_exponential_ndcg_matches_lightgbm():
    grades, scores, _ = rows(count=600)
    grades[::20], grades[1::20] = 3, 0  # LightGBM scores a group with no positive as 1
    data = lgb.Dataset(np.c_[scores], grades, group=[20] * 30, init_score=scores)
    booster = lgb.Booster({"objective": "lambdarank", "eval_at": 5, "verbose": -1}, data)
    metric = NDCG(5, gain="exponential").update(grades, scores, np.arange(600) // 20)
    assert metric.compute() == close(booster.eval_train()[0][2])


@pytest.mark.parametrize("k", [1, 5, 200])
@pytest.mark.parametrize(
    ("kind", "theirs"),
    [
        (MRR, retrieval.retrieval_reciprocal_rank),
        (RecallAtK, retrieval.retrieval_recall),
        (PrecisionAtK, retrieval.retrieval_precision),
        (HitRate, retrieval.retrieval_hit_rate),
    ],
)
def test_top_k_matches_torchmetrics_without_ties(kind, theirs, k):
    grades, scores, _ = rows()
    right = [theirs(torch.tensor(scores[g]), torch.tensor(grades[g] > 0), top_k=k) for g in GROUPS]
    metric = kind(k, keep_all_groups=True).update(grades, scores, IDS)
    assert_allclose([*metric.per_group().values()][1], right, atol=1e-6)


def first_rank(ranked, _):
    return next((1 / rank for rank, gain in enumerate(ranked, 1) if gain), 0)


def by_weight(label, weight):
    return (label > 0) * weight


@weighted
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("metric", "formula", "gain"),
    [
        (MRR(), first_rank, None),
        (MRR(3), lambda ranked, _: first_rank(ranked[:3], _), None),
        (
            MRR(positives="all"),
            lambda r, all_: sum(g / n for n, g in enumerate(r, 1)) / sum(all_),
            by_weight,
        ),
        (HitRate(2), lambda ranked, _: any(ranked[:2]), None),
        (PrecisionAtK(3), lambda ranked, _: sum(ranked[:3]) / 3, None),
        (RecallAtK(3), lambda ranked, all_: sum(ranked[:3]) / sum(all_), by_weight),
        (
            NDCG(3),
            lambda r, all_: oracle.dcg(r[:3]) / oracle.dcg(sorted(all_)[:-4:-1]),
            np.multiply,
        ),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_top_k_is_the_mean_over_every_order_of_ties(metric, formula, gain, seed, weighted):
    grades, scores, weights = rows(weighted, 3, 60, seed)
    scores[scores == 0], ids = -np.inf, np.arange(60) % 10
    right = oracle.top_k(formula, grades, scores, ids, weights, *filter(None, [gain]))
    assert metric.fresh().update(grades, scores, ids, sample_weight=weights).compute() == close(
        right
    )


@pytest.mark.parametrize("above", [0, 30])
def test_the_first_positive_among_many_tied_ones(above):
    labels, scores = np.r_[[0] * above, [1] * 100, [0] * 300], np.r_[[2] * above, [1] * 400]
    unfound = np.cumprod([1, *((300 - n) / (400 - n) for n in range(301))])
    right = -np.diff(unfound) @ (1 / (above + np.arange(1, 302)))
    assert MRR().update(labels, scores, np.zeros(len(labels))).compute() == close(right)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([0, 1, -1], r"outside 0 to .* at row 2"),
        ([0, 1, np.nan], "missing"),
        ([0, 1, 64], "gain='linear'"),
    ],
)
def test_bad_grades_are_named(labels, message):
    with pytest.raises(InputError, match=message):
        NDCG(2, gain="exponential").update(labels, [1, 2, 3], [1, 1, 1])


def test_grades_may_first_appear_in_a_later_batch():
    metric = NDCG(2).update([0, 1], [1, 3], [1, 1]).update([2.5], [2], [1])
    right = sk.ndcg_score([[0, 1, 2.5]], [[1, 3, 2]], k=2)
    assert aucplug.from_bytes(metric.to_bytes()).compute() == close(right)


@pytest.mark.parametrize("distinct", [2, 16, 17, 257, 600])
def test_xauc_is_somers_d(distinct):
    rng = np.random.default_rng(distinct)
    labels = rng.permutation(np.arange(3000) % distinct) - 7.5
    scores = np.round(labels / distinct * 3 + rng.normal(size=3000), 0)
    assert XAUC().update(labels, scores).compute() == close(
        (somersd(labels, scores).statistic + 1) / 2
    )


def test_weighted_xauc_counts_pairs_and_stays_in_range():
    rng = np.random.default_rng(0)
    labels, scores, weights = rng.integers(0, 40, 80), rng.integers(0, 9, 80), rng.random(80)
    right = float(oracle.ordered_share(labels, scores, weights)[0])
    for scale in (1e-300, 1, 1e270):
        assert XAUC().update(labels, scores, sample_weight=weights * scale).compute() == close(
            right
        )
    assert XAUC().update(labels, labels).compute() == 1


@weighted
@pytest.mark.parametrize("weighting", ["impressions", "uniform", "pairs"])
def test_grouped_xauc(weighting, weighted):
    grades, scores, weights = rows(weighted, 10)
    each = np.ones(len(IDS)) if weights is None else weights
    values, shares = [], []
    for own in GROUPS:
        y, s, w = grades[own], scores[own], each[own]
        pairs = np.outer(w, w) * (y[:, None] > y)
        if pairs.any():
            values.append((pairs * (np.sign(s[:, None] - s) + 1)).sum() / 2 / pairs.sum())
            shares.append({"impressions": w.sum(), "uniform": 1, "pairs": pairs.sum()}[weighting])
    metric = GroupedXAUC(weighting).update(grades, scores, IDS, sample_weight=weights)
    assert metric.compute() == close(np.average(values, weights=shares))


@weighted
@pytest.mark.parametrize("levels", [None, 12])
@pytest.mark.parametrize("limit", [0, 0.1, 0.75, 0.9, 1])
def test_recall_within_a_limit_and_its_threshold(limit, levels, weighted):
    grades, scores, weights = rows(weighted, levels)
    labels, options = grades > 0, {"sample_weight": weights}
    fpr, tpr, cuts = sk.roc_curve(labels, scores, drop_intermediate=False, **options)
    precision = np.nan_to_num(tpr * np.average(labels, weights=weights))
    precision[1:] /= (precision + fpr * np.average(~labels, weights=weights))[1:]
    table = aucplug.score_table(labels, scores, **options)
    for kind, threshold, allowed in (
        (RecallAtFPR, table.threshold_at_fpr, fpr <= limit),
        (RecallAtPrecision, table.threshold_at_precision, precision >= limit - 1e-12),
    ):
        best = (tpr * allowed).argmax()
        assert kind(limit).update(labels, scores, **options).compute() == close(tpr[best])
        assert threshold(limit) == cuts[best]


def test_recall_at_precision_matches_torchmetrics():
    grades, scores, _ = rows(levels=50)
    right, _ = classification.binary_recall_at_fixed_precision(
        torch.tensor(scores), torch.tensor(grades > 0), 0.7
    )
    assert RecallAtPrecision(0.7).update(grades > 0, scores).compute() == pytest.approx(
        right.item()
    )


def test_psi_is_the_symmetric_divergence_over_deciles():
    rng = np.random.default_rng(0)
    before, after = rng.normal(size=1000), rng.normal(0.4, 1.2, 700)
    tables = [aucplug.score_table(np.arange(len(s)) % 2, s) for s in (before, after)]
    for bands, edges in (10, np.sort(before)[100::100]), ([-1, 0.5], [-1, 0.5]):
        p, q = (np.histogram(s, [-99, *edges, 99])[0] for s in (before, after))
        assert tables[0].psi(tables[1], bands) == close(entropy(p, q) + entropy(q, p))
    assert tables[0].psi(tables[0]) == 0
    tied, moved = (aucplug.score_table([0, 1] * 50, np.r_[[0.5] * 99, s]) for s in (0.5, 0.9))
    assert tied.psi(tied) == 0 < tied.psi(moved)
    assert tied.psi(aucplug.score_table([0, 1], [0.1, 0.1])) > 10


@pytest.mark.parametrize("count", [104, 1002])
def test_psi_has_ten_bands_when_a_tenth_is_no_whole_row(count):
    before, after = np.random.default_rng(0).random((2, count))
    tables = [aucplug.score_table(s > 0.5, s) for s in (before, after)]
    edges = np.sort(before)[[count - (count * tenth + 5) // 10 for tenth in range(9, 0, -1)]]
    p, q = (np.histogram(s, [0, *edges, 1])[0] for s in (before, after))
    assert tables[0].psi(tables[1]) == close(entropy(p, q) + entropy(q, p))


@pytest.mark.parametrize("weight", [0.1, 1 / 3, 0.7])
def test_a_threshold_right_at_the_limit_meets_it_under_any_equal_weights(weight):
    labels, scores, weights = np.tile([0, 1], 1000), -np.arange(2000), np.full(2000, weight)
    for fpr in 0.01, 0.03, 0.3:
        assert RecallAtFPR(fpr).update(labels, scores, sample_weight=weights).compute() == close(
            fpr
        )
    metric = RecallAtPrecision(0.75).update([0, 1, 1, 1], scores[:4], sample_weight=weights[:4])
    assert metric.compute() == 1
