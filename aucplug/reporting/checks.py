"""Checks for the usual ways in which an AUC misleads. Each says what to do next."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np

from aucplug.kernels.beta import chi_squared_tail
from aucplug.kernels.jit import Array
from aucplug.metrics.base import Metric
from aucplug.reporting.parts import Parts, ks_distance
from aucplug.reporting.study import Study
from aucplug.reporting.wording import listed, quoted
from aucplug.statistics.results import Interval
from aucplug.statistics.verdicts import disagreement
from aucplug.views.rows import RowView
from aucplug.views.score_table import ScoreTable

ATTENTION, CLEAR, NOT_RUN = "attention", "not found", "not run"

_MOST_TIED_PAIRS = 0.005
_SUSPICIOUS_AUC = 0.99
_WIDEST_SET_GAP = 0.01
_LARGEST_KS, _LARGEST_PSI = 0.1, 0.1
_WORST_RATIO, _WORST_BAND_RATIO = 0.1, 0.2
_WIDEST_GAUC_GAP = 0.05
_BANDS = 10
# How often chance alone may set off one check, over all the models, sets and slices of a page.
_FALSE_ALARM = 0.001

# Whether it needs attention (None if it could not be looked at), and what was seen.
Finding = tuple[bool | None, str]
_NEEDS_SETS: Finding = None, "needs two or more sets, such as validation and test"
_NEEDS_GROUPS: Finding = None, "needs each row's group, such as its user"
_NEEDS_CLASSES: Finding = None, "needs labels of two classes"


@dataclass(frozen=True)
class Check:
    """One check of a report: what it saw, and what to do about the `models` that need attention."""

    title: str
    status: str
    findings: list[str]
    advice: str
    models: tuple[str, ...] = ()


class _Looks:
    """Each check's look at one model."""

    def __init__(self, study: Study) -> None:
        self.study, self.risk = study, _FALSE_ALARM / len(study.models)
        self._first = study.views[study.models[0]]  # it numbers the users for all the models

    def _sure(self, metric: Metric, model: str) -> Interval:
        """An interval that chance alone hardly ever gets out of."""
        return self.study.interval(metric, model, level=1 - self.risk / 2)

    def duplicates(self, model: str) -> Finding:
        view = self.study.views[model]
        table, (negatives, positives) = view.table, view.table.totals()
        tied = (table.negatives / negatives) @ table.positives / positives
        seen = f"{len(table):,} distinct among {len(view):,} scores; {tied:.2%} of pairs tie"
        return float(tied) > _MOST_TIED_PAIRS, seen

    def below_chance(self, model: str) -> Finding:
        under, seen = [], []
        for metric in self.study.witnesses:
            result, chance = self._sure(metric, model), metric.chance or 0
            value = f"{result.metric} {result.value:.4f}"
            if result.high < chance:
                under.append(f"{value} would be {2 * chance - result.value:.4f}")
            elif not math.isnan(result.value):
                seen.append(value + " (within the noise of chance)" * (result.value < chance))
        if under:
            return True, f"the scores are reversed: {listed(under)} the other way round"
        return False, listed(seen)

    def near_perfect(self, model: str) -> Finding:
        auc = self._sure(self.study.auc, model)
        return auc.value >= _SUSPICIOUS_AUC and auc.low > 0.5, f"AUC {auc.value:.4f}"

    def set_gap(self, model: str) -> Finding:
        study = self.study
        if study.sets is None or len(study.sets.names) < 2:
            return _NEEDS_SETS
        found = [(study.interval(study.auc, model, p), p.name) for p in study.sets.places]
        if len(found := [pair for pair in found if pair[0].low >= 0]) < 2:
            return None, "needs two or more sets that have both classes"
        # By their intervals, so that a tiny set at either extreme hides no gap between the others.
        high = max(found, key=lambda pair: pair[0].low)
        low = min((pair for pair in found if pair is not high), key=lambda pair: pair[0].high)
        apart = disagreement(result for result, _ in found) < self.risk
        seen = " and ".join(f"{result.value:.4f} on {quoted(name)}" for result, name in (high, low))
        return apart and high[0].value - low[0].value > _WIDEST_SET_GAP, f"AUC {seen}"

    @cached_property
    def _sets(self) -> Parts:
        sets = self.study.sets
        assert sets is not None
        rows = self._first if self.study.deciding_set is None else RowView(self.study.all_rows[0])
        return Parts(rows, sets.codes, len(sets.names))

    def shift(self, model: str) -> Finding:
        sets, rows = self.study.sets, self.study.all_rows[self.study.models.index(model)]
        if sets is None or np.count_nonzero(self._sets.rows > 0) < 2:
            return _NEEDS_SETS
        upper = (rows.scores > np.quantile(rows.scores, 0.5, method="lower")).astype(float)
        worth, slices = self._sets.worth(upper - upper.mean()), sets.cut([rows]).slices
        assert slices is not None
        tables = [ScoreTable.of(part) for (part,) in slices.of([rows])]
        main, *others = (i for i in np.argsort(-self._sets.rows, kind="stable") if worth[i] > 0)
        findings, ks_from = [], ks_distance(tables[main])
        for other in others:
            size, risk = 1 / (1 / worth[main] + 1 / worth[other]), self.risk / len(others) / 2
            ks, psi = ks_from(tables[other]), tables[main].psi(tables[other], _BANDS)
            shifted = ks > _LARGEST_KS and 2 * math.exp(-2 * size * ks**2) < risk
            # An empty band inflates the PSI, so it needs enough rows to fill them all.
            filled = size >= 20 * _BANDS and psi > _LARGEST_PSI
            shifted |= filled and chi_squared_tail(size * psi, _BANDS - 1.0) < risk
            findings.append((shifted, ks, psi, sets.names[other]))
        shifted, ks, psi, name = max(findings)
        between = f"between {quoted(sets.names[main])} and {quoted(name)}"
        return shifted, f"KS distance {ks:.3f} and PSI {psi:.3f} {between}"

    @cached_property
    def _slices(self) -> list[tuple[Parts, list[str]]]:
        study, view = self.study, self._first
        pooled = [study.sets] if study.sets and study.deciding_set is None else []
        return [(Parts(view, np.zeros(len(view), np.uint32), 1), [""])] + [
            (
                Parts(view, one.codes, len(one.names)),
                [f"in {one.column} {quoted(name)} it " for name in one.names],
            )
            for one in (*study.slicings, *pooled)
        ]

    @cached_property
    def _labels(self) -> Array:
        return self._first.labels

    def calibration(self, model: str) -> Finding:
        if not self.study.gives_probabilities(model):
            return None, "needs probabilities, and these scores run outside 0 to 1"
        if self.below_chance(model)[0]:
            return None, "waits until the reversed scores are put right"
        view = self.study.views[model]
        scores, labels = np.asarray(view.scores, np.float64), self._labels
        bands = np.zeros(len(view), np.uint8)
        for start in np.sort(view.table.lift(_BANDS)["low"])[1:]:  # quicker than a search
            bands += scores >= start
        tenths = Parts(self._first, bands, _BANDS), ["in one tenth of the rows it "] * _BANDS
        cuts = [*self._slices, tenths]
        errors = -NormalDist().inv_cdf(self.risk / 2 / sum(len(names) for _, names in cuts))
        said, off = "predicts {:.3g}% and sees {:.3g}%".format, []
        for parts, names in cuts:
            predicted, observed = parts.means(scores), parts.means(labels)
            spread = np.maximum(predicted * (1 - predicted), observed * (1 - observed))
            share = _WORST_BAND_RATIO if parts is tenths[0] else _WORST_RATIO
            miss = abs(predicted - observed)
            wide = miss > share * np.minimum(observed, 1 - observed)
            needed = errors**2 * spread  # what the squared miss times the rows must exceed
            if not (wide & (miss**2 * parts.rows > needed)).any():
                continue  # allowing for users is slow, and can only add noise
            for i in np.flatnonzero(wide & (miss**2 * parts.worth(labels - scores) > needed)):
                off.append((miss[i], names[i], said(100 * predicted[i], 100 * observed[i])))
        whole = cuts[0][0]
        seen = [said(100 * whole.means(scores)[0], 100 * whole.means(labels)[0])]
        seen += [where + rates for _, where, rates in sorted(off, reverse=True) if where]
        seen[4:] = [f"and so on in {len(seen) - 4:,} more"] * (len(seen) > 4)
        return bool(off), "; ".join(seen)

    def gauc_gap(self, model: str) -> Finding:
        if not self.study.group_aucs:
            return _NEEDS_GROUPS
        auc, gauc = self._sure(self.study.auc, model), self._sure(self.study.gauc, model)
        if math.isnan(gauc.value):
            return None, "needs a group that has both classes"
        apart = auc.value - gauc.value > _WIDEST_GAUC_GAP and gauc.high < auc.value
        return apart, f"AUC {auc.value:.4f}, GAUC {gauc.value:.4f}"

    def skipped(self, model: str) -> Finding:
        if (values := self.study.group_aucs.get(model)) is None:
            return _NEEDS_GROUPS
        groups, skipped = len(values), int(np.isnan(values).sum())
        seen = f"{skipped:,} of {groups:,} groups ({skipped / groups:.0%}) lack a class"
        return 2 * skipped > groups, seen


