"""Read durations and timestamps, and cut time into steps."""

import datetime
import math
import re
from numbers import Real
from typing import Any

import numpy as np

from aucplug.errors import InputError
from aucplug.inputs.containers import as_column, missing_error, refuse_missing_objects
from aucplug.inputs.id_columns import as_time
from aucplug.kernels.jit import Array

_SECONDS_IN = {"ms": 0.001, "s": 1, "min": 60, "h": 3600, "d": 86400}
_SECOND, _EPOCH = np.timedelta64(1, "s"), np.datetime64(0, "s")
# As Unix seconds this is after the year 5000; as milliseconds it is 1973.
_MOST_SECONDS = 1e11


def _numbers(values: Array) -> Array:
    """Numbers as float64, and times as seconds."""
    if values.dtype.kind == "O":
        refuse_missing_objects(values, "timestamp")
        kinds = set(map(type, values))
        if all(issubclass(kind, datetime.date | np.datetime64) for kind in kinds):
            values = np.array([as_time(value) for value in values])
        elif all(issubclass(kind, datetime.timedelta | np.timedelta64) for kind in kinds):
            values = values.astype("m8[us]")
        elif all(issubclass(kind, Real) for kind in kinds):
            values = values.astype(np.float64)
    if values.dtype.kind == "M":
        values = values - _EPOCH
    if values.dtype.kind == "m":
        return np.asarray(values / _SECOND)
    if values.dtype.kind not in "iuf":
        raise InputError(
            f"timestamp holds values such as {values[:1].tolist()}; "
            "pass all numbers, all datetimes or all timedeltas"
        )
    return values.astype(np.float64, copy=False)


class Clock:
    """A window's length in time.

    Attributes
    ----------
    length : float
        In the timestamps' unit, which is seconds for datetimes and timedeltas.
    setting : float or str
        The duration in a form that can be stored: a number, or text if it was given with a unit.
    """

    def __init__(self, duration: Any) -> None:
        length, has_unit = math.nan, True
        if isinstance(duration, datetime.timedelta):
            length = duration.total_seconds()
        elif isinstance(duration, np.timedelta64):
            if np.datetime_data(duration.dtype)[0] not in ("Y", "M", "generic"):
                length = float(duration / _SECOND)
        elif isinstance(duration, Real):
            length, has_unit = float(duration), False
        elif parts := re.fullmatch(r"(\d+\.?\d*(?:e[-+]\d+)?) ?(ms|s|min|h|d)", str(duration)):
            length = float(parts[1]) * _SECONDS_IN[parts[2]]
        if not 0 < length < math.inf:
            raise InputError(
                f"duration is {duration!r}; pass a number above 0, a timedelta, or text such as "
                "'15min' (ms, s, min, h, d)"
            )
        self.length, self._has_unit = length, has_unit
        self.setting: float | str = f"{length}".removesuffix(".0") + "s" if has_unit else length

    def read(self, timestamp: Any, rows: int) -> Array:
        """Checked times: one per row, or a single one that stands for the whole batch."""
        if timestamp is None:
            raise InputError(
                "a window of a duration needs timestamp; pass one for the batch or one per row"
            )
        if isinstance(timestamp, Real | str | datetime.date | datetime.timedelta | np.generic):
            values = np.array([timestamp])
        elif getattr(timestamp, "ndim", 1) == 0:
            values = as_column(timestamp.reshape(1), "timestamp")
        elif len(values := as_column(timestamp, "timestamp")) != rows:
            raise InputError(
                f"y_true and timestamp have unequal lengths, {rows} and {len(values)}; "
                "pass one timestamp for the batch or one per row"
            )
        times = _numbers(values)
        # Beyond this, float64 could not tell the steps of the window apart.
        limit = min(self.length * 2.0**40, _MOST_SECONDS if self._has_unit else math.inf)
        fine = np.abs(times) < limit
        if not fine.all():
            row = int(fine.argmin())
            if np.isnan(times[row]):
                raise missing_error("timestamp", row)
            raise InputError(
                f"timestamp is {values[row]} at row {row}, too large for "
                f"duration={self.setting!r}; pass datetimes or seconds, or give duration as a "
                "number in the timestamps' unit"
            )
        return times

    def steps(self, times: Array, per_duration: int) -> Array:
        """The number of the step that each time falls in, counting from time zero."""
        return np.asarray(np.floor(times * per_duration / self.length), np.int64)
