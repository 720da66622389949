"""The form of every tabular result."""

from typing import Any
from unicodedata import combining, east_asian_width

import numpy as np

from aucplug.errors import InputError
from aucplug.kernels.jit import Array

_MOST_ROWS_SHOWN = 24


def _cell(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return (
            f"{value:,.0f}" if value.is_integer() and abs(float(value)) < 1e15 else f"{value:.6g}"
        )
    return str(value)


def _width(text: str) -> int:
    """The cells that `text` fills on a terminal."""
    return sum(1 + (east_asian_width(letter) in "WF") for letter in text if not combining(letter))


def aligned(rows: list[list[str]], left: int = 0) -> str:
    """Rows of text as lines, with the first `left` columns flush left and the others right."""
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]

    def padded(index: int, cell: str) -> str:
        padding = " " * (widths[index] - _width(cell))
        return cell + padding if index < left else padding + cell

    return "\n".join("  ".join(map(padded, range(len(row)), row)) for row in rows)


def portable(values: Array) -> Array:
    """Ids or slices' values in a type that both pandas and Polars take."""
    if values.dtype.kind in "mM":
        unit = np.datetime_data(values.dtype)[0]
        if unit not in ("ms", "us", "ns") and values.dtype != "datetime64[D]":
            return values.astype(f"{values.dtype.kind}8[ms]")
    return values


class Table(dict[str, Array]):
    """Named NumPy columns of equal length: a dict, so `pd.DataFrame` and `pl.DataFrame` take it."""

    @property
    def row_count(self) -> int:
        return len(next(iter(self.values()), ()))

    def joined(self, more: dict[str, Array]) -> "Table":
        """These columns, which the user may have named, and then `more`."""
        if taken := sorted(self.keys() & more.keys()):
            raise InputError(f"the result has a column {taken[0]!r} of its own; rename yours")
        return Table(self | more)

    def to_pandas(self) -> Any:
        import pandas

        return pandas.DataFrame(self)

    def to_polars(self) -> Any:
        import polars

        # Polars would keep an array of objects opaque, where a list becomes strings or numbers.
        return polars.DataFrame(
            {n: c.tolist() if c.dtype == object else c for n, c in self.items()}
        )

    def __repr__(self) -> str:
        half, cut = _MOST_ROWS_SHOWN // 2, self.row_count > _MOST_ROWS_SHOWN
        columns = [
            [name, *map(_cell, [*values[:half], "...", *values[-half:]] if cut else values)]
            for name, values in self.items()
        ]
        text = aligned([*map(list, zip(*columns, strict=True))])
        return f"{text}\n({self.row_count:,} rows)" if cut else text
