"""The page, section by section."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.resources import files
from typing import Any

import numpy as np

from aucplug import plot
from aucplug.plot.groups import MOST_SLICES_NAMED
from aucplug.reporting.checks import ATTENTION, CLEAR, NOT_RUN, Check, quoted
from aucplug.reporting.markup import COLORS, Html, figure, table, tag
from aucplug.reporting.study import Model, Study
from aucplug.reporting.verdict import TONES, card, number, rival, span
from aucplug.statistics.results import NO_VERDICT, Interval
from aucplug.statistics.slices import SliceComparison

_HEAD = Html(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; style-src 'unsafe-inline'\">"
)
_STATUS_TONES = {ATTENTION: "warn", CLEAR: "good", NOT_RUN: "plain"}


def _facts(study: Study) -> str:
    rows, positives = len(study.rows), np.count_nonzero(study.rows.positive)
    facts = [f"{rows:,} rows", f"{positives:,} positive ({100 * positives / rows:.3g}%)"]
    groups, skipped = study.group_counts()
    if groups:
        facts.append(f"{groups:,} groups ({groups - skipped:,} used, {skipped:,} skipped)")
    if study.rows.weights is not None:
        facts.append("results are weighted")
    if study.sets is not None:
        facts.append(f"{len(study.sets.names):,} sets, pooled in the verdict")
    return " · ".join(facts)


def _with_interval(result: Interval) -> Html:
    ends = span(result.low, result.high, result.stderr)
    return tag("span", number(result.value, result.stderr), " ", tag("small", ends))


def _metrics(study: Study) -> Html:
    def column(model: Model) -> dict[str, Any]:
        scores = model.table
        ratio = f"{scores.calibration_ratio():.3f}" if model.gives_probabilities else "–"
        return {
            result.metric: _with_interval(result) for result in (model.auc, model.gauc) if result
        } | {
            "Average precision": number(scores.average_precision()),
            "KS": number(scores.ks()),
            "Predicted over observed": ratio,
        }

    columns = [column(model) for model in study.models]
    names = [
        tag("span", tag("i", kind=f"swatch c{index}"), model.name)
        for index, model in enumerate(study.models)
    ]
    return table(["Metric", *names], [[key, *(one[key] for one in columns)] for key in columns[0]])


def _plots(study: Study) -> Iterator[Html]:
    colored = list(zip(study.models, COLORS, strict=False))

    def overlay(draw: Callable[..., Any], source: Callable[[Model], Any]) -> Callable[..., Any]:
        return lambda ax: [
            draw(source(model), label=model.name, color=color, ax=ax)
            for model, color in colored
            if source(model) is not None
        ]

    for title, caption, draw in (
        ("ROC curve", "The diagonal is chance.", plot.roc),
        ("Precision and recall", "The dashed line is chance.", plot.precision_recall),
        ("Lift", "Positives found, over chance.", plot.lift),
    ):
        yield figure(title, caption, overlay(draw, lambda model: model.table))
    if any(model.gives_probabilities for model in study.models):
        rates = overlay(plot.calibration, lambda m: m.table if m.gives_probabilities else None)
        yield figure("Calibration", "By tenths; the diagonal is right.", rates)
    if len(study.methods) > 1:
        spread = overlay(plot.group_auc, lambda model: model.groups)
        yield figure("AUC by group", "Each group counts once.", spread)
    for model, color in colored:
        classes = partial(plot.score_distribution, model.table, color=color)
        yield figure(f"Scores of {quoted(model.name)}", "Less overlap is better.", classes)


def _slice_plot(name: str, slices: SliceComparison) -> Html:
    lines = 0 if slices.counts[NO_VERDICT] == slices.row_count else slices.row_count
    height = 0.9 + 0.19 * max(min(lines, MOST_SLICES_NAMED), 5)
    title = f"{slices.comparisons[0].metric} by {name}"
    counts = [f"{verdict} in {count:,}" for verdict, count in slices.counts.items() if count]
    counts[0] += f" of {slices.row_count:,} slices"
    caption = "; ".join(counts).capitalize() + "."
    return figure(title, caption, partial(plot.gain_by_slice, slices), height)


def _slice_table(name: str, slices: SliceComparison) -> Html:
    rows = [
        [
            value,
            number(result.difference, result.stderr, "+"),
            tag("span", result.verdict, kind=TONES[result.verdict]),
            span(result.low, result.high, result.stderr, "+"),
            number(result.baseline, result.stderr),
            number(result.candidate, result.stderr),
            f"{size:,}",
        ]
        for value, size, result in zip(
            slices.names, slices["rows"], slices.comparisons, strict=True
        )
    ]
    headings = [name, "Gain", "Verdict", "Interval", "Baseline", "Candidate", "Rows"]
    summary = tag("summary", f"Table of {slices.comparisons[0].metric} by {name}")
    return tag("details", summary, table(headings, rows))


def _slices(study: Study) -> Iterator[Html]:
    for contest in study.contests:
        results = [(name, slices) for name, each in contest.by for slices in each]
        if results:
            yield tag("h2", f"{quoted(contest.candidate)} against {rival(contest)}, slice by slice")
            yield tag("div", *(_slice_plot(*one) for one in results), kind="plots")
            yield from (_slice_table(*one) for one in results)


def _check(check: Check) -> Html:
    badge = tag("span", check.status, kind="badge")
    body = [tag("p", finding) for finding in check.findings]
    if check.status == ATTENTION:
        body.append(tag("p", tag("b", "Next: "), check.advice, kind="advice"))
    return tag(
        "li", badge, tag("div", tag("h3", check.title), *body), kind=_STATUS_TONES[check.status]
    )


def _alert(checks: list[Check]) -> Iterator[Html]:
    titles = [check.title for check in checks if check.status == ATTENTION]
    if titles:
        count = "1 check needs" if len(titles) == 1 else f"{len(titles)} checks need"
        lead = tag("b", f"{count} attention: ")
        yield tag("p", lead, ". ".join(titles), ". The last section says what to do.", kind="alert")


def _method(study: Study) -> str:
    level = f"Intervals are at {100 * study.methods[0].level:g}%"
    if study.rows.ids is None:
        sample = "take rows as independent (DeLong): too narrow if one user has many rows."
    else:
        weighting = study.methods[-1].weighting
        sample = f"take groups as the sample. GAUC's weighting of groups is “{weighting}”."
    return (
        f"{level} and {sample} Intervals leave out the randomness of training, and are not "
        "widened for the number of slices or models, so among many expect a few false verdicts. "
        "A relative change is that of the lead over 0.5. Made with aucplug."
    )


def render(study: Study, checks: list[Check], title: str) -> str:
    style = files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    style += "".join(
        f".c{index} {{ background: {color}; }}\n" for index, color in enumerate(COLORS)
    )
    main = tag(
        "main",
        tag("header", tag("h1", title), tag("p", _facts(study))),
        *map(card, study.contests),
        *_alert(checks),
        *_slices(study),
        tag("h2", "Over all rows"),
        _metrics(study),
        tag("div", *_plots(study), kind="plots"),
        tag("h2", "Checks"),
        tag("ul", *map(_check, checks), kind="checks"),
        tag("footer", _method(study)),
    )
    head = tag("head", _HEAD, tag("title", title), tag("style", Html(style)))
    return f'<!doctype html>\n<html lang="en">{head}{tag("body", main)}</html>\n'
