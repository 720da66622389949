"""How a metric's values would vary over other samples of rows, and over other training seeds."""

import math
from collections.abc import Sequence
from functools import cache
from statistics import fmean
from typing import NamedTuple

import numpy as np

from aucplug.kernels.jit import Array, frozen


class Units(NamedTuple):
    """The independent observations that the scarcest part of a metric rests on."""

    size: int
    name: str  # of one unit; with a size of 0, why there are none
    effective: float  # how many units of equal weight would say as much (Kish)
    parts: float = 1.0  # how many rows of the rarer class a unit holds, on average
    dilution: float = 1.0  # one unit moves the value this many times less than 1 / effective


class Estimate(NamedTuple):
    """One model's value, or a baseline's and a candidate's; `stderr` is of that, or of the gap."""

    values: list[float]
    stderr: float
    units: Units
    freedom: float
    bias: float = 0.0
    of_seeds: float = 0.0  # the part of the variance that comes from training
    surprises: Sequence[Sequence[float]] = ()  # of each model, as in `Sampling`


def from_first(columns: Array) -> Array:
    """Turn all but the first of `columns` into their differences from it, in place."""
    columns[1:] -= columns[0]
    return columns


@cache
def _mixes(columns: int) -> Array:
    """Each column's value, in terms of the values `from_first`."""
    return frozen(np.maximum(np.eye(columns), np.arange(columns) == 0))


class Sampling(NamedTuple):
    """A metric on the same rows under several columns of scores.

    `covariance` is of the values `from_first`, so that a small difference keeps its digits.
    """

    values: Array
    covariance: Array
    units: Units
    freedom: float = math.inf  # of the covariance, where less than the units give
    bias: Array | None = None  # of the values `from_first`, where a bootstrap has found it
    premise: "Sampling | None" = None  # the AUC's or GAUC's, where that suggests a reversed score
    # How far down and up one badly scored row moves each column, where the range does not tell.
    surprises: Array | None = None

    @classmethod
    def without_spread(cls, values: Sequence[float], why: str) -> "Sampling":
        return cls(np.array(values, float), np.zeros((len(values),) * 2), Units(0, why, 0.0))

    def _variance(self, mix: Array) -> float:
        return float(mix @ self.covariance @ mix)

    def columns(self, chosen: Sequence[int]) -> "Sampling":
        """The same for some of the columns, in any order."""
        picked = list(chosen)
        mixes = from_first(_mixes(len(self.values))[picked])
        covariance, premise = mixes @ self.covariance @ mixes.T, self.premise
        premise = premise and premise.columns(picked)
        bias = None if self.bias is None else mixes @ self.bias
        surprises = None if self.surprises is None else self.surprises[picked]
        values = self.values[picked]
        return Sampling(values, covariance, self.units, self.freedom, bias, premise, surprises)

    def value(self, model: slice) -> float:
        """The mean value of a model, which is given as the columns of its training seeds."""
        return fmean(self.values[model].tolist())

    def estimate(self, *models: slice) -> Estimate:
        """The estimate for one model, or for a baseline and a candidate."""
        values = [*map(self.value, models)]
        if self.units.size < 2 or not math.isfinite(sum(values)):
            return Estimate(values, math.nan, self.units, math.nan)
        mixes = [_mixes(len(self.values))[model] for model in models]
        means = [own[0] if len(own) == 1 else own.mean(axis=0) for own in mixes]
        mix = means[1] - means[0] if means[1:] else means[0]
        of_rows, of_seeds = self._variance(mix), []
        for model, own, mean in zip(models, mixes, means, strict=True):
            if (seeds := len(own)) > 1:
                of_seeds.append((float(self.values[model].var(ddof=1)) / seeds, seeds - 1))
                # The seeds' spread already holds the noise of these rows that they do not share.
                unshared = sum(self._variance(seed - mean) for seed in own)
                of_rows -= unshared / (seeds * (seeds - 1))
        freedom = min(max(self.units.effective - 1, 1.0), self.freedom)
        parts = [(max(of_rows, 0.0), freedom), *of_seeds]
        variance = sum(part for part, _ in parts)
        if variance:  # Welch and Satterthwaite
            freedom = 1 / sum((part / variance) ** 2 / count for part, count in parts)
        bias = 0.0 if self.bias is None else float(mix @ self.bias)
        moves = self.surprises
        surprises = [] if moves is None else [moves[m].mean(axis=0).tolist() for m in models]
        stderr = math.sqrt(variance)
        return Estimate(
            values, stderr, self.units, freedom, bias, variance - parts[0][0], surprises
        )
