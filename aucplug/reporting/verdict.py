"""The verdict in plain words: better or worse, by how much, and in which slices."""

import math

from aucplug.reporting.checks import quoted
from aucplug.reporting.markup import Html, tag
from aucplug.reporting.study import Contest
from aucplug.statistics.results import (
    BETTER,
    NO_VERDICT,
    UNCLEAR,
    WORSE,
    Comparison,
    decimals,
    p_text,
)
from aucplug.statistics.slices import SliceComparison

TONES = {BETTER: "good", WORSE: "bad", UNCLEAR: "plain", NO_VERDICT: "plain"}
_RELATIONS = {
    BETTER: "is better than",
    WORSE: "is worse than",
    UNCLEAR: "is not distinguishable from",
    NO_VERDICT: "cannot be judged against",
}
_MOST_SLICES_NAMED = 5
_MINUS = "\N{MINUS SIGN}"


def number(value: float, stderr: float = 0.0, sign: str = "") -> str:
    """`value` to the places that its standard error calls for."""
    return "–" if math.isnan(value) else f"{value:{sign}.{decimals(stderr)}f}".replace("-", _MINUS)


def span(low: float, high: float, stderr: float, sign: str = "") -> str:
    return (
        "–" if math.isnan(low) else f"{number(low, stderr, sign)} to {number(high, stderr, sign)}"
    )


def rival(contest: Contest) -> str:
    return "chance" if contest.baseline is None else quoted(contest.baseline)


def headline(contest: Contest) -> str:
    first, last = contest.overall[0], contest.overall[-1]
    line = f"{quoted(contest.candidate)} {_RELATIONS[first.verdict]} {rival(contest)}"
    if first.verdict == last.verdict:
        return line
    standing = "cannot be judged" if last.verdict == NO_VERDICT else f"is {last.verdict}"
    return f"{line} on {first.metric}, but {standing} on {last.metric}"


def _tile(result: Comparison, against_chance: bool) -> Html:
    error = result.stderr
    # Against chance the reader wants the value itself, not its distance from 0.5.
    start, sign = (0.5, "") if against_chance else (0.0, "+")
    lines = [
        []
        if against_chance
        else [f"{number(result.baseline, error)} → {number(result.candidate, error)}"]
    ]
    if result.baseline > 0.5:
        lines[0].append(f"({result.relative_improvement:+.1%} relative)".replace("-", _MINUS))
    if not math.isnan(result.low):
        low, high = start + result.low, min(start + result.high, 1)
        ends = span(max(low, 0) if against_chance else low, high, error, sign)
        lines.append([f"{100 * result.level:g}% interval {ends},", p_text(result.p_value)])
    if result.note:
        lines.append([result.note.capitalize()])
    scope = "AUC, over all rows" if result.metric == "AUC" else "GAUC, within groups"
    return tag(
        "div",
        tag("div", scope, kind="label"),
        tag(
            "div",
            number(start + result.difference, error, sign),
            " ",
            tag("small", result.verdict),
            kind="big",
        ),
        *(tag("p", *(tag("span", phrase) for phrase in line)) for line in lines),
        kind=f"tile {TONES[result.verdict]}",
    )


def _where(slices: SliceComparison) -> list[str | Html]:
    """How many slices have each verdict, and which are better or worse unless all agree."""
    parts: list[str | Html] = []
    for verdict, count in slices.counts.items():
        if count == slices.row_count:
            where = {1: "its only slice", 2: "both slices"}.get(count, f"all {count:,} slices")
            return [tag("b", f"{verdict} in {where}", kind=TONES[verdict])]
        if count:
            names = [slices.names[row] for row in (slices["verdict"] == verdict).nonzero()[0]]
            listed = ", ".join(map(quoted, names[:_MOST_SLICES_NAMED]))
            more = f" and {count - _MOST_SLICES_NAMED:,} more" * (count > _MOST_SLICES_NAMED)
            words = f"{verdict} in {count:,}" + (
                "" if parts else f" of {slices.row_count:,} slices"
            )
            parts += [
                "; ",
                tag("b", words, kind=TONES[verdict]),
                f" ({listed}{more})" * (verdict in (BETTER, WORSE)),
            ]
    return parts[1:]


def card(contest: Contest) -> Html:
    verdicts = {result.verdict for result in contest.overall}
    # Metrics that disagree call for a look, whichever way they lean.
    tone = TONES[contest.overall[0].verdict] if len(verdicts) == 1 else "warn"
    tiles = [_tile(result, contest.baseline is None) for result in contest.overall]
    places = [
        tag("li", f"By {name}, {slices.comparisons[0].metric}: ", *_where(slices), ".")
        for name, results in contest.by
        for slices in results
    ]
    return tag(
        "section",
        tag("h2", headline(contest)),
        tag("div", *tiles, kind="tiles"),
        *([tag("ul", *places)] if places else []),
        kind=f"verdict {tone}",
    )
