"""AUC of a uniform sample of a stream."""

import math
from typing import Any

import numpy as np

from aucplug.errors import UndefinedMetricError, undefined
from aucplug.inputs.labels import Label
from aucplug.inputs.settings import check_count
from aucplug.metrics.auc import AUC, exact_auc
from aucplug.metrics.base import Metric
from aucplug.state.buffered import Buffered
from aucplug.state.sample import Sample
from aucplug.statistics.sampling import estimate_of
from aucplug.views.score_table import ScoreTable


class ReservoirAUC(Metric):
    """The AUC of a uniform sample of all rows so far, in fixed memory.

    Every row is equally likely to be kept, and keeps its weight. Merging gives a uniform sample of
    both streams together, whatever their lengths and seeds. The same rows in the same order give
    the same sample at any batch size; another order or tree of merges gives another sample.

    Parameters
    ----------
    size : int
        The most rows to keep, at 24 bytes each. Until the stream is longer the value is exact.
    seed : int
        Fixes the sample.
    pos_label : number or str, optional
        The label of the positive class.

    Examples
    --------
    >>> metric = ReservoirAUC(1000, seed=7).update([1, 1, 0, 0] * 5000, [9, 6, 7, 4] * 5000)
    >>> abs(metric.compute() - 0.75) < 3 * metric.stderr()
    True
    """

    base_name, title, value_range, chance = "auc_reservoir", "AUC", (0, 1), 0.5

    def __init__(
        self, size: int = 100_000, seed: int = 0, *, pos_label: Label | None = None
    ) -> None:
        self.size, self.seed = check_count("size", size, 2), check_count("seed", seed, 0)
        super().__init__(pos_label=pos_label)

    def changed_settings(self) -> dict[str, Any]:
        # The seed is no part of what is measured, so reservoirs of any seeds merge.
        return {key: value for key, value in super().changed_settings().items() if key != "seed"}

    def exact(self) -> Metric:
        return AUC(pos_label=self.pos_label)

    def empty_state(self) -> Buffered[Sample]:
        random = np.random.SeedSequence(self.seed).generate_state(1, np.uint64).item()
        return Buffered(Sample(self.size, random))

    def value_of(self, state: Buffered[Sample]) -> float:
        try:
            return exact_auc(state.summary.batch())
        except UndefinedMetricError as error:
            if (seen := state.summary.rows) <= self.size:
                raise
            raise UndefinedMetricError(
                f"{error}, in a sample of {self.size:,} rows from {seen:,}; raise size"
            ) from None

    def stderr(self) -> float:
        """The standard error of `compute` as an estimate of the exact AUC of all rows seen.

        It is zero while every row is kept.
        """
        state = self.state
        try:
            self.value_of(state)
        except UndefinedMetricError as error:
            return undefined(error)
        left_out = 1 - self.size / state.summary.rows
        if left_out <= 0:
            return 0.0
        return estimate_of(self.exact(), state.summary.batch()).stderr * math.sqrt(left_out)

    def table(self) -> ScoreTable:
        """The weight of each class at each score of the sample, from which curves are drawn."""
        return ScoreTable.of(self.state.summary.batch())
