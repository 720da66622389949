"""How far the unknown order of the rows inside buckets could move a result."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from aucplug.errors import PrecisionWarning, warn
from aucplug.kernels import tally
from aucplug.kernels.buckets import coarse_tally, undecided
from aucplug.kernels.curves import average_precision, from_top, shares_from_top
from aucplug.kernels.jit import Array
from aucplug.kernels.spans import Spans, of_class, sure_wins
from aucplug.kernels.tally import Tally
from aucplug.state.buckets import Buckets

# A grid this close answers alone, because its value does not depend on the order of the rows.
CLOSE_ENOUGH = 1e-4
_WIDEST_QUIET_MARGIN = 1e-3


def class_totals(entries: Tally) -> tuple[float, float]:
    return float(entries[2].sum()), float(entries[3].sum())


class Bounded(NamedTuple):
    """An AUC, and the most by which the exact one may differ."""

    value: float
    margin: float

    @classmethod
    def of_grid(cls, grid: Tally, negatives: float, positives: float) -> "Bounded":
        """Pairs inside one bucket count half. Takes the class totals; NaN if either is zero."""
        if not (negatives and positives):
            return cls(np.nan, np.nan)
        value = tally.area(grid[0], grid[2], grid[3], negatives, positives)
        return cls(value, undecided(grid, negatives, positives) / 2)

    def refined(self, buckets: Buckets) -> "Bounded":
        """This value of a grid, or the middle of what the spans allow if that tells more."""
        if not (self.margin > CLOSE_ENOUGH and buckets.span_count):
            return self
        negatives, positives = buckets.spans(0), buckets.spans(1)
        low, high = sure_wins(positives, negatives), 1 - sure_wins(negatives, positives)
        value = (low + high) / 2
        # The grid's value is kept while the spans bear it out.
        value = self.value if abs(value - self.value) < CLOSE_ENOUGH / 20 else value
        return Bounded(value, max(high - value, value - low) + 1e-9)  # spans are summed plainly

    def bounds(self, rounding: float) -> tuple[float, float]:
        margin = self.margin and self.margin + rounding
        return max(0.0, self.value - margin), min(1.0, self.value + margin)

    def checked(self, exact_class: str) -> float:
        """The value. A coarse one is never passed off in silence."""
        if self.margin > _WIDEST_QUIET_MARGIN:
            low, high = self.bounds(0.0)
            _warn(f"the bounds on the exact value are {low:.6f} and {high:.6f}", exact_class)
        return self.value


def _warn(effect: str, exact_class: str = "AUC") -> None:
    cure = f"raise max_buckets, or use {exact_class}"
    warn(f"the buckets are coarse for these scores: {effect}; {cure}", PrecisionWarning)


def warn_if_wide(margin: float) -> None:
    if margin > _WIDEST_QUIET_MARGIN:
        _warn(f"the order of the rows inside them could move this result by {margin:.3g}")


def _classes(entries: Tally) -> tuple[Spans, Spans] | None:
    """Each class's spans, or None if every entry is a single score."""
    exact = entries[0] is entries[1] or (entries[0] == entries[1]).all()
    return None if exact else (of_class(entries, 0), of_class(entries, 1))


def _moved(spans: Spans, to_top: bool) -> tuple[Array, Array]:
    """The ascending scores and the weights, with every row moved to one end of its span."""
    order: Any = spans[1].argsort(kind="stable") if to_top else slice(None)
    return spans[int(to_top)][order], spans[2][order]


def _extreme(spans: tuple[Spans, Spans], positives_lead: bool) -> Tally:
    """The rows with one class as high as it can be, and the other as low."""
    low, negatives = _moved(spans[0], not positives_lead)
    high, positives = _moved(spans[1], positives_lead)
    sides = (low, low, negatives, 0 * negatives), (high, high, 0 * positives, positives)
    scores, _, negatives, positives = coarse_tally(*sides, tally.EXACT, len(low) + len(high))[0]
    return scores, scores, negatives, positives


def check(entries: Tally, spans: tuple[Spans, Spans] | None, view: Callable[[Tally], Any]) -> None:
    """Warn if `view`, a number or an array, changes with which class leads in each bucket."""
    if spans := spans or _classes(entries):
        extremes = np.array([view(_extreme(spans, lead)) for lead in (False, True)])
        warn_if_wide(np.fmax.reduce(np.abs(extremes - view(entries)), None))  # passes over NaN


def precision_margin(entries: Tally, spans: tuple[Spans, Spans] | None = None) -> float:
    """How far average precision could move. It also does if a bucket's positives are not tied."""

    def reaching(side: Spans, at_best: bool) -> Array:
        """The most or the least of a class that can be at or above a positive of each span."""
        scores, weights = _moved(side, at_best)
        return from_top(weights)[len(scores) - scores.searchsorted(low if at_best else high)]

    if not (spans := spans or _classes(entries)):
        return 0.0
    negatives, positives = spans
    low, high, weights = positives
    most, least = reaching(positives, True), reaching(positives, False)
    with np.errstate(invalid="ignore"):
        best = most / (most + reaching(negatives, False))
        worst = least / (least + reaching(negatives, True))
        return float(np.nansum((best - worst) * (weights / weights.sum())))


def hides_nothing(grid: Tally, fine: Tally) -> bool:
    """Whether a grid will do for every view, going by its own bounds and by a finer table."""

    def probes(entries: Tally) -> tuple[float, float]:
        gaps = shares_from_top(entries[3]) - shares_from_top(entries[2])
        return np.abs(gaps).max(), average_precision(entries[2], entries[3])

    weights = grid[2] + grid[3]
    return bool(
        Bounded.of_grid(grid, *class_totals(grid)).margin <= CLOSE_ENOUGH
        # A band that is cut inside a bucket can misplace a quarter of it.
        and (weights * (grid[0] != grid[1])).max() / 4 <= CLOSE_ENOUGH * weights.sum()
        and precision_margin(grid) <= _WIDEST_QUIET_MARGIN
        and np.allclose(probes(grid), probes(fine), 0, CLOSE_ENOUGH / 2)
    )
