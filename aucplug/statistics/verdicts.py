"""From samplings to intervals and verdicts, with all the comparisons of a table judged together."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from aucplug.inputs.settings import check_choice, check_share
from aucplug.kernels.beta import chi_squared_tail, t_quantile
from aucplug.metrics.auc import AUC
from aucplug.metrics.base import Metric
from aucplug.statistics import results
from aucplug.statistics.ends import Margin, end, is_bounded, margin
from aucplug.statistics.results import Comparison, Interval
from aucplug.statistics.sampling import shows_reversal
from aucplug.statistics.spread import Estimate, Sampling, Units

# With fewer independent units than these, an interval is noted as rough, or decides nothing.
_FEWEST_TO_TRUST, FEWEST_TO_JUDGE = 30, 10
# A standard error this small is rounding.
_ROUNDING = 1e-14
# How often a table of scores that are all noise may have one called reversed.
_FALSELY_REVERSED = 5e-4
_POWER = 0.8
_OF_PREMISES = AUC()  # whose range and chance the GAUC shares
_CURE = "the wrong way round: pass -score, or 1 - p for a probability, or check the labels"


def _caveat(units: Units) -> str:
    """What the reader must know about a sample of so few units."""
    count, name, worth = units.size, units.name, round(units.effective)
    if count < 2:
        return f"too few to estimate a variance: only one {name}" if count else name
    if worth >= _FEWEST_TO_TRUST:
        return ""
    noun = next(word for word in name.split() if word not in ("positive", "negative"))
    cause = f"only {count} {name.replace(noun, noun + 's')}"
    if count >= (FEWEST_TO_JUDGE if worth < FEWEST_TO_JUDGE else _FEWEST_TO_TRUST):
        cause = f"the {noun}s weigh so unevenly that they count as about {worth}"
    return f"{cause}: too few for more than a rough interval"


class Cell(NamedTuple):
    """One metric in one slice of a table."""

    metric: Metric
    sampling: Sampling


class Judged(NamedTuple):
    """An interval for each model, and a comparison with the first for each of the others."""

    intervals: list[Interval]
    comparisons: list[Comparison]


class _Test(NamedTuple):
    """A comparison before its correction. It has no margins if the rows give no interval."""

    estimate: Estimate
    margins: tuple[Margin, Margin] | None
    p_value: float


def _holm(p_values: Sequence[float], risk: float) -> list[tuple[float, int]]:
    """Each p-value after Holm's correction, and among how many claims its interval splits `risk`.

    A claim that stands gets the share of its own step, and the rest that of the step that failed.
    So an interval leaves out zero exactly when its corrected p-value is under the risk.
    """
    given = np.array(p_values)
    ranked = np.sort(given[~np.isnan(given)])
    corrected = np.maximum.accumulate(ranked * np.arange(len(ranked), 0, -1)).clip(max=1)
    places = ranked.searchsorted(given)
    claims = (len(ranked) - np.minimum(places, corrected.searchsorted(risk))).clip(min=1)
    return list(zip(np.append(corrected, np.nan)[places].tolist(), claims.tolist(), strict=True))


@dataclass(frozen=True)
class Judge:
    """How to turn samplings into results. It never warns: a missing result is NaN with a note."""

    level: float
    method: str = "guarded"
    # Comparisons that belong to the table but could not be tested. They count as a p-value of 1.
    untested: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "level", check_share("level", self.level, ends=False))
        check_choice("method", self.method, ("guarded", "normal"))

    @property
    def _guarded(self) -> bool:
        return self.method == "guarded"

    def _lacks_interval(self, metric: Metric, estimate: Estimate) -> str:
        """Why the estimate has no interval, if it has none."""
        if math.isnan(estimate.stderr):
            return _caveat(estimate.units) or "the variance of this metric is undefined here"
        if estimate.stderr < _ROUNDING and not (self._guarded and is_bounded(metric)):
            return "zero variance: these rows cannot show how far off the value may be"
        return ""

    def interval(self, metric: Metric, estimate: Estimate, is_reversed: bool = False) -> Interval:
        note, low, high = self._lacks_interval(metric, estimate), math.nan, math.nan
        if not note:
            tail = (1 - self.level) / 2
            low, high = (end(estimate, metric, side, tail, self._guarded) for side in (-1, 1))
            note = f"the score ranks {_CURE}" if is_reversed else _caveat(estimate.units)
        numbers = estimate.values[0], _stderr(estimate), low, high, self.level
        return Interval(*numbers, metric.title, note, getattr(metric, "weighting", None))

    def _test(self, metric: Metric, estimate: Estimate) -> _Test:
        gap = estimate.values[1] - estimate.values[0]
        if self._lacks_interval(metric, estimate):
            if not (estimate.stderr < _ROUNDING and abs(gap) < _ROUNDING):
                return _Test(estimate, None, math.nan)
            return _Test(estimate, (Margin(0.0, 0.0, math.inf),) * 2, 1.0)
        below, above = (margin(estimate, metric, side, self._guarded) for side in (-1, 1))
        tail = below.tail(gap) if gap > 0 else above.tail(-gap)
        return _Test(estimate, (below, above), min(2 * tail, 1.0))

    def _comparison(
        self, metric: Metric, test: _Test, p_value: float, claims: int, reversed_: tuple[bool, bool]
    ) -> Comparison:
        estimate, risk = test.estimate, 1 - self.level
        baseline, candidate = estimate.values
        gap, stderr = candidate - baseline, _stderr(estimate)
        low = high = detectable = math.nan
        verdict, note = results.NO_VERDICT, self._lacks_interval(metric, estimate)
        if test.margins is not None:
            below, above = (side.at(risk / 2 / claims) for side in test.margins)
            note = _caveat(estimate.units)
            if not stderr and abs(gap) < _ROUNDING:
                gap, note = 0.0, "zero variance: the two scores do equally well throughout"
            span = float(metric.value_range[1] - metric.value_range[0])
            low, high = max(gap - below, -span), min(gap + above, span)
            detectable = above if metric.higher_is_better is False else below
            detectable += stderr * t_quantile(1 - _POWER, estimate.freedom)
            if round(estimate.units.effective) >= FEWEST_TO_JUDGE:
                verdict = _direction(metric, gap) if p_value < risk else results.UNCLEAR
        if any(reversed_):
            who = "the baseline ranks" if reversed_[0] else "the candidate ranks"
            verdict = results.REVERSED
            note = f"{'both scores rank' if all(reversed_) else who} {_CURE}"
        chance = math.nan if metric.chance in (None, baseline) else metric.chance
        relative = (candidate - chance) / (baseline - chance) - 1
        numbers = baseline, candidate, gap, stderr, low, high, p_value, relative
        return Comparison(*numbers, verdict, self.level, metric.title, note, detectable, claims)

    def intervals(self, cells: Sequence[Cell], seeds: Sequence[int]) -> list[list[Interval]]:
        """Each cell's interval for each model, which has as many columns as `seeds` says."""
        models, claims = _models(seeds), len(cells) * len(seeds)
        return [
            [
                self.interval(
                    metric, sampling.estimate(m), _against_chance(metric, sampling, m, claims)[1]
                )
                for m in models
            ]
            for metric, sampling in cells
        ]

    def comparisons(self, cells: Sequence[Cell], seeds: Sequence[int]) -> list[list[Comparison]]:
        """Each cell's comparison of each later model with the first, all corrected together."""
        (first, *rivals), risk = _models(seeds), 1 - self.level
        pairs = [(cell, rival) for cell in cells for rival in rivals]
        tests = [self._test(cell.metric, cell.sampling.estimate(first, r)) for cell, r in pairs]
        corrected = [(test.p_value, 1) for test in tests]
        if self._guarded and len(tests) > 1:
            p_values = [test.p_value for test in tests] + [1.0] * self.untested
            corrected = _holm(p_values, risk)[: len(tests)]
        found = []
        for (cell, rival), test, (p_value, claims) in zip(pairs, tests, corrected, strict=True):
            old, new = (_against_chance(*cell, m, len(cells) * len(seeds)) for m in (first, rival))
            # A clear gap between two scores that are both under chance is no noise either.
            both = p_value < risk and old[0] and new[0]
            backward = both or old[1], both or new[1]
            found.append(self._comparison(cell.metric, test, p_value, claims, backward))
        return [found[cell * len(rivals) : (cell + 1) * len(rivals)] for cell in range(len(cells))]

    def table(self, cells: Sequence[Cell], seeds: Sequence[int]) -> list[Judged]:
        return [*map(Judged, self.intervals(cells, seeds), self.comparisons(cells, seeds))]


