"""Where an interval ends.

A sample often lacks the rare unit on which a model fails, and then its value and its variance both
look too good. So each end is found as if a fraction of one more unit had gone against it.
"""

import math
from typing import NamedTuple

from aucplug.kernels.beta import beta_quantile, t_quantile, t_tail
from aucplug.metrics.base import Metric
from aucplug.statistics.spread import Estimate


def _unseen(lost: float) -> float:
    """The fraction of a unit to add, if failures worth `lost` whole units have been seen.

    With none seen it is a whole unit, which gives a perfect score Clopper and Pearson's bound.
    """
    return 0.25 + 0.75 / (1 + lost * lost / 2)


class Margin(NamedTuple):
    """One side of an interval: it ends `shift` and then a quantile of a scaled t from the value."""

    shift: float
    scale: float
    freedom: float

    def at(self, tail: float) -> float:
        return self.shift + self.scale * t_quantile(tail, self.freedom)

    def tail(self, distance: float) -> float:
        """The reverse of `at`."""
        return t_tail((distance - self.shift) / self.scale, self.freedom)


def is_bounded(metric: Metric) -> bool:
    return all(map(math.isfinite, metric.value_range))


def _added(estimate: Estimate, metric: Metric, model: int, way: int) -> tuple[float, float]:
    """The fraction of a unit to add, and how far a whole one moves a model's value that way."""
    value, units, (lowest, highest) = estimate.values[model], estimate.units, metric.value_range
    if not is_bounded(metric):
        reach = estimate.surprises[model][way > 0] if estimate.surprises else 0.0
        return _unseen((value - lowest) / reach if reach else math.inf), reach
    count = units.effective * units.dilution
    worst, best = (highest, lowest) if way > 0 else (lowest, highest)
    unseen = _unseen(count * (best - value) / (best - worst))
    if metric.chance is not None:
        # A unit of many parts may fall to chance, but hardly to the worst in all of them.
        worst = metric.chance + (worst - metric.chance) / math.sqrt(units.parts)
    return unseen, max((worst - value) * way, 0.0) / (count + unseen)


def margin(estimate: Estimate, metric: Metric, side: int, guarded: bool) -> Margin:
    """The margin below (`side` -1) or above (+1) a difference, or a value with no bound."""
    stderr, units = estimate.stderr, estimate.units
    if not guarded:
        return Margin(0.0, stderr, math.inf)
    offset = max(-side * estimate.bias, 0.0)
    if not is_bounded(metric):  # there is no worst unit, so add one of the usual size too
        offset += stderr / math.sqrt(units.effective)
    # Either model may be the one that moves, while the other does as usual.
    ways = (-side, side)[-len(estimate.values) :]
    unseen, reach = max((_added(estimate, metric, *one) for one in enumerate(ways)), key=math.prod)
    shift, spread = unseen * reach, math.sqrt(unseen) * reach
    scale, freedom = math.hypot(stderr, spread), estimate.freedom
    if estimate.of_seeds:  # the added unit shifts only the rows' part, and its spread is known
        shift *= math.sqrt(max(1 - estimate.of_seeds / scale**2, 0.0))
        freedom /= max((stderr / scale) ** 4, freedom / max(units.effective - 1, freedom))
    return Margin(offset + shift, scale, freedom)


def end(estimate: Estimate, metric: Metric, side: int, tail: float, guarded: bool) -> float:
    """The lower (`side` -1) or upper (+1) end of one value's interval, with `tail` beyond it."""
    (value,), (lowest, highest) = estimate.values, metric.value_range
    if not (guarded and is_bounded(metric)):
        reached = value + side * margin(estimate, metric, side, guarded).at(tail)
        return float(min(max(reached, lowest), highest))
    # On a scale from 0 at the bound on this side to 1 at the other, match a Beta to the mixture.
    worst, best = (highest, lowest) if side > 0 else (lowest, highest)
    seen = (value + side * max(-side * estimate.bias, 0.0) - worst) / (best - worst)
    count = estimate.units.effective * estimate.units.dilution
    widening = t_quantile(tail, estimate.freedom) / t_quantile(tail, math.inf)
    unseen = _unseen(count * (1 - seen))
    kept = count / (count + unseen)
    mean = seen * kept
    variance = (kept * widening * estimate.stderr / (best - worst)) ** 2
    variance += seen**2 * kept * (1 - kept) / (count + unseen + 1)
    if not 0 < variance < mean * (1 - mean):
        return float(worst)
    size = mean * (1 - mean) / variance - 1
    share = min(beta_quantile(tail, mean * size, (1 - mean) * size), seen)
    for moves in estimate.surprises:
        # Seeing no bad row still allows for -log(tail) of them, and seeing a few for twice that.
        fallen = abs(value - worst) + 2 * math.log(tail) * moves[side > 0]
        share = min(share, max(fallen / (highest - lowest), 0.0))
    return worst + (best - worst) * share
