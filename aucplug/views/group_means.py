"""A value for each group, and the weighted mean of those."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from aucplug.errors import InputError, UndefinedMetricError
from aucplug.inputs.ids import GroupIds
from aucplug.kernels import tally
from aucplug.kernels.jit import Array, kernel

WEIGHTINGS = ("impressions", "positives", "uniform", "pairs")


@dataclass(frozen=True)
class GroupTotals:
    """The sums behind a mean over groups. Those of disjoint sets of groups add up."""

    weighted_sum: float = 0.0
    weight: float = 0.0
    used: int = 0
    skipped: int = 0

    def __add__(self, other: "GroupTotals") -> "GroupTotals":
        return GroupTotals(
            self.weighted_sum + other.weighted_sum,
            self.weight + other.weight,
            self.used + other.used,
            self.skipped + other.skipped,
        )

    def mean(self) -> float:
        """The weighted mean. Raises UndefinedMetricError if no group is usable."""
        if not self.used:
            cause = f"no group has both classes ({self.skipped:,} skipped)"
            cause = cause if self.skipped else "there are no rows"
            raise UndefinedMetricError(f"the metric is undefined: {cause}")
        if not 1e-290 < self.weight < np.inf:
            raise InputError(
                "sample_weight is too large or too small for this weighting of groups; "
                "rescale the weights toward 1"
            )
        return self.weighted_sum / self.weight


@kernel
def _weigh(values: Array, totals: Array, weighting: int) -> Array:
    """Each group's weight. One that lacks what the weighting counts loses its value."""
    weights = np.empty(len(values))
    for group in range(len(values)):
        negatives, positives = float(totals[2 * group]), float(totals[2 * group + 1])
        rows = negatives + positives
        counted = positives if weighting == 1 else rows
        weight = 1.0 if weighting == 2 else negatives * positives if weighting == 3 else counted
        counted = min(negatives, positives) if weighting == 3 else counted
        values[group] = value = values[group] if counted else np.nan
        weights[group] = 0.0 if np.isnan(value) else weight
    return weights


@kernel
def _weighted_sums(values: Array, weights: Array) -> tuple[float, float, int]:
    total = total_lost = weight = weight_lost = 0.0
    used = 0
    for group in range(len(values)):
        usable = not np.isnan(values[group])
        used += usable
        value = values[group] if usable else 0.0
        total, total_lost = tally.add(total, total_lost, value * weights[group])
        weight, weight_lost = tally.add(weight, weight_lost, weights[group])
    return total + total_lost, weight + weight_lost, used


class GroupValues(NamedTuple):
    """Each group's value and its weight in the mean: NaN and 0 where it is skipped."""

    values: Array
    weights: Array
    class_totals: Array  # the weight of each group's negatives, then of its positives
    ids: Callable[[], GroupIds]

    @classmethod
    def of(
        cls, values: Array, class_totals: Array, ids: Callable[[], GroupIds], weighting: str
    ) -> "GroupValues":
        values = np.array(values, np.float64)
        if values.shape != (len(class_totals) // 2,):
            raise InputError(f"the metric gave shape {values.shape}; give one value for each group")
        weights = _weigh(values, class_totals, WEIGHTINGS.index(weighting))
        return cls(values, weights, class_totals, ids)

    def totals(self) -> GroupTotals:
        weighted_sum, weight, used = _weighted_sums(self.values, self.weights)
        return GroupTotals(weighted_sum, weight, used, len(self.values) - used)


def no_groups() -> GroupValues:
    return GroupValues(np.empty(0), np.empty(0), np.empty(0, np.int64), lambda: GroupIds([]))
