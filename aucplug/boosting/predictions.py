"""From what a model predicts to the scores that a metric needs."""

import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from aucplug.errors import InputError
from aucplug.metrics.base import Metric
from aucplug.metrics.metric_set import MetricSet

Scale = Literal["probability", "logit", "margin", "order"]


def _named(metric: Metric | MetricSet) -> str:
    """Hosts put even a lone metric in a set, which its user never wrote."""
    is_lone = isinstance(metric, MetricSet) and len(metric.metrics) == 1 and not metric.tasks
    return (metric.metrics[0] if is_lone else metric).specification  # type: ignore[union-attr]


class Predictions(NamedTuple):
    """A model's output, and what the host knows of its scale.

    Attributes
    ----------
    values : array of shape (n,) or (n, k)
    scale : {"probability", "logit", "margin", "order"}
        Margins may be logits: only a metric's `from_logits` can say. With "order" they are not.
    origin : str
        What gave the values, for messages.
    exact_logits : callable, optional
        Gives the logits, where rounded probabilities would lose them.
    """

    values: Any
    scale: Scale
    origin: str
    exact_logits: Callable[[], Any] | None = None

    def scores_for(self, metric: Metric | MetricSet, y_true: Any) -> Any:
        """The values on the scale that `metric` needs. Raises InputError if that is unknown."""
        columns = math.prod(self.values.shape[1:])
        if (columns > 1) != metric.multi_column:
            raise InputError(
                f"the model gives {columns} value(s) per row, which does not suit "
                f"{_named(metric)}; use PerColumn for several, and only then"
            )
        of_classes = columns > 1 and np.shape(y_true)[1:] <= (1,)
        needed = metric.score_scale
        if of_classes and needed == "any":  # a class's rank depends on its rivals' logits too
            needed = "probability"
        if needed in ("any", self.scale) or (needed, self.scale) == ("logit", "margin"):
            return self.values
        if self.scale == "margin":
            raise InputError(
                f"{_named(metric)} needs probabilities, and {self.origin} gives margins; if "
                f"they are logits, give {'PerColumn' if of_classes else 'the metric'} "
                "from_logits=True, and leave them as they are"
            )
        if self.scale == "order":
            raise InputError(
                f"{_named(metric)} needs probabilities or logits, and {self.origin} gives "
                "neither; train on a logistic loss, or use a metric of order alone, such as AUC()"
            )
        if needed == "logit" and self.exact_logits:
            return self.exact_logits()
        values = np.asarray(self.values, np.float64)
        with np.errstate(divide="ignore"):
            if needed == "logit":
                return np.log(values) if of_classes else np.log(values) - np.log1p(-values)
        if not of_classes:
            return np.exp(-np.logaddexp(0, -values))
        powers = np.exp(values - values.max(axis=1, keepdims=True))
        return powers / powers.sum(axis=1, keepdims=True)
