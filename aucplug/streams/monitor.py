"""Alerts on a window over a live stream."""

import math
import threading
from collections.abc import Callable, Iterator
from dataclasses import replace
from operator import methodcaller
from statistics import NormalDist
from typing import Any

import numpy as np

from aucplug.errors import InputError, UndefinedMetricError
from aucplug.inputs.batch import length_error
from aucplug.inputs.ids import GroupIds
from aucplug.inputs.settings import check_count, check_share
from aucplug.state.storage import Stored, setting_defaults
from aucplug.statistics.results import Interval
from aucplug.streams.alerts import Alert, AlertLog
from aucplug.streams.evidence import Evidence, measure_of
from aucplug.streams.schedule import Schedule
from aucplug.streams.user_quantile import Users, quantile_drop
from aucplug.streams.window import Window

# So many rows should have a value, even in a window that once held far more.
_MANY_ROWS = 1000


class Monitor(Stored):
    """Watch a window over a stream, and raise alerts.

    The window is checked `checks_per_window` times in each of its lengths. While a fault lasts,
    its alert is repeated once a window. A full window that has no value gives an alert of the kind
    ``"undefined"``.

    Parameters
    ----------
    window : Window
        An empty window, of which the monitor keeps its own copy. `floor` and `reconcile` serve
        any metric. The other rules need AUC or GAUC, in any variant, and keep the window's rows.
    floor : float, optional
        Alert when the value is under this. While the window is filling, or holds under half the
        rows it once did, the value must be under by more than noise explains.
    baseline : float or Interval, optional
        Alert when the value is under this offline one by more than noise explains. Pass the
        result of `auc_interval` or `gauc_interval`, so that its own noise is allowed for.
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
        if isinstance(baseline, Interval):
            weighting = window.metric.settings.get("weighting")
            if (baseline.metric, baseline.weighting) != (measure_of(window.metric), weighting):
                by = f" by {baseline.weighting}" if baseline.weighting else ""
                raise InputError(
                    f"baseline is an interval of {baseline.metric}{by}, but the window holds "
                    f"{window.metric.specification}; measure the same thing offline"
                )
            baseline_stderr, baseline = baseline.stderr, baseline.value
        self.floor = None if floor is None else check_share("floor", floor)
        self.baseline = None if baseline is None else check_share("baseline", baseline)
        self.baseline_stderr = check_share("baseline_stderr", baseline_stderr)
        self.quantile = None if quantile is None else check_share("quantile", quantile, ends=False)
        self.tolerance = check_share("tolerance", tolerance)
        self.false_alarm_rate = check_share("false_alarm_rate", false_alarm_rate, ends=False)
        self.checks_per_window = check_count("checks_per_window", checks_per_window, 1, 10_000)
        # A recount tests both tails.
        rules = (baseline is not None) + (quantile is not None) + 2 * recount
        self._evidence = Evidence(self.window, needed=rules > 0)
        # Bonferroni's bound holds however much the looks overlap.
        tests = max(rules, 1) * self.checks_per_window
        self._z = -NormalDist().inv_cdf(min(self.false_alarm_rate / tests, 0.5))
        self._schedule, self._log = Schedule(self.window, self.checks_per_window), AlertLog()
        self._reference: Users | None = None
        self._quiet_until: dict[str, int] = {}
        self._most_rows = 0
        self._lock = threading.RLock()

    @property
    def settings(self) -> dict[str, Any]:
        """The constructor's arguments, with an empty window and no callback."""
        names = setting_defaults(type(self)).keys() - {"callback"}
        return {name: getattr(self, name) for name in names} | {"window": self.window.fresh()}

    @property
    def alerts(self) -> list[Alert]:
        """The latest 10,000 alerts, oldest first."""
        with self._lock:
            return [*self._log.alerts]

    @property
    def rows_seen(self) -> int:
        """How many rows the monitor has been given: where to resume in a log."""
        return self._schedule.rows_seen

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
        window, grouped = self.window, self.window.needs_groups
        if group_id is None and self.quantile is not None:
            raise InputError("a quantile of per-user AUC needs group_id; pass each row's user")
        rows = with_ids = window.read(y_true, y_score, group_id if grouped else None, sample_weight)
        if group_id is not None and not grouped:
            with_ids = replace(rows, ids=GroupIds.read(group_id, len(rows)))
            if (length := len(with_ids.ids or ())) != len(rows):
                raise length_error("group_id", length, len(rows))
        times, alerts = window.read_times(timestamp, len(rows)), []
        with self._lock:
            windows = self._evidence.admit(rows, with_ids)
            for piece, when, period_ends in self._schedule.pieces(len(rows), times):
                for each, batch in windows:
                    each.advance(methodcaller("added", batch[piece], when))
                if period_ends:
                    alerts += self._check()
            window.warn_if_stuck()
            self._log.deliver(self.callback)
        return alerts

    def reconcile(self, recounted: float) -> list[Alert]:
        """Compare the running value with your own recount of the window, as from an event log.

        This finds rows that were dropped or doubled on their way here. Returns any alert.
        """
        recounted = check_share("recounted", recounted)
        with self._lock:
            metric = self.window.current()
            value = metric.compute()
            agrees = self._agrees(metric, value, recounted)
            alerts = [] if agrees else [self._alert("recount", value, recounted)]
            self._log.deliver(self.callback)
        return alerts

    def _agrees(self, metric: Any, value: float, recounted: float) -> bool:
        gap = abs(value - recounted) - self.tolerance
        return gap <= 0 or (hasattr(metric, "stderr") and gap <= self._z * metric.stderr())

    def _alert(self, kind: str, value: float, reference: float) -> Alert:
        name, schedule = self.window.metric.name, self._schedule
        alert = Alert(kind, name, value, reference, schedule.rows_seen, schedule.latest)
        self._log.add(alert)
        return alert

    def _check(self) -> list[Alert]:
        alerts, period = [], self._schedule.period
        for kind, value, reference in self._findings():
            # An end further off than that was set under a stray timestamp.
            if not 0 < self._quiet_until.get(kind, 0) - period <= 2 * self.checks_per_window:
                self._quiet_until[kind] = period + self.checks_per_window
                alerts.append(self._alert(kind, value, reference))
        return alerts

    def _findings(self) -> Iterator[tuple[str, float, float]]:
        rows, metric = self.window.row_count, self.window.current()
        self._most_rows = max(self._most_rows, rows)
        filled = self._schedule.period >= self.checks_per_window
        full = filled and 2 * rows >= self._most_rows > 0
        try:
            value = metric.compute(strict=True)
        except UndefinedMetricError:
            if full or (filled and rows >= _MANY_ROWS):
                yield "undefined", math.nan, math.nan
            return
        exact = self._evidence.look(metric)
        if self.floor is not None and value < self.floor:
            sure = filled if exact is None else full or exact.is_under(self.floor, self._z)
            if sure:
                yield "floor", value, self.floor
        if exact is None:
            return
        if self.baseline is not None and exact.is_under(
            self.baseline, self._z, self.baseline_stderr
        ):
            yield "baseline", exact.value, self.baseline
        if self.quantile is not None and filled:
            users = Users.of(exact.metric.per_group())
            if self._reference is None:
                self._reference = users if users.are_enough else None
            elif drop := quantile_drop(users, self._reference, self.quantile, self._z):
                yield "quantile", *drop
        if self.recount and not self._agrees(metric, value, exact.value):
            yield "recount", value, exact.value

    def __repr__(self) -> str:
        return f"<Monitor of {self.window!r}: {len(self._log.alerts):,} alerts>"

    def snapshot(self) -> dict[str, Any]:
        with self._lock:
            return {
                "window": self.window.snapshot(),
                "evidence": self._evidence.to_state(),
                "schedule": self._schedule.to_state(),
                "log": self._log.to_state(),
                "reference": self._reference and [*self._reference],
                "quiet_until": self._quiet_until.copy(),
                "most_rows": self._most_rows,
            }

    def restore(self, state: dict[str, Any]) -> None:
        self.window.restore(state["window"])
        self._evidence.restore(state["evidence"])
        self._schedule.restore(state["schedule"])
        self._log.restore(state["log"])
        if state["reference"] is not None:
            aucs, sizes = self._reference = Users(*map(np.array, state["reference"]))
            if not (aucs.shape == sizes.shape == (len(aucs),) and (abs(aucs - 0.5) <= 0.5).all()):
                raise ValueError("the reference users are inconsistent")
        self._quiet_until = {k: check_count(k, end) for k, end in state["quiet_until"].items()}
        self._most_rows = check_count("most_rows", state["most_rows"], 0)
        if self.window.row_count + self.window.late_rows > self.rows_seen:
            raise ValueError("the window holds more rows than were seen")
