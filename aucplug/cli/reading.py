"""Checked rows for the roles that the options name, a batch at a time."""

import re
import sys
from argparse import Namespace
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from aucplug import MetricSet
from aucplug.cli import values
from aucplug.cli.files import Cells, File, Rows, find_files
from aucplug.cli.options import Roles
from aucplug.errors import InputError, calling
from aucplug.inputs.numbers import check_scores, check_weights, require_within

_LIKE_SQL = r"[<=>]|\w\(|\b(?i:in|is|i?like|not|between|and|or)\b"
_TIED_WHEN_REVERSED = "would tie once taken from 1; ask for metrics of probabilities in another run"
_EMPTY_PART = r"part-(?!.*parquet)|0\d{5}_\d|.*0{6}\d{6}"  # as Spark, Hive and BigQuery name them
sql, tqdm = values.Lazy("aucplug.cli.sql"), values.Lazy("tqdm")
_condition = cache(lambda text: sql.Condition(text))


def _chained(parts: list[Cells]) -> Cells:
    ends = np.cumsum([len(part.values) for part in parts])

    def place(row: int) -> str:
        at = int(ends.searchsorted(row, "right"))
        return parts[at].place(row - ends[at] + len(parts[at].values))

    mixed = len({part.values.type for part in parts}) > 1  # then 7 is `7`, and never `007`
    columns = [values.as_text(part.values) if mixed else part.values for part in parts]
    return Cells(pa.concat_arrays(columns), place, parts[0].numbers)


class Join:
    """The files of one `--join`. A column goes by its name, or `FILE.NAME` where that is taken."""

    def __init__(self, pattern: str, files: list[File], on: list[str]) -> None:
        self.pattern, self._files, self._on = pattern, files, on
        self.header = [f"{pattern}.{title}" for title in files[0].header]

    def title(self, name: str) -> str | None:
        starts = "", f"{self.pattern}.", Path(self.pattern).name.split(".")[0] + "."
        return next(filter(None, map(self._files[0].title, map(name.removeprefix, starts))), None)

    def _match(self, parts: list[Rows], rows: int) -> Any:
        """For each of the first `rows` rows, the one of the later rows that has its key."""
        as_keys = partial(values.as_ids, missing="a key of --on is missing; give every row one")
        given = ([part[name] for part in parts] for name in self._on)
        columns = [_chained([c._replace(values=c.convert(as_keys)) for c in own]) for own in given]
        keys = values.crossed([column.values for column in columns]).dictionary_encode()
        ours, theirs = np.split(np.asarray(keys.indices), [rows])
        here, there = (np.bincount(side, minlength=len(keys.dictionary)) for side in (ours, theirs))
        repeated = "is repeated; add --on columns until each row has a key of its own"
        for faulty, cause in (
            (np.append(here[ours], there[theirs]) > 1, repeated),
            (there[ours] == 0, f"is missing from {self.pattern}; join files of the same rows"),
            (here[keys.indices] == 0, "is missing from the files that it is joined to"),
        ):
            if faulty[row := int(faulty.argmax())]:
                raise InputError(f"{columns[0].place(row)}: the key {str(keys[row])!r} {cause}")
        return np.argsort(theirs)  # keys are numbered as they appear, so ours by their rows

    def add_to(self, parts: list[Rows], names: list[str]) -> None:
        titles = {name: self.title(name) or name for name in names}
        theirs = [part for file in self._files for part in file.read([*titles.values(), *self._on])]
        if not (names and theirs):
            cause = "holds no rows" if names else "brings no column that is used; it has"
            raise InputError(f"--join {self.pattern} {cause} {', '.join(self.header[:9])}")
        ends = np.cumsum([len(part[self._on[0]].values) for part in parts])
        matches = np.split(self._match(parts + theirs, ends[-1]), ends[:-1])
        for name, title in titles.items():
            cells = _chained([part[title] for part in theirs])
            for part, rows in zip(parts, matches, strict=True):
                part.setdefault(name, cells.take(rows))


