"""Rows arranged by group, and ranked within each."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from aucplug.errors import InputError
from aucplug.inputs.batch import Batch
from aucplug.inputs.ids import GroupIds
from aucplug.kernels import group_pairs, grouping, ranks
from aucplug.kernels.jit import Array, frozen
from aucplug.kernels.ordering import take

# Ranking this deep costs no more than ranking less, and serves the usual k all at once.
_LEAST_DEPTH = 20


class Layout(NamedTuple):
    """All of an arrangement that does not depend on the scores."""

    edges: Array
    class_totals: Array
    ids: Callable[[], GroupIds]
    order: Array | None = None  # the number of the row in each place
    weights: Array | None = None
    grades: Array | None = None

    @classmethod
    def of(cls, batch: Batch, starts: Array | None = None) -> "Layout":
        """The layout of one or more rows, able to arrange any scores for them."""
        assert batch.ids is not None
        keys, ids_of = batch.ids.keys()
        (keys, edges), order = grouping.arrange_rows(keys, batch.positive, starts)
        weights, grades = (
            a if a is None else take(a, order) for a in (batch.weights, batch.grades)
        )
        totals = np.diff(edges) if weights is None else group_pairs.class_weights(weights, edges)
        return cls(edges, totals, lambda: ids_of(keys), order, weights, grades)


class GroupView:
    """Each group's rows together, negatives first, read-only. Groups are in no particular order.

    `len` counts the groups, and iterating gives a slice of the rows for each. Methods that take
    `discounts` count a row at rank ``r`` by ``discounts[r - 1]``, and not at all past their end.
    Tied rows take their ranks in every order equally. A row of weight 0 takes no rank, and neither
    does one scored ``-inf``.

    Attributes
    ----------
    scores, labels : ndarray
    weights : ndarray, or None if all are 1
    negatives, positives : ndarray
        Each group's weight of that class.
    longest : int
        The rows of the largest group.
    """

    def __init__(self, layout: Layout, scores: Array) -> None:
        self.layout, self.scores = layout, frozen(scores)
        self._ranks: ranks.Ranks | None = None
        self._labels: Array | None = None
        self._mixed: Array | None = None

    @classmethod
    def under(cls, layout: Layout, scores: Array) -> "GroupView":
        """The rows of `layout` with these scores, given in the rows' first order."""
        assert layout.order is not None
        return cls(layout, take(scores, layout.order))

    @classmethod
    def of(cls, batch: Batch, starts: Array | None = None) -> "GroupView":
        """One or more rows, for their own scores alone. `starts` is as for `grouping.arrange`."""
        if batch.weights is not None or batch.grades is not None:
            return cls.under(Layout.of(batch, starts), batch.scores)
        # Moving the scores along with the ids spares a random pass over them.
        assert batch.ids is not None
        keys, ids_of = batch.ids.keys()
        (keys, edges), scores = grouping.arrange(keys, batch.positive, batch.scores, starts)
        return cls(Layout(edges, edges[1:] - edges[:-1], lambda: ids_of(keys)), scores)

    def __len__(self) -> int:
        return len(self.layout.edges) // 2

    def __iter__(self) -> Iterator[slice]:
        return (slice(*ends) for ends in pairwise(self.layout.edges[::2].tolist()))

    @property
    def positive(self) -> Array:
        return np.tile([False, True], len(self)).repeat(np.diff(self.layout.edges))

    @property
    def labels(self) -> Array:
        if self._labels is None:
            grades = self.layout.grades
            self._labels = frozen(np.asarray(self.positive if grades is None else grades, float))
        return self._labels

    @property
    def weights(self) -> Array | None:
        return None if self.layout.weights is None else frozen(self.layout.weights)

    @property
    def negatives(self) -> Array:
        return frozen(self.layout.class_totals[::2])

    @property
    def positives(self) -> Array:
        return frozen(self.layout.class_totals[1::2])

    @property
    def longest(self) -> int:
        return self._ranked(1).longest

    def gains(self, of_grades: Callable[[Array], Array] | None = None) -> Array | None:
        """Each positive's weight, times `of_grades` of its grade if given. None if all are 1."""
        weights, grades = self.layout.weights, of_grades and self.layout.grades
        if weights is None and grades is None:
            return None
        positive = self.positive
        gains = 1.0 if weights is None else weights[positive]
        if of_grades is not None and self.layout.grades is not None:
            gains = gains * of_grades(self.layout.grades[positive].astype(np.float64))
        return np.asarray(gains)

    def _ranked(self, depth: int) -> ranks.Ranks:
        known = self._ranks
        if known is None or known.depth < min(depth, known.longest):
            scores, weights = self.scores, self.layout.weights
            if weights is not None and not weights.all():
                scores = frozen(np.where(weights > 0, scores, -np.inf))
            known = ranks.rank_positives(scores, self.layout.edges, max(depth, _LEAST_DEPTH))
            self._ranks = known
        return known

    def _checked(self, gains: Array | None) -> Array | None:
        if gains is not None and np.shape(gains) != (self._ranked(1).starts[-1],):
            raise InputError(
                f"gains has shape {np.shape(gains)}; pass one for each positive, as "
                "groups.gains(...) or values[groups.labels > 0] gives"
            )
        return None if gains is None else np.ascontiguousarray(gains, np.float64)

    def discounted(self, discounts: Array, gains: Array | None = None) -> Array:
        """Each group's sum of its positives' `gains`, each times the discount of its rank."""
        return ranks.discounted(self._ranked(len(discounts)), discounts, self._checked(gains))

    def best_discounted(self, discounts: Array, gains: Array | None = None) -> Array:
        """The most that `discounted` could give, for discounts that never rise."""
        return ranks.best_discounted(self._ranked(1).starts, discounts, self._checked(gains))

    def first_hit(self, discounts: Array) -> Array:
        """The discount of the rank of each group's first positive."""
        return ranks.first_hit(self._ranked(1), discounts)

    def varied(self, gains: Array | None = None) -> Array:
        """Which groups have rows of unequal gain, so that their order matters."""
        if self._mixed is None:
            self._mixed = frozen(np.minimum(self.negatives, self.positives) > 0)
        mixed, gains = self._mixed, self._checked(gains)
        return mixed if gains is None else mixed | ranks.unequal(self._ranked(1).starts, gains)
