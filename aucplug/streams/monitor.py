"""Alerts on a window over a live stream."""

import math
import threading
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import replace
from functools import cache
from numbers import Real
from typing import Any

from aucplug.errors import InputError, UndefinedMetricError
from aucplug.inputs.batch import Batch
from aucplug.inputs.settings import check_count, check_share
from aucplug.kernels.beta import t_quantile
from aucplug.kernels.jit import Array
from aucplug.metrics.auc import AUC
from aucplug.metrics.base import Metric, RowMetric
from aucplug.metrics.gauc import GAUC
from aucplug.state.storage import Stored, setting_defaults
from aucplug.statistics.results import Interval
from aucplug.statistics.sampling import estimate_of, is_bootstrapped
from aucplug.statistics.spread import Estimate
from aucplug.streams.alerts import Alert
from aucplug.streams.schedule import Schedule
from aucplug.streams.user_quantile import Users, quantile_drop
from aucplug.streams.watch import Lateness, Watch
from aucplug.streams.window import Recent, Window

# So many rows should have a value, even in a window that once held far more.
_MANY_ROWS = 1000
# With fewer independent users or rows than this, even their spread is unknown.
_FEWEST_TO_JUDGE = 10
_LATEST_ROWS = 10_000

Finding = tuple[str, float, float]


def _check_value(name: str, value: Any, ends: tuple[float, float]) -> float:
    if not isinstance(value, Real) or not (
        ends[0] <= float(value) <= ends[1] and math.isfinite(value)
    ):
        raise InputError(f"{name} is {value!r}; pass a number from {ends[0]:g} to {ends[1]:g}")
    return float(value)


def _of_interval(baseline: Interval, metric: Metric) -> tuple[float, float]:
    """The baseline's value, and the standard error that its interval implies on the worse side."""
    if (baseline.metric, baseline.weighting) != (metric.title, getattr(metric, "weighting", None)):
        by = f" by {baseline.weighting}" if baseline.weighting else ""
        raise InputError(
            f"baseline is an interval of {baseline.metric}{by}, but the window holds "
            f"{metric.specification}; measure the same thing offline"
        )
    if math.isnan(baseline.low):
        raise InputError(f"baseline has no interval ({baseline.note}); measure it on more rows")
    # From few positives, a lucky value comes with a standard error that is too small.
    margins = baseline.value - baseline.low, baseline.high - baseline.value
    margin = (
        max(margins) if metric.higher_is_better is None else margins[not metric.higher_is_better]
    )
    z = t_quantile((1 - baseline.level) / 2, math.inf)
    return baseline.value, max(baseline.stderr, margin / z)


