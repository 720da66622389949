"""Tell a stream that resumes after a pause from a stray timestamp, by the rows that follow."""

from typing import NamedTuple

import numpy as np

from aucplug.kernels.jit import Array, kernel

LEAP, RETURN, SETTLE = range(3)
NEVER = -(2**62)  # the step before any timestamp
# A row, what the clock did there, and its step after that.
Turn = tuple[int, int, int]


@kernel
def _follow(state: Array, steps: Array, times: Array, size: int) -> list[Turn]:
    clock, before, doubt_until, support, late_run, late_step, last_time = state
    turns = []
    for row in range(len(steps)):
        step, is_new = float(steps[row]), times[row] != last_time
        last_time = times[row]
        if step >= clock + size:
            # The longer the leap, the longer the doubt. The first row is doubted for one step.
            doubt_until = step if clock == NEVER else max(doubt_until, 2 * step - clock)
            before, clock, support, late_run = clock, step, 1.0, 0.0
            turns.append((row, LEAP, int(clock)))
        elif step > clock - size:
            # Timestamps are counted, since one may stand for a batch. That still beats a lone row.
            support += is_new or support == 1
            clock, late_run = max(clock, step), 0.0
            if clock > doubt_until > NEVER:
                doubt_until = NEVER
                turns.append((row, SETTLE, int(clock)))
        elif doubt_until > NEVER:
            late_step = max(late_step, step) if late_run else step
            late_run += is_new or late_run <= 1
            if late_run > support:
                clock = before if late_step < before < late_step + size else late_step
                doubt_until, support, late_run = clock + size, late_run, 0.0
                turns.append((row, RETURN, int(clock)))
    state[:] = clock, before, doubt_until, support, late_run, late_step, last_time
    return turns


class StrayDetector(NamedTuple):
    """Where a window's clock leaps by its whole length or more, and where it takes that back.

    A leap is followed at once, but stays in doubt until the stream has run on for as long again.
    Until then the clock returns if a run of late timestamps outnumbers those since the leap.
    """

    size: int
    state: Array = np.full(7, NEVER, np.float64)

    @property
    def in_doubt(self) -> bool:
        return bool(self.state[2] > NEVER)

    def after(self, steps: Array, times: Array, rows: int) -> tuple["StrayDetector", list[Turn]]:
        """The detector that has seen a batch's times, and the turns among them."""
        after = StrayDetector(self.size, self.state.copy())
        if len(steps) == 1 < rows:
            turns = _follow(after.state, steps.repeat(2), times.repeat(2), self.size)
            return after, [(0, kind, clock) for _, kind, clock in turns]
        return after, _follow(after.state, steps, np.array(times), self.size)

    def restored(self, state: Array | None, newest: int) -> "StrayDetector":
        """From a stored state, whose clock must be at step `newest`. Early files have only that."""
        state = np.array([newest, *self.state[1:]] if state is None else state, np.float64)
        if state.shape != (7,) or state[0] != newest or not (np.abs(state[:-1]) <= -NEVER).all():
            raise ValueError("the window's clock is inconsistent")
        return StrayDetector(self.size, state)
