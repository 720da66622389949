"""Results in the shape that `--json` prints, and the gates on them."""

import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from aucplug.errors import UndefinedMetricError
from aucplug.inputs.batch import Batch
from aucplug.metrics.auc import AUC, exact_auc
from aucplug.metrics.base import Metric
from aucplug.metrics.bucketed import BucketedAUC
from aucplug.metrics.bucketed_gauc import BucketedGAUC
from aucplug.metrics.gauc import GAUC
from aucplug.metrics.grouped import MeanOverGroups
from aucplug.statistics.intervals import Method
from aucplug.views.group_means import GroupTotals
from aucplug.views.rows import RowView

Section = dict[str, Any]

_COMPARED = ("difference", "stderr", "low", "high", "p_value", "relative_improvement", "verdict")


def _new_section(names: Sequence[str]) -> Section:
    return {"scores": {name: {} for name in names}, "notes": []}


def _note(section: Section, key: str, note: object) -> None:
    line = f"{key.upper()}: {note}".replace("y_true", "--label")
    if note and line not in section["notes"]:
        section["notes"].append(line)


def _count_groups(section: Section, totals: GroupTotals) -> GroupTotals:
    section.update(groups_used=totals.used, groups_skipped=totals.skipped)
    return totals


def _subtract_first(section: Section) -> None:
    """With no rows to test on, a comparison is the bare difference."""
    (baseline, first), *others = section["scores"].items()
    for _, entry in others:
        entry["baseline"] = baseline
        for key in ("auc", "gauc"):
            if key in entry:
                entry[f"{key}_comparison"] = {"difference": entry[key] - first[key]}


def of_rows(batches: dict[str, Batch], weighting: str, level: float | None) -> Section:
    """Exact values of the same rows under each score; with a `level`, intervals and tests too."""
    first = next(iter(batches.values()))
    section: Section = {"rows": len(first), "positives": int(np.count_nonzero(first.positive))}
    section |= _new_section(list(batches))
    keys = ["auc"] if first.ids is None else ["auc", "gauc"]

    def value(key: str, batch: Batch) -> float:
        try:
            if key == "auc":
                return exact_auc(batch)
            return _count_groups(
                section, GAUC(weighting).each_group(RowView(batch)).totals()
            ).mean()
        except UndefinedMetricError as error:
            _note(section, key, error)
            return math.nan

    if level is None:
        for name, batch in batches.items():
            section["scores"][name].update({key: value(key, batch) for key in keys})
        _subtract_first(section)
        return section

    if "gauc" in keys:
        value("gauc", first)  # for the counts of groups
    for (name, batch), entry in zip(batches.items(), section["scores"].values(), strict=True):
        if batch is not first:
            entry["baseline"] = next(iter(batches))
        for key in keys:
            method = Method(key.upper(), level, weighting)
            interval = method.interval(batch)
            entry[key], entry[f"{key}_stderr"] = interval.value, interval.stderr
            entry[f"{key}_interval"] = [interval.low, interval.high]
            _note(section, key, interval.note)
            if batch is not first:
                fields = asdict(method.compare(first, batch))
                if (note := fields["note"]) != interval.note and note:
                    _note(section, key, f"comparing {name}: {note}")
                entry[f"{key}_comparison"] = {field: fields[field] for field in _COMPARED}
    return section


def _key_of(metric: Metric) -> str:
    """`auc` or `gauc` for any form of those, and any other metric's own name."""
    if isinstance(metric, GAUC | BucketedGAUC):
        return "gauc"
    if isinstance(metric, AUC | BucketedAUC) and metric.settings.get("max_fpr") is None:
        return "auc"
    return metric.name


def of_metrics(metrics: dict[str, list[Metric]]) -> Section:
    """The values of each score's metrics, with bounds where they are bucketed."""
    section = _new_section(list(metrics))
    for name, entry in section["scores"].items():
        for metric in metrics[name]:
            key = _key_of(metric)
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                entry[key] = metric.compute()
                if hasattr(metric, "bounds"):
                    entry[f"{key}_bounds"] = list(metric.bounds())
                if isinstance(metric, MeanOverGroups):
                    _count_groups(section, metric.totals())
            for warning in caught:
                # The library's cures are not options of the command line.
                _note(section, key, str(warning.message).split("; ")[0])
    _subtract_first(section)
    return section


def failed_gates(section: Section, least: dict[str, float]) -> Iterator[str]:
    """Why scores fall short. What is undefined, or not certain from the bounds, does not pass."""
    for name, entry in section["scores"].items():
        for key, floor in least.items():
            value, gate = entry[key], f"--min-{key} {floor}"
            subject = f"the {key.upper()} of {name}"
            if math.isnan(value):
                yield f"{subject} is undefined, so it does not meet {gate}"
            elif value < floor:
                yield f"{subject} is {value}, below {gate}"
            elif (low := entry.get(f"{key}_bounds", [value])[0]) < floor:
                yield f"{subject} may be as low as {low}, below {gate}; score without --bucketed"
