"""Rows arranged by group, a value for each group, and the weighted mean of those."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from aucplug.errors import InputError, UndefinedMetricError
from aucplug.inputs.batch import Batch
from aucplug.inputs.ids import GroupIds
from aucplug.kernels import group_pairs, grouping, tally
from aucplug.kernels.jit import Array, kernel
from aucplug.kernels.ordering import take

WEIGHTINGS = ("impressions", "positives", "uniform", "pairs")


def check_weighting(weighting: Any) -> str:
    if not isinstance(weighting, str) or weighting not in WEIGHTINGS:
        raise InputError(f"weighting is {weighting!r}; choose one of {', '.join(WEIGHTINGS)}")
    return weighting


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
def _group_weights(values: Array, totals: Array, weighting: int) -> Array:
    weights = np.empty(len(values))
    for group in range(len(values)):
        negatives, positives = float(totals[2 * group]), float(totals[2 * group + 1])
        weight = (negatives + positives, positives, 1.0, negatives * positives)[weighting]
        weights[group] = 0.0 if np.isnan(values[group]) else weight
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
    """A value for each group, NaN where it is skipped, in no particular order."""

    values: Array
    class_totals: Array  # the weight of each group's negatives, then of its positives
    ids: Callable[[], GroupIds]

    def weights(self, weighting: str) -> Array:
        """Each group's weight in the mean; zero where it is skipped."""
        return _group_weights(self.values, self.class_totals, WEIGHTINGS.index(weighting))

    def totals(self, weighting: str) -> GroupTotals:
        weighted_sum, weight, used = _weighted_sums(self.values, self.weights(weighting))
        return GroupTotals(weighted_sum, weight, used, len(self.values) - used)


class Layout:
    """Rows arranged by group, negatives first in each (see `kernels.grouping.Groups`).

    Attributes
    ----------
    edges, class_totals : ndarray
        Where each class of each group starts, and its total weight.
    weights : ndarray or None
        The rows' weights, arranged.
    """

    def __init__(self, batch: Batch, groups: grouping.Groups, ids_of: Any, order: Array | None):
        self.edges, self.order, self.weights = groups.edges, order, None
        self._ids = lambda: ids_of(groups.keys)
        if batch.weights is None or order is None:
            self.class_totals = np.diff(self.edges)
        else:
            self.weights = take(batch.weights, order)
            self.class_totals = group_pairs.class_weights(self.weights, self.edges)

    @classmethod
    def reusable(cls, batch: Batch) -> "Layout":
        """The layout of one or more rows, able to arrange any scores for them."""
        assert batch.ids is not None
        keys, ids_of = batch.ids.keys()
        groups, order = grouping.arrange_rows(keys, batch.positive)
        return cls(batch, groups, ids_of, order)

    @classmethod
    def with_scores(cls, batch: Batch) -> tuple["Layout", Array]:
        """The layout of one or more rows, and their own scores arranged."""
        if batch.weights is not None:
            layout = cls.reusable(batch)
            return layout, layout.arrange(batch.scores)
        # Moving the scores along with the ids spares a random pass over them.
        assert batch.ids is not None
        keys, ids_of = batch.ids.keys()
        groups, scores = grouping.arrange(keys, batch.positive, batch.scores)
        return cls(batch, groups, ids_of, None), scores

    def arrange(self, scores: Array) -> Array:
        assert self.order is not None
        return take(scores, self.order)

    def label(self, values: Array) -> GroupValues:
        """Attach the groups' ids and class totals to one value for each."""
        return GroupValues(values, self.class_totals, self._ids)


def no_groups() -> GroupValues:
    return GroupValues(np.empty(0), np.empty(0, np.int64), lambda: GroupIds([]))
