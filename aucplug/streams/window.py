"""Any metric over the most recent part of a stream."""

from typing import Any, Self

from aucplug.errors import InputError, warn
from aucplug.inputs.batch import Batch
from aucplug.kernels.jit import Array
from aucplug.metrics.base import Metric
from aucplug.streams.clock import Clock
from aucplug.streams.forms import Forms, rows_from_state, rows_to_state
from aucplug.streams.leaps import RETURN
from aucplug.streams.rings import RowRing, TimeRing
from aucplug.streams.settings import check_count

_DEFAULT_STEPS, _MOST_STEPS = 60, 4096
_SUSPECT_LATE_RUN = 100


class Window(Metric):
    """A metric over the last `rows` rows, or over the last `duration` of time.

    A window of rows is exact whatever the batch sizes. It refuses to merge, since two streams have
    no common order.

    A window of a duration goes by the timestamps given to `update`, never by the wall clock. It
    keeps one state for each of `steps` equal steps, ending with the step of the latest timestamp,
    so its rows are never older than `duration` and leave a step at a time. A row that comes out of
    order joins its own step. If that step has already left, the row is left out and counted in
    `late_rows`. Merging gives the window of both streams, ending at the later of their clocks.

    A timestamp a whole `duration` or more ahead is followed, as after a pause. If the stream then
    carries on where it was, the window returns with all its rows, and leaves the stray ones out.

    Parameters
    ----------
    metric : Metric
        What to compute. Only its settings are used, not its rows.
    rows : int, optional
    duration : number, timedelta or str, optional
        A number in the timestamps' unit, a timedelta, or text such as ``"15min"``. Datetimes and
        timedeltas count in seconds.
    steps : int
        How finely a duration is cut.

    Examples
    --------
    >>> from aucplug import AUC
    >>> Window(AUC(), rows=2).update([1, 0, 1], [0.1, 0.5, 0.9]).compute()
    1.0
    >>> hour = Window(AUC(), duration="1h").update([1, 0], [0.9, 0.5], timestamp=[7200, 7100])
    >>> hour.update([1], [0.1], timestamp=60).compute(), hour.late_rows
    (1.0, 1)
    """

    _base_name = "window"

    def __init__(
        self,
        metric: Metric,
        *,
        rows: int | None = None,
        duration: Any = None,
        steps: int = _DEFAULT_STEPS,
    ) -> None:
        if not isinstance(metric, Metric) or isinstance(metric, Window):
            raise InputError(f"metric is {metric!r}; pass a plain metric, such as AUC() or GAUC()")
        if (rows is None) == (duration is None):
            raise InputError("a window has one length; pass either rows or duration")
        if duration is None and steps != _DEFAULT_STEPS:
            raise InputError("steps applies to a duration only; a window of rows is exact")
        self.metric = metric.fresh()
        self.rows = None if rows is None else check_count("rows", rows)
        self._clock = None if duration is None else Clock(duration)
        self.duration = None if self._clock is None else self._clock.setting
        self.steps = check_count("steps", steps, 1, _MOST_STEPS)
        self.needs_groups, self.multi_column = metric.needs_groups, metric.multi_column
        super().__init__(pos_label=metric.pos_label)

    def _clear(self) -> None:
        self._ring: RowRing | TimeRing = (
            RowRing(self.metric, self.rows) if self.rows else TimeRing(self.metric, self.steps)
        )
        self._forms = Forms(self.metric)
        self._late_run = 0

    def _check_targets(self, y_true: Any, group_id: Any, sample_weight: Any) -> Batch:
        return self.metric._check_targets(y_true, group_id, sample_weight)

    def _times(self, timestamp: Any, rows: int) -> Array | None:
        if self._clock is not None:
            return self._clock.read(timestamp, rows)
        if timestamp is not None:
            raise InputError("a window of rows takes no timestamp; use Window(metric, duration=)")
        return None

    def update(
        self,
        y_true: Any,
        y_score: Any,
        group_id: Any = None,
        *,
        sample_weight: Any = None,
        timestamp: Any = None,
    ) -> Self:
        """Add a batch of rows, oldest first, and return this window.

        Parameters
        ----------
        y_true, y_score, group_id, sample_weight
            As the metric takes them.
        timestamp : number, datetime or timedelta, or an array-like of shape (n,) of them
            For a window of a duration only. With no rows, it just moves the window on.
        """
        batch = self.metric._check_targets(y_true, group_id, sample_weight).with_scores(y_score)
        with self._lock:
            if self.rows and timestamp is None:
                self._add(batch)
            else:
                self._add(batch, self._times(timestamp, len(batch)))
                self._warn_if_stuck()
        return self

    def _add(self, batch: Batch, times: Array | None = None) -> None:
        ring = self._ring
        if isinstance(ring, RowRing):
            self._forms.admit(batch)
            ring.add(batch)
            return
        assert self._clock is not None
        if times is None:
            raise InputError("a window of a duration needs timestamps, which only `update` takes")
        self._forms.admit(batch)
        before = ring.late_rows
        ring.add(batch, self._clock.steps(times, self.steps), times)
        all_late = ring.late_rows - before == len(batch)
        self._late_run = self._late_run + len(batch) if all_late else 0

    def _returns(self, times: Array, rows: int) -> list[tuple[int, float]]:
        """Before which of these rows the clock would go back, and to what time."""
        assert self._clock is not None and isinstance(self._ring, TimeRing)
        turns = self._ring.leaps.copy().follow(self._clock.steps(times, self.steps), times, rows)
        step = self._clock.length / self.steps
        return [(row, max(times[row], to * step)) for row, kind, to in turns if kind == RETURN]

    def _warn_if_stuck(self) -> None:
        if self._late_run >= _SUSPECT_LATE_RUN and self._late_run > len(self._ring):
            self._late_run = 0
            warn(
                "the latest rows were all late, and outnumber those in the window; "
                "if that lasts, as when a clock is set back, reset the window",
                RuntimeWarning,
            )

    def _absorb(self, other: Self) -> None:
        if isinstance(self._ring, RowRing) or isinstance(other._ring, RowRing):
            raise InputError(
                "windows of rows cannot merge, since two streams have no common order; use "
                "duration=, or pool what they hold with first.current().merge(second.current())"
            )
        self._forms = self._forms.joined(other._forms.examples.values())
        self._ring.absorb(other._ring)

    def current(self) -> Any:
        """A new plain metric of the rows now in the window, for `bounds`, `per_group` or curves."""
        with self._lock:
            return self._ring.joined()

    def _value(self) -> float:
        return self._ring.joined()._value()

    @property
    def row_count(self) -> int:
        """How many rows are in the window."""
        with self._lock:
            return len(self._ring)

    @property
    def late_rows(self) -> int:
        """How many rows were left out, as too late or as strays from the future."""
        return self._ring.late_rows if isinstance(self._ring, TimeRing) else 0

    def _describe(self) -> str:
        late = f", {self.late_rows:,} left out as late" if self.late_rows else ""
        return f"{self.row_count:,} rows{late}"

    def _state(self) -> dict[str, Any]:
        forms = [*map(rows_to_state, self._forms.examples.values())]
        return self._ring.to_state() | {"forms": forms}

    def _restore(self, state: dict[str, Any]) -> None:
        self._forms = self._forms.joined(rows_from_state(f, self.metric) for f in state["forms"])
        if isinstance(self._ring, TimeRing):
            self._ring.restore(state)
            self._ring.joined()  # raises unless the steps fit together
        elif state["rows"] is not None:
            self._add(rows_from_state(state["rows"], self.metric))