class Monitor(Stored):
    """Watch a window over a stream, and raise alerts.

    The window is checked `checks_per_window` times in each of its lengths. While a fault lasts,
    its alert is repeated once a window. A full window that has no value gives an alert of the kind
    ``"undefined"``, and the loss of enough late rows to matter one of the kind ``"late"``.

    "Worse" follows the metric's direction: lower for an AUC, higher for a loss.

    Parameters
    ----------
    window : Window
        An empty window, of which the monitor keeps its own copy. `baseline`, `quantile` and
        `recount` make it keep the window's rows, and need a metric of one column.
    floor : float, optional
        Alert when the value is worse than this. While the window is filling, or holds under half
        the rows it once did, it must be worse by more than noise explains.
    baseline : float or Interval, optional
        Alert when the value is worse than this offline one by more than noise explains. Pass the
        result of `interval`, so that its own noise is allowed for.
    baseline_stderr : float
        The standard error of a `baseline` given as a number.
    quantile : float, optional
        Alert when this quantile of per-user AUC is under that of the first full window by more
        than noise explains.
    recount : bool
        At each check, recount the window's rows exactly, and alert if the running value differs.
    tolerance : float
        How far the running value may be from a recount, beyond any noise of sampling.
    false_alarm_rate : float
        The most false alerts to expect, from all rules that allow for noise, in one window's
        length of a steady stream. Pass `group_id` to `update` if users have several rows.
    checks_per_window : int
    callback : callable, optional
        Called with each `Alert`, after the rows are taken in. It is not saved: set the attribute
        again after loading. An alert waits until a callback has taken it without raising.

    Examples
    --------
    >>> from aucplug import AUC
    >>> monitor = Monitor(Window(AUC(), rows=4), floor=0.8)
    >>> print(*monitor.update([1, 1, 0, 0], [0.9, 0.6, 0.7, 0.4]))
    auc_exact after 4 rows: 0.7500 is under the floor of 0.8000
    """

    format_version = 2

    def __init__(
        self,
        window: Window,
        *,
        floor: float | None = None,
        baseline: float | Interval | None = None,
        baseline_stderr: float = 0.0,
        quantile: float | None = None,
        recount: bool = False,
        tolerance: float = 0.001,
        false_alarm_rate: float = 0.0001,
        checks_per_window: int = 10,
        callback: Callable[[Alert], object] | None = None,
    ) -> None:
        if not isinstance(window, Window) or window.row_count:
            raise InputError(f"window is {window!r}; pass an empty Window, and update the monitor")
        if not (callback is None or callable(callback)) or not isinstance(recount, bool):
            raise InputError("callback must be a function of one Alert, and recount True or False")
        self.window, self.recount, self.callback = window.fresh(), recount, callback
        self._metric = metric = window.metric.exact()
        if isinstance(baseline, Interval):
            baseline, baseline_stderr = _of_interval(baseline, metric)
        ends = metric.value_range
        self.floor = None if floor is None else _check_value("floor", floor, ends)
        self.baseline = None if baseline is None else _check_value("baseline", baseline, ends)
        self.baseline_stderr = _check_value("baseline_stderr", baseline_stderr, (0, math.inf))
        self.quantile = None if quantile is None else check_share("quantile", quantile, ends=False)
        self.tolerance = _check_value("tolerance", tolerance, (0, math.inf))
        self.false_alarm_rate = check_share("false_alarm_rate", false_alarm_rate, ends=False)
        self.checks_per_window = check_count("checks_per_window", checks_per_window, 1, 10_000)
        # A recount tests both tails, as does the baseline of a metric with no direction.
        tails = (baseline is not None) * (1 + (metric.higher_is_better is None))
        tails += (quantile is not None) + 2 * recount
        if tails and metric.multi_column:
            raise InputError(
                "baseline, quantile and recount need a metric of one column; use floor"
            )
        if quantile is not None and metric.label_kind != "binary":
            raise InputError(f"quantile is of per-user AUC, so it does not suit {metric.title}")
        self._holds_rows, self._needs_rows = isinstance(window.metric, RowMetric), tails > 0
        # A window chosen for its fixed memory keeps it: a floor makes do with the latest rows.
        self._keeps_all = self._needs_rows or self._holds_rows or window.rows is not None
        wanted = self._keeps_all or floor is not None
        cheap = not is_bootstrapped(metric) and not metric.multi_column
        self._wants_rows = self._needs_rows or (wanted and cheap)
        # Bonferroni's bound holds however much the looks overlap.
        self._tail = min(self.false_alarm_rate / (max(tails, 1) * self.checks_per_window), 0.5)
        self._z = t_quantile(self._tail, math.inf)
        watch = Watch(Schedule(window.clock, window.rows, self.checks_per_window))
        self.window.advance(lambda recent: recent._replace(watch=watch))
        self._lock, self._delivering = threading.RLock(), False

    @property
    def _watch(self) -> Watch:
        return self.window.watch  # type: ignore[no-any-return]

    def _change(self, step: Callable[[Watch], Watch]) -> None:
        self.window.advance(lambda recent: recent._replace(watch=step(recent.watch)))

    @property
    def settings(self) -> dict[str, Any]:
        """The constructor's arguments, with an empty window and no callback."""
        names = setting_defaults(type(self)).keys() - {"callback"}
        return {name: getattr(self, name) for name in names} | {"window": self.window.fresh()}

    @property
    def alerts(self) -> list[Alert]:
        """The latest 10,000 alerts, oldest first."""
        return [*self._watch.alerts]

    @property
    def rows_seen(self) -> int:
        """How many rows the monitor has been given: where to resume in a log."""
        return self._watch.schedule.rows_seen

    def update(
        self,
        y_true: Any,
        y_score: Any,
        group_id: Any = None,
        *,
        sample_weight: Any = None,
        timestamp: Any = None,
    ) -> list[Alert]:
        """Add rows as for `Window.update`, and return the alerts that they bring about.

        `group_id` may also be given for a metric that takes none. Noise is then judged with each
        user's rows as one cluster.
        """
        window = self.window
        if group_id is None and self.quantile is not None:
            raise InputError("a quantile of per-user AUC needs group_id; pass each row's user")
        window.check_groups(group_id if window.needs_groups else None)
        rows = window.scored(window.read_targets(y_true, group_id, sample_weight), y_score)
        times, alerts = window.read_times(timestamp, len(rows)), list[Alert]()
        with self._lock:
            window.advance(lambda recent: self._added(recent, rows, times, alerts))
            window.warn_if_stuck()
            self._deliver()
        return alerts

    def _store(self, with_ids: bool) -> Recent | None:
        """An empty state for the window's rows, unless the window holds them as they come."""
        if self._holds_rows and with_ids == self.window.needs_groups:
            return None
        keeper = (GAUC if with_ids else AUC)(pos_label=self.window.pos_label)
        if self._keeps_all:
            return self.window.fresh(metric=keeper).empty_state()
        return Window(keeper, rows=_LATEST_ROWS).empty_state()

    def _added(
        self, recent: Recent, rows: Batch, times: Array | None, alerts: list[Alert]
    ) -> Recent:
        watch = recent.watch._replace(schedule=copy(recent.watch.schedule))
        with_ids = rows.ids is not None
        if len(rows) and watch.with_ids is None and self._wants_rows and not recent.ring.rows:
            watch = watch._replace(with_ids=with_ids, kept=self._store(with_ids))
        if len(rows) and watch.with_ids not in (None, with_ids):
            raise InputError("group_id was given with some rows only; pass it always or never")
        own = rows if self.window.needs_groups == with_ids else replace(rows, ids=None)
        for piece, when, period_ends in watch.schedule.pieces(recent, len(rows), times):
            part = own if piece.stop - piece.start == len(own) else own[piece]
            late = recent.ring.late_rows
            recent = recent.added(part, when)
            if watch.kept:
                watch = watch._replace(kept=watch.kept.added(rows[piece], when))
            late = recent.ring.late_rows - late
            if when is not None and len(part):
                watch = watch._replace(lateness=watch.lateness.added(part, when, late))
            if period_ends:
                recent = recent.settled()
                watch = self._checked(recent, watch, alerts)
            elif late > 0 and watch.lateness.outnumbers(recent):
                # Rows that are all late move no clock, and so would never bring about a check.
                alerts.append(self._alert(watch, "late", watch.lateness.share(), 0.0))
                watch = watch.alerted(alerts[-1])._replace(lateness=Lateness())
        return recent._replace(watch=watch)

    def _deliver(self) -> None:
        """Hand over the waiting alerts in order. One whose call raises goes on waiting."""
        if self.callback is None or self._delivering:  # a callback may call the monitor in turn
            return
        try:
            self._delivering = True
            while (watch := self._watch).undelivered:
                self.callback(watch.alerts[-watch.undelivered])
                self._change(lambda watch: watch._replace(undelivered=watch.undelivered - 1))
        finally:
            self._delivering = False

    def reconcile(self, recounted: float) -> list[Alert]:
        """Compare the running value with your own recount of the window, as from an event log.

        This finds rows that were dropped or doubled on their way here. Returns any alert.
        """
        recounted, alerts = _check_value("recounted", recounted, self._metric.value_range), []
        with self._lock:
            metric = self.window.current()
            if not self._agrees(metric, value := metric.compute(), recounted):
                alerts.append(self._alert(self._watch, "recount", value, recounted))
                self._change(lambda watch: watch.alerted(alerts[0]))
            self._deliver()
        return alerts

    def _agrees(self, metric: Any, value: float, recounted: float) -> bool:
        gap = abs(value - recounted) - self.tolerance
        return gap <= 0 or (hasattr(metric, "stderr") and gap <= self._z * metric.stderr())

    def _alert(self, watch: Watch, kind: str, value: float, reference: float) -> Alert:
        name, schedule = self.window.metric.name, watch.schedule
        return Alert(kind, name, value, reference, schedule.rows_seen, schedule.latest)

    def _checked(self, recent: Recent, watch: Watch, alerts: list[Alert]) -> Watch:
        """The watch after one look at the window, whose alerts join `alerts` too."""
        period, checks = watch.schedule.period, self.checks_per_window
        watch = watch._replace(most_rows=max(watch.most_rows, recent.ring.rows))
        findings, quiet_until = [*self._findings(recent, watch)], dict(watch.quiet_until)
        if self.quantile is not None and period >= checks and watch.with_ids:
            users = Users.of(GAUC().holding((watch.kept or recent).ring.joined()).per_group())
            if watch.reference is None:
                watch = watch._replace(reference=users if users.are_enough else None)
            elif drop := quantile_drop(users, watch.reference, self.quantile, self._z):
                findings.append(("quantile", *drop))
        if watch.with_ids is not None and not self._keeps_all:  # a full window needs no evidence
            kept = watch.kept or self._store(watch.with_ids)
            watch = watch._replace(kept=None if self._is_full(recent, watch) else kept)
        given, late = watch.lateness
        for finding in findings:
            # An end further off than that was set under a stray timestamp.
            if not 0 < quiet_until.get(finding[0], 0) - period <= 2 * checks:
                quiet_until[finding[0]], late = period + checks, late * (finding[0] != "late")
                alerts.append(self._alert(watch, *finding))
                watch = watch.alerted(alerts[-1])
        lateness = Lateness(given * (1 - 1 / checks), late * (1 - 1 / checks))
        return watch._replace(quiet_until=(*quiet_until.items(),), lateness=lateness)

    def _is_full(self, recent: Recent, watch: Watch) -> bool:
        filled = watch.schedule.period >= self.checks_per_window
        return filled and 2 * recent.ring.rows >= watch.most_rows > 0

    def _shortfall(self, value: float, target: float) -> float:
        return value - target if self._metric.higher_is_better is False else target - value

    def _beyond_noise(self, gap: float, estimate: Estimate, target_stderr: float = 0.0) -> bool:
        if estimate.units.effective < _FEWEST_TO_JUDGE or math.isnan(estimate.stderr):
            return False
        own = t_quantile(self._tail, estimate.freedom) * estimate.stderr
        return gap > math.hypot(own, self._z * target_stderr)

    def _findings(self, recent: Recent, watch: Watch) -> Iterator[Finding]:
        if share := watch.lateness.share():
            yield "late", share, 0.0
        rows, metric = recent.ring.rows, self.window.metric.holding(recent.ring.joined())
        filled = watch.schedule.period >= self.checks_per_window
        full = self._is_full(recent, watch)
        try:
            value = metric.compute(strict=True)
        except UndefinedMetricError:
            if full or (filled and rows >= _MANY_ROWS):
                yield "undefined", math.nan, math.nan
            return

        @cache
        def exact() -> Estimate:
            state = watch.kept.ring.joined() if watch.kept else metric.state
            return estimate_of(self._metric, state.batch()[-rows:])

        def gap_to(target: float) -> float:
            return self._shortfall(exact().values[0], target)

        if self.floor is not None and self._shortfall(value, self.floor) > 0:
            sure = filled if watch.with_ids is None else full
            has_rows = self._keeps_all or (watch.kept and watch.kept.ring.rows)
            if not sure and has_rows and watch.with_ids is not None:
                sure = self._beyond_noise(gap_to(self.floor), exact())
            if sure:
                yield "floor", value, self.floor
        if self.baseline is not None:
            gap = gap_to(self.baseline)
            gap = abs(gap) if self._metric.higher_is_better is None else gap
            if self._beyond_noise(gap, exact(), self.baseline_stderr):
                yield "baseline", exact().values[0], self.baseline
        if self.recount and not self._agrees(metric, value, exact().values[0]):
            yield "recount", value, exact().values[0]

    def __repr__(self) -> str:
        return f"<Monitor of {self.window!r}: {len(self._watch.alerts):,} alerts>"

    def snapshot(self) -> dict[str, Any]:
        recent = self.window.state
        return {"window": recent.to_stored()} | recent.watch.to_stored()  # type: ignore[no-any-return]

    def restore(self, stored: dict[str, Any]) -> None:
        watch, kept = self._watch.restored(stored), stored["evidence"]
        self.window.restore(stored["window"])
        rows = self.window.row_count
        if kept is not None:
            store = self._store(bool(kept["grouped"])) if self._keeps_all or kept["rows"] else None
            store = store and store.restored(kept["rows"])
            watch = watch._replace(with_ids=bool(kept["grouped"]), kept=store)
        if (watch.kept and self._keeps_all and watch.kept.ring.rows != rows) or (
            rows and self._needs_rows and not kept
        ):
            raise ValueError("the monitor's rows are not those of its window")
        if rows + self.window.late_rows > watch.schedule.rows_seen:
            raise ValueError("the window holds more rows than were seen")
        self._change(lambda _: watch)
