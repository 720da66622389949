"""What `score` gathers and `merge` combines: all the rows, or buckets for each score and slice."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any, Self

import numpy as np
import pyarrow as pa

from aucplug.cli import results
from aucplug.cli.reading import Roles
from aucplug.cli.results import Section
from aucplug.cli.values import as_text
from aucplug.errors import InputError
from aucplug.inputs.batch import Batch, check_targets
from aucplug.inputs.labels import Label
from aucplug.metrics.base import Metric
from aucplug.metrics.bucketed import BucketedAUC
from aucplug.metrics.bucketed_gauc import BucketedGAUC
from aucplug.state.storage import Stored
from aucplug.views.slices import MOST_SLICES, Slices

Slice = tuple[str, str] | None  # a column and one of its values; None for all rows


def _slices_of(column: str, values: Any) -> Slices:
    return Slices(values, len(values), f"--by {column}", MOST_SLICES)


class FileState(Stored):
    """The evidence from any number of files that were read with the same options."""

    def __init__(self, roles: dict[str, Any], weighting: str) -> None:
        self.roles, self.weighting = roles, weighting
        self.columns = Roles(**roles)
        self.negative_label: Label | None = None
        self.restore({"negative_label": None, "parts": []})

    @classmethod
    def of(cls, roles: Roles, weighting: str) -> Self:
        return cls(asdict(roles), weighting)

    @abstractmethod
    def add(self, table: Any) -> None:
        """Take in a table from `Reader`."""

    @abstractmethod
    def _absorb(self, other: Self) -> None:
        """Take in a state with equal options, which is then not used again."""

    @abstractmethod
    def sections(self, level: float | None) -> Iterator[tuple[Slice, Section]]:
        """The results over all rows, then for each slice; with intervals if there is a `level`."""

    def _options(self) -> dict[str, Any]:
        return self.roles | {"weighting": self.weighting, "bucketed": type(self) is BucketedFiles}

    def merge(self, other: Any) -> None:
        if not isinstance(other, FileState):
            raise InputError("a state saved from Python does not merge with one from --save-state")
        for name, ours in self._options().items():
            if (theirs := other._options()[name]) != ours:
                raise InputError(
                    f"its --{name.replace('_', '-')} is {theirs!r}, where the states before it "
                    f"have {ours!r}; score all files with the same options"
                )
        negatives = {self.negative_label, other.negative_label} - {None}
        if len(negatives) > 1:
            raise InputError(
                f"it marks negatives with {other.negative_label!r}, and the states before it with "
                f"{self.negative_label!r}; labels take two values"
            )
        self.negative_label = next(iter(negatives), None)
        self._absorb(other)

    def batches(self, table: Any) -> dict[str, Batch]:
        """The table's rows under each score."""
        roles = self.columns
        targets = check_targets(
            np.asarray(table["label"]).view(np.bool_),
            [table[f"group:{name}"] for name in roles.group] or None,
            None if roles.weight is None else table["weight"],
        )
        return {name: targets.with_scores(table[f"score:{name}"]) for name in roles.score}

    def _slices(self, table: Any) -> Iterator[tuple[Slice, dict[str, Batch]]]:
        """All the table's rows, then those of each slice."""
        slicings = {name: _slices_of(name, table[f"by:{name}"]) for name in self.columns.by}
        batches = self.batches(table)
        yield None, batches
        for column, slices in slicings.items():
            for value, rows in zip(slices.names, slices.of([*batches.values()]), strict=True):
                yield (column, value), dict(zip(batches, rows, strict=True))


def _ids_as_text(table: Any, names: list[str]) -> Any:
    for name in names:
        table = table.drop_columns(name).append_column(name, as_text(table[name]))
    return table


