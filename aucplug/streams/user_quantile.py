"""Whether a quantile of per-user AUC has dropped from that of a reference window."""

import math
from typing import NamedTuple, Self

import numpy as np

from aucplug.kernels.jit import Array
from aucplug.table import Table

_FEWEST_USERS = 30


class Users(NamedTuple):
    """The AUC of each user who has both classes, and a number that users of like size share."""

    aucs: Array
    sizes: Array

    @classmethod
    def of(cls, per_group: Table) -> Self:
        used = ~np.isnan(per_group["auc"])
        positives, negatives = (
            np.floor(2 * np.log2(per_group[name][used])) for name in ("positives", "negatives")
        )
        return cls(per_group["auc"][used], (positives * 8192 + negatives).astype(np.int64))

    @property
    def are_enough(self) -> bool:
        return len(self.aucs) >= _FEWEST_USERS


def quantile_drop(
    now: Users, reference: Users, quantile: float, z: float
) -> tuple[float, float] | None:
    """The quantile now and in the reference, if it has dropped by over `z` standard errors.

    The AUCs of users with few rows spread widely, so quiet hours alone would lower a low quantile.
    The reference's users are therefore weighted to the present mix of sizes.
    """
    shared = np.intersect1d(now.sizes, reference.sizes)
    now, reference = (
        Users(*(column[np.isin(users.sizes, shared)] for column in users))
        for users in (now, reference)
    )
    if not (now.are_enough and reference.are_enough):
        return None
    places = shared.searchsorted(reference.sizes)
    weights = (np.bincount(shared.searchsorted(now.sizes)) / np.bincount(places))[places]
    before = np.quantile(reference.aucs, quantile, weights=weights, method="inverted_cdf")
    # On the arcsine scale a share of n users has variance 1 / 4n, and nearly normal tails.
    spread = math.sqrt(1 / len(now.aucs) + np.square(weights / weights.sum()).sum()) / 2
    highest = math.sin(min(math.asin(math.sqrt(quantile)) + z * spread, math.pi / 2)) ** 2
    if np.mean(now.aucs < before) <= highest:
        return None
    return float(np.quantile(now.aucs, quantile, method="inverted_cdf")), float(before)
