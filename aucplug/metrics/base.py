"""What every metric is, and the base of those that keep their rows."""

import re
import threading
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, Literal, Self

from aucplug.errors import InputError, UndefinedMetricError, undefined
from aucplug.inputs.batch import Batch, check_targets
from aucplug.inputs.labels import Label, canonical, check_pos_label
from aucplug.inputs.rows import Rows
from aucplug.metrics.score_table import ScoreTable
from aucplug.storage import Stored, setting_defaults


class Metric(Stored):
    """One number, higher being better, over all the rows that it has been given.

    Every metric keeps these laws:

    - Any split of the rows into batches, any order and any tree of merges give the same value.
    - A call that raises leaves the state as it was.
    - No memory is shared with an input or with another metric.
    - `compute` changes nothing, and may be called between updates.
    - Threads may share one metric.

    Attributes
    ----------
    needs_groups : bool
        Whether `group_id` is required. If not, it is refused.
    multi_column : bool
        Whether scores have shape ``(n, k)``.
    """

    needs_groups = False
    multi_column = False
    _base_name = "metric"

    def __init__(self, *, pos_label: Label | None = None) -> None:
        self.pos_label = check_pos_label(pos_label)
        self._lock = threading.RLock()
        self._clear()

    @abstractmethod
    def _clear(self) -> None:
        """Set the state to that of no rows."""

    @abstractmethod
    def _add(self, batch: Batch) -> None:
        """Take in checked rows, copying what is kept; or raise with nothing changed."""

    @abstractmethod
    def _absorb(self, other: Self) -> None:
        """Take in the state of a metric with equal settings; or raise with nothing changed."""

    @abstractmethod
    def _value(self) -> float:
        """The metric's value. Raises UndefinedMetricError if it has none."""

    @abstractmethod
    def _describe(self) -> str:
        """A few words on how much the state holds."""

    def _check_targets(self, y_true: Any, group_id: Any, sample_weight: Any) -> Batch:
        if (group_id is None) == self.needs_groups:
            kind = type(self).__name__
            raise InputError(
                f"{kind} needs group_id; pass the user or query of each row"
                if self.needs_groups
                else f"{kind} takes no group_id; use GAUC for the AUC within groups"
            )
        return check_targets(y_true, group_id, sample_weight, self.pos_label)

    def update(
        self, y_true: Any, y_score: Any, group_id: Any = None, *, sample_weight: Any = None
    ) -> Self:
        """Add a batch of rows, and return this metric.

        Parameters
        ----------
        y_true : array-like of shape (n,)
            Booleans, 0/1 or -1/1, or any two values of which one is `pos_label`.
        y_score : array-like of shape (n,)
            Scores on any real scale; higher means more likely positive.
        group_id : array-like of shape (n,), or a list of them
            Each row's group. For grouped metrics only.
        sample_weight : array-like of shape (n,), optional
            Finite weights of zero or more. Rows given none weigh 1.
        """
        batch = self._check_targets(y_true, group_id, sample_weight).with_scores(y_score)
        with self._lock:
            self._add(batch)
        return self

    def merge(self, other: Self) -> Self:
        """Add the rows of `other`, which is left as it is, and return this metric."""
        if not isinstance(other, Metric) or self.specification != other.specification:
            theirs = other.specification if isinstance(other, Metric) else type(other).__name__
            raise InputError(
                f"cannot merge {theirs} into {self.specification}; "
                "the class and all settings must be the same"
            )
        first, second = sorted((self, other), key=id)  # one order of locking, so no deadlock
        with first._lock, second._lock:
            self._absorb(other)
        return self

    def compute(self, *, strict: bool = False) -> float:
        """The value over all rows so far.

        If there is none (no rows, one class, no usable group), warns and returns NaN, or with
        `strict` raises UndefinedMetricError.
        """
        try:
            with self._lock:
                return self._value()
        except UndefinedMetricError as error:
            if strict:
                raise
            return undefined(error)

    def reset(self) -> Self:
        """Forget all rows, and return this metric."""
        with self._lock:
            self._clear()
        return self

    def fresh(self, **changes: Any) -> Self:
        """A metric with these settings, apart from any `changes`, and no rows."""
        return type(self)(**self.settings | changes)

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
        targets = self._check_targets(y_true, group_id, sample_weight).copy()
        evaluate = self.fresh()._prepare(targets)
        return lambda y_score: evaluate(targets.with_scores(y_score))

    def _prepare(self, targets: Batch) -> Callable[[Batch], float]:
        """A function that gives the value of `targets` under any scores."""

        def evaluate(batch: Batch) -> float:
            metric = self.fresh()
            metric._add(batch)
            return metric._value()

        return evaluate

    def _changed_settings(self) -> dict[str, Any]:
        defaults = setting_defaults(type(self))
        return {name: value for name, value in self.settings.items() if value != defaults[name]}

    @property
    def name(self) -> str:
        """A name for logs, such as ``auc_grouped_uniform``, that tells settings apart."""
        parts = [
            value.name if isinstance(value, Metric) else str(value)
            for value in self._changed_settings().values()
        ]
        return re.sub(r"[^\w.]+", "_", "_".join([self._base_name, *parts])).rstrip("_")

    @property
    def specification(self) -> str:
        """The class and its settings, as code. Metrics merge when these are equal."""

        def shown(name: str, value: Any) -> str:
            value = canonical(value) if name == "pos_label" else value
            return f"{name}={value.specification if isinstance(value, Metric) else repr(value)}"

        arguments = ", ".join(shown(*item) for item in self._changed_settings().items())
        return f"{type(self).__name__}({arguments})"

    def __repr__(self) -> str:
        with self._lock:
            return f"<{self.specification}: {self._describe()}>"

    def _snapshot(self) -> dict[str, Any]:
        with self._lock:
            return self._state()


class RowMetric(Metric):
    """A metric that keeps every row. A subclass gives only `_score`."""

    # Set where the value is a sum, or a maximum, over distinct scores of terms that depend only on
    # the class weights below, at and above each. Clusters can then compute it range by range.
    _over_scores: Literal["sum", "max"] | None = None

    @abstractmethod
    def _score(self, batch: Batch) -> float:
        """The value of these rows. Raises UndefinedMetricError if they have none."""

    def _clear(self) -> None:
        self._rows = Rows()

    def _add(self, batch: Batch) -> None:
        self._rows.add(batch)

    def _absorb(self, other: Self) -> None:
        self._rows.add(other._rows.batch(), merging=True)

    def _value(self) -> float:
        return self._score(self._rows.batch())

    def _prepare(self, targets: Batch) -> Callable[[Batch], float]:
        return self._score

    def _describe(self) -> str:
        return f"{len(self._rows):,} rows"

    def _state(self) -> dict[str, Any]:
        return self._rows.batch().to_state()

    def _restore(self, state: dict[str, Any]) -> None:
        batch = Batch.from_state(state)
        if len(batch) and (batch.ids is None) == self.needs_groups:
            raise ValueError("the rows do not suit this metric")
        self._rows.add(batch)

    def table(self) -> ScoreTable:
        """The weight of each class at each score, from which every curve is drawn."""
        with self._lock:
            return ScoreTable.of(self._rows.batch())
