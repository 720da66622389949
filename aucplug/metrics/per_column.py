"""Any metric over scores of shape (n, k): multi-task, multi-label or multi-class."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from aucplug.errors import InputError, UndefinedMetricError, undefined
from aucplug.inputs.batch import Batch
from aucplug.inputs.columns import ColumnReader, Names
from aucplug.inputs.containers import as_column
from aucplug.inputs.labels import Label, canonical, check_ignore_label
from aucplug.inputs.settings import check_flag
from aucplug.metrics.base import Metric, defined, log_name
from aucplug.state.columns import Columns, positive_weight
from aucplug.table import Table
from aucplug.views.rows import RowView


def _check_classes(classes: Any) -> list[Label]:
    labels = [*map(canonical, as_column(classes, "classes").tolist())]
    plain = all(isinstance(label, Label) and label == label for label in labels)
    if not plain or not 2 <= len(labels) == len(set(labels)):
        raise InputError(f"classes is {classes!r}; pass two or more distinct numbers or strings")
    return labels


class PerColumn(Metric):
    """One metric for each column of scores, averaged: scikit-learn's one-vs-rest.

    `y_score` has shape (n, k). `y_true` holds labels of the same shape, or one class label for each
    row, and then the scores are the classes' probabilities. `sample_weight` has shape (n,) or
    (n, k). The columns of frames are matched by name where they have the same names.

    Parameters
    ----------
    metric : Metric
        What to compute for each column. Only its settings are used, not its rows.
    average : {"macro", "weighted"}
        Columns count equally, or by the weight of their positives.
    classes : list, optional
        The class label of each column. By default 0 to k - 1.
    from_logits : bool
        Whether the scores are a softmax's logits, for one class label a row.
    ignore_label : number or str, optional
        A label, such as -1 or NaN, that marks a cell as having none.
    skip_undefined : bool
        Leave a column with no value out of the average, which is otherwise undefined too.

    Examples
    --------
    >>> from aucplug import AUC
    >>> scores = [[0.7, 0.2, 0.1], [0.3, 0.3, 0.4], [0.1, 0.4, 0.5]]
    >>> PerColumn(AUC()).update([0, 1, 2], scores).per_column()["value"].tolist()
    [1.0, 0.5, 1.0]
    """

    format_version = 2

    def __init__(
        self,
        metric: Metric,
        average: str = "macro",
        classes: Any = None,
        *,
        from_logits: bool = False,
        ignore_label: Label | None = None,
        skip_undefined: bool = False,
    ) -> None:
        if not isinstance(metric, Metric) or metric.multi_column:
            raise InputError(f"metric is {metric!r}; pass a metric of one column, such as AUC()")
        if not isinstance(average, str) or average not in ("macro", "weighted"):
            raise InputError(
                f"average is {average!r}; choose macro or weighted, or call per_column()"
            )
        self.metric, self.average = metric.fresh(), average
        self.classes = None if classes is None else _check_classes(classes)
        self.from_logits = check_flag("from_logits", from_logits)
        self.ignore_label = check_ignore_label(ignore_label, metric.pos_label)
        self.skip_undefined = check_flag("skip_undefined", skip_undefined)
        if from_logits and metric.score_scale == "logit":
            raise InputError(
                f"from_logits turns the scores into probabilities, so take it off {metric.title}"
            )
        self.describe_as(metric)
        self.multi_column, self.score_scale = True, "logit" if from_logits else metric.score_scale
        self.reader = ColumnReader(
            metric.pos_label,
            metric.label_kind,
            self.ignore_label,
            None if self.classes is None else tuple(self.classes),
            takes_classes=True,
            from_logits=self.from_logits,
        )
        super().__init__(pos_label=metric.pos_label)

    @cached_property
    def name(self) -> str:
        """A name for logs, such as ``auc_exact_macro``."""
        changed = self.changed_settings().items()
        rest = {
            name: value for name, value in changed if name not in ("metric", "average", "classes")
        }
        return log_name(
            "_".join([self.metric.name, self.average, *map(str, self.classes or ())]), rest
        )

    @property
    def title(self) -> str:
        return f"{self.metric.title}, {self.average} average"

    def exact(self) -> Metric:
        return self.fresh(metric=self.metric.exact())

    def empty_state(self) -> Columns:
        return Columns(self.metric.empty_state())

    def check_groups(self, group_id: Any) -> None:
        self.metric.check_groups(group_id)

    def read_targets(self, y_true: Any, group_id: Any, sample_weight: Any) -> Batch:
        return self.reader.targets(y_true, group_id, sample_weight)

    def read_scores(self, targets: Batch, y_score: Any, name: str = "y_score") -> Batch:
        if targets.positive.ndim == 1 and len(targets) and self.metric.score_scale == "logit":
            raise InputError(
                f"{self.metric.specification} takes each score as the logit of a task of its own, "
                "but y_true has one class a row; move from_logits=True to PerColumn"
            )
        return self.reader.scored(targets, y_score, name)

    def check_rows(self, batch: Batch, name: str = "y_score") -> None:
        self.metric.check_rows(batch, name)

    def _labels(self, count: int, names: Names | None) -> Sequence[Any]:
        return self.classes or names or range(count)

    def _in_column(self, label: Any, index: int, value_of: Callable[[int], float]) -> float:
        try:
            return defined(value_of(index))
        except UndefinedMetricError as error:
            raise UndefinedMetricError(f"in column {label!r}, {error}") from None

    def mean(
        self, positives: Any, value_of: Callable[[int], float], names: Names | None = None
    ) -> float:
        """The average of each column's value, given the weight of each one's positives."""
        if not len(positives):
            raise UndefinedMetricError("the metric is undefined: there are no rows")
        positives, labels = np.asarray(positives), self._labels(len(positives), names)
        weighted = self.average == "weighted" and positives.any()
        weights = positives / positives.max() if weighted else np.ones(len(positives))
        counted, values = np.flatnonzero(weights).tolist(), {}
        for index in counted:
            try:
                values[index] = self._in_column(labels[index], index, value_of)
            except UndefinedMetricError:
                if not self.skip_undefined or (index == counted[-1] and not values):
                    raise
        return float(np.average([*values.values()], weights=weights[[*values]]))

    def value_of(self, state: Columns) -> float:
        return self.mean(
            state.positives, lambda i: self.metric.value_of(state.states[i]), state.names
        )

    def value(self, rows: RowView) -> float:
        columns = rows.shared(RowView.columns)
        positives = [positive_weight(column.batch) for column in columns]
        return self.mean(positives, lambda i: self.metric.measure(columns[i]), rows.batch.names)

    def per_column(self) -> Table:
        """One row per column: its name, class or number, its value, and its positives' weight."""
        state = self.state
        labels = self._labels(len(state.states), state.names)[: len(state.states)]
        values = np.empty(len(labels))
        for index, label in enumerate(labels):
            try:
                values[index] = self._in_column(
                    label, index, lambda i: self.metric.value_of(state.states[i])
                )
            except UndefinedMetricError as error:
                values[index] = undefined(error)
        return Table(column=np.array(labels), value=values, positives=state.positives.copy())

    def restore(self, stored: dict[str, Any]) -> None:
        if self.classes and len(stored["columns"]) not in (0, len(self.classes)):
            raise ValueError("the columns are inconsistent")
        super().restore(stored)
