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
    BETTER: "better than",
    WORSE: "worse than",
    UNCLEAR: "not distinguishable from",
    NO_VERDICT: "not comparable, on this data, with",
}
_MOST_SLICES_NAMED = 5


def number(value: float, stderr: float = 0.0, sign: str = "") -> str:
    """`value` to the places that its standard error calls for."""
    return (
        "–" if math.isnan(value) else f"{value:{sign}.{decimals(stderr)}f}".replace("-", "\u2212")
    )


def span(low: float, high: float, stderr: float, sign: str = "") -> str:
    return (
        "–" if math.isnan(low) else f"{number(low, stderr, sign)} to {number(high, stderr, sign)}"
    )


def rival(contest: Contest) -> str:
    return "chance" if contest.baseline is None else quoted(contest.baseline)


def headline(contest: Contest) -> str:
    first, last = contest.overall[0], contest.overall[-1]
    line = f"{quoted(contest.candidate)} is {_RELATIONS[first.verdict]} {rival(contest)}"
    if first.verdict == last.verdict:
        return line
    standing = "has too little data" if last.verdict == NO_VERDICT else last.verdict
    return f"{line} on {first.metric}, but {standing} on {last.metric}"


def _tile(result: Comparison, against_chance: bool) -> Html:
    error = result.stderr
    old, new = (number(value, error) for value in (result.baseline, result.candidate))
    lines = [f"{new}, where chance is 0.5" if against_chance else f"{old} → {new}"]
    if result.baseline > 0.5:
        lines[0] += f", a relative change of {result.relative_improvement:+.1%}"
    if not math.isnan(result.low):
        ends = span(result.low, result.high, error, "+")
        lines.append(f"{100 * result.level:g}% interval {ends}, {p_text(result.p_value)}")
    if result.note:
        lines.append(result.note.capitalize())
    scope = "AUC, over all rows" if result.metric == "AUC" else "GAUC, within groups"
    return tag(
        "div",
        tag("div", scope, kind="label"),
        tag(
            "div",
            number(result.difference, error, "+"),
            " ",
            tag("small", result.verdict),
            kind="big",
        ),
        *(tag("p", line) for line in lines),
        kind=f"tile {TONES[result.verdict]}",
    )


def _where(slices: SliceComparison) -> list[str | Html]:
    """How many slices have each verdict, and which ones unless they all agree."""
    parts: list[str | Html] = []
    for verdict, count in slices.counts.items():
        if count == slices.row_count:
            where = "its only slice" if count == 1 else f"all {count:,} slices"
            return [tag("b", f"{verdict} in {where}", kind=TONES[verdict])]
        if count:
            names = [slices.names[row] for row in (slices["verdict"] == verdict).nonzero()[0]]
            listed = ", ".join(map(quoted, names[:_MOST_SLICES_NAMED]))
            more = f" and {count - _MOST_SLICES_NAMED:,} more" * (count > _MOST_SLICES_NAMED)
            words = f"{verdict} in {count:,}" + (
                "" if parts else f" of {slices.row_count:,} slices"
            )
            parts += ["; ", tag("b", words, kind=TONES[verdict]), f" ({listed}{more})"]
    return parts[1:]


def card(contest: Contest) -> Html:
    verdicts = {result.verdict for result in contest.overall}
    tone = TONES[WORSE if WORSE in verdicts else BETTER if verdicts == {BETTER} else UNCLEAR]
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
