"""When a monitor looks at its window."""

import math
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from aucplug.inputs.settings import check_count
from aucplug.kernels.jit import Array
from aucplug.streams.clock import Clock
from aucplug.streams.window import Recent


@dataclass
class Schedule:
    """Cuts a stream into periods, `checks` to a window's length, whatever its batch sizes.

    `pieces` moves it on, so call that on a copy.
    """

    clock: Clock | None
    window_rows: int | None
    checks: int
    rows_seen: int = 0
    period: int = 0  # how many have ended
    latest: float | None = None  # of the timestamps so far, apart from strays
    left_early: int | None = None  # the last period to end in a gap

    def __copy__(self) -> "Schedule":  # several times quicker than the default
        return Schedule(*vars(self).values())

    def pieces(
        self, recent: Recent, rows: int, times: Array | None
    ) -> Iterator[tuple[slice, Array | None, bool]]:
        """Cut a batch where periods end. Gives each piece, its times, and whether it ends one."""
        if times is None:
            assert self.window_rows is not None
            seen, size = self.rows_seen, self.window_rows
            periods = range(self.period + 1, (seen + rows) * self.checks // size + 1)
            stops = [-(-end * size // self.checks) - seen for end in periods]
            for index, (start, stop) in enumerate(pairwise([0, *stops, rows])):
                self.rows_seen += stop - start
                self.period += index < len(stops)
                yield slice(start, stop), None, index < len(stops)
            return
        start = 0
        for stop, time in recent.returns(times, rows):
            yield from self._timed_pieces(start, stop, times[start:stop])
            before, now = self._periods(np.array([self.latest, time])).tolist()
            self.latest, self.period = float(time), max(self.period + now - before, 0)
            start = stop
        yield from self._timed_pieces(start, rows, times[start:])

    def _timed_pieces(
        self, start: int, stop: int, times: Array
    ) -> Iterator[tuple[slice, Array, bool]]:
        """As `pieces`, while the clock only goes forward. One time may stand for all the rows."""
        if not len(times):
            return
        if self.latest is None:
            self.latest = float(times[0])
        clock = np.maximum.accumulate(np.append(self.latest, times))
        periods, first = self._periods(clock), 0
        for end in np.flatnonzero(periods[1:] != periods[:-1]).tolist():
            # The check sees the window as it was when its own period ended, however long the gap.
            self.rows_seen += end - first
            self.latest, self.period = float(clock[end]), self.period + 1
            # Every stray timestamp seems to end the period; only the first costs a check.
            skipped = int(periods[end + 1] - periods[end]) - 1
            is_due = not skipped or self.left_early != self.period
            if skipped:
                self.left_early = self.period
            yield slice(start + first, start + end), times[first:end], is_due
            self.period += skipped
            first = end
        self.rows_seen += stop - start - first
        self.latest = float(clock[-1])
        yield slice(start + first, stop), times[first:], False

    def _periods(self, times: Array) -> Array:
        assert self.clock is not None
        return self.clock.steps(times, self.checks)

    def to_stored(self) -> dict[str, Any]:
        counts = {"rows_seen": self.rows_seen, "period": self.period}
        return counts | {"latest": self.latest, "left_early": self.left_early}

    def restarted(self) -> "Schedule":
        return Schedule(self.clock, None, self.checks, self.rows_seen) if self.clock else self

    def restored(self, stored: dict[str, Any]) -> "Schedule":
        new = copy(self)
        new.rows_seen, new.period = (check_count(n, stored[n], 0) for n in ("rows_seen", "period"))
        new.latest = None if stored["latest"] is None else float(stored["latest"])
        new.left_early = stored.get("left_early")
        if not math.isfinite(new.latest or 0) or (
            self.window_rows and new.period != new.rows_seen * self.checks // self.window_rows
        ):
            raise ValueError("the monitor's clock is inconsistent")
        return new
