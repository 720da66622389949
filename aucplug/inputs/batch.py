"""A batch: checked rows, in the one form that every metric takes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from operator import attrgetter, is_not
from typing import Any

import numpy as np

from aucplug.errors import InputError
from aucplug.inputs.containers import without_missing
from aucplug.inputs.ids import GroupIds
from aucplug.inputs.labels import (
    Label,
    LabelKind,
    check_grades,
    check_labels,
    labelled_rows,
    same_negative,
)
from aucplug.inputs.numbers import check_scores, check_weights
from aucplug.kernels.jit import Array


@dataclass(slots=True)
class Batch:
    """Columns of equal length. They may be the caller's memory: never write to them.

    With several tasks or classes, the arrays have shape (n, k), though weights may stay (n,).
    """

    positive: Array
    scores: Array
    weights: Array | None = None
    ids: GroupIds | None = None
    negative_label: Label | None = None
    grades: Array | None = None  # the labels, where they are more than two classes
    known: Array | None = None  # which cells have a label, where some have none
    segments: GroupIds | None = None  # the name of each row's segment
    names: tuple[Any, ...] | None = None  # of the k columns, where the caller gave any
    clusters: GroupIds | None = None  # each row's unit of sampling, where that is not its group

    def __len__(self) -> int:
        return len(self.positive)

    def map(
        self,
        on_array: Callable[[Array], Array],
        on_ids: Callable[[GroupIds], GroupIds] | None = None,
    ) -> "Batch":
        """The batch whose rows `on_array` picks, moves or copies in every column."""
        on_ids = on_ids or (lambda ids: ids.map(on_array))
        return Batch(
            on_array(self.positive),
            on_array(self.scores),
            None if self.weights is None else on_array(self.weights),
            None if self.ids is None else on_ids(self.ids),
            self.negative_label,
            None if self.grades is None else on_array(self.grades),
            None if self.known is None else on_array(self.known),
            None if self.segments is None else on_ids(self.segments),
            self.names,
            None if self.clusters is None else on_ids(self.clusters),
        )

    def __getitem__(self, rows: Any) -> "Batch":
        """The rows picked by a plain slice, a mask or row numbers."""
        return self.map(lambda values: values[rows], lambda ids: ids[rows])

    def part(self, span: slice) -> "Batch":
        """Some adjacent rows, with no work done: string ids keep their whole dictionary."""
        return self.map(lambda values: values[span])

    def copy(self) -> "Batch":
        return self.map(np.ndarray.copy, GroupIds.copy)

    def with_scores(self, y_score: Any, name: str = "y_score") -> "Batch":
        """The same rows under other scores, which are checked."""
        if self.known is not None and not self.known.all():
            y_score = _filled(y_score, self.known, name)
        scores = check_scores(y_score, name)
        if len(scores) != len(self.positive):
            raise length_error(name, len(scores), len(self))
        return Batch(
            self.positive,
            scores,
            self.weights,
            self.ids,
            self.negative_label,
            self.grades,
            self.known,
            self.segments,
            None,
            self.clusters,
        )

    @property
    def width(self) -> int:
        """How many columns of scores there are."""
        return 1 if self.scores.ndim == 1 else int(self.scores.shape[1])

    def column(self, index: int) -> "Batch":
        """One column, with all its rows."""
        if self.scores.ndim == 1:
            return self
        one = self.map(lambda cells: _column_of(cells, index), lambda ids: ids)
        return replace(one, names=None)

    def labelled(self) -> "Batch":
        """The rows of one column that have a label."""
        if self.known is None:
            return self
        return replace(self, known=None)[np.flatnonzero(self.known)]

    def columns(self) -> list["Batch"]:
        """The labelled rows of each column."""
        return [self.column(index).labelled() for index in range(self.width)]

    def _in_order(self, names: tuple[Any, ...]) -> "Batch":
        places = places_of(names, self.names)
        return self if places is None else Batch.side_by_side([*map(self.column, places)], names)

    @staticmethod
    def side_by_side(columns: Sequence["Batch"], names: tuple[Any, ...] | None) -> "Batch":
        """The reverse of `column`."""
        first = columns[0]
        whole = _joined(columns, lambda arrays: np.stack(arrays).T)
        if all(column.weights is first.weights for column in columns):
            whole.weights = first.weights
        return replace(
            whole, ids=first.ids, segments=first.segments, names=names, clusters=first.clusters
        )

    @staticmethod
    def concatenate(parts: Sequence["Batch"]) -> "Batch":
        """The rows of `parts` in order. Rows that came without weights weigh 1."""
        parts = [part for part in parts if len(part.positive)]
        if len(parts) <= 1:
            return parts[0] if parts else Batch(np.empty(0, np.bool_), np.empty(0, np.float32))
        names = next((part.names for part in parts if part.names), None)
        whole = _joined([part._in_order(names) for part in parts] if names else parts, _end_to_end)
        for name in "ids", "segments", "clusters":
            given = [ids for part in parts if (ids := getattr(part, name)) is not None]
            setattr(whole, name, GroupIds.concatenate(given) if given else None)
        whole.names = names
        return whole


class NumberedNames(tuple[Any, ...]):
    """Names of columns whose places say which class they are, so that they cannot be moved."""


def places_of(wanted: Sequence[Any] | None, names: Sequence[Any] | None) -> list[int] | None:
    """Where each wanted name stands among `names`; None if the columns go by position."""
    if wanted is None or names is None:
        return None
    places = {str(name): place for place, name in enumerate(names)}
    found = [places.get(str(name), -1) for name in wanted]
    if -1 not in found and len(places) == len(names):
        if NumberedNames in (type(wanted), type(names)) and found != sorted(found):
            raise InputError(
                f"y_score has the columns {list(names)}, but earlier rows had {list(wanted)}; "
                "classes 0 to k - 1 go by position, so keep one order"
            )
        return found
    if any(place not in (-1, index) for index, place in enumerate(found)):
        raise InputError(
            f"the columns {list(names)} name only some of {list(wanted)}, and in other places; "
            "name each column after its task or class, or pass an array in that order"
        )
    return None


def _column_of(cells: Array, index: int) -> Array:
    return cells if cells.ndim == 1 else np.ascontiguousarray(cells[:, index])


def _end_to_end(arrays: Sequence[Array]) -> Array:
    width = max(values.shape[1:] for values in arrays)
    if width:  # weights for whole rows may meet weights for each cell
        arrays = [np.broadcast_to(a.reshape(len(a), -1), (len(a), *width)) for a in arrays]
    return np.concatenate(arrays)


_STAND_INS: dict[str, Callable[[Batch], Array]] = {
    "weights": lambda part: np.ones(len(part)),
    "grades": lambda part: part.positive.astype(np.float32),
    "known": lambda part: np.ones(part.positive.shape, np.bool_),
}


def _joined(parts: Sequence[Batch], join: Callable[[Sequence[Array]], Array]) -> Batch:
    """The arrays of `parts`, joined. One that only some parts have is made up for the others."""
    whole = Batch(join([part.positive for part in parts]), join([part.scores for part in parts]))
    for label in dict.fromkeys([part.negative_label for part in parts]):
        whole.negative_label = same_negative(whole.negative_label, label, None)
    for name, stand_in in _STAND_INS.items():
        given = [*map(attrgetter(name), parts)]
        if any(map(is_not, given, repeat(None))):
            pairs = zip(parts, given, strict=True)
            setattr(whole, name, join([stand_in(p) if a is None else a for p, a in pairs]))
    return whole


def _filled(y_score: Any, known: Array, name: str) -> Any:
    """The scores, with zero for any that is missing in a row without a label."""
    present, values = without_missing(y_score, name)
    if present.all() or len(present) != len(known) or (known & ~present).any():
        return y_score
    scores = np.zeros(len(present), (values := check_scores(values, name)).dtype)
    scores[present] = values
    return scores


def length_error(name: str, length: int, rows: int) -> InputError:
    return InputError(
        f"y_true and {name} have unequal lengths, {rows} and {length}; pass one of each per row"
    )


def _check_labelled(
    y_true: Any, pos_label: Label | None, kind: LabelKind, ignore_label: Label
) -> Batch:
    known, labels = labelled_rows(y_true, ignore_label)
    rows = np.flatnonzero(known)
    try:
        kept = check_targets(labels, None, None, pos_label, kind)
    except InputError as error:
        raise error.restated(row=None if error.row is None else int(rows[error.row])) from None

    def spread(values: Array) -> Array:
        full = np.zeros(len(known), values.dtype)
        full[rows] = values
        return full

    return kept if len(rows) == len(known) else replace(kept.map(spread), known=known)


def check_targets(
    y_true: Any,
    group_id: Any = None,
    sample_weight: Any = None,
    pos_label: Label | None = None,
    kind: LabelKind = "binary",
    ignore_label: Label | None = None,
) -> Batch:
    """Check all but the scores, which `Batch.with_scores` then supplies."""
    if ignore_label is not None:
        batch = _check_labelled(y_true, pos_label, kind, ignore_label)
    elif kind == "binary" or pos_label is not None:
        positive, negative_label = check_labels(y_true, pos_label)
        batch = Batch(positive, positive, None, None, negative_label)
    else:
        positive, negative_label, grades = check_grades(y_true, signed=kind == "real")
        batch = Batch(positive, positive, None, None, negative_label, grades)
    rows = len(batch.positive)
    if sample_weight is not None:
        batch.weights = check_weights(sample_weight)
        if len(batch.weights) != rows:
            raise length_error("sample_weight", len(batch.weights), rows)
    if group_id is not None:
        batch.ids = GroupIds.read(group_id, rows)
        if len(batch.ids) != rows:
            raise length_error("group_id", len(batch.ids), rows)
    return batch


def check_batch(
    y_true: Any,
    y_score: Any,
    group_id: Any = None,
    sample_weight: Any = None,
    pos_label: Label | None = None,
) -> Batch:
    """Check one call's arguments, for two classes."""
    return check_targets(y_true, group_id, sample_weight, pos_label).with_scores(y_score)