class ExactFiles(FileState):
    """Keeps the rows, as intervals and comparisons need them."""

    _tables: list[Any]

    def add(self, table: Any) -> None:
        self._tables.append(table)

    def _absorb(self, other: Self) -> None:
        self._tables += other._tables

    def table(self) -> Any:
        """All rows, or None. Ids of differing types meet as text: 7 is `7`, and never `007`."""
        if not self._tables:
            return None
        ids = [f"group:{name}" for name in self.columns.group]
        mixed = [name for name in ids if len({table[name].type for table in self._tables}) > 1]
        tables = [_ids_as_text(table, mixed) for table in self._tables]
        self._tables = [pa.concat_tables(tables, promote_options="permissive")]
        return self._tables[0]

    def sections(self, level: float | None) -> Iterator[tuple[Slice, Section]]:
        if (table := self.table()) is not None:
            for key, batches in self._slices(table):
                yield key, results.of_rows(batches, self.weighting, level)

    def snapshot(self) -> dict[str, Any]:
        parts = []
        if (table := self.table()) is not None:
            sink = pa.BufferOutputStream()
            with pa.ipc.new_stream(sink, table.schema) as writer:
                writer.write_table(table)
            parts.append(np.frombuffer(sink.getvalue(), np.uint8))
        return {"negative_label": self.negative_label, "parts": parts}

    def restore(self, state: dict[str, Any]) -> None:
        self.negative_label = state["negative_label"]
        self._tables = [pa.ipc.open_stream(part.tobytes()).read_all() for part in state["parts"]]
        for table in self._tables:
            table.validate(full=True)


class BucketedFiles(FileState):
    """Keeps two counts and bucketed metrics for each slice, whatever the number of rows."""

    def _part(self, key: Slice) -> dict[str, Any]:
        if key not in self._parts:
            kinds: list[Metric] = [BucketedAUC()]
            if self.columns.group:
                kinds.append(BucketedGAUC(weighting=self.weighting))
            metrics = [[kind.fresh() for kind in kinds] for _ in self.columns.score]
            self._parts[key] = {"slice": key, "rows": 0, "positives": 0, "metrics": metrics}
        return self._parts[key]

    def add(self, table: Any) -> None:
        # A later file or state may hold these ids as text, and buckets cannot be keyed again.
        table = _ids_as_text(table, [f"group:{name}" for name in self.columns.group])
        for key, batches in self._slices(table):
            part = self._part(key)
            for batch, metrics in zip(batches.values(), part["metrics"], strict=True):
                for metric in metrics:
                    ids = batch.ids if metric.needs_groups else None
                    metric.update(batch.positive, batch.scores, ids, sample_weight=batch.weights)
            part["rows"] += len(batch)
            part["positives"] += int(np.count_nonzero(batch.positive))
        self._ordered_keys()  # refuses too many slices before they fill the memory

    def _ordered_keys(self) -> list[Slice]:
        if not self._parts:
            return []
        keys: list[Slice] = [None]
        for column in self.columns.by:
            values = [key[1] for key in self._parts if key and key[0] == column]
            keys += [(column, value) for value in _slices_of(column, values).names]
        return keys

    def _absorb(self, other: Self) -> None:
        for key, theirs in other._parts.items():
            ours = self._part(key)
            ours["rows"] += theirs["rows"]
            ours["positives"] += theirs["positives"]
            for pair in zip(ours["metrics"], theirs["metrics"], strict=True):
                for metric, more in zip(*pair, strict=True):
                    metric.merge(more)

    def sections(self, level: float | None) -> Iterator[tuple[Slice, Section]]:
        for key in self._ordered_keys():
            part = self._parts[key]
            metrics = dict(zip(self.columns.score, part["metrics"], strict=True))
            counts = {"rows": part["rows"], "positives": part["positives"]}
            yield key, counts | results.of_metrics(metrics)

    def snapshot(self) -> dict[str, Any]:
        return {"negative_label": self.negative_label, "parts": list(self._parts.values())}

    def restore(self, state: dict[str, Any]) -> None:
        self.negative_label = state["negative_label"]
        self._parts: dict[Slice, dict[str, Any]] = {}
        for part in state["parts"]:
            self._part(part["slice"] and tuple(part["slice"])).update(part)
