"""The forms that a stream's rows take: which of them can be joined, and how they are stored."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from aucplug.inputs.batch import Batch
from aucplug.metrics.base import Metric

_NO_TOP_BIT = np.zeros(1, np.uint64)


class Forms:
    """A few rows of each form that a stream has had: its labels, columns and kinds of id.

    A window keeps its rows apart until `compute`, when an error would come too late. So the first
    batch of each form is tried on a metric that holds the rows kept here.
    """

    def __init__(self, metric: Metric) -> None:
        self._metric = metric
        self.examples: dict[Hashable, Batch] = {}

    def admit(self, batch: Batch) -> None:
        """Note the form of `batch`, or raise the metric's own error with nothing changed."""
        shape, rows = batch.scores.shape, [0]
        if not shape[0]:
            return
        form: tuple[Any, ...] = batch.negative_label, shape[1:]
        for column in () if batch.ids is None else batch.ids.columns:
            # Signed and unsigned ids join only while one side leaves the top bit clear.
            bits = column.values.view(np.uint64) if column.words is None else _NO_TOP_BIT
            rows.append(int(bits.argmax()))
            form += column.kind, int(bits[rows[-1]]) >> 63
        if form not in self.examples:
            trial = self._metric.fresh()
            for part in (*self.examples.values(), batch):
                trial._add(part)
            self.examples[form] = batch[np.array(rows)].copy()

    def joined(self, batches: Iterable[Batch]) -> "Forms":
        """A new record of these forms and those of `batches`."""
        forms = Forms(self._metric)
        forms.examples = self.examples.copy()
        for batch in batches:
            forms.admit(batch)
        return forms


def rows_to_state(batch: Batch) -> list[dict[str, Any]]:
    """Plain arrays for each column of scores; the first carries the weights and ids."""
    positive, scores = (np.atleast_2d(values.T) for values in (batch.positive, batch.scores))
    first = replace(batch, positive=positive[0], scores=scores[0])
    return [part.to_state() for part in (first, *map(Batch, positive[1:], scores[1:]))]


def rows_from_state(state: list[dict[str, Any]], metric: Metric) -> Batch:
    """The reverse of `rows_to_state`, for rows that `metric` is to take."""
    parts = [*map(Batch.from_state, state)]
    if (parts[0].ids is None) == metric.needs_groups or (len(parts) > 1) != metric.multi_column:
        raise ValueError("the rows do not suit this metric")
    if len(parts) == 1:
        return parts[0]
    return replace(
        parts[0],
        positive=np.column_stack([part.positive for part in parts]),
        scores=np.column_stack([part.scores for part in parts]),
    )
