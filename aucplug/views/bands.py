"""Cut a tally into bands of scores. An entry on a cut is shared out, so row order cannot matter."""

from collections.abc import Iterator
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np

from aucplug.errors import InputError
from aucplug.inputs.numbers import check_scores
from aucplug.kernels.curves import shares_from_top
from aucplug.kernels.jit import Array
from aucplug.kernels.tally import Tally
from aucplug.table import Table

# An entry, and the share of its weight that lies above the cut. Cuts are listed from the top.
Cut = tuple[int, float]

_MOST_BANDS = 100_000
# A tenth of 30 rows must be 3 rows, not 3 and a sliver of the next.
ROUNDING = 1e-14


def ratio(top: Any, bottom: Any) -> Any:
    """`top / bottom`, or NaN where that is zero."""
    return top / np.where(bottom == 0, np.nan, bottom)


def check_bands(bands: Any, name: str, fewest_edges: int) -> int | Array:
    """A number of bands, or the ascending scores that part them."""
    if isinstance(bands, Integral) and 1 <= int(bands) <= _MOST_BANDS:
        return int(bands)
    if np.ndim(bands):
        edges = check_scores(bands, name).astype(np.float64)
        if fewest_edges <= len(edges) <= _MOST_BANDS and (edges[:-1] < edges[1:]).all():
            return edges
    raise InputError(
        f"{name} must be a whole number from 1 to {_MOST_BANDS:,}, "
        f"or a list of {fewest_edges} to {_MOST_BANDS:,} scores in ascending order"
    )


def cuts_at_shares(entries: Tally, shares: Array) -> list[Cut]:
    """The cuts that have these shares of all weight above them."""
    above = shares_from_top(entries[2] + entries[3])
    steps = np.maximum(above.searchsorted(shares * (1 - ROUNDING)), 1)
    start, stop = above[steps - 1], above[steps]
    with np.errstate(invalid="ignore"):
        parts = np.where(stop <= shares * (1 + ROUNDING), 1, (shares - start) / (stop - start))
    # The ends are exact, however little the last entries weigh.
    steps[shares == 1], parts[shares == 0] = len(above) - 1, 0
    return list(zip((len(above) - 1 - steps).tolist(), parts.tolist(), strict=True))


def cuts_at_scores(entries: Tally, scores: Array) -> list[Cut]:
    """The cuts just below these scores. A bucket's rows are taken to be evenly spread."""
    places = np.minimum(entries[1].searchsorted(scores), len(entries[1]) - 1)
    low, high = entries[0][places], entries[1][places]
    with np.errstate(all="ignore"):
        inside = np.nan_to_num((high - scores) / (high - low), nan=0.5)
    parts = np.where(scores <= low, 1, np.where(scores > high, 0, inside))
    return list(zip(places.tolist(), parts.tolist(), strict=True))


def between(entries: Tally, cuts: list[Cut]) -> Iterator[Tally]:
    """The entries between each two cuts, leaving out any that keep no weight."""
    for (top, taken), (bottom, kept) in pairwise(cuts):
        parts = np.ones(top + 1 - bottom)
        parts[0] = kept
        parts[-1] -= taken
        first, last = int(parts[0] == 0), len(parts) - int(parts[-1] == 0)
        low, high, negatives, positives = (column[bottom:][first:last] for column in entries)
        yield low, high, negatives * parts[first:last], positives * parts[first:last]


def split(entries: Tally, bands: Any) -> list[Tally]:
    """Bands from the top: so many of equal weight, or those that a list of scores parts."""
    bands = check_bands(bands, "bands", 1)
    if not len(entries[0]):
        return []
    if isinstance(bands, int):
        cuts = cuts_at_shares(entries, np.arange(bands + 1) / bands)
    else:
        cuts = [(len(entries[0]) - 1, 0.0), *cuts_at_scores(entries, bands[::-1]), (0, 1.0)]
    return list(between(entries, cuts))


def summary(bands: list[Tally]) -> Table:
    """The columns that every table of bands starts with."""
    rows = [
        (low[0], high[-1], positives.sum(), negatives.sum()) if len(low) else (np.nan, np.nan, 0, 0)
        for low, high, negatives, positives in bands
    ]
    low, high, positives, negatives = np.array(rows, np.float64).reshape(-1, 4).T.copy()
    table = Table(band=np.arange(1, len(bands) + 1), low=low, high=high)
    table.update(weight=positives + negatives, positives=positives, negatives=negatives)
    return table


def lift(entries: Tally, bands: Any) -> Table:
    table = summary(split(entries, bands))
    weight, positives = table["weight"], table["positives"]
    depth, gain = (shares_from_top(column[::-1].copy())[1:] for column in (weight, positives))
    table["rate"] = ratio(positives, weight)
    table["lift"] = ratio(table["rate"], ratio(positives.sum(), weight.sum()))
    table.update(depth=depth, gain=gain, cumulative_lift=ratio(gain, depth))
    return table


def psi(reference: Tally, other: Tally, bands: Any) -> float:
    cuts = check_bands(bands, "bands", 1)
    if isinstance(cuts, int):
        places = cuts_at_shares(reference, np.arange(1, cuts) / cuts)
        # A cut moves to the nearer end of its tie. A tie as large as a band is a band of its own.
        weight = reference[2] + reference[3]
        large = np.flatnonzero(weight >= weight.sum() / cuts)
        starts = {entry + (part < 0.5) for entry, part in places} | {*large, *(large + 1)}
        cuts = reference[0][[start for start in sorted(starts) if 0 < start < len(reference[0])]]
    if not len(cuts):  # all the reference's scores are one: compare below, at and above it
        cuts = np.array([reference[0][0], np.nextafter(reference[1][-1], np.inf)])
    weights = [summary(split(entries, np.unique(cuts)))["weight"] for entries in (reference, other)]
    before, after = (np.where(weight > 0, weight / weight.sum(), 1e-4) for weight in weights)
    return float(np.sum((after - before) * np.log(after / before)))


def histogram(entries: Tally, bins: Any) -> Table:
    """Each class's weight in NumPy's bins: closed below, and the last one above too."""
    bins = check_bands(bins, "bins", 2)
    if isinstance(bins, int):
        # Only the first and last entries can reach an infinity.
        ends = np.concatenate([side[part] for side in entries[:2] for part in np.s_[:2, -2:]])
        ends = ends[np.isfinite(ends)]
        low, high = (ends.min(), ends.max()) if len(ends) else (0.0, 1.0)
        slack = 0.5 * (low == high)
        edges = np.linspace((low - slack) / 2, (high + slack) / 2, bins + 1) * 2  # cannot overflow
        limits = np.concatenate([[-np.inf], edges[1:-1], [np.inf]])
    else:
        edges, limits = bins, np.append(bins[:-1], np.nextafter(bins[-1], np.inf))
    totals = np.zeros((len(edges) - 1, 2))
    if len(entries[0]):
        cuts = cuts_at_scores(entries, limits[::-1])
        if limits[-1] == np.inf:
            cuts[0] = len(entries[0]) - 1, 0.0
        totals[::-1] = [(band[3].sum(), band[2].sum()) for band in between(entries, cuts)]
    positives, negatives = totals.T.copy()
    return Table(low=edges[:-1], high=edges[1:].copy(), positives=positives, negatives=negatives)
