"""What every metric is, and the base of those that keep their rows."""

import math
import re
from abc import abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from aucplug.errors import InputError, UndefinedMetricError, undefined
from aucplug.inputs.batch import Batch
from aucplug.inputs.numbers import require_within
from aucplug.state.accumulator import Accumulator
from aucplug.state.rows import Rows
from aucplug.views.rows import RowView
from aucplug.views.score_table import ScoreTable

_DESCRIPTION = [
    "needs_groups",
    "multi_column",
    "label_kind",
    "score_scale",
    "higher_is_better",
    "value_range",
    "chance",
]


class Metric(Accumulator):
    """One number over all the rows that it has been given, and a description of that number.

    To write one, subclass `RowMetric`, `GroupMetric` or `SumMetric`. The constructor's parameters
    are its settings: keep each in an attribute of the same name, then call this constructor.

    Attributes
    ----------
    name : str
        For logs: `base_name`, by default from the class's name, and any changed settings.
    title : str
        For people, such as ``"NDCG@10"``.
    higher_is_better : bool or None
        None where neither direction is, so that nothing stops or searches on it.
    value_range : (float, float)
    chance : float or None
        The value of scores that know nothing, where that is a constant.
    label_kind : {"binary", "graded", "real"}
        Two classes, grades of zero or more, or any numbers.
    score_scale : {"any", "probability", "logit"}
        What the scores must be. With "any", only their order counts.
    needs_groups : bool
        Whether `group_id` is required. If not, it is refused.
    multi_column : bool
        Whether scores have shape ``(n, k)``.
    """

    base_name = ""
    higher_is_better: bool | None = True
    value_range = (-math.inf, math.inf)
    chance: float | None = None
    score_scale: Literal["any", "probability", "logit"] = "any"

    @abstractmethod
    def value_of(self, state: Any) -> float:
        """The value of a settled state. Raises UndefinedMetricError if it has none."""

    def value(self, rows: RowView) -> float:
        """The value of one or more rows. NaN or UndefinedMetricError says that they have none."""
        batch = rows.batch if self.needs_groups else replace(rows.batch, ids=None)
        return self.value_of(self.empty_state().added(batch).settled())

    @property
    def has_influence(self) -> bool:
        """Whether an `influence` goes with `value`. An inherited one does not serve a new value."""
        return goes_with_value(self, "influence")

    def measure(self, rows: RowView) -> float:
        """`value` of any rows, as a float. Raises UndefinedMetricError rather than give NaN."""
        if not len(rows):
            raise UndefinedMetricError("the metric is undefined: there are no rows")
        return defined(self.value(rows))

    @property
    def state_key(self) -> Hashable:
        """Metrics with equal keys can read one state."""
        return type(self), self.specification

    def exact(self) -> "Metric":
        """The metric that this one stands in for, where it keeps less than the rows."""
        return self.fresh()

    def describe_as(self, inner: "Metric") -> None:
        """Take on the description of a metric that this one wraps."""
        for name in _DESCRIPTION:
            setattr(self, name, getattr(inner, name))

    def check_rows(self, batch: Batch, name: str = "y_score") -> None:
        if self.score_scale == "probability":
            cure = f"{self.title} needs probabilities, so for logits "
            cure += (
                "set from_logits=True" if "from_logits" in self.settings else "apply the sigmoid"
            )
            used = batch.scores if batch.known is None else np.where(batch.known, batch.scores, 0)
            require_within(used, 0, 1, name, cure)

    def update(
        self, y_true: Any, y_score: Any, group_id: Any = None, *, sample_weight: Any = None
    ) -> Self:
        """Add a batch of rows, and return this metric.

        Parameters
        ----------
        y_true : array-like of shape (n,)
            Booleans, 0/1 or -1/1, or any two values of which one is `pos_label`. Some metrics take
            grades, or any numbers.
        y_score : array-like of shape (n,)
            Higher means more likely positive. Any real scale, unless `score_scale` names one.
        group_id : array-like of shape (n,), or a list of them
            Each row's group. For grouped metrics only.
        sample_weight : array-like of shape (n,), optional
            Finite weights of zero or more. Rows given none weigh 1.
        """
        return self.add(self.read(y_true, y_score, group_id, sample_weight))

    def compute(self, *, strict: bool = False) -> float:
        """The value over all rows so far.

        If there is none (no rows, one class, no usable group), warns and returns NaN, or with
        `strict` raises UndefinedMetricError.
        """
        try:
            return defined(self.value_of(self.state))
        except UndefinedMetricError as error:
            if strict:
                raise
            return undefined(error)

    def bind(
        self, y_true: Any, *, group_id: Any = None, sample_weight: Any = None
    ) -> Callable[[Any], float]:
        """Check and arrange labels, ids and weights once, to score many prediction vectors.

        Only this metric's settings are used, not its rows. The returned function takes
        `y_score`, and raises UndefinedMetricError where `compute` would give NaN.

        Examples
        --------
        >>> from aucplug import GAUC
        >>> score = GAUC().bind([1, 0, 1, 0], group_id=["a", "a", "b", "b"])
        >>> score([0.9, 0.1, 0.8, 0.7]), score([0.9, 0.1, 0.2, 0.7])
        (1.0, 0.5)
        """
        self.check_groups(group_id)
        metric, targets = self.fresh(), self.read_targets(y_true, group_id, sample_weight).copy()
        common: dict[Hashable, Any] = {}
        return lambda y_score: metric.measure(RowView(metric.scored(targets, y_score), common))

    @property
    def title(self) -> str:
        return type(self).__name__

    @cached_property
    def name(self) -> str:
        """A name for logs, such as ``auc_grouped_uniform``, that tells settings apart."""
        base = self.base_name or re.sub(r"(?<=[a-z])(?=[A-Z])", "_", type(self).__name__).lower()
        return log_name(base, self.changed_settings())


