"""Every public metric, in a few settings, with an independent oracle for each.

An oracle takes labels, scores, ids and weights as arrays, and gives NaN where there is no value.
"""

from fractions import Fraction
from itertools import permutations

import numpy as np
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


def ndcg_at_2(rows):
    """The mean over every pair of rows that could fill the top two ranks."""
    if oracle.pair_share(rows) is None:
        return None
    rows = [(score, float(label * weight)) for label, score, weight in rows if weight]
    top = sorted((score for score, _ in rows), reverse=True)[:2]
    gains = [(a[1] + b[1] / np.log2(3), [a[0], b[0]]) for a, b in permutations(rows, 2)]
    return Fraction(np.mean([gain for gain, scores in gains if scores == top]) / max(gains)[0])


def ndcg(labels, scores, ids, weights):
    return oracle.group_mean(ndcg_at_2, labels, scores, ids, weights, "uniform")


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
    (aucplug.NDCG(2), ndcg),
    (aucplug.PerColumn(aucplug.BucketedAUC()), per_column(auc)),
    (aucplug.PerColumn(aucplug.GAUC()), per_column(gauc("impressions"))),
    (aucplug.ReservoirAUC(1000), auc),
    (aucplug.Window(aucplug.GAUC(), duration=60), gauc("impressions")),
    (aucplug.Window(aucplug.AUC(), rows=1000), auc),
]
