"""How far the unknown order of the rows inside buckets could move a result."""

from collections.abc import Callable
from typing import Any

import numpy as np

from aucplug.errors import PrecisionWarning, warn
from aucplug.kernels.curves import from_top
from aucplug.kernels.tally import Tally

_WIDEST_QUIET_DOUBT = 0.001


def _unmixed(entries: Tally, positives_lead: bool) -> Tally:
    """Each bucket as two entries, one class above the other. True ties stay together."""
    low, high, negatives, positives = entries
    mixed = low != high
    raised = negatives * (mixed & (not positives_lead)), positives * (mixed & positives_lead)
    negatives = np.column_stack([negatives - raised[0], raised[0]]).ravel()
    positives = np.column_stack([positives - raised[1], raised[1]]).ravel()
    used = negatives + positives > 0
    scores = np.column_stack([low, high]).ravel()[used]
    return scores, scores, negatives[used], positives[used]


def _has_buckets(entries: Tally) -> bool:
    return entries[0] is not entries[1] and bool((entries[0] != entries[1]).any())


def _warn_if_wide(doubt: float, effect: str = "", exact_class: str = "AUC") -> None:
    if doubt > _WIDEST_QUIET_DOUBT:
        effect = (
            effect or f"the order of the rows inside them could move this result by {doubt:.3g}"
        )
        warn(
            f"the buckets are coarse for these scores: {effect}; raise max_buckets, or use "
            f"{exact_class}",
            PrecisionWarning,
        )


def check_bounds(value: float, low: float, high: float, exact_class: str) -> None:
    """Never pass off a coarse value in silence."""
    effect = f"the bounds on the exact value are {low:.6f} and {high:.6f}"
    _warn_if_wide(max(value - low, high - value), effect, exact_class)


def check(entries: Tally, view: Callable[[Tally], Any]) -> None:
    """Warn if `view`, a number or an array, changes with which class leads in each bucket."""
    if _has_buckets(entries):
        extremes = np.array([view(_unmixed(entries, lead)) for lead in (False, True)])
        _warn_if_wide(np.abs(extremes - view(entries)).max())


def check_precision(entries: Tally) -> None:
    """The same for average precision, which also changes if a bucket's positives are not tied."""
    if _has_buckets(entries):
        low, high, negatives, positives = entries
        true, false = from_top(positives), from_top(negatives)
        with np.errstate(invalid="ignore"):
            best, worst = true[1:] / (true[1:] + false[:-1]), true[:-1] / (true[:-1] + false[1:])
            shares = (low != high) * positives / true[-1]
        _warn_if_wide(np.nansum((best - worst) * shares[::-1]))
