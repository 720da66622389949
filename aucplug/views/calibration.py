"""Compare the scores of a tally, as probabilities, with the rates observed."""

from typing import Any

import numpy as np

from aucplug.errors import InputError, needs_extra
from aucplug.kernels.tally import Tally
from aucplug.table import Table
from aucplug.views.bands import ratio, split, summary


def require_probabilities(entries: Tally) -> None:
    low, high = entries[:2]
    if len(low) and (low[0] < 0 or high[-1] > 1):
        raise InputError(
            "calibration compares scores with rates, so it needs probabilities, but y_score runs "
            f"from {low[0]} to {high[-1]}; if these are logits, apply the sigmoid first"
        )


def _expected(entries: Tally) -> float:
    """The weight of positives that the scores predict."""
    low, high, negatives, positives = entries
    return float(np.sum((low + high) / 2 * (negatives + positives)))


def overall(entries: Tally) -> float:
    return float(ratio(_expected(entries), entries[3].sum()))


def by_band(entries: Tally, bands: Any) -> Table:
    parts = split(entries, bands)
    table, expected = summary(parts), np.array([*map(_expected, parts)])
    table["predicted"] = ratio(expected, table["weight"])
    table["observed"] = ratio(table["positives"], table["weight"])
    table["ratio"] = ratio(expected, table["positives"])
    return table


def isotonic(entries: Tally) -> Table:
    with needs_extra("plot"):
        from scipy.optimize import isotonic_regression

    low, high, negatives, positives = entries
    if not len(low):
        return Table(score=np.empty(0), calibrated=np.empty(0))
    weights = negatives + positives
    fit = isotonic_regression(positives / weights, weights=weights)
    first, last = fit.blocks[:-1], fit.blocks[1:] - 1
    scores = np.column_stack([low[first], high[last]]).ravel()
    corners = np.append(True, scores[1:] != scores[:-1])
    return Table(score=scores[corners], calibrated=fit.x[first].repeat(2)[corners])
