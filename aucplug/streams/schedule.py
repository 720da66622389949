"""When a monitor looks at its window."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from aucplug.kernels.jit import Array
from aucplug.streams.settings import check_count
from aucplug.streams.window import Window


class Schedule:
    """Cuts a stream into periods, `checks` to a window's length, whatever its batch sizes.

    Attributes
    ----------
    rows_seen : int
    latest : float or None
        The latest timestamp so far.
    period : int
        How many periods have ended.
    """

    def __init__(self, window: Window, checks: int) -> None:
        self._rows, self._clock, self._checks = window.rows, window._clock, checks
        self.rows_seen = self.period = 0
        self.latest: float | None = None

    def pieces(self, rows: int, times: Array | None) -> Iterator[tuple[slice, bool]]:
        """Cut a batch where periods end. Gives each piece, and whether a period ends with it."""
        start = 0
        for stop, periods in (*self._ends(rows, times), (rows, 0)):
            if times is not None and len(times) > start and (stop > start or not periods):
                latest = float(times[start : max(stop, start + 1)].max())
                self.latest = latest if self.latest is None else max(latest, self.latest)
            self.rows_seen += stop - start
            self.period += periods
            yield slice(start, stop), periods > 0
            start = stop

    def _ends(self, rows: int, times: Array | None) -> list[tuple[int, int]]:
        """The rows before which periods end, and how many end there."""
        if self._clock is None or times is None:
            assert self._rows is not None
            last = (self.rows_seen + rows) * self._checks // self._rows
            periods = range(self.period + 1, last + 1)
            return [(-(-end * self._rows // self._checks) - self.rows_seen, 1) for end in periods]
        if not len(times):
            return []
        before = times[0] if self.latest is None else self.latest
        clock = np.maximum.accumulate(self._clock.steps(np.append(before, times), self._checks))
        stops = np.flatnonzero(clock[1:] != clock[:-1])
        return list(zip(stops.tolist(), (clock[stops + 1] - clock[stops]).tolist(), strict=True))

    def to_state(self) -> dict[str, Any]:
        return {"rows_seen": self.rows_seen, "period": self.period, "latest": self.latest}

    def restore(self, state: dict[str, Any]) -> None:
        self.rows_seen, self.period = (check_count(n, state[n], 0) for n in ("rows_seen", "period"))
        self.latest = None if state["latest"] is None else float(state["latest"])
        if not math.isfinite(self.latest or 0) or (
            self._rows and self.period != self.rows_seen * self._checks // self._rows
        ):
            raise ValueError("the monitor's clock is inconsistent")