def goes_with_value(metric: Metric, name: str) -> bool:
    """Whether the member of this name was declared with the metric's `value`, or after it."""
    owners = map(vars, [metric, *type(metric).mro()])
    return name in next(own for own in owners if name in own or "value" in own)


def log_name(base: str, settings: dict[str, Any]) -> str:
    parts = [
        value.name
        if isinstance(value, Metric)
        else str(value)
        if value is not True or name == "pos_label"
        else name
        for name, value in settings.items()
    ]
    return re.sub(r"[^\w.]+", "_", "_".join([base, *parts])).rstrip("_")


def defined(value: Any) -> float:
    if math.isnan(value):
        raise UndefinedMetricError("the metric is undefined: its formula gives NaN for these rows")
    return float(value)


def settings_of(metric: Any, name: str = "metric") -> Metric:
    """A checked argument that is a metric, without its rows."""
    if not isinstance(metric, Metric):
        raise InputError(f"{name} is {metric!r}; pass a metric, such as AUC()")
    return metric.fresh()


class RowMetric(Metric):
    """A metric that keeps every row. A subclass gives only `value`.

    It may also give `influence(rows)`: the value, and for each row its weight times the value's
    slope in that weight. Intervals then need no bootstrap.

    Attributes
    ----------
    over_scores : {"sum", "max"} or None
        Set where the value is a sum, or a maximum, over distinct scores of terms that depend only
        on the class weights below, at and above each. Clusters then compute it range by range.
    counts_pairs : bool
        Whether the value is the share of pairs in order, which clusters count in exact integers.

    Examples
    --------
    >>> class TopScore(RowMetric):
    ...     def value(self, rows):
    ...         return rows.scores[rows.positive].max()
    >>> metric = TopScore().update([1, 0], [0.5, 0.7])
    >>> metric.name, metric.compute()
    ('top_score', 0.5)
    """

    over_scores: Literal["sum", "max"] | None = None
    counts_pairs = False

    @abstractmethod
    def value(self, rows: RowView) -> float:
        """The value of one or more rows. NaN or UndefinedMetricError says that they have none."""

    def empty_state(self) -> Rows:
        return Rows(self.needs_groups)

    def value_of(self, state: Rows) -> float:
        return self.measure(RowView(state.batch()))

    def table(self) -> ScoreTable:
        """The weight of each class at each score, from which every curve is drawn."""
        return ScoreTable.of(self.state.batch())
