"""The verdict and the figures in plain words, for the page and the terminal alike."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from heapq import nsmallest
from typing import NamedTuple
from unicodedata import bidirectional

from aucplug.reporting.lines import SETS_DISAGREE, Line, select
from aucplug.reporting.study import Study
from aucplug.statistics import results
from aucplug.statistics.results import BETTER, NO_VERDICT, REVERSED, UNCLEAR, WORSE

MOST_LISTED = 5
_LINKS = {UNCLEAR: "from", NO_VERDICT: "against"}


def quoted(name: str) -> str:
    # Without the mark, a right-to-left name would pull the numbers after it to its other side.
    backwards = any(bidirectional(letter) in ("R", "AL") for letter in name)
    return f"“{name}”" + "\N{LEFT-TO-RIGHT MARK}" * backwards


def rival(name: str | None) -> str:
    return "chance" if name is None else quoted(name)


def listed(items: Iterable[str], most: int = 10) -> str:
    words = [*items]
    if len(words) > most:
        words[most:] = [f"{len(words) - most:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def number(
    value: float, result: results.Interval | results.Comparison, signed: bool = False
) -> str:
    """`value` to the places that the interval of `result` calls for."""
    places, form = results.decimals((result.high - result.low) / 4), "+" * signed
    text = f"{value:{form}.{places}f}" if abs(value) < 1e6 else f"{value:{form}.4g}"
    return "–" if math.isnan(value) else text.replace("-", "\N{MINUS SIGN}")


def ends(result: results.Interval | results.Comparison) -> str:
    signed = isinstance(result, results.Comparison)
    low, high = (number(end, result, signed) for end in (result.low, result.high))
    return "" if math.isnan(result.low) else f"{low} to {high}"


def figure(line: Line) -> str:
    return number(line.figure, line.shown, signed=line.rival is not None)


def tally(lines: Sequence[Line]) -> str:
    counts = Counter(line.verdict for line in lines if line.verdict)
    return ", ".join(f"{verdict} in {count:,}" for verdict, count in counts.most_common())


def _standing(verdict: str) -> str:
    return "cannot be judged" if verdict == NO_VERDICT else f"is {verdict}"


def sentence(study: Study, lines: Sequence[Line], role: str = "") -> str:
    """One model against another, on every metric. `role` goes before the other's name."""
    model, other = quoted(lines[0].model), role + rival(lines[0].rival)
    judged = [line for line in lines if line.verdict]
    if not judged:
        values = (f"{study.titles[line.metric]} {figure(line)}" for line in lines)
        return f"{model} has {listed(values)}, with no baseline to beat"
    if torn := select(lines, verdict=SETS_DISAGREE):
        parts = select(
            study.by_set, model=torn[0].model, rival=torn[0].rival, metric=torn[0].metric
        )
        parts = sorted((p for p in parts if not math.isnan(p.shown.low)), key=lambda p: p.figure)
        seen = " and ".join(f"{figure(p)} on {quoted(p.place.name)}" for p in (parts[-1], parts[0]))
        seen = f"{study.titles[torn[0].metric]} {seen}; pooled, {figure(torn[0])}"
        return f"{model} cannot be judged against {other}: the sets disagree ({seen})"
    if select(lines, verdict=REVERSED):
        return f"{model} cannot be judged against {other}: scores are reversed"
    titles: dict[str, list[str]] = {}
    for line in [line for line in judged if line.metric in study.rankings] or judged:
        titles.setdefault(line.verdict, []).append(study.titles[line.metric])
    first, *others = titles
    text = f"{model} {_standing(first)} {_LINKS.get(first, 'than')} {other}"
    if not others:
        return text if study.decider else f"{text} on {listed(titles[first])}"
    rest = listed(f"{_standing(verdict)} on {listed(titles[verdict])}" for verdict in others)
    return f"{text} on {listed(titles[first])}, but {rest}"


class Losses(NamedTuple):
    """The slices where one model is clearly worse than another, worst first."""

    heading: str
    lines: list[Line]

    def __str__(self) -> str:
        places = (f"{line.place.column} {quoted(line.place.name)}" for line in self.lines)
        return f"{self.heading}: {listed(places, MOST_LISTED)}"


