"""What is sampled: clusters where rows have them, or else groups, or else the rows themselves."""

from dataclasses import dataclass, replace

import numpy as np

from aucplug.errors import InputError
from aucplug.inputs.batch import Batch
from aucplug.kernels.jit import Array
from aucplug.kernels.unit_sums import class_census
from aucplug.statistics.spread import Units
from aucplug.views.groups import GroupView, Layout
from aucplug.views.resampled import id_numbers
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


def unit_numbers(rows: RowView) -> Array | None:
    """Each row's unit, numbered in order of appearance. None where each row is its own unit."""
    ids = rows.batch.ids if rows.batch.clusters is None else rows.batch.clusters
    return None if ids is None else id_numbers(ids)


def by_unit(rows: RowView) -> tuple[RowView, Layout] | None:
    """The rows with each unit's together, and where they stand. None as for `unit_numbers`."""
    batch = rows.batch
    if batch.clusters is None and batch.ids is None:
        return None
    units = (
        rows.groups if batch.clusters is None else GroupView.of(replace(batch, ids=batch.clusters))
    )
    layout = units.layout
    return RowView(
        Batch(units.positive, units.scores, layout.weights, grades=layout.grades)
    ), layout


def censuses(rows: RowView) -> tuple[Census, Census, Census]:
    """All the units, those with a negative, and those with a positive."""
    units, weights, positive, count = rows.shared(by_unit), rows.weights, rows.positive, len(rows)
    if weights is None:
        positives = int(np.count_nonzero(positive))
        found = [(size, size, size) for size in (count - positives, positives)]
    else:
        found = [(int(n), w, n and 1 / s) for n, w, s in class_census(weights, positive).tolist()]
    classes = Census("negative row", *found[0]), Census("positive row", *found[1])
    if units is None:
        return replace(classes[0] + classes[1], name="row"), *classes
    noun, totals = "group" if rows.batch.clusters is None else "cluster", units[1].class_totals
    return (
        Census.of(noun, totals[::2] + totals[1::2], classes[0].count + classes[1].count),
        Census.of(f"{noun} with a negative", totals[::2], classes[0].count),
        Census.of(f"{noun} with a positive", totals[1::2], classes[1].count),
    )


def cluster_of_groups(rows: RowView) -> Array:
    """The number of each group's cluster, in the order of `rows.groups`."""
    layout, units = rows.groups.layout, rows.shared(unit_numbers)
    order = Layout.of(rows.batch).order if layout.order is None else layout.order
    assert units is not None and order is not None
    clusters, starts = units[order], layout.edges[:-1:2]
    straying = clusters != clusters[starts].repeat(np.diff(layout.edges[::2]))
    if straying.any():
        raise InputError(
            "a group has rows in more than one cluster; cluster_id must be coarser than group_id. "
            "If the group ids restart in each cluster, pass both columns as group_id"
        )
    return clusters[starts]
