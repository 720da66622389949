"""One tally for each group, laid end to end in the same four arrays."""

from typing import NamedTuple

import numpy as np

from aucplug.kernels import grouping, tally
from aucplug.kernels.buckets import COARSEST, merge_to_fit
from aucplug.kernels.jit import Array, kernel
from aucplug.kernels.ordering import sort_order, take
from aucplug.kernels.tally import EXACT, Tally, area, bucket_key


class GroupTallies(NamedTuple):
    """Group `g` has the entries from `starts[g]` to `starts[g + 1]`, bucketed at `levels[g]`."""

    starts: Array
    levels: Array
    entries: Tally


def empty() -> GroupTallies:
    return GroupTallies(np.zeros(1, np.int64), np.empty(0, np.int64), tally.empty())


def sorted_rows(
    keys: Array, positive: Array, scores: Array, weights: Array | None
) -> tuple[Array, GroupTallies]:
    """The distinct keys, and each one's rows by ascending score, ready for `merge`."""
    order, ranked = sort_order(scores)
    # Rows of one class keep their order when they are arranged, so one sort serves every group.
    groups, places = grouping.arrange_rows(take(keys, order), np.zeros(len(order), np.bool_))
    order, ranked = take(order, places), take(ranked, places)
    weight = np.float64(1) if weights is None else take(weights, order)
    positives = take(positive, order) * weight
    entries = ranked, ranked, weight - positives, positives
    levels = np.full(len(groups.keys), EXACT)
    return groups.keys, GroupTallies(groups.edges[::2].copy(), levels, entries)


@kernel
def _between(entries: Tally, start: int, stop: int) -> Tally:
    low, high, negatives, positives = entries
    return low[start:stop], high[start:stop], negatives[start:stop], positives[start:stop]


@kernel
def _span(tallies: GroupTallies, group: int) -> tuple[int, int, int]:
    """Where a group's entries start and stop, and their level. Group -1 has none."""
    if group < 0:
        return 0, 0, EXACT
    return tallies.starts[group], tallies.starts[group + 1], tallies.levels[group]


@kernel
def _merge_groups(
    first: GroupTallies, second: GroupTallies, sources: Array, limit: int, out: GroupTallies
) -> None:
    for group in range(len(out.levels)):
        start_a, stop_a, level_a = _span(first, sources[0, group])
        start_b, stop_b, level_b = _span(second, sources[1, group])
        start = out.starts[group]
        count, out.levels[group] = merge_to_fit(
            _between(first.entries, start_a, stop_a),
            _between(second.entries, start_b, stop_b),
            max(level_a, level_b),
            _between(out.entries, start, start + min(limit, stop_a - start_a + stop_b - start_b)),
        )
        out.starts[group + 1] = start + count


def merge(
    keys: Array, first: GroupTallies, second: GroupTallies, limit: int
) -> tuple[Array, GroupTallies]:
    """The distinct keys, and each one's entries from both sides in at most `limit` buckets.

    `keys` has a key for each group of `first`, and then for each group of `second`.
    """
    count = len(first.levels)
    groups, order = grouping.arrange_rows(keys, np.arange(len(keys)) >= count)
    # Each key's group in `first` and in `second`, which stand where the two classes would.
    start, middle, stop = groups.edges[:-1:2], groups.edges[1::2], groups.edges[2::2]
    sources = np.stack([order[start], order[stop - 1]]).astype(np.int64)
    sources[1] -= count
    sources[0, middle == start] = sources[1, middle == stop] = -1

    room = min(limit * len(groups.keys), first.starts[-1] + second.starts[-1])
    low, high, negatives, positives = np.empty((4, room))
    starts, levels = np.zeros(len(groups.keys) + 1, np.int64), np.empty(len(groups.keys), np.int64)
    _merge_groups(
        first,
        second,
        sources,
        limit,
        GroupTallies(starts, levels, (low, high, negatives, positives)),
    )
    used = slice(starts[-1])
    entries = low[used], high[used], negatives[used], positives[used]
    return groups.keys, GroupTallies(starts, levels, entries)


@kernel
def areas(tallies: GroupTallies) -> tuple[Array, Array, Array]:
    """Each group's AUC, how far that may be from the exact one, and its two class totals."""
    count = len(tallies.levels)
    values, doubts, totals = np.full(count, np.nan), np.full(count, np.nan), np.empty(2 * count)
    for group in range(count):
        start, stop, _ = _span(tallies, group)
        low, high, negatives, positives = _between(tallies.entries, start, stop)
        negative = negative_lost = positive = positive_lost = doubt = 0.0
        for index in range(len(low)):
            negative, negative_lost = tally.add(negative, negative_lost, negatives[index])
            positive, positive_lost = tally.add(positive, positive_lost, positives[index])
        negative, positive = negative + negative_lost, positive + positive_lost
        totals[2 * group], totals[2 * group + 1] = negative, positive
        if negative == 0 or positive == 0:
            continue
        # Only pairs inside one bucket of several scores are in doubt; they count half each.
        for index in range(len(low)):
            if low[index] != high[index]:
                doubt += negatives[index] / negative * (positives[index] / positive) / 2
        values[group], doubts[group] = area(low, negatives, positives, negative, positive), doubt
    return values, doubts, totals


@kernel
def are_buckets(tallies: GroupTallies) -> bool:
    """Whether each group's entries are distinct buckets of its level, in ascending order."""
    low, high = tallies.entries[:2]
    for group in range(len(tallies.levels)):
        start, stop, level = _span(tallies, group)
        if not EXACT <= level <= COARSEST:
            return False
        for index in range(start, stop):
            key = bucket_key(low[index], level)
            if not low[index] <= high[index] or key != bucket_key(high[index], level):
                return False
            if index > start and key <= bucket_key(low[index - 1], level):
                return False
    return True
