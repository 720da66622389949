"""Tell a stream that resumes after a pause from a stray timestamp, by the rows that follow."""

import numpy as np

from aucplug.kernels.jit import Array, kernel

LEAP, RETURN, SETTLE = range(3)
_NEVER = -(2.0**62)


@kernel
def _follow(state: Array, steps: Array, times: Array, size: int) -> list[tuple[int, int, int]]:
    clock, before, doubt_until, support, late_run, late_step, last_time = state
    turns = []
    for row in range(len(steps)):
        step, is_new = float(steps[row]), times[row] != last_time
        last_time = times[row]
        if step >= clock + size:
            # The longer the leap, the longer the doubt. The first row is doubted for one step.
            doubt_until = step if clock == _NEVER else max(doubt_until, 2 * step - clock)
            before, clock, support, late_run = clock, step, 1.0, 0.0
            turns.append((row, LEAP, int(clock)))
        elif step > clock - size:
            # Timestamps are counted, since one may stand for a batch. That still beats a lone row.
            support += is_new or support == 1
            clock, late_run = max(clock, step), 0.0
            if clock > doubt_until > _NEVER:
                doubt_until = _NEVER
                turns.append((row, SETTLE, int(clock)))
        elif doubt_until > _NEVER:
            late_step = max(late_step, step) if late_run else step
            late_run += is_new or late_run <= 1
            if late_run > support:
                clock = before if late_step < before < late_step + size else late_step
                doubt_until, support, late_run = clock + size, late_run, 0.0
                turns.append((row, RETURN, int(clock)))
    state[:] = clock, before, doubt_until, support, late_run, late_step, last_time
    return turns


class StrayDetector:
    """Where a window's clock leaps by its whole length or more, and where it takes that back.

    A leap is followed at once, but stays in doubt until the stream has run on for as long again.
    Until then the clock returns if a run of late timestamps outnumbers those since the leap.
    """

    def __init__(self, size: int, state: Array | None = None) -> None:
        self._size = size
        self.state = np.full(7, _NEVER) if state is None else np.array(state, np.float64)
        if self.state.shape != (7,) or not (np.abs(self.state[:-1]) <= -_NEVER).all():
            raise ValueError("the window's clock is inconsistent")

    @property
    def clock(self) -> int | None:
        """The step with which the window ends."""
        return None if self.state[0] == _NEVER else int(self.state[0])

    @property
    def in_doubt(self) -> bool:
        return bool(self.state[2] > _NEVER)

    def copy(self) -> "StrayDetector":
        leaps = object.__new__(StrayDetector)
        leaps._size, leaps.state = self._size, self.state.copy()
        return leaps

    def settle_at(self, step: int) -> None:
        self.state[0], self.state[2] = step, _NEVER

    def follow(self, steps: Array, times: Array, rows: int) -> list[tuple[int, int, int]]:
        """Take in a batch's times. Gives each turn's row, its kind and the clock after it."""
        if len(steps) == 1 < rows:
            turns = _follow(self.state, steps.repeat(2), times.repeat(2), self._size)
            return [(0, kind, clock) for _, kind, clock in turns]
        return _follow(self.state, steps, np.array(times), self._size)
