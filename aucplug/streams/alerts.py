"""Alert records, and their delivery."""

from collections import deque
from collections.abc import Callable
from dataclasses import astuple, dataclass
from typing import Any

from aucplug.inputs.settings import check_count

_MOST_KEPT = 10_000
_MESSAGES = {
    "floor": "{value:.4f} is under the floor of {reference:.4f}",
    "baseline": "{value:.4f} is under the baseline of {reference:.4f} by more than noise explains",
    "quantile": "the quantile of per-user AUC fell from {reference:.4f} to {value:.4f}",
    "recount": "the running value is {value:.4f}, but a full recount gives {reference:.4f}",
    "undefined": "the window's rows give no value, for lack of positives or of negatives",
}


@dataclass(frozen=True)
class Alert:
    """One finding of a `Monitor`. `str` gives a line for a log, `dataclasses.asdict` a record.

    Attributes
    ----------
    kind : {"floor", "baseline", "quantile", "recount", "undefined"}
    metric : str
        The metric's name.
    value, reference : float
        What was measured, and what it was compared with.
    rows_seen : int
        How many rows the monitor had been given.
    timestamp : float or None
        The latest timestamp among them; Unix seconds for datetimes.
    """

    kind: str
    metric: str
    value: float
    reference: float
    rows_seen: int
    timestamp: float | None

    def __str__(self) -> str:
        finding = _MESSAGES[self.kind].format(value=self.value, reference=self.reference)
        return f"{self.metric} after {self.rows_seen:,} rows: {finding}"


class AlertLog:
    """The latest alerts, and those of them that no callback has yet taken."""

    def __init__(self) -> None:
        self.alerts: deque[Alert] = deque(maxlen=_MOST_KEPT)
        self._waiting: deque[Alert] = deque(maxlen=_MOST_KEPT)
        self._delivering = False

    def add(self, alert: Alert) -> None:
        self.alerts.append(alert)
        self._waiting.append(alert)

    def deliver(self, callback: Callable[[Alert], object] | None) -> None:
        """Hand over the waiting alerts in order. One whose call raises goes on waiting."""
        if callback is None or self._delivering:  # a callback may call the monitor in turn
            return
        self._delivering = True
        try:
            while self._waiting:
                callback(self._waiting[0])
                self._waiting.popleft()
        finally:
            self._delivering = False

    def to_state(self) -> dict[str, Any]:
        return {"alerts": [*map(astuple, self.alerts)], "waiting": len(self._waiting)}

    def restore(self, state: dict[str, Any]) -> None:
        alerts = [Alert(*fields) for fields in state["alerts"]]
        for alert in alerts:
            str(alert)  # raises for an unknown kind, or for text in place of a number
        waiting = check_count("waiting", state["waiting"], 0, len(alerts))
        self.alerts.extend(alerts)
        self._waiting.extend(alerts[len(alerts) - waiting :])
