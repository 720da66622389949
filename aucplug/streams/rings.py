"""What a window holds: its last rows, or one metric for each step of time."""

from collections import deque
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from aucplug.inputs.batch import Batch
from aucplug.kernels.jit import Array
from aucplug.metrics.base import Metric
from aucplug.streams.forms import rows_to_state
from aucplug.streams.leaps import SETTLE, Leaps
from aucplug.streams.settings import check_count

# Runs of this many small batches are joined, so that array headers stay negligible.
_SMALL_BATCH, _LONGEST_RUN = 1024, 128
# Beside one window's worth, so many steps are kept aside for stray and late rows.
_SPARE_STEPS = 100


class RowRing:
    """The last `size` rows, in blocks. A block is dropped when its last row has expired."""

    def __init__(self, metric: Metric, size: int) -> None:
        self._metric, self._size = metric, size
        self._blocks: deque[Batch] = deque()
        self._held = self._run = 0

    def __len__(self) -> int:
        return min(self._held, self._size)

    def add(self, batch: Batch) -> None:
        blocks, rows = self._blocks, len(batch.positive)
        if rows > self._size:
            batch, rows = batch[-self._size :], self._size
        if not rows:
            return
        blocks.append(batch.copy())
        self._held += rows
        while self._held - len(blocks[0].positive) >= self._size:
            self._held -= len(blocks.popleft().positive)
        self._run = min(self._run + 1, len(blocks)) if rows < _SMALL_BATCH else 0
        if self._run == _LONGEST_RUN:
            run = [blocks.pop() for _ in range(self._run)]
            blocks.append(Batch.concatenate(run[::-1]))
            self._run = 0

    def _live_blocks(self) -> deque[Batch]:
        if self._held > self._size:
            self._blocks[0] = self._blocks[0][self._held - self._size :]
            self._held = self._size
        return self._blocks

    def joined(self) -> Metric:
        metric = self._metric.fresh()
        for block in self._live_blocks():
            metric._add(block)
        return metric

    def to_state(self) -> dict[str, Any]:
        blocks = [*self._live_blocks()]
        return {"rows": rows_to_state(Batch.concatenate(blocks)) if blocks else None}


@dataclass
class _Step:
    metric: Metric
    rows: int = 0
    left_out: int = 0  # how many of them count among the ring's late rows


