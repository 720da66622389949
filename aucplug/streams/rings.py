"""What a window holds: its last rows, or one metric for each step of time."""

from collections import deque
from copy import copy
from typing import Any

import numpy as np

from aucplug.inputs.batch import Batch
from aucplug.kernels.jit import Array
from aucplug.metrics.base import Metric
from aucplug.streams.forms import rows_to_state
from aucplug.streams.settings import check_count

# Runs of this many small batches are joined, so that array headers stay negligible.
_SMALL_BATCH, _LONGEST_RUN = 1024, 128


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


class TimeRing:
    """One metric for each of the last `size` steps of time that has rows.

    Attributes
    ----------
    newest : int or None
        The latest step seen.
    late_rows : int
        How many rows came after their step had left the ring.
    """

    def __init__(self, metric: Metric, size: int) -> None:
        self._metric, self._size = metric, size
        self._states: dict[int, Metric] = {}
        self._counts: dict[int, int] = {}
        self.newest: int | None = None
        self.late_rows = 0

    def __len__(self) -> int:
        return sum(self._counts.values())

    def _advance(self, step: int) -> int:
        """Move on to `step` if it is later, and return the oldest step now in the ring."""
        if self.newest is None or step > self.newest:
            self.newest = step
            for expired in [old for old in self._states if old <= step - self._size]:
                del self._states[expired], self._counts[expired]
        return self.newest - self._size + 1

    def _state_for(self, step: int, rows: int) -> Metric:
        if step not in self._states:
            self._states[step], self._counts[step] = self._metric.fresh(), 0
        self._counts[step] += rows
        return self._states[step]

    def add(self, batch: Batch, steps: Array) -> None:
        """Take in rows, given the step of each or one step for all."""
        if not len(steps):
            return
        before, last = self.newest, int(steps.max())
        oldest = self._advance(last)
        if len(steps) == 1 or steps.min() == last:
            if last < oldest:
                self.late_rows += len(batch)
            elif len(batch):
                self._state_for(last, len(batch))._add(batch)
            return
        if steps.min() < oldest:
            # A row is late by the rows before it, not by those after it in its own batch.
            clock = np.maximum.accumulate(steps if before is None else np.maximum(steps, before))
            self.late_rows += int(np.count_nonzero(steps <= clock - self._size))
        order = None
        if (steps[1:] < steps[:-1]).any():
            # As 16-bit numbers the steps are sorted by radix, in linear time.
            order = np.maximum(steps - oldest, -1).astype(np.int16).argsort(kind="stable")
            steps = steps[order]
        start = int(steps.searchsorted(oldest))
        while start < len(steps):
            step = int(steps[start])
            stop = int(steps.searchsorted(step, "right"))
            rows = batch[start:stop] if order is None else batch[order[start:stop]]
            self._state_for(step, stop - start)._add(rows)
            start = stop

    def absorb(self, other: "TimeRing") -> None:
        if other.newest is not None:
            oldest = self._advance(other.newest)
            for step, state in other._states.items():
                if step >= oldest:
                    self._state_for(step, other._counts[step])._absorb(state)
        self.late_rows += other.late_rows

    def joined(self) -> Metric:
        metric = self._metric.fresh()
        for step in sorted(self._states):
            metric._absorb(self._states[step])
        return metric

    def to_state(self) -> dict[str, Any]:
        # Copies, since these are written out after the window's lock is released.
        steps = [[step, self._counts[step], copy(state)] for step, state in self._states.items()]
        return {"newest": self.newest, "late_rows": self.late_rows, "steps": steps}

    def restore(self, state: dict[str, Any]) -> None:
        self.late_rows = check_count("late_rows", state["late_rows"], 0)
        if state["newest"] is not None:
            self._advance(check_count("newest", state["newest"], -(2**62), 2**62))
        for step, rows, metric in state["steps"]:
            step = check_count("step", step, state["newest"] - self._size + 1, state["newest"])
            if step in self._states or metric.specification != self._metric.specification:
                raise ValueError("the steps do not suit the window")
            self._states[step], self._counts[step] = metric, check_count("rows", rows)
