"""Every public metric, in a few settings, with an independent oracle for each.

An oracle takes labels, scores, ids and weights as arrays, and gives NaN where there is no value.
"""

from itertools import permutations

import numpy as np
from scipy.special import expit
from scipy.stats import entropy
from sklearn import metrics as sk

import aucplug
from tests import oracle


def ranked(function):
    """Adapt a scikit-learn function, which takes neither infinities nor absent classes."""

    def value(labels, scores, ids, weights):
        if np.isnan(oracle.auc(labels, scores, weights)):
            return np.nan
        return function(labels, np.unique(scores, return_inverse=True)[1], sample_weight=weights)

    return value


def auc(labels, scores, ids, weights):
    return oracle.auc(labels, scores, weights)


def gauc(weighting):
    return lambda labels, scores, ids, weights: oracle.gauc(labels, scores, ids, weights, weighting)


def partial(max_fpr):
    return ranked(lambda y, s, **weights: sk.roc_auc_score(y, s, max_fpr=max_fpr, **weights))


def ks(labels, scores, sample_weight):
    fpr, tpr, _ = sk.roc_curve(labels, scores, sample_weight=sample_weight)
    return np.abs(tpr - fpr).max()


def top_half_auc(labels, scores, ids, weights):
    rows = oracle.rows_of(labels, scores, weights)
    room, kept = sum(weight for *_, weight in rows) / 2, []
    for score in sorted(set(scores.tolist()), reverse=True):
        tied = [row for row in rows if row[1] == score]
        if total := sum(weight for *_, weight in tied):
            share = min(1, room / total)
            kept += [(label, score, weight * share) for label, _, weight in tied]
            room -= total * share
    share = oracle.pair_share(kept)
    return np.nan if share is None else float(share)


def top_two(formula, gain=lambda label, weight: label * weight):
    """Every pair of rows that could fill the top two ranks of a group is as likely as any other."""

    def value(labels, scores, ids, weights):
        weights, values = np.ones(len(labels)) if weights is None else weights, []
        for key in set(ids.tolist()):
            own = np.flatnonzero((ids == key) & (weights > 0))
            rows = [(scores[row], float(gain(labels[row], weights[row]))) for row in own]
            gains = sorted((gain for _, gain in rows), reverse=True)
            if len(set(gains)) > 1:
                top = sorted((score for score, _ in rows), reverse=True)[:2]
                pairs = [pair for pair in permutations(rows, 2) if [s for s, _ in pair] == top]
                found = [[gain * (score > -np.inf) for score, gain in pair] for pair in pairs]
                values.append(np.mean([formula(pair, gains) for pair in found]))
        return np.mean(values) if values else np.nan

    return value


def relevant(label, weight):
    return label > 0


def best_recall(allowed):
    def value(labels, scores, sample_weight):
        weights = np.ones(len(labels)) if sample_weight is None else sample_weight
        found = [
            (
                weights[(scores >= cut) & (labels == 1)].sum(),
                weights[(scores >= cut) & (labels == 0)].sum(),
            )
            for cut in scores[weights > 0]
        ]
        positives, negatives = weights[labels == 1].sum(), weights[labels == 0].sum()
        return max(
            [true / positives for true, false in found if allowed(true, false, negatives)],
            default=0,
        )

    return ranked(value)


def of_logits(formula):
    """`formula(log loss, observed rate, predicted rate)`, of scores that are logits."""

    def value(labels, scores, ids, weights):
        if weights is not None and not weights.any():
            return np.nan
        scores = scores.astype(float)
        losses = np.logaddexp(0, np.where(labels == 1, -scores, scores))
        means = (np.average(each, weights=weights) for each in (losses, labels, expit(scores)))
        return formula(*means)

    return value


def entropy_ratio(loss, rate, _):
    return loss / entropy([rate, 1 - rate]) if 0 < rate < 1 else np.nan


def per_column(inner):
    def value(labels, scores, ids, weights):
        return np.mean([inner(y, s, ids, weights) for y, s in zip(labels.T, scores.T, strict=True)])

    return value


# Windows and reservoirs are larger than any input here; their own tests cover what they forget.
SUBJECTS = [
    (aucplug.AUC(), auc),
    (aucplug.AUC(max_fpr=0.3), partial(0.3)),
    (aucplug.BucketedAUC(), auc),
    *((aucplug.GAUC(w), gauc(w)) for w in ("impressions", "positives", "uniform", "pairs")),
    (aucplug.BucketedGAUC(), gauc("impressions")),
    (aucplug.AveragePrecision(), ranked(sk.average_precision_score)),
    (aucplug.PartialAUC(max_fpr=0.6), partial(0.6)),
    (aucplug.TopAUC(0.5), top_half_auc),
    (aucplug.KS(), ranked(ks)),
    (aucplug.NDCG(2), top_two(lambda top, gains: oracle.dcg(top) / oracle.dcg(gains[:2]))),
    (aucplug.PerColumn(aucplug.BucketedAUC()), per_column(auc)),
    (aucplug.PerColumn(aucplug.GAUC()), per_column(gauc("impressions"))),
    (aucplug.ReservoirAUC(1000), auc),
    (aucplug.Window(aucplug.GAUC(), duration=60), gauc("impressions")),
    (aucplug.Window(aucplug.AUC(), rows=1000), auc),
]
# Format version 1 has files of the metrics above.
RELEASED = [spec for spec, _ in SUBJECTS]
SUBJECTS += [
    (aucplug.Gini(), lambda *columns: 2 * auc(*columns) - 1),
    (aucplug.XAUC(), auc),
    (aucplug.GroupedXAUC(), gauc("impressions")),
    (
        aucplug.RecallAtFPR(0.4),
        best_recall(lambda true, false, negatives: false / negatives <= 0.4),
    ),
    (
        aucplug.RecallAtPrecision(0.4),
        best_recall(lambda true, false, _: true / (true + false) >= 0.4),
    ),
    (aucplug.MRR(2), top_two(lambda top, _: top[0] or top[1] / 2, relevant)),
    (aucplug.HitRate(2), top_two(lambda top, _: max(top), relevant)),
    (aucplug.PrecisionAtK(2), top_two(lambda top, _: sum(top) / 2, relevant)),
    (aucplug.RecallAtK(2), top_two(lambda top, gains: sum(top) / sum(gains))),
]
# Metrics of the scores' size, which hosts must feed on the right scale.
OF_LOGITS = [
    (aucplug.LogLoss(from_logits=True), of_logits(lambda loss, *_: loss)),
    (aucplug.NormalizedEntropy(from_logits=True), of_logits(entropy_ratio)),
    (
        aucplug.CalibrationRatio(from_logits=True),
        of_logits(lambda _, rate, p: p / rate if rate else np.nan),
    ),
]