def _models(seeds: Sequence[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(seeds, initial=0))]


def _stderr(estimate: Estimate) -> float:
    return 0.0 if estimate.stderr < _ROUNDING else estimate.stderr


def _direction(metric: Metric, gap: float) -> str:
    if metric.higher_is_better is None:
        return results.HIGHER if gap > 0 else results.LOWER
    return results.BETTER if (gap > 0) == metric.higher_is_better else results.WORSE


def _against_chance(
    metric: Metric, sampling: Sampling, model: slice, claims: int
) -> tuple[bool, bool]:
    """Whether a model ranks worse than chance, and whether that is beyond doubt."""
    if sampling.premise is not None:
        metric, sampling = _OF_PREMISES, sampling.premise
    if metric.chance is None or not shows_reversal(metric):
        return False, False
    if not sampling.value(model) < metric.chance - _ROUNDING:
        return False, False
    estimate, tail = sampling.estimate(model), _FALSELY_REVERSED / claims
    return True, estimate.stderr >= 0 and end(estimate, metric, 1, tail, True) < metric.chance


def disagreement(found: Iterable[Interval | Comparison]) -> float:
    """The p-value of Cochran's Q, against one true value or difference behind all of `found`.

    They must come from disjoint rows. It is NaN unless two of them have an interval.
    """
    values, variances = [], []
    for one in found:
        value, claims = (
            (one.value, 1) if isinstance(one, Interval) else (one.difference, one.claims)
        )
        if one.high > one.low:
            # From the width, since a perfect score has a standard error of zero but is not exact.
            z = t_quantile((1 - one.level) / 2 / claims, math.inf)
            values.append(value)
            variances.append(((one.high - one.low) / (2 * z)) ** 2)
    if len(values) < 2:
        return math.nan
    weights = 1 / np.array(variances)
    gaps = np.array(values) - np.average(values, weights=weights)
    return chi_squared_tail(float(weights @ gaps**2), len(values) - 1.0)
