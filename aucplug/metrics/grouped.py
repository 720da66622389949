"""The bases of metrics that average a value over groups."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from aucplug.errors import InputError, UndefinedMetricError, undefined
from aucplug.inputs.batch import Batch
from aucplug.inputs.ids import GroupIds
from aucplug.inputs.labels import Label
from aucplug.kernels import group_pairs, grouping, tally
from aucplug.kernels.jit import Array, kernel
from aucplug.kernels.ordering import take
from aucplug.metrics.base import Metric, RowMetric
from aucplug.table import Table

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


def _portable(ids: Array) -> Array:
    """Ids in a type that both pandas and Polars take."""
    if ids.dtype.kind in "mM":
        unit = np.datetime_data(ids.dtype)[0]
        if unit not in ("ms", "us", "ns") and ids.dtype != "datetime64[D]":
            return ids.astype(f"{ids.dtype.kind}8[ms]")
    return ids


def table_by_id(name: str, group_ids: GroupIds, columns: dict[str, Array]) -> Table:
    """`columns` in ascending order of the ids, which come first as `name`, or `name_0` and on."""
    ids = group_ids.to_numpy()
    names = [name] if len(ids) == 1 else [f"{name}_{index}" for index in range(len(ids))]
    columns = dict(zip(names, map(_portable, ids), strict=True)) | columns
    order = ids[0].argsort() if len(ids) == 1 else np.lexsort(ids[::-1])
    return Table({name: column[order] for name, column in columns.items()})


class GroupedMetric(Metric):
    """A weighted mean over groups. A subclass gives `_group_values`."""

    needs_groups = True
    _value_column = "auc"
    weighting: str

    @abstractmethod
    def _group_values(self) -> GroupValues:
        """The value of each group in the state."""

    def _value(self) -> float:
        return self.totals().mean()

    def totals(self) -> GroupTotals:
        """The sums behind the mean, and the counts of groups used and skipped."""
        with self._lock:
            return self._group_values().totals(self.weighting)

    @property
    def groups_used(self) -> int:
        """How many groups count toward the value."""
        return self.totals().used

    @property
    def groups_skipped(self) -> int:
        """How many groups are left out for lack of a class."""
        return self.totals().skipped

    def per_group(self) -> Table:
        """One row per group, by ascending id: id, its value, positives, negatives and weight.

        A skipped group has the value NaN and the weight 0. A composite key gives the columns
        ``id_0``, ``id_1`` and so on.
        """
        with self._lock:
            groups = self._group_values()
            columns = {
                self._value_column: groups.values,
                "positives": groups.class_totals[1::2],
                "negatives": groups.class_totals[::2],
                "weight": groups.weights(self.weighting),
            }
            return table_by_id("id", groups.ids(), columns)

    def quantiles(self, q: Any = (0.1, 0.25, 0.5, 0.75, 0.9)) -> Any:
        """Quantiles of the groups' values, as `numpy.quantile` gives them.

        Each group that is not skipped counts once, whatever the weighting.

        Parameters
        ----------
        q : float or array-like of floats from 0 to 1
            The result has the same shape.
        """
        shares = np.asarray(q)
        if shares.dtype.kind not in "iuf" or not ((shares >= 0) & (shares <= 1)).all():
            raise InputError(f"q is {q!r}; pass numbers from 0 to 1")
        with self._lock:
            groups = self._group_values()
            values = groups.values[~np.isnan(groups.values)]
        try:
            groups.totals("uniform").mean()
        except UndefinedMetricError as error:
            return shares * undefined(error)
        return np.quantile(values, shares)


class GroupedRowMetric(GroupedMetric, RowMetric):
    """A grouped metric that keeps every row. A subclass gives only `_score_groups`."""

    def __init__(self, weighting: str = "impressions", *, pos_label: Label | None = None) -> None:
        self.weighting = check_weighting(weighting)
        super().__init__(pos_label=pos_label)

    @abstractmethod
    def _score_groups(self, layout: Layout, scores: Array) -> Array:
        """Each group's value, or NaN to skip it. The arranged `scores` may be overwritten."""

    def _values_of(self, batch: Batch) -> GroupValues:
        if not len(batch):
            return no_groups()
        layout, scores = Layout.with_scores(batch)
        return layout.label(self._score_groups(layout, scores))

    def _group_values(self) -> GroupValues:
        return self._values_of(self._rows.batch())

    def _score(self, batch: Batch) -> float:
        return self._values_of(batch).totals(self.weighting).mean()

    def _prepare(self, targets: Batch) -> Callable[[Batch], float]:
        if not len(targets):
            return self._score
        layout = Layout.reusable(targets)

        def evaluate(batch: Batch) -> float:
            values = self._score_groups(layout, layout.arrange(batch.scores))
            return layout.label(values).totals(self.weighting).mean()

        return evaluate
