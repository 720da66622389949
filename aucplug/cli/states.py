"""What `score` gathers and `merge` combines: all the rows, or buckets for each score and slice."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, fields, replace
from itertools import chain
from typing import Any, Self

import numpy as np
import pyarrow as pa

from aucplug import GroupIds, InputError, unpickle
from aucplug.cli import results, values
from aucplug.cli.options import Roles
from aucplug.evaluation.request import Checked, Request
from aucplug.state.storage import Stored
from aucplug.views.slices import Slices


def _text(ids: GroupIds) -> Any:
    return values.as_text(pa.array(ids.to_numpy()[0]))


def _joined(parts: list[Any]) -> Any:
    if not isinstance(parts[0], GroupIds):
        return np.concatenate(parts)
    mixed = len({part.columns[0].kind for part in parts}) > 1  # then 7 is `7`, and never `007`
    return GroupIds.concatenate([GroupIds.read(_text(p)) for p in parts] if mixed else parts)


class FileState(Stored):
    """The evidence from files that were read with the same options. `restore` adds to it."""

    format_version, bucketed = 2, False

    def __init__(self, roles: dict[str, Any], weighting: Any = None) -> None:
        given = {field.name: roles[field.name] for field in fields(Roles) if field.name in roles}
        given["pos_label"] = given["pos_label"] and values.as_label(given["pos_label"])
        self.columns = Roles(**{"weighting": weighting} | given)  # version 1 kept it apart
        self.roles, self.weighting, self._is_version_1 = asdict(self.columns), None, bool(weighting)
        self.metrics = {key: self.columns.built(key, self.bucketed) for key in self.columns.metric}
        self.negatives: set[Any] = set()
        self.parts: dict[Any, Any] = {}
        self.weightless = np.zeros(2, np.int64)  # negatives and positives, which gates do not count

    def merge(self, other: Any) -> Self:
        if not isinstance(other, FileState):
            raise InputError("a state saved from Python does not merge with one from --save-state")
        ours, theirs = (state.roles | {"bucketed": state.bucketed} for state in (self, other))
        for name in (name for name in ours if ours[name] != theirs[name]):
            cause = f"its --{name.replace('_', '-')} is {theirs[name]!r}, and not {ours[name]!r}"
            raise InputError(cause, "score all files with the same options")
        if len(self.negatives | other.negatives) > 1:
            raise InputError(f"its negatives are {other.negatives}", "labels take two values")
        self.restore(other.snapshot())
        return self

    def _result(self, tables: Iterator[dict[str, results.Section]], level: Any) -> results.Section:
        """From the table of all the rows, under the name "", and then that of each `--by`."""
        if not self.parts:
            return {"rows": 0, "scores": {}, "notes": [], "label": self.columns.label}
        roles, (whole, *sliced) = self.columns, tables
        more = {"label": roles.label, "pos_label": roles.pos_label, "reversed": roles.reverse}
        more |= {"level": level, "weighting": roles.group and roles.weighting}
        more |= {"by": dict(zip(roles.by, sliced, strict=True))}
        return whole[""] | {key: one for key, one in more.items() if one not in (None, [], {})}

    def _slicings(self, frame: dict[str, Any]) -> Iterator[Checked]:
        """All the rows, and then the same rows cut by each `--by`. Every row passes here once."""
        if "weight" in frame:
            self.weightless += np.bincount(frame["label"][frame["weight"] == 0] > 0, minlength=2)
        roles = {"score": "score", "group_id": "group", "sample_weight": "weight"}
        roles |= {"label": "label", "cluster_id": "cluster"}
        named = {role: [n for n in frame if n.startswith(start)] for role, start in roles.items()}
        yield (rows := Request.of([*self.metrics.values()], **named).read(frame))
        for by in self.columns.by:
            yield rows._replace(slices=Slices(frame[f"by:{by}"], len(frame["label"]), f"--by {by}"))


class ExactFiles(FileState):
    """Keeps the rows, as intervals and comparisons need them: some parts for each column."""

    def add(self, frame: dict[str, Any]) -> None:
        for name, column in frame.items():
            part = column if isinstance(column, np.ndarray) else GroupIds.read(column)
            (parts := self.parts.setdefault(name, [])).append(part)
            # Parts repeat each other's text ids, so join them before that outweighs the rows.
            words = isinstance(part, GroupIds) and part.word_count() * (len(parts) - 1)
            if words and words > parts[0].word_count() + len(parts[0]) // 16:
                parts[:] = [_joined(parts)]

    def frame(self) -> dict[str, Any]:
        for parts in self.parts.values():
            parts[:] = parts if len(parts) == 1 else [_joined(parts)]
            pa.default_memory_pool().release_unused()
        return {name: whole for name, (whole,) in self.parts.items()}

    def result(self, level: float | None) -> results.Section:
        scores, cuts = self.columns.score, self._slicings(self.frame())
        return self._result((results.of_rows(c, scores, self.metrics, level) for c in cuts), level)

    def snapshot(self) -> dict[str, Any]:
        frame = {k: v.to_state() if isinstance(v, GroupIds) else v for k, v in self.frame().items()}
        return {"negative_label": next(iter(self.negatives), None), "parts": [], "columns": frame}

    def restore(self, stored: dict[str, Any]) -> None:
        self.negatives |= {stored["negative_label"]} - {None}
        for name, column in stored.get("columns", {}).items():
            self.add({name: GroupIds.from_state(column) if isinstance(column, list) else column})
        for part in stored["parts"]:  # version 1 holds an Arrow table
            (table := pa.ipc.open_stream(part.tobytes()).read_all()).validate(full=True)
            for name in table.column_names:
                convert = {"group": values.as_ids, "by": values.as_text}.get(name.split(":")[0])
                self.add({name: (convert or np.asarray)(table[name].combine_chunks())})


def _respelled(stored: Any, key: str = "") -> Any:
    """A snapshot with the id `7.0`, which version 1 kept as it was written, as `7`."""
    if key == "ids" and stored:
        columns = (values.as_ids(_text(GroupIds.from_state([column]))) for column in stored)
        return GroupIds([*map(values.as_text, columns)]).to_state()
    return {k: _respelled(v, k) for k, v in stored.items()} if isinstance(stored, dict) else stored


class BucketedFiles(FileState):
    """Keeps two counts and small metrics for each slice, whatever the number of rows."""

    bucketed = True

    def _part(self, key: tuple[str, ...] | None, rows: int, positives: int) -> Any:
        """Count these rows, and give the slice's metrics under each score."""
        if key not in self.parts:
            metrics = [[m.fresh() for m in self.metrics.values()] for _ in self.columns.score]
            self.parts[key] = {"rows": 0, "positives": 0, "metrics": metrics}
        self.parts[key]["rows"] += rows
        self.parts[key]["positives"] += positives
        return self.parts[key]["metrics"]

    def _slices(self, column: str) -> dict[str, Any]:
        names = [key[1] for key in self.parts if key and key[0] == column]
        return {n: self.parts[column, n] for n in Slices(names, len(names), f"--by {column}").names}

    def add(self, frame: dict[str, Any]) -> None:
        # A later file or state may hold these ids as text, and buckets cannot be keyed again.
        frame |= {name: values.as_text(frame[name]) for name in frame if name.startswith("group:")}
        for by, (whole, slices) in zip(["", *self.columns.by], self._slicings(frame), strict=True):
            keys = [(by, name) for name in slices.names] if slices else [None]
            for key, batches in zip(keys, slices.of(whole) if slices else [whole], strict=True):
                part = self._part(key, len(batches[0]), int(batches[0].positive.sum()))
                for batch, metrics in zip(batches, part, strict=True):
                    for metric in metrics:
                        metric.add(batch if metric.needs_groups else replace(batch, ids=None))
        list(map(self._slices, self.columns.by))  # refuses too many before they fill the memory

    def result(self, level: float | None) -> results.Section:
        table, names = results.of_metrics, (self.columns.score, [*self.metrics])
        cuts = [{"": self.parts.get(None, {})}, *map(self._slices, self.columns.by)]
        return self._result(({n: table(*names, **cut[n]) for n in cut} for cut in cuts), None)

    def snapshot(self) -> dict[str, Any]:
        parts = [part | {"slice": key} for key, part in self.parts.items()]
        negative = next(iter(self.negatives), None)
        return {"negative_label": negative, "parts": parts, "weightless": self.weightless}

    def restore(self, stored: dict[str, Any]) -> None:
        self.negatives |= {stored["negative_label"]} - {None}
        self.weightless += stored.get("weightless", 0)  # version 1 did not keep them
        for part in stored["parts"]:
            ours = self._part(tuple(part["slice"] or ()) or None, part["rows"], part["positives"])
            for metric, more in zip(chain(*ours), chain(*part["metrics"]), strict=True):
                if self._is_version_1 and more.needs_groups:
                    with suppress(ValueError):  # two large groups, 7 and 7.0, stay apart
                        more = unpickle(type(more), more.settings, _respelled(more.snapshot()))
                metric.merge(more)
