"""Any metric over the most recent part of a stream."""

from functools import reduce
from typing import Any, NamedTuple, Self

from aucplug.errors import InputError, warn
from aucplug.inputs.batch import Batch
from aucplug.inputs.settings import check_count
from aucplug.kernels.jit import Array
from aucplug.metrics.base import Metric
from aucplug.streams.clock import Clock
from aucplug.streams.compatibility import Compatibility, rows_from_stored, rows_to_stored
from aucplug.streams.rings import RowRing, TimeRing
from aucplug.streams.strays import RETURN

_DEFAULT_STEPS, _MOST_STEPS = 60, 4096
SUSPECT_LATE_RUN = 100


class Recent(NamedTuple):
    """A window's state."""

    ring: Any
    forms: Compatibility
    clock: Clock | None
    steps: int
    late_run: int = 0  # how many of the latest rows were all late
    watch: Any = None  # of a monitor

    def added(self, batch: Batch, times: Array | None = None) -> "Recent":
        ring, forms, clock, steps, late_run, watch = self
        if clock is None:
            return Recent(ring.added(batch), forms.admitted(batch), clock, steps, 0, watch)
        if times is None:
            raise InputError("a window of a duration needs timestamps, which only `update` takes")
        forms, after = forms.admitted(batch), ring.added(batch, clock.steps(times, steps), times)
        all_late = after.late_rows - ring.late_rows == len(batch)
        return Recent(after, forms, clock, steps, late_run + len(batch) if all_late else 0, watch)

    def returns(self, times: Array, rows: int) -> list[tuple[int, float]]:
        """Before which of these rows the clock would go back, and to what time."""
        assert self.clock is not None
        if len(times) == 1 and not self.ring.strays.in_doubt:  # a leap must come first
            return []
        _, turns = self.ring.strays.after(self.clock.steps(times, self.steps), times, rows)
        step = self.clock.length / self.steps
        return [(row, max(times[row], to * step)) for row, kind, to in turns if kind == RETURN]

    def _with(self, examples: Any, ring: Any) -> "Recent":
        return self._replace(forms=reduce(Compatibility.admitted, examples, self.forms), ring=ring)

    def merged(self, other: "Recent") -> "Recent":
        return self._with(other.forms.examples.values(), self.ring.merged(other.ring))

    def settled(self) -> "Recent":
        return self._replace(ring=self.ring.settled())

    def describe(self) -> str:
        late = self.ring.late_rows
        return f"{self.ring.rows:,} rows" + f", {late:,} left out as late" * bool(late)

    def to_stored(self) -> dict[str, Any]:
        forms = [*map(rows_to_stored, self.forms.examples.values())]
        return self.ring.to_stored() | {"forms": forms}  # type: ignore[no-any-return]

    def restored(self, stored: dict[str, Any]) -> "Recent":
        ring = self.ring.restored(stored)
        return self._with(
            [*map(rows_from_stored, stored["forms"]), *getattr(ring, "blocks", ())], ring
        )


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

    base_name, format_version = "window", 2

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
        self.clock = None if duration is None else Clock(duration)
        self.duration = None if self.clock is None else self.clock.setting
        self.steps = check_count("steps", steps, 1, _MOST_STEPS)
        self.describe_as(metric)
        self.reader = getattr(metric, "reader", None)
        super().__init__(pos_label=metric.pos_label)

    @property
    def title(self) -> str:
        return self.metric.title

    def exact(self) -> Metric:
        return self.fresh(metric=self.metric.exact())

    def empty_state(self) -> Recent:
        ring = RowRing(self.metric, self.rows) if self.rows else TimeRing(self.metric, self.steps)
        return Recent(ring, Compatibility(self.metric.empty_state(), {}), self.clock, self.steps)

    def check_groups(self, group_id: Any) -> None:
        self.metric.check_groups(group_id)

    def read_targets(self, y_true: Any, group_id: Any, sample_weight: Any) -> Batch:
        return self.metric.read_targets(y_true, group_id, sample_weight)

    def read_scores(self, targets: Batch, y_score: Any, name: str = "y_score") -> Batch:
        return self.metric.read_scores(targets, y_score, name)

    def check_rows(self, batch: Batch, name: str = "y_score") -> None:
        self.metric.check_rows(batch, name)

    def read_times(self, timestamp: Any, rows: int) -> Array | None:
        if self.clock is not None:
            return self.clock.read(timestamp, rows)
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
        batch = self.metric.read(y_true, y_score, group_id, sample_weight)
        times = self.read_times(timestamp, len(batch.positive))
        self.advance(lambda state: state.added(batch, times))
        if times is not None:
            self.warn_if_stuck()
        return self

    def reset(self) -> Self:
        """Forget all rows and the clock, and return this window."""
        empty = self.empty_state()
        return self.advance(lambda old: empty._replace(watch=old.watch and old.watch.restarted()))

    def warn_if_stuck(self) -> None:
        late_run = self._state.late_run
        if late_run >= SUSPECT_LATE_RUN and late_run > self.row_count:
            self.advance(lambda state: state._replace(late_run=0))
            warn(
                "the latest rows were all late, and outnumber those in the window; "
                "if labels are delayed, send rows in order once theirs are final; if a clock was "
                "set back for good, reset the window",
                RuntimeWarning,
            )

    def current(self) -> Any:
        """A new plain metric of the rows now in the window, for `bounds`, `per_group` or curves."""
        return self.metric.holding(self.state.ring.joined())

    def value_of(self, state: Recent) -> float:
        return self.metric.value_of(state.ring.joined())

    @property
    def watch(self) -> Any:
        """What a monitor keeps beside the rows."""
        return self._state.watch

    @property
    def row_count(self) -> int:
        """How many rows are in the window."""
        return int(self._state.ring.rows)

    @property
    def late_rows(self) -> int:
        """How many rows were left out, as too late or as strays from the future."""
        return int(self._state.ring.late_rows)

    def restore(self, stored: dict[str, Any]) -> None:
        restored = self.empty_state().restored(stored)
        for rows in restored.forms.examples.values():
            if (rows.ids is None) == self.needs_groups or (rows.width > 1) != self.multi_column:
                raise ValueError("the rows do not suit this metric")
        self.advance(lambda _: restored)