def losses(study: Study, model: str, way: int = 1) -> list[Losses]:
    """Where `model` loses to the baseline, if anywhere; with a `way` of -1, where it wins."""
    scales = {m: abs(study.interval(m, study.models[0]).value) or 1 for m in study.metrics}
    sets = [line for line in study.by_set if line.place.name != study.deciding_set]
    lost = select([*study.by_slice, *sets], model=model, rival=study.baseline)
    lost = [line for line in lost if way * line.gain < 0]
    worst: dict[tuple[str, str], Line] = {}
    for line in sorted(lost, key=lambda line: way * line.gain / scales[line.metric]):
        worst.setdefault((line.place.column, line.place.name), line)
    loser, winner = (quoted(model), rival(study.baseline))[::way]
    heading = f"{loser} is worse than {winner} in {len(worst):,} slice{'s' * (len(worst) > 1)}"
    # Where a whole score is reversed, so is its order in every slice.
    sound = not select(study.overall, model=model, verdict=REVERSED)
    return [Losses(heading, [*worst.values()])] if worst and sound else []


class Verdict:
    """What the first screen says."""

    def __init__(self, study: Study) -> None:
        challenger, leader, many = study.candidates[0], study.ranking[0], len(study.models) > 2
        self.lines = select(study.overall, model=challenger)
        found = {line.verdict for line in self.lines if line.metric in study.rankings}
        self.headline, self.remarks = sentence(study, self.lines), []
        self.tone = "good" if found == {BETTER} else "bad" if found == {WORSE} else "warn"
        if found <= {UNCLEAR, NO_VERDICT, ""}:
            self.tone = "plain"

        # A lead that rests on a wrong premise is no lead.
        torn = select([*self.lines, *study.runner_up], verdict=SETS_DISAGREE)
        backward = select(study.overall, verdict=REVERSED)  # put right, any of them might lead
        self.leader = leader if study.decider and not torn and not backward else None
        if backward and REVERSED not in found and many:
            self.tone = "warn"
            self.remarks.append("No model is named the leader while some scores are reversed")
        if study.runner_up:
            self.remarks.append(sentence(study, study.runner_up, "the runner-up "))
        if self.leader and many:
            lead = "The leader " if leader == challenger else "The baseline leads: the runner-up "
            self.headline = lead + self.headline
            if leader == challenger and not study.runner_up:
                self.remarks.append(f"The runner-up is the baseline {rival(study.baseline)}")
        leads: dict[str, list[str]] = {}
        for metric, ranking in study.rankings.items():
            leads.setdefault(ranking[0], []).append(study.titles[metric])
        self.disagreement = ""
        if self.leader and len(leads) > 1 and (many or found >= {BETTER, WORSE}):
            each = (f"{quoted(model)} leads on {listed(titles)}" for model, titles in leads.items())
            self.disagreement, self.tone = f"The metrics disagree: {'; '.join(each)}", "warn"
        if study.deciding_set is not None:
            self.remarks.append(f"Only the set {quoted(study.deciding_set)} decides")
        elif torn or select(study.overall, verdict=SETS_DISAGREE):
            self.tone = "warn"
            self.remarks.append("Name the set that decides: deciding_set= or --deciding-set")

        self.losses = losses(study, challenger)
        if self.leader not in (None, challenger):
            self.losses[:0] = losses(study, challenger, -1)
        # Among many slices a real fall can stay unproven, so the likeliest is named all the same.
        unclear = select(study.by_slice, model=challenger, verdict=UNCLEAR)
        falls = (line for line in unclear if line.lean < 0)
        self.nearest = nsmallest(1, falls, lambda one: one.lean / (one.shown.high - one.shown.low))
        self.other_losses = [one for model in study.sliced[1:] for one in losses(study, model)]

        told = [self.headline, *self.remarks]
        if many and study.decider:  # with two models, the headline has said this much
            own = {model: study.interval(study.decider, model) for model in study.ranking}
            ranks = ", ".join(f"{quoted(m)} {number(one.value, one)}" for m, one in own.items())
            told += [self.disagreement] * bool(self.disagreement)
            told.append(f"By {study.titles[study.decider]}: {ranks}")
        others = (sentence(study, select(study.overall, model=m)) for m in study.candidates[1:])
        self.text = "\n".join([*told, *map(str, self.losses), *others])
