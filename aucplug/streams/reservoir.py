"""AUC of a uniform sample of a stream."""

import math
from typing import Any, Self

import numpy as np

from aucplug.errors import UndefinedMetricError, undefined
from aucplug.inputs.batch import Batch
from aucplug.inputs.labels import Label, same_negative
from aucplug.kernels.jit import Array, at, kernel
from aucplug.metrics.auc import exact_auc
from aucplug.metrics.base import Metric
from aucplug.metrics.score_table import ScoreTable
from aucplug.statistics.estimates import auc_estimate
from aucplug.streams.settings import check_count

_NO_WEIGHTS = np.empty(0)


@kernel
def _offer(
    positive: Array, scores: Array, weights: Array, kept: Array, seen: int, random: Array
) -> None:
    """Vitter's algorithm R: the stream's n-th row takes a random place with chance size / n."""
    state = random[0]
    for row in range(len(scores)):
        # The rows stir the generator, so that streams with one seed do not keep the same
        # positions. A congruential step, then SplitMix64's finaliser.
        stir = np.float64(scores[row]).view(np.uint64) << at(2) | at(2 * positive[row] + 1)
        state = state * at(6364136223846793005) + stir
        bits = (state ^ state >> at(30)) * at(0xBF58476D1CE4E5B9)
        bits = (bits ^ bits >> at(27)) * at(0x94D049BB133111EB)
        place = seen + row
        if place >= len(kept):
            place = int(np.int64(bits >> at(11)) * 2.0**-53 * (place + 1))
        if place < len(kept):
            kept[place, 0] = positive[row]
            kept[place, 1] = scores[row]
            kept[place, 2] = weights[row] if len(weights) else 1.0
    random[0] = state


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

    _base_name = "auc_reservoir"

    def __init__(
        self, size: int = 100_000, seed: int = 0, *, pos_label: Label | None = None
    ) -> None:
        self.size, self.seed = check_count("size", size, 2), check_count("seed", seed, 0)
        super().__init__(pos_label=pos_label)

    def _changed_settings(self) -> dict[str, Any]:
        # The seed is no part of what is measured, so reservoirs of any seeds merge.
        return {key: value for key, value in super()._changed_settings().items() if key != "seed"}

    def _clear(self) -> None:
        self._kept = np.empty((0, 3))  # label, score and weight
        self._seen = 0
        self._random = np.random.SeedSequence(self.seed).generate_state(1, np.uint64)
        self._negative_label: Label | None = None

    def _add(self, batch: Batch) -> None:
        label = same_negative(self._negative_label, batch.negative_label, batch.positive)
        seen = self._seen + len(batch)
        if len(self._kept) < min(seen, self.size):
            grown = np.empty((min(max(seen, 2 * self._seen), self.size), 3))
            grown[: self._seen] = self._kept[: self._seen]
            self._kept = grown
        weights = _NO_WEIGHTS if batch.weights is None else batch.weights
        _offer(batch.positive, batch.scores, weights, self._kept, self._seen, self._random)
        self._seen, self._negative_label = seen, label

    def _absorb(self, other: Self) -> None:
        self._negative_label = same_negative(self._negative_label, other._negative_label, None)
        if not other._seen:
            return
        ours, theirs = self._kept[: self._seen], other._kept[: other._seen]
        seen = self._seen + other._seen
        rng = np.random.default_rng([*self._random, *other._random, self._seen, other._seen])
        if self._seen and seen > self.size:
            # Draw places in the joint stream; each side supplies as many rows as fall in it.
            places = rng.choice(seen, self.size, replace=False, shuffle=False)
            share = np.count_nonzero(places < self._seen)
            ours = rng.choice(ours, share, replace=False, shuffle=False)
            theirs = rng.choice(theirs, self.size - share, replace=False, shuffle=False)
        self._kept, self._seen = np.concatenate([ours, theirs]), seen
        self._random = rng.integers(2**64, size=1, dtype=np.uint64)

    def _sample(self) -> Batch:
        labels, scores, weights = self._kept[: self._seen].T.copy()
        unweighted = (weights == 1).all()
        return Batch(
            labels > 0, scores, None if unweighted else weights, None, self._negative_label
        )

    def _value(self) -> float:
        try:
            return exact_auc(self._sample())
        except UndefinedMetricError as error:
            if self._seen <= self.size:
                raise
            raise UndefinedMetricError(
                f"{error}, in a sample of {self.size:,} rows from {self._seen:,}; raise size"
            ) from None

    def stderr(self) -> float:
        """The standard error of `compute` as an estimate of the exact AUC of all rows seen.

        It is zero while every row is kept.
        """
        try:
            with self._lock:
                self._value()
                left_out = 1 - self.size / self._seen
                if left_out <= 0:
                    return 0.0
                return auc_estimate([self._sample()]).stderr * math.sqrt(left_out)
        except UndefinedMetricError as error:
            return undefined(error)

    def table(self) -> ScoreTable:
        """The weight of each class at each score of the sample, from which curves are drawn."""
        with self._lock:
            return ScoreTable.of(self._sample())

    def _describe(self) -> str:
        return f"{min(self._seen, self.size):,} of {self._seen:,} rows"

    def _state(self) -> dict[str, Any]:
        return {
            "sample": self._sample().to_state(),
            "seen": self._seen,
            "random": self._random.item(),
        }

    def _restore(self, state: dict[str, Any]) -> None:
        sample, seen = Batch.from_state(state["sample"]), check_count("seen", state["seen"], 0)
        if len(sample) != min(seen, self.size):
            raise ValueError("the sample does not suit the count of rows")
        self._add(sample)
        self._seen, self._random = seen, np.array([int(state["random"])], np.uint64)
