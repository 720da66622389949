"""Checks for the usual ways in which an AUC misleads. Each says what to do next."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from unicodedata import bidirectional

import numpy as np

from aucplug.inputs.batch import Batch
from aucplug.metrics.ks import KS
from aucplug.reporting.study import Model, Study

ATTENTION, CLEAR, NOT_RUN = "attention", "not found", "not run"

_MOST_TIED_PAIRS = 0.005
_SUSPICIOUS_AUC = 0.99
_WIDEST_SET_GAP = 0.01
_LARGEST_SHIFT = 0.1
_WORST_RATIO, _WORST_BAND_RATIO = 0.1, 0.2
_WIDEST_GAUC_GAP = 0.05
# Chance alone passes these about once in a thousand reports.
_STANDARD_ERRORS, _KS_CRITICAL = 4, 1.95

# Whether it needs attention (None if it could not be looked at), and what was seen.
Finding = tuple[bool | None, str]
_NEEDS_SETS: Finding = None, "needs two or more sets, such as validation and test"
_NEEDS_GROUPS: Finding = None, "needs each row's group, such as its user"


@dataclass(frozen=True)
class Check:
    """One check of a report: what it saw in each model, and what to do if it needs attention."""

    title: str
    status: str
    findings: list[str]
    advice: str


def quoted(name: str) -> str:
    # Without the mark, a right-to-left name would pull the numbers after it to its other side.
    backwards = any(bidirectional(letter) in ("R", "AL") for letter in name)
    return f"“{name}”" + "\N{LEFT-TO-RIGHT MARK}" * backwards


def _effective_rows(rows: Batch) -> float:
    """How many unweighted rows would be as noisy as these."""
    if rows.weights is None or not rows.weights.any():
        return len(rows) if rows.weights is None else 0
    shares = rows.weights / rows.weights.sum()
    return float(1 / np.square(shares).sum())


def _duplicates(study: Study, model: Model) -> Finding:
    table = model.table
    tied = np.sum(table.negatives / table.negatives.sum() * table.positives) / table.positives.sum()
    seen = f"{len(table):,} distinct among {len(model.rows):,} scores; {tied:.2%} of pairs tie"
    return tied > _MOST_TIED_PAIRS, seen


def _below_chance(study: Study, model: Model) -> Finding:
    results = [result for result in (model.auc, model.gauc) if result and result.value >= 0]
    seen = ", ".join(f"{result.metric} {result.value:.4f}" for result in results)
    return any(result.value < 0.5 for result in results), seen


def _near_perfect(study: Study, model: Model) -> Finding:
    return model.auc.value >= _SUSPICIOUS_AUC, f"AUC {model.auc.value:.4f}"


def _set_gap(study: Study, model: Model) -> Finding:
    if study.sets is None or len(study.sets.names) < 2:
        return _NEEDS_SETS
    intervals = [study.methods[0].interval(rows) for (rows,) in study.sets.of([model.rows])]
    named = [pair for pair in zip(intervals, study.sets.names, strict=True) if pair[0].value >= 0]
    if len(named) < 2:
        return None, "needs two or more sets that have both classes"
    named.sort(key=lambda pair: -pair[0].value)
    # Any two sets will do: a tiny one at either extreme must not hide a gap between the others.
    apart = [
        (high, low)
        for high in named
        for low in named
        if high[0].value - low[0].value > _WIDEST_SET_GAP and high[0].low > low[0].high
    ]
    ends = max(apart, key=lambda two: two[0][0].value - two[1][0].value, default=None)
    shown = ends or (named[0], named[-1])
    return bool(apart), "AUC " + " and ".join(f"{r.value:.4f} on {quoted(n)}" for r, n in shown)


def _shift(study: Study, model: Model) -> Finding:
    if study.sets is None:
        return _NEEDS_SETS
    bare = Batch(model.rows.positive, model.rows.scores, model.rows.weights)
    parts = zip(study.sets.names, study.sets.of([bare]), strict=True)
    sets = [(size, name, rows) for name, (rows,) in parts if (size := _effective_rows(rows))]
    if len(sets) < 2:
        return _NEEDS_SETS
    (main_size, main_name, main), *others = sorted(sets, key=lambda one: -one[0])
    findings = []
    for size, name, rows in others:
        both = Batch.concatenate([main, rows])
        both.positive = np.arange(len(both)) >= len(main)  # KS between sets, not between classes
        distance = KS().add(both).compute(strict=True)
        limit = max(_LARGEST_SHIFT, _KS_CRITICAL * math.sqrt(1 / size + 1 / main_size))
        findings.append((distance > limit, distance, name))
    shifted, distance, name = max(findings)
    return shifted, f"KS distance {distance:.3f} between {quoted(main_name)} and {quoted(name)}"


def _calibration(study: Study, model: Model) -> Finding:
    if not model.gives_probabilities:
        return None, "needs probabilities, and these scores run outside 0 to 1"
    bands, rows = model.table.calibration(), _effective_rows(model.rows)

    def is_off(predicted: float, observed: float, share: float, count: float) -> bool:
        noise = math.sqrt(max(rate * (1 - rate) for rate in (predicted, observed)) / count)
        allowed = max(share * min(observed, 1 - observed), _STANDARD_ERRORS * noise)
        return abs(predicted - observed) > allowed

    rates = np.clip([bands["predicted"], bands["observed"]], 0, 1).T
    predicted, observed = rates.mean(axis=0)
    seen = f"predicts {100 * predicted:.3g}% positives and sees {100 * observed:.3g}%"
    off = [band for band in rates if is_off(band[0], band[1], _WORST_BAND_RATIO, rows / len(rates))]
    if off:
        worst = 100 * max(off, key=lambda band: abs(band[0] - band[1]))
        seen += f"; in the worst tenth of the rows, {worst[0]:.3g}% and {worst[1]:.3g}%"
    return bool(off) or is_off(predicted, observed, _WORST_RATIO, rows), seen


def _gauc_gap(study: Study, model: Model) -> Finding:
    if model.gauc is None:
        return _NEEDS_GROUPS
    if math.isnan(model.gauc.value):
        return None, "needs a group that has both classes"
    auc, gauc = model.auc.value, model.gauc.value
    return auc - gauc > _WIDEST_GAUC_GAP, f"AUC {auc:.4f}, GAUC {gauc:.4f}"


def _skipped(study: Study, model: Model) -> Finding:
    groups, skipped = study.group_counts()
    if not groups:
        return _NEEDS_GROUPS
    seen = f"{skipped:,} of {groups:,} groups ({skipped / groups:.0%}) lack a class"
    return 2 * skipped > groups, seen


_CHECKS: list[tuple[str, Callable[[Study, Model], Finding], str]] = [
    (
        "Many duplicate scores",
        _duplicates,
        "A tie counts as half right, so ties hide how well a model could rank. Export raw scores "
        "at full precision, not rounded, clipped or thresholded ones, and look for a default "
        "score given to rows with missing features.",
    ),
    (
        "AUC under 0.5",
        _below_chance,
        "The ranking is worse than chance. Confirm which label is the positive one, that the score "
        "is that class's, and that labels and scores are in the same row order.",
    ),
    (
        "AUC suspiciously near 1",
        _near_perfect,
        "Look for a leak: a feature recorded after the outcome, or rows or users shared with the "
        "training data. Then score data from a later period.",
    ),
    (
        "A gap between sets",
        _set_gap,
        "Plan on the lower figure. If the higher set was used for tuning, it is overfitted; if the "
        "lower one is online or later, compare its features and labels with the offline ones.",
    ),
    (
        "A shifted score distribution",
        _shift,
        "Find the features whose values differ between the sets, and confirm that one model "
        "version scored both. Set any score threshold again on the newer data.",
    ),
    (
        "Poor calibration",
        _calibration,
        "The ranking is not affected, but do not use these scores as probabilities. Correct for "
        "any down-sampling, or fit ScoreTable.isotonic_map on held-out rows.",
    ),
    (
        "Global AUC far above GAUC",
        _gauc_gap,
        "Much of the AUC comes from telling groups apart, not from ranking within one. If the "
        "model orders items for one user at a time, choose by GAUC.",
    ),
    (
        "Most groups skipped",
        _skipped,
        "GAUC speaks only for the groups that have both classes, which tend to be the most active. "
        "Use a longer period or a coarser group, and read AUC beside it.",
    ),
]


def run_checks(study: Study) -> list[Check]:
    """Every check, with those that need attention first."""
    checks = []
    for title, look, advice in _CHECKS:
        found = [(model.name, *look(study, model)) for model in study.models]
        flags = [flag for _, flag, _ in found if flag is not None]
        status = ATTENTION if any(flags) else CLEAR if flags else NOT_RUN
        if len({seen for _, _, seen in found}) == 1:
            findings = [found[0][2][0].upper() + found[0][2][1:]]
        else:
            shown = [one for one in found if one[1] or status != ATTENTION]
            findings = [f"{quoted(name)}: {seen}" for name, _, seen in shown]
        checks.append(Check(title, status, findings, advice))
    return sorted(checks, key=lambda check: (ATTENTION, CLEAR, NOT_RUN).index(check.status))
