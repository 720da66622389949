"""All that a monitor keeps beside its window's rows."""

from dataclasses import astuple
from typing import Any, NamedTuple

import numpy as np

from aucplug.inputs.batch import Batch
from aucplug.inputs.settings import check_count
from aucplug.kernels.jit import Array
from aucplug.streams.alerts import Alert
from aucplug.streams.schedule import Schedule
from aucplug.streams.user_quantile import Users
from aucplug.streams.window import SUSPECT_LATE_RUN, Recent

_MOST_ALERTS = 10_000
# Losing this share of a class can move an AUC by as much.
_HARMLESS_SHARE = 0.01


class Lateness(NamedTuple):
    """How many negatives and positives came in about the last window's length, and were late."""

    given: Array = np.zeros(2)
    late: Array = np.zeros(2)

    def added(self, batch: Batch, times: Array, late: int) -> "Lateness":
        """With these rows, of which the `late` earliest were left out."""
        marks = batch.positive if batch.positive.ndim == 1 else batch.positive[:, 0]
        given, lost = self.given + _classes(marks), self.late
        if late > 0:
            earliest = times.argsort(kind="stable")[:late] if len(times) > 1 else slice(late)
            lost = lost + _classes(marks[earliest])
        elif late < 0:  # the window went back for rows that had seemed late
            lost = lost * max(1 + late / max(lost.sum(), 1), 0)
        return Lateness(given, lost)

    def outnumbers(self, recent: Recent) -> bool:
        """Whether more rows were lost than the window holds, and it will not go back for them."""
        lost = self.late.sum() > max(recent.ring.rows, SUSPECT_LATE_RUN)
        return bool(lost) and not recent.ring.strays.in_doubt

    def share(self) -> float:
        """The larger share of a class that was lost, or 0 if that is too little to matter."""
        # Fewer rows than half the root of their class move a value less than its noise does.
        harmless = np.maximum(_HARMLESS_SHARE * self.given, np.sqrt(self.given) / 2).clip(min=2)
        return float(np.max((self.late > harmless) * self.late / self.given.clip(min=1)))


def _classes(marks: Array) -> list[int]:
    positives = int(np.count_nonzero(marks))
    return [len(marks) - positives, positives]


class Watch(NamedTuple):
    """It rides in the window's state, so that both change in one step."""

    schedule: Schedule
    # Whether rows come with ids, once known; and the window's rows, if it does not hold them.
    with_ids: bool | None = None
    kept: Recent | None = None
    alerts: tuple[Alert, ...] = ()
    undelivered: int = 0
    quiet_until: tuple[tuple[str, int], ...] = ()
    reference: Users | None = None
    most_rows: int = 0
    lateness: Lateness = Lateness()

    def alerted(self, alert: Alert) -> "Watch":
        alerts = (*self.alerts, alert)[-_MOST_ALERTS:]
        return self._replace(alerts=alerts, undelivered=min(self.undelivered + 1, len(alerts)))

    def restarted(self) -> "Watch":
        """For an emptied window: the alerts and the count of rows go on."""
        return Watch(self.schedule.restarted(), alerts=self.alerts, undelivered=self.undelivered)

    def to_stored(self) -> dict[str, Any]:
        kept = {"grouped": self.with_ids, "rows": self.kept and self.kept.to_stored()}
        return {
            "evidence": None if self.with_ids is None else kept,
            "schedule": self.schedule.to_stored(),
            "log": {"alerts": [*map(astuple, self.alerts)], "waiting": self.undelivered},
            "reference": self.reference and [*self.reference],
            "quiet_until": dict(self.quiet_until),
            "most_rows": self.most_rows,
            "lateness": np.array(self.lateness),
        }

    def restored(self, stored: dict[str, Any]) -> "Watch":
        """The reverse of `to_stored`, apart from the kept rows."""
        alerts = tuple(Alert(*fields) for fields in stored["log"]["alerts"])
        for alert in alerts:
            str(alert)  # raises for an unknown kind, or for text in place of a number
        reference = stored["reference"] and Users(*map(np.array, stored["reference"]))
        if reference:
            aucs, sizes = reference
            if not (aucs.shape == sizes.shape == (len(aucs),) and (abs(aucs - 0.5) <= 0.5).all()):
                raise ValueError("the reference users are inconsistent")
        return Watch(
            self.schedule.restored(stored["schedule"]),
            alerts=alerts,
            undelivered=check_count("waiting", stored["log"]["waiting"], 0, len(alerts)),
            quiet_until=tuple((k, check_count(k, end)) for k, end in stored["quiet_until"].items()),
            reference=reference,
            most_rows=check_count("most_rows", stored["most_rows"], 0),
            lateness=Lateness(*np.array(stored.get("lateness", Lateness()), float).reshape(2, 2)),
        )
