"""The three commands. Each returns the gates that failed."""

from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np

import aucplug
from aucplug.cli import results
from aucplug.cli.files import check_output, find_files
from aucplug.cli.output import print_text, say, show
from aucplug.cli.reading import Reader
from aucplug.cli.states import BucketedFiles, ExactFiles, FileState
from aucplug.errors import InputError

_STATE_START, _PAGE_START = rb"aucplug\.npy", rb"<!doctype html|<html"
_NO_ROWS = "the files hold no rows"


def _gates(options: Namespace, metrics: dict[str, Any], state: Any) -> list[tuple[Any, ...]]:
    """Each gate's test and its arguments. A gate that could judge nothing is refused."""
    floors = {k[4:]: v for k, v in vars(options).items() if k.startswith("min_") and v is not None}
    for key in floors.keys() - metrics:
        cure = "it needs --metric for it and, if grouped, it needs --group"
        raise InputError(f"there is no {key.upper()} for --min-{key} to judge; {cure}")
    directed = [key for key, metric in metrics.items() if metric.higher_is_better is not None]
    compares = isinstance(state, ExactFiles) and state.columns.score[1:] and options.intervals
    if (most := options.max_drop) is not None and not (compares and directed):
        needs = "a second --score, a --metric with a direction, and intervals"
        raise InputError(f"--max-drop needs {needs}, so no --bucketed or --no-intervals")
    drops = [(results.dropped, key, most, metrics[key]) for key in directed if most is not None]
    return [*((results.below, key, floors[key], metrics[key], state) for key in floors), *drops]


def _conclude(state: Any, options: Namespace, notes: list[str]) -> list[str]:
    if isinstance(state, aucplug.Metric):  # any form of a gated metric goes by its gate's name
        key = state.exact().title.lower()
        metrics = {key if hasattr(options, f"min_{key}") else state.name: state}
        result = results.of_metrics(["score"], [*metrics], [[state]])
    else:
        metrics, result = state.metrics, state.result(options.level if options.intervals else None)
    gates = _gates(options, metrics, state)
    result["notes"][:0] = notes + [_NO_ROWS] * (not result["scores"])
    if not result["scores"] and (gates or not options.save_state):  # an empty shard is no fault
        raise InputError(result["notes"][0])
    if options.save_state is not None:
        state.save(options.save_state)
    show(result, options.json)
    return [why for test, *more in gates for why in test(result, *more)]


def score(options: Namespace) -> list[str]:
    state = (BucketedFiles if options.bucketed else ExactFiles)(vars(options))
    _gates(options, state.metrics, state)
    reader = Reader(state.columns, options, state.negatives)
    check_output(options.save_state, reader.inputs, _STATE_START)
    for _, frame in reader.read():
        state.add(frame)
    return _conclude(state, options, reader.notes)


def merge(options: Namespace) -> list[str]:
    total: Any = None
    check_output(options.save_state, paths := find_files(options.files), _STATE_START)
    for path in paths:
        if not isinstance(state := aucplug.load(path), FileState | aucplug.Metric):
            raise InputError(f"{path} holds a {type(state).__name__}, which is not one metric")
        try:
            total = state if total is None else total.merge(state)
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
    return _conclude(total, options, [])


def report(options: Namespace) -> list[str]:
    roles = (state := ExactFiles(vars(options))).columns
    reader = Reader(replace(roles, by=[*{*roles.by, options.sets} - {None}]), options, set())
    check_output(options.output, reader.inputs, _PAGE_START)
    for path, frame in reader.read():
        if options.set_per_file:
            frame["file"] = aucplug.GroupIds([path])[np.zeros(len(frame["label"]), np.intp)]
        state.add(frame)
    if not (frame := state.frame()):
        raise InputError([*reader.notes, _NO_ROWS][0])
    groups = [frame[f"group:{name}"].columns[0] for name in roles.group]
    page = aucplug.report(
        frame["label"],
        {name: frame[f"score:{name}"] for name in roles.score},
        metrics=[*state.metrics.values()],
        group_id=aucplug.GroupIds.of(groups) if groups else None,
        cluster_id=frame.get("cluster"),
        sample_weight=frame.get("weight"),
        by={name: frame[f"by:{name}"] for name in roles.by} or None,
        sets=frame.get("file" if options.sets is None else f"by:{options.sets}"),
        deciding_set=options.deciding_set,
        level=options.level,
        title=options.title or f"Evaluation of {roles.label}",
    )
    page.save(options.output)
    print_text("\n".join([str(page), *reader.notes, f"label: {roles.label}"]))
    say(f"wrote {options.output}")
    return []
