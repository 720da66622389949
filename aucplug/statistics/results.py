"""Intervals and comparisons, as objects that print one readable line."""

import math
from dataclasses import dataclass

BETTER, WORSE, UNCLEAR, NO_VERDICT = "better", "worse", "not distinguishable", "too little data"
REVERSED, HIGHER, LOWER = "scores reversed", "higher", "lower"


def decimals(spread: float) -> int:
    """Enough decimal places to show an interval with this standard error or margin."""
    return min(max(4, 1 - math.floor(math.log10(spread * 2))), 10) if spread > 0 else 4


def p_text(p_value: float) -> str:
    return "p < 0.0001" if p_value < 1e-4 else f"p = {p_value:.2g}"


@dataclass(frozen=True, repr=False)
class Interval:
    """A metric's value with its confidence interval.

    Attributes
    ----------
    value, stderr, low, high : float
        The ends are NaN where the rows give no interval.
    level : float
    metric : str
        The metric's `title`, such as ``"AUC"``.
    note : str
        Why the interval is missing or rough, or that the score is reversed; otherwise empty.
    weighting : str or None
        How a mean over groups weighs them.
    """

    value: float
    stderr: float
    low: float
    high: float
    level: float
    metric: str
    note: str
    weighting: str | None = None

    def __repr__(self) -> str:
        form = f".{decimals((self.high - self.low) / 4)}f"
        line = f"{self.metric} {self.value:{form}}"
        if not math.isnan(self.low):
            line += f" ({100 * self.level:g}% interval {self.low:{form}} to {self.high:{form}})"
        return f"{line}; {self.note}" if self.note else line


@dataclass(frozen=True, repr=False)
class Comparison:
    """A paired comparison of two models on the same rows.

    Attributes
    ----------
    baseline, candidate : float
        The metric's value for each; the mean over its training seeds, if it has several.
    difference, stderr, low, high : float
        Candidate minus baseline, with its interval.
    p_value : float
        Two-sided. It is under ``1 - level`` exactly when the interval leaves out zero.
    relative_improvement : float
        The growth of the lead over chance, ``(candidate - chance) / (baseline - chance) - 1``.
        It means little unless the baseline is well above chance. NaN with no such value.
    verdict : str
        "better", "worse", "not distinguishable", "too little data" or "scores reversed". A metric
        with no direction gets "higher" or "lower" in place of the first two.
    level, metric, note
        As in `Interval`.
    detectable : float
        The smallest true gain that rows like these would show four times in five.
    claims : int
        How many comparisons the interval is widened for.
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
    detectable: float = math.nan
    claims: int = 1

    def __repr__(self) -> str:
        form = f".{decimals((self.high - self.low) / 4)}f"
        line = f"{self.metric} {self.baseline:{form}} -> {self.candidate:{form}}: {self.verdict}"
        if not math.isnan(self.difference):
            line += f", {self.difference:+{form}}"
        if not math.isnan(self.low):
            ends = f"{self.low:+{form}} to {self.high:+{form}}"
            line += f" ({100 * self.level:g}% interval {ends}, {p_text(self.p_value)})"
        if self.verdict == UNCLEAR and self.detectable > 0:
            line += f"; these rows could have shown a gain or loss of {self.detectable:{form}}"
        return f"{line}; {self.note}" if self.note else line
