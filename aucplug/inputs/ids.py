"""Checked group ids of one or more columns, keyed by the real id wherever they go."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from aucplug.errors import InputError
from aucplug.inputs import string_ids
from aucplug.inputs.containers import frame_columns, library_of
from aucplug.inputs.id_columns import IdColumn, read_column
from aucplug.kernels.jit import Array


def _key_error(cause: str, cure: str) -> InputError:
    return InputError(cause, cure, argument="group_id")


def split_columns(group_id: Any, rows: int | None) -> list[Any]:
    if type(group_id) is np.ndarray:
        return [group_id]
    if library_of(group_id) == "pandas" and getattr(group_id, "nlevels", 1) > 1:
        return [group_id.get_level_values(level) for level in range(group_id.nlevels)]
    columns = frame_columns(group_id)
    if columns is not None:
        return columns
    if not isinstance(group_id, list | tuple) or not group_id:
        return [group_id]
    first = group_id[0]
    if (
        isinstance(first, str | bytes)
        or not hasattr(first, "__len__")
        or getattr(first, "ndim", 1) == 0
    ):
        return [group_id]
    # A tuple for each row, as zip makes them, or a nested list of shape (n, 1).
    by_row = isinstance(first, tuple) or (isinstance(first, list) and len(first) == 1 != rows)
    if by_row and rows in (None, len(group_id)):
        try:
            return [list(column) for column in zip(*group_id, strict=True)]
        except (TypeError, ValueError) as error:
            raise _key_error("has keys of unequal length", "pass a list of columns") from error
    if len(first) != rows == len(group_id):
        raise _key_error(
            f"has {len(first)} values in each of its {rows} rows",
            "for a composite key, pass a list of columns, or a tuple for each row",
        )
    return list(group_id)


def _cast(column: IdColumn, kind: Any) -> IdColumn | None:
    """The same ids as another kind, if that loses nothing."""
    if column.words is not None or isinstance(kind, type):
        return column if column.kind is kind else None
    values = column.values
    if column.kind == kind:
        return column
    if values.dtype.kind in "iu" and kind.kind in "iu":
        # Only 0 to 2**63 - 1 means the same signed and unsigned.
        return IdColumn(values.view(kind)) if (values.view(np.int64) >= 0).all() else None
    if values.dtype.kind != kind.kind:
        return None
    try:
        cast = values.astype(kind)
        return IdColumn(cast) if (cast.astype(values.dtype) == values).all() else None
    except OverflowError:
        return None


def _join(parts: Sequence[IdColumn]) -> IdColumn:
    kinds = dict.fromkeys(part.kind for part in parts)
    for kind in kinds:
        cast = [same for part in parts if (same := _cast(part, kind)) is not None]
        if len(cast) < len(parts):
            continue
        if cast[0].words is None:
            return cast[0]._replace(values=np.concatenate([part.values for part in cast]))
        return IdColumn(*string_ids.join(cast))  # type: ignore[arg-type]
    names = " and ".join(getattr(kind, "__name__", str(kind)) for kind in kinds)
    raise _key_error(
        f"mixes {names} ids, from row 0 of the new rows, and no one type holds both",
        "convert all ids to one type",
    )


class GroupIds:
    """Group ids, checked once, that can be sliced and passed on as any `group_id`.

    For hosts that must carry ids along with rows, such as into cross-validation folds.

    Parameters
    ----------
    group_id : array-like, or a list of them for a composite key
        Integers, strings, bytes, categoricals or dates. They are copied.

    Examples
    --------
    >>> GroupIds(["ann", "bo", "ann"])[[0, 2]].to_numpy()
    [array(['ann', 'ann'], dtype=object)]
    """

    __slots__ = ("columns",)
    columns: tuple[IdColumn, ...]

    def __init__(self, group_id: Any) -> None:
        self.columns = self.read(group_id).copy().columns

    @classmethod
    def of(cls, columns: Sequence[IdColumn]) -> Self:
        ids = cls.__new__(cls)
        ids.columns = tuple(columns)
        return ids

    @classmethod
    def read(cls, group_id: Any, rows: int | None = None) -> "GroupIds":
        """Check ids without copying them. `rows` settles what a nested list means."""
        if isinstance(group_id, GroupIds):
            return group_id
        columns = [read_column(column) for column in split_columns(group_id, rows)]
        lengths = [len(column.values) for column in columns]
        if len(set(lengths)) != 1:
            raise _key_error(f"has columns of lengths {lengths}", "give each one id per row")
        return cls.of(columns)

    @classmethod
    def concatenate(cls, parts: Sequence["GroupIds"]) -> "GroupIds":
        """The ids of `parts`, none of them empty, one after another."""
        widths = sorted({len(part.columns) for part in parts})
        if len(widths) > 1:
            raise _key_error(
                f"has {widths[0]} columns in some rows and {widths[-1]} in others",
                "use the same key throughout",
            )
        return cls.of([_join(same) for same in zip(*(p.columns for p in parts), strict=True)])

    def __len__(self) -> int:
        return len(self.columns[0].values)

    def __getitem__(self, rows: Any) -> "GroupIds":
        return self.of([column.take(rows) for column in self.columns])

    def __getstate__(self) -> list[Any]:
        # Plain arrays, so that a pickle names no private class.
        return [
            ids.values.astype(ids.kind, copy=False)
            if ids.words is None
            else (ids.values, vars(ids.words))
            for ids in self.columns
        ]

    def __setstate__(self, state: Any) -> None:
        if isinstance(state, tuple):  # from release 0.1.0
            self.columns = state[1]["columns"]
            return
        self.columns = tuple(
            IdColumn(part[0], string_ids.Dictionary(**part[1]))
            if isinstance(part, tuple)
            else read_column(part)
            for part in state
        )

    def __repr__(self) -> str:
        return f"<GroupIds of {len(self):,} rows>"

    def map(self, function: Callable[[Array], Array]) -> "GroupIds":
        """The ids whose numbers `function` picks or moves, with the same dictionaries."""
        return self.of([ids._replace(values=function(ids.values)) for ids in self.columns])

    def part(self, span: slice) -> "GroupIds":
        return self.map(lambda values: values[span])

    def copy(self) -> "GroupIds":
        return self.of(
            [
                type(ids)(ids.values.copy(), None if ids.words is None else ids.words.copy())
                for ids in self.columns
            ]
        )

    def like(self, other: "GroupIds") -> "GroupIds | None":
        """These ids in the kinds of `other`'s, if that loses nothing."""
        if len(self.columns) != len(other.columns):
            return None
        cast = [_cast(a, b.kind) for a, b in zip(self.columns, other.columns, strict=True)]
        columns = [column for column in cast if column is not None]
        return self.of(columns) if len(columns) == len(cast) else None

    def word_count(self) -> int:
        """How many strings the dictionaries hold."""
        return sum(len(known) for _, known in self.columns if known is not None)

    def to_numpy(self) -> list[Array]:
        """The real ids, one array per column."""
        return [column.plain() for column in self.columns]

    def keys(self) -> tuple[Array, Callable[[Array], "GroupIds"]]:
        """One int64 a row, equal just where the ids are, and the way back from keys to ids."""
        per_column = [
            values.view(np.int64) if known is None else values.astype(np.int64)
            for values, known in self.columns
        ]
        blanks = [column._replace(values=column.values[:0].copy()) for column in self.columns]
        keys, distinct = per_column[0], None
        if len(per_column) > 1:
            codes, distinct = string_ids.encode_records(np.column_stack(per_column))
            keys = codes.astype(np.int64)

        def ids_of(keys: Array) -> GroupIds:
            parts = [keys] if distinct is None else list(distinct[keys].T.copy())
            return self.of(
                [
                    blank._replace(values=part.view(blank.values.dtype))
                    if blank.words is None
                    else IdColumn(part.astype(blank.values.dtype), blank.words)
                    for part, blank in zip(parts, blanks, strict=True)
                ]
            )

        return keys, ids_of

    def to_state(self) -> list[dict[str, Any]]:
        """Plain arrays, for storage."""
        return [
            {"values": column.values.astype(column.kind, copy=False)}
            if column.words is None
            else column.words.to_state(column.values)
            for column in self.columns
        ]

    @classmethod
    def from_state(cls, state: list[dict[str, Any]]) -> "GroupIds":
        """The reverse of `to_state`. Checks all that the kernels take on trust."""
        columns = [
            IdColumn(*string_ids.from_state(part))
            if "data" in part
            else read_column(part["values"])
            for part in state
        ]
        if len({column.values.shape for column in columns}) != 1 or columns[0].values.ndim != 1:
            raise ValueError("the columns of ids differ in shape")
        return cls.of(columns)
