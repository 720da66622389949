"""The form of every tabular result."""

from typing import Any

import numpy as np

from aucplug.kernels.jit import Array

_MOST_ROWS_SHOWN = 24


def _cell(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return (
            f"{value:,.0f}" if value.is_integer() and abs(float(value)) < 1e15 else f"{value:.6g}"
        )
    return str(value)


class Table(dict[str, Array]):
    """Named NumPy columns of equal length: a dict, so `pd.DataFrame` and `pl.DataFrame` take it."""

    @property
    def row_count(self) -> int:
        return len(next(iter(self.values()), ()))

    def to_pandas(self) -> Any:
        import pandas

        return pandas.DataFrame(self)

    def to_polars(self) -> Any:
        import polars

        return polars.DataFrame(self)

    def __repr__(self) -> str:
        half, cut = _MOST_ROWS_SHOWN // 2, self.row_count > _MOST_ROWS_SHOWN
        columns = []
        for name, values in self.items():
            shown = [*values[:half], "...", *values[-half:]] if cut else values
            cells = [name, *map(_cell, shown)]
            width = max(map(len, cells))
            columns.append([cell.rjust(width) for cell in cells])
        lines = ["  ".join(row) for row in zip(*columns, strict=True)]
        return "\n".join([*lines, f"({self.row_count:,} rows)"] if cut else lines)
