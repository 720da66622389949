"""The base of metrics that are a formula of sums over the rows."""

from abc import abstractmethod
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from aucplug.errors import InputError, UndefinedMetricError
from aucplug.inputs.batch import Batch
from aucplug.kernels.jit import Array
from aucplug.kernels.threads import run, spans, thread_count
from aucplug.metrics.base import Metric, defined
from aucplug.state.sums import Sums
from aucplug.views.rows import RowView

# The terms of so many rows stay in the processor's cache.
_CHUNK_ROWS = 1 << 16


class SumMetric(Metric):
    """A metric in fixed memory. A subclass gives `terms` and, unless it is a mean, `from_sums`.

    Examples
    --------
    >>> class Brier(SumMetric):
    ...     higher_is_better, value_range, score_scale = False, (0, 1), "probability"
    ...     def terms(self, rows):
    ...         return [(rows.scores - rows.labels) ** 2]
    >>> Brier().update([1, 0], [0.5, 0.0]).compute()
    0.125
    """

    @abstractmethod
    def terms(self, rows: RowView) -> Sequence[Array]:
        """One or more arrays with a number for each row. Weights are applied afterwards."""

    def from_sums(self, weight: float, *sums: float) -> float:
        """The value, from the rows' total weight and the weighted sum of each term."""
        return sums[0] / weight

    def checked_terms(self, batch: Batch) -> list[Array]:
        terms = [*map(np.asarray, self.terms(RowView(batch)))]
        if any(term.shape != (len(batch),) for term in terms):
            raise InputError(f"{self.title}.terms must give a list of arrays of shape (n,)")
        return terms

    def sums_of(self, batch: Batch) -> Array:
        """The total weight, and the weighted sum of each term."""

        def of_chunk(span: slice) -> list[Any]:
            rows = batch.part(span)
            weights, terms = rows.weights, self.checked_terms(rows)
            if weights is not None:
                return [weights.sum(), *((term * weights).sum() for term in terms)]
            return [len(rows), *map(_total, terms)]

        chunks = spans(len(batch), len(batch) // _CHUNK_ROWS + 1)
        return np.array(run(of_chunk, chunks, thread_count(len(batch))), np.float64).sum(axis=0)

    def value_of_sums(self, sums: Array) -> float:
        """`from_sums`, raising UndefinedMetricError where there is no value."""
        if not len(sums) or not sums[0]:
            cause = "there are no rows" + " with any weight" * bool(len(sums))
            raise UndefinedMetricError(f"the metric is undefined: {cause}")
        with np.errstate(divide="ignore", invalid="ignore"):
            return defined(self.from_sums(*sums))

    def empty_state(self) -> Sums:
        return Sums(self.sums_of)

    def value_of(self, state: Sums) -> float:
        return self.value_of_sums(state.totals)

    def value(self, rows: RowView) -> float:
        known: dict[Hashable, Array] = rows.shared(_sums_by_key)
        if self.state_key not in known:
            known[self.state_key] = self.sums_of(rows.batch)
        return self.value_of_sums(known[self.state_key])


def _total(term: Array) -> Any:
    return np.count_nonzero(term) if term.dtype == np.bool_ else term.sum(dtype=np.float64)


def _sums_by_key(rows: RowView) -> dict[Hashable, Array]:
    return {}
