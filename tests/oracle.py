"""Expected values by counting every pair in exact fractions. Shares no code with aucplug."""

from collections import defaultdict
from fractions import Fraction
from itertools import product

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


def over_tied_orders(rows, value_of):
    """The mean of `value_of(gains, best first)` over every order of the tied rows.

    `rows` are (gain, score). A row scored -inf is not retrieved.
    """
    scores = sorted({score for _, score in rows if score > -np.inf}, reverse=True)
    ties = [distinct_orders(sorted(gain for gain, own in rows if own == score)) for score in scores]
    values = [value_of([gain for tie in order for gain in tie]) for order in product(*ties)]
    return sum(values) / len(values)


def distinct_orders(items):
    if not items:
        return [()]
    rest = {item: items[:place] + items[place + 1 :] for place, item in enumerate(items)}
    return [(item, *order) for item, others in rest.items() for order in distinct_orders(others)]


def top_k(formula, labels, scores, ids, weights=None, gain=lambda label, weight: label > 0):
    """The plain mean of `formula(ranked gains, all gains)` over the groups whose gains differ."""
    groups = defaultdict(list)
    weights = [1] * len(labels) if weights is None else plain(weights)
    for key, label, score, weight in zip(*map(plain, (ids, labels, scores, weights)), strict=True):
        if weight:
            groups[key].append((gain(label, weight), score))
    values = [
        over_tied_orders(rows, lambda ranked, rows=rows: formula(ranked, [g for g, _ in rows]))
        for rows in groups.values()
        if len({gain for gain, _ in rows}) > 1
    ]
    return float(np.mean(values)) if values else float("nan")


def dcg(gains):
    return sum(gain / np.log2(rank + 2) for rank, gain in enumerate(gains))


def ordered_share(labels, scores, weights=None):
    """Among pairs with unequal labels, the share in order and their weight, as fractions."""
    weights = [1] * len(labels) if weights is None else map(Fraction, plain(weights))
    rows = list(zip(plain(labels), plain(scores), weights, strict=True))
    pairs = [(a[2] * b[2], a[1], b[1]) for a in rows for b in rows if a[0] > b[0]]
    whole = sum(weight for weight, *_ in pairs)
    won = sum(weight * ((high > low) + (high >= low)) for weight, high, low in pairs)
    return (Fraction(won) / (2 * whole) if whole else None), whole
