"""What a monitor reports."""

from dataclasses import dataclass

_MESSAGES = {
    "floor": "{value:.4f} is {side} the {limit} of {reference:.4f}",
    "baseline": "{value:.4f} is {side} the baseline of {reference:.4f} by more than noise explains",
    "quantile": "the quantile of per-user AUC fell from {reference:.4f} to {value:.4f}",
    "recount": "the running value is {value:.4f}, but a full recount gives {reference:.4f}",
    "undefined": "the window's rows give no value, for lack of positives or of negatives",
    "late": "{value:.1%} of one class came too late for the window, so its value may be far off; "
    "hold all rows back until their labels are final, and then send them in order, or if a clock "
    "was set back, reset the window",
}


@dataclass(frozen=True)
class Alert:
    """One finding of a `Monitor`. `str` gives a line for a log, `dataclasses.asdict` a record.

    Attributes
    ----------
    kind : {"floor", "baseline", "quantile", "recount", "undefined", "late"}
    metric : str
        The metric's name.
    value, reference : float
        What was measured, and what it was compared with. For "late", the share of a class lost.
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
        side, limit = ("under", "floor") if self.value < self.reference else ("over", "limit")
        finding = _MESSAGES[self.kind].format(side=side, limit=limit, **vars(self))
        return f"{self.metric} after {self.rows_seen:,} rows: {finding}"
