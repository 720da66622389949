"""What a window holds: its last rows, or one metric for each step of time."""

from typing import Any, NamedTuple

import numpy as np

from aucplug.errors import InputError
from aucplug.inputs.batch import Batch
from aucplug.inputs.settings import check_count
from aucplug.kernels.jit import Array
from aucplug.metrics.base import Metric
from aucplug.state.base import State
from aucplug.streams.compatibility import rows_from_stored, rows_to_stored
from aucplug.streams.strays import NEVER, SETTLE, StrayDetector

# Runs of this many small batches are joined, so that array headers stay negligible.
_SMALL_BATCH, _LONGEST_RUN = 1024, 128
# Beside one window's worth, so many steps are kept aside for stray and late rows.
_SPARE_STEPS = 100


class RowRing(NamedTuple):
    """The last `size` rows, in blocks. A block is dropped when its last row has expired."""

    metric: Metric
    size: int
    blocks: tuple[Batch, ...] = ()
    held: int = 0
    run: int = 0
    late_rows: int = 0

    @property
    def rows(self) -> int:
        return min(self.held, self.size)

    def added(self, batch: Batch) -> "RowRing":
        metric, size, blocks, held, run, _ = self
        rows = len(batch.positive)
        if rows > size:
            batch, rows = batch[-size:], size
        if not rows:
            return self
        blocks, held, expired = (*blocks, batch.copy()), held + rows, 0
        while held - len(blocks[expired].positive) >= size:
            held, expired = held - len(blocks[expired].positive), expired + 1
        blocks = blocks[expired:]
        run = min(run + 1, len(blocks)) if rows < max(_SMALL_BATCH, size // 512) else 0
        if run == _LONGEST_RUN:
            blocks, run = (*blocks[:-run], Batch.concatenate(blocks[-run:])), 0
        return RowRing(metric, size, blocks, held, run)

    def merged(self, other: "RowRing") -> "RowRing":
        raise InputError(
            "windows of rows cannot merge, since two streams have no common order; use "
            "duration=, or pool what they hold with first.current().merge(second.current())"
        )

    def settled(self) -> "RowRing":
        return self

    def _live_blocks(self) -> list[Batch]:
        return [first[self.held - self.rows :] for first in self.blocks[:1]] + [*self.blocks[1:]]

    def joined(self) -> State:
        state: State = self.metric.empty_state()
        for block in self._live_blocks():
            state = state.added(block)
        return state.settled()

    def to_stored(self) -> dict[str, Any]:
        blocks = self._live_blocks()
        return {"rows": rows_to_stored(Batch.concatenate(blocks)) if blocks else None}

    def restored(self, stored: dict[str, Any]) -> "RowRing":
        return self if stored["rows"] is None else self.added(rows_from_stored(stored["rows"]))


class _Step(NamedTuple):
    state: State
    rows: int = 0
    left_out: int = 0  # how many of them count among the ring's late rows


class TimeRing:
    """One state for each of the last `size` steps of time that has rows.

    While a leap of the clock is in doubt, the steps that it left behind and any late rows are kept
    aside. They come back if the clock does. Like any state it never changes: its private methods
    work on a copy that nobody else has yet.

    Attributes
    ----------
    late_rows : int
        How many rows were left out for their timestamps.
    """

    def __init__(self, metric: Metric, size: int) -> None:
        self._metric, self._empty, self._size = metric, metric.empty_state(), size
        self._steps: dict[int, _Step] = {}
        self._aside: dict[int, _Step] = {}
        self._newest = NEVER
        self.strays = StrayDetector(size)
        self.late_rows = 0

    @property
    def rows(self) -> int:
        return sum(step.rows for step in self._steps.values())

    def _copy(self) -> "TimeRing":
        ring = object.__new__(TimeRing)
        ring.__dict__ = self.__dict__.copy()
        ring._steps, ring._aside = self._steps.copy(), self._aside.copy()
        return ring

    def _move_to(self, newest: int, keep: bool = False) -> None:
        """End the ring with step `newest`. With `keep`, the steps that leave are set aside."""
        if newest == self._newest:
            return
        inside = range(newest - self._size + 1, newest + 1)
        reached = inside if keep else range(self._newest, newest + 1)
        self._newest = newest
        for number in [number for number in self._aside if number in reached]:
            self._steps[number] = self._leave_out(self._aside.pop(number), 0)
        for number in [number for number in self._steps if number not in inside]:
            step = self._steps.pop(number)
            if number > newest:
                step = self._leave_out(step, step.rows)
            if keep:
                self._aside[number] = step
        self._trim()

    def _leave_out(self, step: _Step, rows: int) -> _Step:
        self.late_rows += rows - step.left_out
        return _Step(step.state, step.rows, rows)

    def _trim(self) -> None:
        while len(self._aside) > self._size + _SPARE_STEPS:
            del self._aside[next(iter(self._aside))]

    def _give(self, number: int, more: Batch | State, rows: int, late: int) -> None:
        """Add `rows` rows to a step, in the ring or aside."""
        steps = self._steps if number > self._newest - self._size else self._aside
        state, held, left_out = steps.get(number) or _Step(self._empty)
        state = state.added(more) if isinstance(more, Batch) else state.merged(more)
        step = _Step(state, held + rows, left_out + late)
        steps[number] = step if steps is self._aside else self._leave_out(step, 0)
        self._trim()

    def added(self, batch: Batch, steps: Array, times: Array) -> "TimeRing":
        """With these rows too, given the step and time of each, or one for all."""
        ring, start, in_doubt = self._copy(), 0, self.strays.in_doubt
        ring.strays, turns = self.strays.after(steps, times, len(batch))
        for row, kind, clock in turns:
            ring._add_run(batch[start:row], steps[start:row], in_doubt)
            start, in_doubt = row, kind != SETTLE
            ring._move_to(clock, keep=in_doubt)
            if not in_doubt:
                ring._aside.clear()
        ring._add_run(batch[start:] if start else batch, steps[start:], in_doubt)
        return ring

    def _add_run(self, batch: Batch, steps: Array, in_doubt: bool) -> None:
        """Take in rows among which the clock neither leaps nor returns."""
        if not len(steps):
            return
        before, first, last = self._newest, int(steps[steps.argmin()]), int(steps[steps.argmax()])
        self._move_to(max(before, last))
        oldest = self._newest - self._size + 1
        if first == last:
            late = len(batch) if last < oldest else 0
            self.late_rows += late
            if len(batch) and (in_doubt or not late):
                self._give(last, batch, len(batch), late)
            return
        if first < oldest:
            # A row is late by the rows before it, not by those after it in its own batch.
            is_late = steps <= np.maximum.accumulate(np.maximum(steps, before)) - self._size
            self.late_rows += int(np.count_nonzero(is_late))
            if in_doubt:
                rows = np.flatnonzero(is_late)
                self._add_sorted(batch, steps, rows[steps[rows].argsort(kind="stable")], first)
        order = None
        if (steps[1:] < steps[:-1]).any():
            # As 16-bit numbers the steps are sorted by radix, in linear time.
            order = np.maximum(steps - oldest, -1).astype(np.int16).argsort(kind="stable")
        self._add_sorted(batch, steps, order, oldest)

    def _add_sorted(self, batch: Batch, steps: Array, order: Array | None, first: int) -> None:
        """Give each step from `first` on its rows. `order` sorts them, if they are not sorted."""
        steps = steps if order is None else steps[order]
        start = int(steps.searchsorted(first))
        while start < len(steps):
            number = int(steps[start])
            stop = int(steps.searchsorted(number, "right"))
            rows = batch[start:stop] if order is None else batch[order[start:stop]]
            late = len(rows) if number <= self._newest - self._size else 0
            self._give(number, rows, len(rows), late)
            start = stop

    def merged(self, other: "TimeRing") -> "TimeRing":
        ring = self._copy()
        ring.late_rows += other.late_rows
        if other._newest > self._newest:
            ring.strays = other.strays
            ring._move_to(other._newest, keep=other.strays.in_doubt)
        for number, step in [*other._aside.items(), *other._steps.items()]:
            behind = ring._newest - number
            if behind >= 0 and (behind < self._size or ring.strays.in_doubt):
                ring._give(number, step.state, step.rows, step.left_out)
        return ring

    def settled(self) -> "TimeRing":
        """So that the next `joined` need not take in each step's waiting rows again."""
        ring = self._copy()
        ring._steps = {n: s._replace(state=s.state.settled()) for n, s in self._steps.items()}
        return ring

    def joined(self) -> State:
        state: State = self._empty
        for number in sorted(self._steps):
            state = state.merged(self._steps[number].state)
        return state.settled()

    def to_stored(self) -> dict[str, Any]:
        def held(step: _Step) -> Metric:
            return self._metric.holding(step.state)

        return {
            "newest": None if self._newest == NEVER else self._newest,
            "late_rows": self.late_rows,
            "steps": [[n, step.rows, held(step)] for n, step in self._steps.items()],
            "aside": [[n, s.rows, held(s), s.left_out] for n, s in self._aside.items()],
            "leaps": self.strays.state.copy(),
        }

    def restored(self, stored: dict[str, Any]) -> "TimeRing":
        ring = self._copy()
        ring.late_rows = check_count("late_rows", stored["late_rows"], 0)
        newest = NEVER if stored["newest"] is None else check_count("step", stored["newest"], NEVER)
        ring.strays, ring._newest = self.strays.restored(stored.get("leaps"), newest), newest
        for steps, saved in (ring._steps, stored["steps"]), (ring._aside, stored.get("aside", ())):
            for number, rows, metric, *left_out in saved:
                number = check_count("step", number, NEVER)
                if (
                    newest == NEVER
                    or number in steps
                    or (0 <= newest - number < self._size) != (steps is ring._steps)
                    or metric.specification != self._metric.specification
                ):
                    raise ValueError("the steps do not suit the window")
                left = check_count("left_out", sum(left_out), 0, rows)
                steps[number] = _Step(metric.state, check_count("rows", rows), left)
        ring.joined()  # raises unless the steps fit together
        return ring