class Reader:
    """Gives the columns `label`, `weight`, `cluster` and `ROLE:NAME`, with ids as Arrow arrays."""

    def __init__(self, roles: Roles, options: Namespace, negatives: set[Any]) -> None:
        if bool(options.join) != bool(options.on):
            raise InputError("--join and --on go together: the file, and the key of each row")
        self.inputs = find_files([*options.files, *options.join])
        self.negatives, self.notes = negatives, list[str]()
        self._roles, self._options = roles, options
        self._metrics = MetricSet([*map(roles.built, roles.metric)])
        self._names: list[Any] = [*roles.score, *roles.group, *options.on]
        self._names += {roles.weight, roles.cluster} - {None}
        self._names += _condition(options.where).names if options.where is not None else ()

    def _open(self, patterns: list[str], columns: list[str]) -> Iterator[File]:
        # Whether these are columns, or a condition and a crossing, only a header can tell.
        unsure = [self._roles.label, *self._roles.by]
        hints = [*self._names, *unsure, *re.findall(r"\w+", " ".join(unsure))]
        for path in find_files(patterns):
            if (file := File(path, hints, columns, self._options)).header:
                yield file
            elif not re.match(_EMPTY_PART, Path(path).name):
                raise InputError(f"{path}: the file is empty")

    def _owners(self, file: File, joins: list[Join]) -> dict[str, File | Join]:
        """Each column to read, and where it is. A name that is a column is always that column."""

        def having(name: str) -> list[Any]:
            if file.title(name) is not None:
                return [file]
            return [join for join in joins if join.title(name) and name not in self._options.on]

        is_condition = not having(label := self._roles.label) and re.search(_LIKE_SQL, label)
        names = [*self._names, *(_condition(label).names if is_condition else [label])]
        names += [part for by in self._roles.by for part in ([by] if having(by) else by.split(","))]
        for name in names:
            if ways := [f"{join.pattern}.{join.title(name)}" for join in having(name)[1:]]:
                raise InputError(f"several files of --join have {name!r}; write, say, {ways[0]}")
        return {name: (having(name) or [file])[0] for name in names}  # it refuses what it lacks

    def _rows(self) -> Iterator[tuple[str, Rows]]:
        options, waiting = self._options, []
        joins = [Join(name, [*self._open([name], [])], options.on) for name in options.join]
        wanted: dict[File | Join, dict[str, None]] = {join: {} for join in joins}
        for file in self._open(options.files, options.columns):
            owners = self._owners(file, joins)
            joined = [title for join in joins for title in join.header]
            parts = file.read([name for name in owners if owners[name] is file], joined)
            for join in joins:
                wanted[join] |= {name: None for name in owners if owners[name] is join}
                waiting += [(file.path, rows) for rows in parts]  # a join needs all the keys
            yield from ((file.path, rows) for rows in parts)
        for join in joins if waiting else ():
            join.add_to([rows for _, rows in waiting], [*wanted[join]])
        while waiting:
            yield waiting.pop(0)

    def _numbers(self, cells: Cells, role: str, reverse: bool = False) -> Any:
        def checked(column: Any) -> Any:
            if role == "weight":
                return check_weights(cells.numbers.read(column))
            numbers = check_scores(cells.numbers.read(column), f"the {role}")
            if role == "label":
                self._metrics.read_targets(numbers, None, None)
            elif self._metrics.score_scale == "probability":
                require_within(numbers, 0, 1, "the score", "give probabilities, or pass --logits")
                if reverse and any(m.score_scale == "any" for m in self._metrics.metrics):
                    values.refuse((numbers > 0) & (numbers < 1e-12), _TIED_WHEN_REVERSED, column)
                return np.float64(1) - numbers if reverse else numbers
            return -numbers if reverse else numbers

        return cells.convert(calling(y_true="the label", sample_weight="the weight")(checked))

    def _frame(self, rows: Rows) -> dict[str, Any]:
        roles = self._roles
        label = rows.get(roles.label) or _condition(roles.label).holds(rows)
        if self._metrics.label_kind == "binary" or roles.pos_label is not None:
            frame = {"label": label.convert(values.as_positives, roles.pos_label, self.negatives)}
        else:
            frame = {"label": self._numbers(label, "label")}
        for name in roles.score:
            frame[f"score:{name}"] = self._numbers(rows[name], "score", name in roles.reverse)
        frame |= {f"group:{name}": rows[name].convert(values.as_ids) for name in roles.group}
        for name in roles.by:
            parts = [name] if name in rows else name.split(",")
            frame[f"by:{name}"] = values.crossed([rows[p].convert(values.as_slices) for p in parts])
        if roles.weight is not None:
            frame["weight"] = self._numbers(rows[roles.weight], "weight")
        if roles.cluster is not None:
            frame["cluster"] = rows[roles.cluster].convert(values.as_ids)
        return frame

    def read(self) -> Iterator[tuple[str, Any]]:
        """Each batch of rows, with the path that it came from."""
        batches, read, left = self._rows(), 0, 0
        if sys.stderr.isatty():
            batches = tqdm.tqdm(batches, unit=" batches", delay=1, leave=False)
        for path, rows in batches:
            if (where := self._options.where) is not None:
                holds = _condition(where).holds(rows).values.fill_null(False)
                read, left = read + len(holds), left + len(kept := np.flatnonzero(holds))
                self.notes = [f"--where leaves {left:,} of {read:,} rows"]
                rows = {name: cells.take(kept) for name, cells in rows.items() if len(kept)}
            if rows:
                yield path, self._frame(rows)