class TimeRing:
    """One metric for each of the last `size` steps of time that has rows.

    While a leap of the clock is in doubt, the steps that it left behind and any late rows are kept
    aside. They come back if the clock does.

    Attributes
    ----------
    late_rows : int
        How many rows were left out for their timestamps.
    """

    def __init__(self, metric: Metric, size: int) -> None:
        self._metric, self._size = metric, size
        self._steps: dict[int, _Step] = {}
        self._aside: dict[int, _Step] = {}
        self._newest: int | None = None
        self.leaps = Leaps(size)
        self.late_rows = 0

    def __len__(self) -> int:
        return sum(step.rows for step in self._steps.values())

    def _move_to(self, newest: int, keep: bool = False) -> None:
        """End the ring with step `newest`. With `keep`, the steps that leave are set aside."""
        if newest == self._newest:
            return
        inside = range(newest - self._size + 1, newest + 1)
        reached = inside if keep or self._newest is None else range(self._newest, newest + 1)
        self._newest = newest
        for number in [number for number in self._aside if number in reached]:
            self._steps[number] = self._aside.pop(number)
            self._leave_out(self._steps[number], 0)
        for number in [number for number in self._steps if number not in inside]:
            step = self._steps.pop(number)
            if number > newest:
                self._leave_out(step, step.rows)
            if keep:
                self._aside[number] = step
        self._trim()

    def _leave_out(self, step: _Step, rows: int) -> None:
        self.late_rows += rows - step.left_out
        step.left_out = rows

    def _trim(self) -> None:
        while len(self._aside) > self._size + _SPARE_STEPS:
            del self._aside[next(iter(self._aside))]

    def _step_for(self, number: int, rows: int, late: int) -> Metric:
        """The metric of a step, in the ring or aside, which the caller then gives `rows` rows."""
        assert self._newest is not None
        steps = self._steps if number > self._newest - self._size else self._aside
        step = steps[number] = steps.get(number) or _Step(self._metric.fresh())
        step.rows += rows
        step.left_out += late
        if steps is self._aside:
            self._trim()
        else:
            self._leave_out(step, 0)
        return step.metric

    def add(self, batch: Batch, steps: Array, times: Array) -> None:
        """Take in rows, given the step and time of each, or one for all."""
        start, in_doubt = 0, self.leaps.in_doubt
        for row, kind, clock in self.leaps.follow(steps, times, len(batch)):
            self._add_run(batch[start:row], steps[start:row], in_doubt)
            start, in_doubt = row, kind != SETTLE
            self._move_to(clock, keep=in_doubt)
            if not in_doubt:
                self._aside.clear()
        self._add_run(batch[start:] if start else batch, steps[start:], in_doubt)

    def _add_run(self, batch: Batch, steps: Array, in_doubt: bool) -> None:
        """Take in rows among which the clock neither leaps nor returns."""
        if not len(steps):
            return
        assert self._newest is not None
        before, first, last = self._newest, int(steps.min()), int(steps.max())
        self._move_to(max(before, last))
        oldest = self._newest - self._size + 1
        if first == last:
            late = len(batch) if last < oldest else 0
            self.late_rows += late
            if len(batch) and (in_doubt or not late):
                self._step_for(last, len(batch), late)._add(batch)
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
        assert self._newest is not None
        steps = steps if order is None else steps[order]
        start = int(steps.searchsorted(first))
        while start < len(steps):
            number = int(steps[start])
            stop = int(steps.searchsorted(number, "right"))
            rows = batch[start:stop] if order is None else batch[order[start:stop]]
            late = len(rows) if number <= self._newest - self._size else 0
            self._step_for(number, len(rows), late)._add(rows)
            start = stop

    def absorb(self, other: "TimeRing") -> None:
        self.late_rows += other.late_rows
        if other._newest is None:
            return
        if self._newest is None or other._newest > self._newest:
            self.leaps = other.leaps.copy()
            self._move_to(other._newest, keep=self.leaps.in_doubt)
        assert self._newest is not None
        for number, step in [*other._aside.items(), *other._steps.items()]:
            behind = self._newest - number
            if behind >= 0 and (behind < self._size or self.leaps.in_doubt):
                self._step_for(number, step.rows, step.left_out)._absorb(step.metric)

    def joined(self) -> Metric:
        metric = self._metric.fresh()
        for number in sorted(self._steps):
            metric._absorb(self._steps[number].metric)
        return metric

    def to_state(self) -> dict[str, Any]:
        # Copies, since these are written out after the window's lock is released.
        return {
            "newest": self._newest,
            "late_rows": self.late_rows,
            "steps": [[n, step.rows, copy(step.metric)] for n, step in self._steps.items()],
            "aside": [[n, s.rows, copy(s.metric), s.left_out] for n, s in self._aside.items()],
            "leaps": self.leaps.state.copy(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.late_rows = check_count("late_rows", state["late_rows"], 0)
        self.leaps = Leaps(self._size, state.get("leaps"))
        if "leaps" not in state and state["newest"] is not None:
            self.leaps.settle_at(state["newest"])
        newest = self._newest = self.leaps.clock
        for steps, stored in (self._steps, state["steps"]), (self._aside, state.get("aside", ())):
            for number, rows, metric, *left_out in stored:
                number = check_count("step", number, -(2**62))
                if (
                    newest is None
                    or number in steps
                    or (0 <= newest - number < self._size) != (steps is self._steps)
                    or metric.specification != self._metric.specification
                ):
                    raise ValueError("the steps do not suit the window")
                left = check_count("left_out", sum(left_out), 0, rows)
                steps[number] = _Step(metric, check_count("rows", rows), left)
        if newest != state["newest"]:
            raise ValueError("the window's clock is inconsistent")
