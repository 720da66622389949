"""What is sampled: clusters where rows have them, or else groups, or else the rows themselves."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from aucplug.errors import InputError
from aucplug.kernels.jit import Array
from aucplug.kernels.unit_sums import class_weights, number_sides, sum_by_cell
from aucplug.statistics.spread import Units
from aucplug.views.groups import Layout
from aucplug.views.rows import RowView


@dataclass(frozen=True)
class Census:
    """The units of one kind. The censuses of disjoint sets of units add up."""

    name: str
    count: int
    weight: float
    effective: float
    rows: int = 0  # where units hold several

    @classmethod
    def of(cls, name: str, weights: Array, rows: int) -> "Census":
        """The units with these weights, of which any that is 0 is absent."""
        total = float(weights.sum())
        if not total:
            return cls(name, 0, 0.0, 0.0, 0)
        shares = weights / total
        effective = 1 / float(np.square(shares, out=shares).sum())
        return cls(name, int(np.count_nonzero(weights)), total, effective, rows)

    def __add__(self, other: "Census") -> "Census":
        if not (self.count and other.count):
            return self if self.count else other
        weight = self.weight + other.weight
        effective = 1 / sum((one.weight / weight) ** 2 / one.effective for one in (self, other))
        return Census(
            self.name, self.count + other.count, weight, effective, self.rows + other.rows
        )

    @property
    def correction(self) -> float:
        """Bessel's correction."""
        return self.count / max(self.count - 1, 1)


def scarcest(*kinds: Census) -> Units:
    """The units of the kind that has fewest; of equals, the last."""
    fewest = min(reversed(kinds), key=lambda kind: kind.count)
    if not fewest.count:
        return Units(0, f"too few to estimate a variance: no {fewest.name}", 0.0)
    effective = min(kind.effective for kind in kinds)
    return Units(fewest.count, fewest.name, effective, max(fewest.rows / fewest.count, 1.0))


class Members(NamedTuple):
    """The unit of each row: `sides` is twice its number, plus one for a positive row."""

    sides: Array
    size: int  # above every unit's number; some numbers may have no rows

    def sums(self, values: Array | None) -> Array:
        """Each unit's sum of `values` over its negatives and over its positives: (size, 2)."""
        return sum_by_cell(self.sides, values, 2 * self.size).reshape(-1, 2)


def members(rows: RowView) -> Members | None:
    """None where each row is its own unit."""
    batch = rows.batch
    ids = batch.ids if batch.clusters is None else batch.clusters
    if ids is None:
        return None
    return Members(*number_sides(ids.keys()[0], batch.positive.reshape(len(batch), -1)[:, 0]))


def censuses(rows: RowView) -> tuple[Census, Census, Census]:
    """All the units, those with a negative, and those with a positive."""
    units, weights, count = rows.shared(members), rows.weights, len(rows)
    if weights is not None and weights.ndim > 1:
        weights = weights.sum(axis=1)
    positive = rows.positive.reshape(count, -1)[:, 0]
    if weights is None:
        positives = int(np.count_nonzero(positive))
        found = [(size, size, size) for size in (count - positives, positives)]
    else:
        found = [(int(n), w, n and 1 / s) for n, w, s in class_weights(weights, positive).tolist()]
    classes = Census("negative row", *found[0]), Census("positive row", *found[1])
    if units is None:
        return replace(classes[0] + classes[1], name="row"), *classes
    noun, totals = "group" if rows.batch.clusters is None else "cluster", units.sums(weights)
    return (
        Census.of(noun, totals[:, 0] + totals[:, 1], classes[0].count + classes[1].count),
        Census.of(f"{noun} with a negative", totals[:, 0], classes[0].count),
        Census.of(f"{noun} with a positive", totals[:, 1], classes[1].count),
    )


def cluster_of_groups(rows: RowView) -> Array:
    """The number of each group's cluster, in the order of `rows.groups`."""
    layout, units = rows.groups.layout, rows.shared(members)
    order = Layout.of(rows.batch).order if layout.order is None else layout.order
    assert units is not None and order is not None
    clusters, starts = units.sides[order] >> 1, layout.edges[:-1:2]
    straying = clusters != clusters[starts].repeat(np.diff(layout.edges[::2]))
    if straying.any():
        raise InputError(
            "a group has rows in more than one cluster; cluster_id must be coarser than group_id. "
            "If the group ids restart in each cluster, pass both columns as group_id"
        )
    return clusters[starts]
