"""Results in the shape that `--json` prints, and the gates on them."""

import math
import warnings
from collections.abc import Iterator
from typing import Any

from aucplug import Metric, RowView
from aucplug.evaluation.request import Checked
from aucplug.evaluation.walk import outcomes_of, walk
from aucplug.statistics.results import NO_VERDICT, REVERSED
from aucplug.statistics.sampling import sampling_of
from aucplug.statistics.verdicts import FEWEST_TO_JUDGE, Cell, Judge

Section = dict[str, Any]
_NEGATE = "-score, or 1 - p for a probability"  # the cure for a reversed score in Python
_COMPARED = ("difference", "stderr", "low", "high", "p_value", "relative_improvement", "verdict")


def _put(section: Section, name: str, key: str, value: Any, note: object = "") -> Any:
    """Enter a score's value, or why it has none, and its difference from the first score's."""
    entry, baseline = section["scores"].setdefault(name, {}), next(iter(section["scores"]))
    entry[key], note = (math.nan, value) if isinstance(value, Exception) else (value, note)
    if name != baseline:
        difference = entry[key] - section["scores"][baseline][key]
        entry |= {"baseline": baseline, f"{key}_comparison": {"difference": difference}}
    line = f"{key.upper()}: {note}".replace("y_true", "--label").replace(_NEGATE, "--reverse")
    section["notes"] += [line] if note and line not in section["notes"] else []
    return entry


def of_rows(
    rows: Checked, scores: list[str], metrics: dict[str, Metric], level: float | None
) -> dict[str, Section]:
    """Exact values in each slice; with a `level`, intervals, and verdicts judged together."""
    counter = next((metric.name for metric in metrics.values() if metric.needs_groups), None)

    def read(metric: Any, views: list[RowView]) -> tuple[Any, Any]:
        found = Cell(metric, sampling_of(metric, views)) if level else outcomes_of(metric, views)
        return found, metric.name == counter and metric.each_group(views[0]).totals()

    cells, counts = walk(rows, [*metrics.values()], read)
    found: Any = (cell for row in cells for cell, _ in row)
    found = found if level is None else iter(Judge(level).table([*found], [1] * len(scores)))
    sections = [{"rows": n, "positives": ones, "scores": {}, "notes": []} for n, ones in counts]
    for section, row in zip(sections, cells, strict=True):
        for key, (_, groups), cell in zip(metrics, row, found, strict=False):
            if groups:
                section.update(groups_used=groups.used, groups_skipped=groups.skipped)
            for index, name in enumerate(scores):
                own = cell.intervals[index] if level else cell[index]
                entry = _put(section, name, key, *((own.value, own.note) if level else (own,)))
                if level:
                    entry |= {f"{key}_stderr": own.stderr, f"{key}_interval": [own.low, own.high]}
                if level and index:
                    if (test := cell.comparisons[index - 1]).note not in ("", own.note):
                        _put(section, name, key, own.value, f"comparing {name}: {test.note}")
                    entry[f"{key}_comparison"] = {part: getattr(test, part) for part in _COMPARED}
    return dict(zip(rows.slices.names if rows.slices else [""], sections, strict=True))


def of_metrics(scores: list[str], keys: list[str], metrics: Any, **counts: Any) -> Section:
    """The values of each score's metrics, with bounds where they are bucketed."""
    section: Section = counts | {"scores": {}, "notes": []}
    for name, own in zip(scores, metrics, strict=True):
        for key, metric in zip(keys, own, strict=True):
            with warnings.catch_warnings(record=True, action="always") as caught:
                value = metric.compute()
                note = caught and str(caught[0].message).split(";")[0]  # less the cure for Python
                entry = _put(section, name, key, value, note)
                entry |= {f"{key}_bounds": [*metric.bounds()]} if hasattr(metric, "bounds") else {}
            if hasattr(metric, "totals"):
                section.update(groups_used=metric.groups_used, groups_skipped=metric.groups_skipped)
    return section


def below(result: Section, key: str, floor: float, metric: Any, state: Any) -> Iterator[str]:
    """Why scores fall short. What is undefined, uncertain or thinly sampled does not pass."""
    if metric.needs_groups:  # a usable group has weight in both classes
        units = {"usable groups": result["groups_used"]}
    elif "rows" in result:
        counts = result["rows"] - result["positives"], result["positives"]
        units = dict(zip(("negatives", "positives"), counts - state.weightless, strict=True))
    else:  # a metric from Python
        units = {side: getattr(metric.table(), side).sum() for side in ("positives", "negatives")}
    (count, scarcest), gate = min((n, unit) for unit, n in units.items()), f"--min-{key} {floor}"
    for name, entry in result["scores"].items():
        value, subject = entry[key], f"the {key.upper()} of {name}"
        if math.isnan(value):
            yield f"{subject} is undefined, so it does not meet {gate}"
        elif value < floor:
            yield f"{subject} is {value}, below {gate}"
        elif (low := entry.get(f"{key}_bounds", [value])[0]) < floor:
            yield f"{subject} may be as low as {low}, below {gate}; score without --bucketed"
        elif count < FEWEST_TO_JUDGE:
            yield f"{subject} has {NO_VERDICT}: {count:g} {scarcest} of {FEWEST_TO_JUDGE} needed"


def dropped(result: Section, key: str, most: float, metric: Any) -> Iterator[str]:
    """Why candidates are not shown to be within `most` of the first score."""
    for name, entry in [*result["scores"].items()][1:]:
        test, subject = entry[f"{key}_comparison"], f"the {key.upper()} of {name}"
        if test["verdict"] in (NO_VERDICT, REVERSED):
            yield f"{subject} cannot be judged for --max-drop: {test['verdict']}"
        elif not (drop := -test["low"] if metric.higher_is_better else test["high"]) <= most:
            yield f"{subject} may be {drop:.5g} worse than the first score's; --max-drop is {most}"
