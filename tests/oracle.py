"""Expected values by counting every pair in exact fractions. Shares no code with aucplug."""

from collections import defaultdict
from fractions import Fraction

import numpy as np


def plain(values):
    return values.tolist() if isinstance(values, np.ndarray) else list(values)


def rows_of(labels, scores, weights=None):
    weights = [1] * len(labels) if weights is None else plain(weights)
    rows = zip(plain(labels), plain(scores), weights, strict=True)
    return [(label == 1, score, Fraction(weight)) for label, score, weight in rows]


def class_weights(rows):
    return [sum(weight for label, _, weight in rows if label == side) for side in (False, True)]


def pair_share(rows):
    negatives, positives = class_weights(rows)
    if not negatives or not positives:
        return None
    wins = sum(
        weight * rival_weight * ((score > rival) + (score >= rival))
        for label, score, weight in rows
        if label
        for rival_label, rival, rival_weight in rows
        if not rival_label
    )
    return wins / (2 * negatives * positives)


def auc(labels, scores, weights=None):
    """The AUC as a float, or NaN if a class has no weight."""
    share = pair_share(rows_of(labels, scores, weights))
    return float("nan") if share is None else float(share)


def group_mean(value_of, labels, scores, ids, weights=None, weighting="impressions"):
    """The weighted mean of `value_of(rows)` over the groups where that is not None."""
    groups = defaultdict(list)
    for key, row in zip(plain(ids), rows_of(labels, scores, weights), strict=True):
        groups[key].append(row)
    total = whole = 0
    for rows in groups.values():
        value = value_of(rows)
        if value is not None:
            negatives, positives = class_weights(rows)
            weight = {
                "impressions": negatives + positives,
                "positives": positives,
                "uniform": 1,
                "pairs": negatives * positives,
            }[weighting]
            total, whole = total + weight * value, whole + weight
    return float(total / whole) if whole else float("nan")


def gauc(labels, scores, ids, weights=None, weighting="impressions"):
    return group_mean(pair_share, labels, scores, ids, weights, weighting)
