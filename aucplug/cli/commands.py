"""The three commands. Each returns the gates that failed."""

from argparse import Namespace
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

import aucplug
from aucplug.cli import results
from aucplug.cli.output import print_lines, say, show
from aucplug.cli.paths import check_output, find_files
from aucplug.cli.reading import Reader, Roles
from aucplug.cli.states import BucketedFiles, ExactFiles, FileState
from aucplug.cli.values import as_label
from aucplug.errors import InputError, needs_extra
from aucplug.metrics.base import Metric

_STATE_SIGNATURES, _PAGE_SIGNATURES = (b"aucplug.npy",), (b"<!doctype html", b"<html")
_NO_ROWS = "the files hold no rows"


def _roles(options: Namespace) -> Roles:
    pos_label = None if options.pos_label is None else as_label(options.pos_label)
    return Roles(options.label, options.score, options.group, options.weight, options.by, pos_label)


def _inputs(options: Namespace) -> list[str]:
    paths = find_files(options.files)
    if options.save_state is not None:
        check_output(options.save_state, paths, _STATE_SIGNATURES)
    return paths


def _gates(options: Namespace, available: Collection[str]) -> dict[str, float]:
    gates = {key: getattr(options, f"min_{key}") for key in ("auc", "gauc")}
    for key, floor in gates.items():
        if floor is not None and key not in available:
            cure = "; it needs --group" if key == "gauc" else ""
            raise InputError(f"there is no {key.upper()} for --min-{key} to judge{cure}")
    return {key: floor for key, floor in gates.items() if floor is not None}


def _result(state: FileState | Metric, options: Namespace) -> dict[str, Any] | None:
    if isinstance(state, Metric):
        return results.of_metrics({"score": [state]})
    level = options.level if options.intervals and isinstance(state, ExactFiles) else None
    sections = dict(state.sections(level))
    if not sections:
        return None
    result = sections.pop(None)
    if level is not None:
        result["level"] = level
    if state.columns.group:
        result["weighting"] = state.weighting
    for key, section in sections.items():
        assert key is not None
        result.setdefault("by", {}).setdefault(key[0], {})[key[1]] = section
    return result


def _conclude(state: FileState | Metric, options: Namespace) -> list[str]:
    result = _result(state, options)
    if result is None:
        gated = options.min_auc is not None or options.min_gauc is not None
        if options.save_state is None or gated:
            raise InputError(_NO_ROWS)
        result = {"rows": 0, "scores": {}, "notes": [_NO_ROWS]}  # an empty shard is no fault
    gates = _gates(options, next(iter(result["scores"].values()), {}))
    if options.save_state is not None:
        state.save(options.save_state)
    show(result, options.json)
    return list(results.failed_gates(result, gates))


def score(options: Namespace) -> list[str]:
    paths, roles = _inputs(options), _roles(options)
    _gates(options, ["auc", "gauc"] if roles.group else ["auc"])
    state = (BucketedFiles if options.bucketed else ExactFiles).of(roles, options.weighting)
    reader = Reader(roles, options)
    for _, table in reader.read(paths):
        state.add(table)
    state.negative_label = reader.labels.negative
    return _conclude(state, options)


def merge(options: Namespace) -> list[str]:
    total: Any = None
    for path in _inputs(options):
        state = aucplug.load(path)
        if not isinstance(state, FileState | Metric):
            raise InputError(f"{path} holds a {type(state).__name__}, which is not a metric")
        if total is None:
            total = state
            continue
        try:
            total.merge(state)
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
    return _conclude(total, options)


def report(options: Namespace) -> list[str]:
    paths, roles = find_files(options.files), _roles(options)
    check_output(options.output, paths, _PAGE_SIGNATURES)
    with needs_extra("plot"):
        import matplotlib  # noqa: F401 (its absence is better told before a long read)
    slices = roles.by
    if options.sets is not None and options.sets not in slices:
        roles = replace(roles, by=[*slices, options.sets])
    state, rows_per_file = ExactFiles.of(roles, options.weighting), dict.fromkeys(paths, 0)
    for path, table in Reader(roles, options).read(paths):
        state.add(table)
        rows_per_file[path] += len(table)
    if (table := state.table()) is None:
        raise InputError(_NO_ROWS)

    sets = None if options.sets is None else table[f"by:{options.sets}"]
    if options.set_per_file:
        sets = aucplug.GroupIds(paths)[np.arange(len(paths)).repeat([*rows_per_file.values()])]
    batches = state.batches(table)
    rows = batches[roles.score[0]]
    page = aucplug.report(
        rows.positive,
        {name: batch.scores for name, batch in batches.items()},
        group_id=rows.ids,
        sample_weight=rows.weights,
        by={name: table[f"by:{name}"] for name in slices} or None,
        sets=sets,
        weighting=options.weighting,
        level=options.level,
        **({} if options.title is None else {"title": options.title}),
    )
    page.save(options.output)
    print_lines(page.verdict.splitlines())
    say(f"wrote {options.output}")
    return []
