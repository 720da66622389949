"""Normal intervals and tests from an estimate, as objects that print one readable line."""

import math
from dataclasses import dataclass
from numbers import Real
from statistics import NormalDist
from typing import Any, Self

from aucplug.errors import InputError
from aucplug.statistics.estimates import Estimate

BETTER, WORSE, UNCLEAR, NO_VERDICT = "better", "worse", "not distinguishable", "too little data"

# With fewer independent units than these, a normal interval is noted as rough, or decides nothing.
_FEWEST_TO_TRUST, _FEWEST_TO_JUDGE = 30, 10
# A standard error this small is rounding.
_ROUNDING = 1e-14


def check_level(level: Any) -> float:
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise InputError(f"level is {level!r}; pass a number between 0 and 1, such as 0.95")
    return float(level)


def decimals(stderr: float) -> int:
    """Enough decimal places to show an interval's width."""
    return min(max(4, 1 - math.floor(math.log10(stderr * 2))), 10) if stderr > 0 else 4


def p_text(p_value: float) -> str:
    return "p < 0.0001" if p_value < 1e-4 else f"p = {p_value:.2g}"


def _worth(estimate: Estimate) -> int:
    return round(min(estimate.sample, estimate.effective))


def _spread(estimate: Estimate, level: float) -> tuple[float, float, str]:
    """The standard error, the interval's half-width, and what the reader must know of them."""
    count, unit = estimate.sample, estimate.unit
    if not count:
        return math.nan, math.nan, unit
    if count == 1:
        return math.nan, math.nan, f"too few to estimate a variance: only one {unit}"
    if estimate.stderr < _ROUNDING:
        return 0.0, math.nan, "zero variance: these rows cannot show how far off the value may be"
    note, worth = "", _worth(estimate)
    if worth < _FEWEST_TO_TRUST:
        units = unit.replace("group", "groups").replace("row", "rows")
        cause = f"only {count} {units}"
        if count >= (_FEWEST_TO_JUDGE if worth < _FEWEST_TO_JUDGE else _FEWEST_TO_TRUST):
            heavy = "groups" if "group" in unit else "rows"
            cause = f"the {heavy} weigh so unevenly that they count as about {worth}"
        note = f"{cause}: too few to trust the interval, which is likely too narrow"
    return estimate.stderr, -NormalDist().inv_cdf((1 - level) / 2) * estimate.stderr, note


def _ends(value: float, margin: float, lowest: float) -> tuple[float, float]:
    # With NaN first, max and min keep it.
    return max(value - margin, lowest), min(value + margin, 1.0)


@dataclass(frozen=True, repr=False)
class Interval:
    """A metric's value with its confidence interval.

    Attributes
    ----------
    value, stderr, low, high : float
        The ends are NaN where the rows give no interval.
    level : float
    metric : str
        ``"AUC"`` or ``"GAUC"``.
    note : str
        Why the interval is missing or rough; otherwise empty.
    weighting : str or None
        How a GAUC weighs its groups.
    """

    value: float
    stderr: float
    low: float
    high: float
    level: float
    metric: str
    note: str
    weighting: str | None = None

    @classmethod
    def _of(
        cls, estimate: Estimate, level: float, metric: str, weighting: str | None = None
    ) -> Self:
        (value,), (stderr, margin, note) = estimate.values, _spread(estimate, level)
        return cls(value, stderr, *_ends(value, margin, 0.0), level, metric, note, weighting)

    def __repr__(self) -> str:
        form = f".{decimals(self.stderr)}f"
        line = f"{self.metric} {self.value:{form}}"
        if not math.isnan(self.low):
            line += f" ({100 * self.level:g}% interval {self.low:{form}} to {self.high:{form}})"
        return f"{line}; {self.note}" if self.note else line


@dataclass(frozen=True, repr=False)
class Comparison:
    """A paired comparison of two scores on the same rows.

    Attributes
    ----------
    baseline, candidate : float
        The metric's value for each.
    difference, stderr, low, high : float
        Candidate minus baseline, with its interval.
    p_value : float
        Two-sided, against no difference.
    relative_improvement : float
        ``(candidate - 0.5) / (baseline - 0.5) - 1``; NaN for a baseline of 0.5.
    verdict : {"better", "worse", "not distinguishable", "too little data"}
        The candidate's standing at this `level`.
    level, metric, note
        As in `Interval`.
    """

    baseline: float
    candidate: float
    difference: float
    stderr: float
    low: float
    high: float
    p_value: float
    relative_improvement: float
    verdict: str
    level: float
    metric: str
    note: str

    @classmethod
    def _of(cls, estimate: Estimate, level: float, metric: str) -> Self:
        (baseline, candidate), (stderr, margin, note) = estimate.values, _spread(estimate, level)
        difference = candidate - baseline
        p_value = math.erfc(abs(difference) / stderr / math.sqrt(2)) if stderr else math.nan
        if stderr == 0 and abs(difference) < _ROUNDING:
            difference, margin, p_value = 0.0, 0.0, 1.0
            note = "zero variance: the two scores do equally well throughout"
        low, high = _ends(difference, margin, -1.0)
        if math.isnan(margin) or _worth(estimate) < _FEWEST_TO_JUDGE:
            verdict = NO_VERDICT
        else:
            verdict = BETTER if low > 0 else WORSE if high < 0 else UNCLEAR
        relative = math.nan if baseline == 0.5 else (candidate - 0.5) / (baseline - 0.5) - 1
        numbers = baseline, candidate, difference, stderr, low, high, p_value, relative
        return cls(*numbers, verdict, level, metric, note)

    def __repr__(self) -> str:
        form = f".{decimals(self.stderr)}f"
        line = f"{self.metric} {self.baseline:{form}} -> {self.candidate:{form}}: {self.verdict}"
        if not math.isnan(self.difference):
            line += f", {self.difference:+{form}}"
        if not math.isnan(self.low):
            ends = f"{self.low:+{form}} to {self.high:+{form}}"
            line += f" ({100 * self.level:g}% interval {ends}, {p_text(self.p_value)})"
        if self.baseline > 0.5:  # below chance, the ratio's sign would mislead
            line += f", relative improvement {self.relative_improvement:+.1%}"
        return f"{line}; {self.note}" if self.note else line