_CHECKS: list[tuple[str, Callable[[_Looks, str], Finding], str]] = [
    (
        "Many duplicate scores",
        _Looks.duplicates,
        "A tie counts as half right, so ties hide how well a model could rank. Export raw scores "
        "at full precision, not rounded, clipped or thresholded ones, and look for a default "
        "score given to rows with missing features.",
    ),
    (
        "AUC under 0.5",
        _Looks.below_chance,
        "Higher scores must mean more likely positive. Negate a score that is high for negatives, "
        "as a credit score is (for a probability, take 1 minus it), or name the other label as "
        "pos_label.",
    ),
    (
        "AUC suspiciously near 1",
        _Looks.near_perfect,
        "Look for a leak: a feature recorded after the outcome, or rows or users shared with the "
        "training data. Then score data from a later period.",
    ),
    (
        "A gap between sets",
        _Looks.set_gap,
        "Plan on the lower figure. If the higher set was used for training or tuning, let another "
        "decide; if the lower one is online or later, compare its features and labels with the "
        "offline ones.",
    ),
    (
        "A shifted score distribution",
        _Looks.shift,
        "Find the features whose values differ between the sets, and confirm that one model "
        "version scored both. Set any score threshold again on the newer data.",
    ),
    (
        "Poor calibration",
        _Looks.calibration,
        "The ranking is not affected, but do not use these scores as probabilities. Correct for "
        "any down-sampling, or fit ScoreTable.isotonic_map on held-out rows: in each slice, if "
        "only some are off.",
    ),
    (
        "Global AUC far above GAUC",
        _Looks.gauc_gap,
        "Much of the AUC comes from telling groups apart, not from ranking within one. If the "
        "model orders items for one user at a time, choose by GAUC.",
    ),
    (
        "Most groups skipped",
        _Looks.skipped,
        "GAUC speaks only for the groups that have both classes, which tend to be the most active. "
        "Use a longer period or a coarser group, and read AUC beside it.",
    ),
]


def run_checks(study: Study) -> list[Check]:
    """Every check, with those that need attention first."""
    checks, looks = [], _Looks(study)
    for title, look, advice in _CHECKS:
        found = {m: look(looks, m) if study.binary else _NEEDS_CLASSES for m in study.ranking}
        flagged = tuple(model for model, (flag, _) in found.items() if flag)
        ran = any(flag is not None for flag, _ in found.values())
        models: dict[str, list[str]] = {}
        for model in flagged or found:
            models.setdefault(found[model][1], []).append(quoted(model))
        findings = [
            f"{listed(names)}: {seen}" if flagged or len(models) > 1 else seen[0].upper() + seen[1:]
            for seen, names in models.items()
        ]
        status = ATTENTION if flagged else CLEAR if ran else NOT_RUN
        checks.append(Check(title, status, findings, advice, flagged))
    return sorted(checks, key=lambda check: (ATTENTION, CLEAR, NOT_RUN).index(check.status))
