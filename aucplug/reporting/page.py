"""Fill in the page's template."""

import math
import re
from collections.abc import Callable, Sequence

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from aucplug.reporting import figures, wording
from aucplug.reporting.checks import ATTENTION, Check
from aucplug.reporting.lines import SETS_DISAGREE, Line, select
from aucplug.reporting.study import Study
from aucplug.statistics import results
from aucplug.statistics.sampling import RESAMPLES

# Each verdict's tone, and its mark for readers without colour.
_LOOKS = {
    results.BETTER: ("good", "▲"),
    results.WORSE: ("bad", "▼"),
    results.UNCLEAR: ("plain", "○"),
    results.HIGHER: ("plain", "◆"),
    results.LOWER: ("plain", "◆"),
    results.REVERSED: ("warn", "✕"),
    SETS_DISAGREE: ("warn", "◇"),
    results.NO_VERDICT: ("plain", ""),
    "": ("plain", "●"),
}


def _bars(lines: Sequence[Line]) -> Callable[[Line], str]:
    """Where a line's bar goes, on a scale that `lines` share. Those too thin to judge have none."""
    origin = 0 if lines[0].rival is not None else lines[0].metric.chance
    drawn = [line for line in lines if _LOOKS[line.verdict][1] and not math.isnan(line.shown.low)]
    ends = [end for line in drawn for end in (line.shown.low, line.shown.high)]
    guide = {} if origin is None else {"z": origin}
    ends += guide.values()
    low, span = min(ends, default=0), max(ends, default=0) - min(ends, default=0)

    def style(line: Line) -> str:
        if not _LOOKS[line.verdict][1] or math.isnan(line.shown.low):
            return ""
        spots = {"a": line.shown.low, "b": line.shown.high, "m": line.figure} | guide
        shares = {key: (at - low) / span if span else 0.5 for key, at in spots.items()}
        return ";".join(f"--{key}:{share:.1%}" for key, share in shares.items())

    return style


def _facts(study: Study) -> str:
    rows, positives = len(study.rows), np.count_nonzero(study.rows.positive)
    facts = [f"{rows:,} rows"]
    if study.rows.grades is None:
        facts.append(f"{positives:,} positive ({100 * positives / rows:.3g}%)")
    for aucs in [*study.group_aucs.values()][:1]:
        skipped = np.count_nonzero(np.isnan(aucs))
        facts.append(f"{len(aucs):,} groups ({len(aucs) - skipped:,} used, {skipped:,} skipped)")
    if study.rows.weights is not None:
        facts.append("results are weighted")
    if study.sets is not None:
        facts.append(f"{len(study.sets.names):,} set{'s' * (len(study.sets.names) > 1)}")
    return " · ".join(facts)


def _also(study: Study, model: str) -> dict[str, str]:
    """Figures that describe a model of two classes, but take no part in the verdict."""
    table, probabilities = study.views[model].table, study.gives_probabilities(model)
    found = {
        "Average precision": f"{table.average_precision():.4f}",
        "KS": f"{table.ks():.4f}",
        "Predicted over observed": f"{table.calibration_ratio():.3f}" if probabilities else "–",
    }
    return {title: text for title, text in found.items() if title not in study.titles.values()}


def _folding(text: str) -> Markup:
    """`text`, in which a word too long for a narrow column may fold after its punctuation."""
    marked = re.sub(r"\S{21,}", lambda word: re.sub("[_/,;]+", "\\g<0>\0", word[0]), text)
    return Markup("<wbr>").join(marked.split("\0"))


_TEMPLATES = Environment(
    loader=PackageLoader("aucplug.reporting", ""),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(say=wording, looks=_LOOKS, bars=_bars, select=select, results=results)
_TEMPLATES.filters.update(thousands="{:,}".format, quoted=wording.quoted, folding=_folding)


def render(study: Study, verdict: wording.Verdict, checks: list[Check], title: str) -> str:
    return _TEMPLATES.get_template("page.html").render(
        study=study,
        verdict=verdict,
        checks=checks,
        raised=[check for check in checks if check.status == ATTENTION],
        title=title,
        usual_resamples=RESAMPLES,
        facts=_facts(study),
        also={model: _also(study, model) for model in study.ranking if study.binary},
        colors=dict(zip(study.models, figures.COLORS, strict=False)),
        pictures=[*figures.pictures(study)],
    )
