"""Metrics of each group's first ranks, and their base."""

from abc import abstractmethod

import numpy as np

from aucplug.inputs.labels import Label
from aucplug.inputs.settings import check_choice, check_count, check_flag
from aucplug.kernels.jit import Array, frozen, kernel
from aucplug.metrics.grouped import GroupMetric
from aucplug.views.groups import GroupView


@kernel
def _capped(values: Array, kept: Array, otherwise: float) -> Array:
    """`np.where(kept, np.minimum(values, 1), otherwise)`, without a branch for each group."""
    out = np.empty(len(values))
    for group in range(len(values)):
        value = values[group]
        out[group] = (1.0 if value > 1 else value) if kept[group] else otherwise
    return out


class TopK(GroupMetric):
    """A mean over groups of what their first `k` ranks hold, with ties in expectation.

    A label above 0 is relevant. A row scored ``-inf`` was not retrieved: it gains nothing, and
    counts in the ideal. A row of weight 0 is absent.

    Parameters
    ----------
    k : int
        How many ranks count.
    weighting : {"uniform", "impressions", "positives", "pairs"}
        How much each group counts; see `gauc`.
    keep_all_groups : bool
        A group whose rows all have the same gain is skipped, since no order of it is better than
        another. This scores it instead, 0 without a positive, as scikit-learn does.
    pos_label : number or str, optional
        The label of the positive class.
    """

    label_kind, value_range, format_version = "graded", (0, 1), 2
    short_title = ""

    def __init__(
        self,
        k: int,
        weighting: str = "uniform",
        *,
        keep_all_groups: bool = False,
        pos_label: Label | None = None,
    ) -> None:
        self.k: int | None = check_count("k", k)
        self.keep_all_groups = check_flag("keep_all_groups", keep_all_groups)
        super().__init__(weighting, pos_label=pos_label)

    @property
    def title(self) -> str:
        return self.short_title + ("" if self.k is None else f"@{self.k}")

    def gains(self, groups: GroupView) -> Array | None:
        """Each positive's gain, or None if all are alike."""
        return None

    @abstractmethod
    def formula(self, groups: GroupView, ranks: Array, gains: Array | None) -> Array:
        """Each group's value, given the ranks that count: 1, 2 and so on."""

    def group_values(self, groups: GroupView) -> Array:
        gains, ranks = self.gains(groups), np.arange(min(self.k or np.inf, groups.longest)) + 1.0
        with np.errstate(invalid="ignore", divide="ignore"):
            values = np.asarray(self.formula(groups, ranks, gains), np.float64)
        if self.keep_all_groups:
            return _capped(values, frozen(groups.positives > 0), 0.0)
        return _capped(values, frozen(groups.varied(gains)), np.nan)


class RecallAtK(TopK):
    """The share of each group's positives, by weight, in its top `k`. See `TopK` for the rest.

    Examples
    --------
    >>> RecallAtK(2).update([1, 0, 1], [0.9, 0.5, 0.1], ["ann"] * 3).compute()
    0.5
    """

    base_name, value_column, short_title = "recall_at", "recall", "Recall"

    def gains(self, groups: GroupView) -> Array | None:
        return groups.gains()

    def formula(self, groups: GroupView, ranks: Array, gains: Array | None) -> Array:
        return groups.discounted(np.ones(len(ranks)), gains) / groups.positives


class PrecisionAtK(TopK):
    """The share of the `k` top places that hold a positive, also in a group of fewer rows.

    Examples
    --------
    >>> PrecisionAtK(2).update([1, 0, 1], [0.9, 0.5, 0.1], ["ann"] * 3).compute()
    0.5
    """

    base_name, value_column, short_title = "precision_at", "precision", "Precision"

    def formula(self, groups: GroupView, ranks: Array, gains: Array | None) -> Array:
        return groups.discounted(np.ones(len(ranks))) / float(self.k or 1)


class HitRate(TopK):
    """The share of groups with a positive in their top `k`. See `TopK` for the rest.

    Examples
    --------
    >>> HitRate(1).update([1, 0, 1, 0], [0.9, 0.1, 0.2, 0.7], ["ann", "ann", "bo", "bo"]).compute()
    0.5
    """

    base_name, short_title = "hit_rate", "Hit rate"

    def formula(self, groups: GroupView, ranks: Array, gains: Array | None) -> Array:
        return groups.first_hit(np.ones(len(ranks)))


class MRR(TopK):
    """The mean of one over the rank of each group's first positive. See `TopK` for the rest.

    Parameters
    ----------
    k : int, optional
        A positive below this rank counts 0. By default every rank counts.
    positives : {"first", "all"}
        With "all", a group's value is the mean over its positives, by weight, as in MIND.

    Examples
    --------
    >>> MRR().update([1, 0, 1, 0], [0.9, 0.1, 0.2, 0.7], ["ann", "ann", "bo", "bo"]).compute()
    0.75
    """

    base_name, short_title = "mrr", "MRR"

    def __init__(
        self,
        k: int | None = None,
        weighting: str = "uniform",
        *,
        positives: str = "first",
        keep_all_groups: bool = False,
        pos_label: Label | None = None,
    ) -> None:
        self.positives = check_choice("positives", positives, ("first", "all"))
        options = {"keep_all_groups": keep_all_groups, "pos_label": pos_label}
        super().__init__(1 if k is None else k, weighting, **options)  # type: ignore[arg-type]
        self.k = k and self.k

    def gains(self, groups: GroupView) -> Array | None:
        return groups.gains() if self.positives == "all" else None

    def formula(self, groups: GroupView, ranks: Array, gains: Array | None) -> Array:
        if self.positives == "first":
            return groups.first_hit(1 / ranks)
        return groups.discounted(1 / ranks, gains) / groups.positives
