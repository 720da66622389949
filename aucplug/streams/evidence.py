"""The rows behind a monitor's window, from which it recounts and judges noise."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from aucplug.errors import InputError
from aucplug.inputs.batch import Batch
from aucplug.metrics.auc import AUC
from aucplug.metrics.base import Metric
from aucplug.metrics.bucketed import BucketedAUC
from aucplug.metrics.bucketed_gauc import BucketedGAUC
from aucplug.metrics.gauc import GAUC
from aucplug.statistics.sampling import estimate_of
from aucplug.statistics.spread import Estimate
from aucplug.streams.reservoir import ReservoirAUC
from aucplug.streams.window import Window

# With fewer independent users or rows than this, even their spread is unknown.
_FEWEST_TO_JUDGE = 10


def measure_of(metric: Metric) -> str | None:
    """``"AUC"`` or ``"GAUC"`` if `metric` computes or estimates that."""
    if isinstance(metric, GAUC | BucketedGAUC):
        return "GAUC"
    whole = isinstance(metric, AUC) and metric.max_fpr is None
    return "AUC" if whole or isinstance(metric, BucketedAUC | ReservoirAUC) else None


@dataclass
class Look:
    """The window's rows at one check, in an `AUC` or, if they have ids, a `GAUC`."""

    metric: Any
    watched: Any

    @cached_property
    def estimate(self) -> Estimate:
        return estimate_of(self.watched.exact(), self.metric.state.batch())

    @property
    def value(self) -> float:
        return self.estimate.values[0]

    def is_under(self, target: float, z: float, target_stderr: float = 0.0) -> bool:
        """Whether chance falls this far short as rarely as a normal variable exceeds `z`."""
        sample = self.estimate.units.effective
        if sample < _FEWEST_TO_JUDGE:
            return False
        # Wallace's upper bound on Student's t, since far tails are wide in a small sample.
        freedom = sample - 1
        t = math.sqrt(freedom * math.expm1(z * z / (freedom - 0.5)))
        return target - self.value > math.hypot(t * self.estimate.stderr, z * target_stderr)


class Evidence:
    """A window that holds the rows of `window` with their ids: itself, where it does."""

    def __init__(self, window: Window, needed: bool) -> None:
        self._window, known = window, measure_of(window.metric) is not None
        if needed and not known:
            raise InputError(
                f"baseline, quantile and recount need AUC or GAUC, not "
                f"{window.metric.specification}; use floor"
            )
        self._is_exact = isinstance(window.metric, AUC | GAUC)
        # A window chosen for its fixed memory keeps it, unless a rule needs the rows.
        self._wanted = known and (needed or self._is_exact or window.rows is not None)
        self._kept: Window | None = None

    def _window_for(self, grouped: bool) -> Window:
        window = self._window
        if self._is_exact and grouped == window.needs_groups:
            return window
        return window.fresh(metric=(GAUC if grouped else AUC)(pos_label=window.pos_label))

    def admit(self, rows: Batch, with_ids: Batch) -> list[tuple[Window, Batch]]:
        """Each window with the rows that it must be given; or raise if one would refuse them."""
        grouped, kept = with_ids.ids is not None, self._kept
        if kept is None and self._wanted:
            kept = self._window_for(grouped)
        windows = [(self._window, rows)]
        if kept is not None:
            if kept.needs_groups != grouped:
                raise InputError("group_id was given with some rows only; pass it always or never")
            if kept is not self._window:
                windows.insert(0, (kept, with_ids))  # first, as it checks more than the other
        for window, batch in windows:
            window.state.forms.admitted(batch)
        self._kept = kept
        return windows

    def look(self, current: Metric) -> Look | None:
        """The rows now, if they are kept. `current` is the window's own metric of them."""
        if self._kept is None:
            return None
        return Look(current if self._kept is self._window else self._kept.current(), current)

    def to_state(self) -> dict[str, Any] | None:
        if self._kept is None:
            return None
        rows = None if self._kept is self._window else self._kept.snapshot()
        return {"grouped": self._kept.needs_groups, "rows": rows}

    def restore(self, state: dict[str, Any] | None) -> None:
        if state is not None:
            self._kept = self._window_for(bool(state["grouped"]))
            if self._kept is not self._window:
                self._kept.restore(state["rows"])
        held = 0 if self._kept is None else self._kept.row_count
        if held != (self._window.row_count if self._wanted else 0):
            raise ValueError("the monitor's rows are not those of its window")
