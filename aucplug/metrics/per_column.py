"""Any metric over scores of shape (n, k): multi-task, multi-label or multi-class."""

import re
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from aucplug.errors import InputError, UndefinedMetricError, undefined
from aucplug.inputs.batch import Batch
from aucplug.inputs.containers import as_column
from aucplug.inputs.labels import Label, canonical, same_negative, stored_negative
from aucplug.kernels.jit import Array
from aucplug.metrics.base import Metric
from aucplug.metrics.column_batch import check_column_targets, each_column
from aucplug.table import Table


def _check_classes(classes: Any) -> list[Label]:
    labels = [*map(canonical, as_column(classes, "classes").tolist())]
    plain = all(isinstance(label, Label) and label == label for label in labels)
    if not plain or not 2 <= len(labels) == len(set(labels)):
        raise InputError(f"classes is {classes!r}; pass two or more distinct numbers or strings")
    return labels


def _positive_weights(batch: Batch) -> Array:
    weights = batch.weights
    return np.array(
        [np.count_nonzero(c) if weights is None else weights[c].sum() for c in batch.positive.T],
        np.float64,
    )


class PerColumn(Metric):
    """One metric for each column of scores, averaged: scikit-learn's one-vs-rest.

    `y_score` has shape (n, k). `y_true` holds binary labels of the same shape, or one class label
    for each row. All columns share `group_id` and `sample_weight`.

    Parameters
    ----------
    metric : Metric
        What to compute for each column. Only its settings are used, not its rows.
    average : {"macro", "weighted"}
        Columns count equally, or by the weight of their positives. The average is undefined if
        a column that counts is.
    classes : list, optional
        The class label of each column. By default 0 to k - 1.

    Examples
    --------
    >>> from aucplug import AUC
    >>> scores = [[0.7, 0.2, 0.1], [0.3, 0.3, 0.4], [0.1, 0.4, 0.5]]
    >>> PerColumn(AUC()).update([0, 1, 2], scores).per_column()["value"].tolist()
    [1.0, 0.5, 1.0]
    """

    multi_column = True

    def __init__(self, metric: Metric, average: str = "macro", classes: Any = None) -> None:
        if not isinstance(metric, Metric) or metric.multi_column:
            raise InputError(f"metric is {metric!r}; pass a metric of one column, such as AUC()")
        if not isinstance(average, str) or average not in ("macro", "weighted"):
            raise InputError(
                f"average is {average!r}; choose macro or weighted, or call per_column()"
            )
        self.metric, self.average = metric.fresh(), average
        self.classes = None if classes is None else _check_classes(classes)
        self.needs_groups = metric.needs_groups
        super().__init__(pos_label=metric.pos_label)

    @property
    def name(self) -> str:
        """A name for logs, such as ``auc_exact_macro``."""
        parts = [self.metric.name, self.average, *map(str, self.classes or ())]
        return re.sub(r"[^\w.]+", "_", "_".join(parts))

    def _clear(self) -> None:
        self._columns: list[Metric] = []
        self._positives = np.empty(0)
        self._negative_label: Label | None = None

    def _check_targets(self, y_true: Any, group_id: Any, sample_weight: Any) -> Batch:
        if (group_id is None) == self.needs_groups:
            self.metric._check_targets(y_true, group_id, sample_weight)  # raises, with the cure
        return check_column_targets(y_true, group_id, sample_weight, self.pos_label, self.classes)

    def _take_in(
        self, positives: Array, label: Label | None, feed: Callable[[int, Metric], Any]
    ) -> None:
        """Refuse all that could fail in one column but not another, then `feed` each column."""
        if not len(positives):
            return
        if self._columns and len(positives) != len(self._columns):
            raise InputError(
                f"y_score has {len(positives)} columns, but earlier rows had "
                f"{len(self._columns)}; keep the same columns throughout"
            )
        columns = self._columns or [self.metric.fresh() for _ in positives]
        for index, column in enumerate(columns):
            feed(index, column)
        self._positives = positives + (self._positives if self._columns else 0)
        self._columns, self._negative_label = columns, label

    def _add(self, batch: Batch) -> None:
        no_negatives = np.logical_and.reduce(batch.positive, axis=1)
        label = same_negative(self._negative_label, batch.negative_label, no_negatives)
        parts = list(each_column(batch))
        self._take_in(_positive_weights(batch), label, lambda i, column: column._add(parts[i]))

    def _absorb(self, other: Self) -> None:
        label = same_negative(self._negative_label, other._negative_label, None)
        self._take_in(other._positives, label, lambda i, column: column._absorb(other._columns[i]))

    def _label(self, index: int) -> Label:
        return index if self.classes is None else self.classes[index]

    def _in_column(self, index: int, value_of: Callable[[int], float]) -> float:
        try:
            return value_of(index)
        except UndefinedMetricError as error:
            raise UndefinedMetricError(f"in column {self._label(index)!r}, {error}") from None

    def _mean(self, positives: Array, value_of: Callable[[int], float]) -> float:
        if not len(positives):
            raise UndefinedMetricError("the metric is undefined: there are no rows")
        weighted = self.average == "weighted" and positives.any()
        weights = positives / positives.max() if weighted else np.ones(len(positives))
        counted = np.flatnonzero(weights)
        values = [self._in_column(index, value_of) for index in counted.tolist()]
        return float(np.average(values, weights=weights[counted]))

    def _column_value(self, index: int) -> float:
        return self._columns[index].compute(strict=True)

    def _value(self) -> float:
        return self._mean(self._positives, self._column_value)

    def per_column(self) -> Table:
        """One row per column: its number or class, its value, and the weight of its positives."""
        with self._lock:
            values = np.empty(len(self._columns))
            for index in range(len(values)):
                try:
                    values[index] = self._in_column(index, self._column_value)
                except UndefinedMetricError as error:
                    values[index] = undefined(error)
            labels = np.array([self._label(index) for index in range(len(values))])
            return Table(column=labels, value=values, positives=self._positives.copy())

    def _prepare(self, targets: Batch) -> Callable[[Batch], float]:
        # Class numbers become columns only once the scores tell how many there are.
        prepared: dict[int, tuple[Array, Sequence[Callable[[Batch], float]]]] = {}

        def evaluate(batch: Batch) -> float:
            parts = list(each_column(batch))
            if len(parts) not in prepared:
                prepared[len(parts)] = _positive_weights(batch), [*map(self.metric._prepare, parts)]
            positives, scorers = prepared[len(parts)]
            return self._mean(positives, lambda index: scorers[index](parts[index]))

        return evaluate

    def _describe(self) -> str:
        if not self._columns:
            return "0 rows"
        return f"{len(self._columns):,} columns of {self._columns[0]._describe()}"

    def _state(self) -> dict[str, Any]:
        return {
            "columns": [column._snapshot() for column in self._columns],
            "positives": self._positives,
            "negative_label": self._negative_label,
        }

    def _restore(self, state: dict[str, Any]) -> None:
        positives = np.array(state["positives"], np.float64)
        if (
            positives.shape != (len(state["columns"]),)
            or not (np.isfinite(positives) & (positives >= 0)).all()
            or len(positives) not in (0, len(self.classes or positives))
        ):
            raise ValueError("the columns are inconsistent")
        self._take_in(
            positives, stored_negative(state), lambda i, c: c._restore(state["columns"][i])
        )
