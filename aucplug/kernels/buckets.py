"""The grid: a tally in a limited number of buckets, at the finest level that has room."""

import numpy as np

from aucplug.kernels.grouping import mix
from aucplug.kernels.jit import Array, at, frozen, kernel
from aucplug.kernels.spans import Spans, parting_bit
from aucplug.kernels.tally import EXACT, Tally, bucket_key, merge

_COARSEST = 63
_PAGE = 128


@kernel
def _finest_level(scores: Array, limit: int) -> int:
    """The finest level at which sorted scores fill at most `limit` buckets."""
    # Neighbouring keys stay in separate buckets below the level of their parting bit.
    bits, distinct = np.zeros(len(scores), np.uint8), 1
    for index in range(len(scores) - 1):
        score, after = np.float64(scores[index]), np.float64(scores[index + 1])
        bits[index] = parting_bit(bucket_key(score, 0), bucket_key(after, 0))
        distinct += score != after
    parted_below = np.zeros(_COARSEST + 2, np.int64)
    for bit in bits:
        parted_below[bit] += 1
    level, buckets = _COARSEST + 1, 1
    while level > 0 and buckets + parted_below[level] <= limit:
        level, buckets = level - 1, buckets + parted_below[level]
    return EXACT if distinct <= limit else min(level, _COARSEST)


def coarse_tally(first: Tally, second: Tally, level: int, limit: int) -> tuple[Tally, int]:
    """Two tallies merged into at most `limit` buckets, and the finest level from `level` that fits.

    That level depends on the set of scores alone, which makes merging associative.
    """
    low, high, negatives, positives = np.empty((4, min(limit, len(first[0]) + len(second[0]))))
    while (count := merge(first, second, level, (low, high, negatives, positives))) < 0:
        scores = np.concatenate(
            [np.where(n + p > 0, lows, np.nan) for lows, _, n, p in (first, second)]
        )
        scores.sort()  # rows of no weight go last
        level = _finest_level(scores[: scores.searchsorted(np.nan)], limit)
    return (low[:count], high[:count], negatives[:count], positives[:count]), level


@kernel
def _runs(scores: Array, level: int, limit: int) -> Spans:
    """The buckets of one class's sorted scores, which fill at most `limit`."""
    starts, count, previous = np.zeros(min(len(scores), limit) + 1, np.int64), 0, 0
    for row in range(len(scores)):
        key = bucket_key(np.float64(scores[row]), level)
        starts[at(count)] = row
        count, previous = count + ((key != previous) | (row == 0)), key
    starts[count], out = len(scores), np.empty((3, count))
    for run in range(count):
        start, stop = starts[run], starts[run + 1]
        out[0, run], out[1, run], out[2, run] = (
            scores[at(start)],
            scores[at(stop - 1)],
            stop - start,
        )
    return out[0], out[1], out[2]


def sorted_buckets(classes: tuple[Array, Array], level: int, limit: int) -> tuple[Tally, int]:
    """`coarse_tally` of each class's sorted scores."""
    level = max(
        level, *(_finest_level(side, limit) for side in classes if len(side) > limit), EXACT
    )
    negatives, positives = (_runs(side, level, limit) for side in classes)
    first = *negatives, np.zeros(len(negatives[0]))
    second = *positives[:2], np.zeros(len(positives[0])), positives[2]
    return coarse_tally(first, second, level, limit)


@kernel
def _count_into(
    rows: tuple[Array, Array],
    weights: Array | None,
    level: int,
    first_key: int,
    pages: Array,
    slots: Array,
) -> bool:
    """Give each bucket a slot of low, high, negatives and positives; False if they run out.

    Keys lie far apart, as on either side of 0, so slots are handed out a page of keys at a time.
    """
    positive, scores = rows
    keys, used = np.empty(1024, np.int64), 0
    for start in range(0, len(scores), len(keys)):
        own_scores, own_positive = scores[start : start + len(keys)], positive[start:]
        for row in range(len(own_scores)):  # alone, this loop vectorises
            keys[row] = bucket_key(np.float64(own_scores[row]), level) - first_key
        for row in range(len(own_scores)):
            weight = np.float32(1) if weights is None else weights[at(start + row)]
            if weight == 0:
                continue
            score, page = own_scores[row], at(keys[row]) // at(_PAGE)
            if pages[page] < 0:
                if used + _PAGE > len(slots):
                    return False
                for slot in range(used, used + _PAGE):
                    entry = slots[at(slot)]
                    entry[0], entry[1], entry[2], entry[3] = np.inf, -np.inf, 0, 0
                pages[page], used = used, used + _PAGE
            entry = slots[at(pages[page] + (keys[row] & (_PAGE - 1)))]
            entry[0], entry[1] = min(entry[0], score), max(entry[1], score)
            entry[at(2 + own_positive[row])] += weight
    return True


@kernel
def _collect(
    grid: Tally, level: int, first_key: int, pages: Array, slots: Array, out: Array
) -> tuple[int, int]:
    """Write the used slots to `out` in order, together with the grid up to the last of them.

    Returns how many buckets that makes, or -1 if the rest would not fit, and how many were old.
    """
    low, high, negatives, positives = grid
    count = old = 0
    for page in range(len(pages)):
        for offset in range(_PAGE * (pages[page] >= 0)):
            entry, key = slots[at(pages[page] + offset)], first_key + page * _PAGE + offset
            if entry[2] + entry[3] == 0:
                continue
            # Adding zero turns -0.0 into 0.0.
            least, most = entry[0] + 0.0, entry[1] + 0.0
            negative, positive = np.float64(entry[2]), np.float64(entry[3])
            while old < len(low):
                here, own = at(old), bucket_key(low[at(old)], level)
                if own > key:
                    break
                old += 1
                if own == key:
                    least, most = min(least, low[here]), max(most, high[here])
                    negative, positive = negative + negatives[here], positive + positives[here]
                    break
                out[0, at(count)], out[1, at(count)] = low[here], high[here]
                out[2, at(count)], out[3, at(count)] = negatives[here], positives[here]
                count += 1
            if count + len(low) - old == out.shape[1]:
                return -1, old
            out[0, at(count)], out[1, at(count)] = least, most
            out[2, at(count)], out[3, at(count)] = negative, positive
            count += 1
    return count, old


def counted_buckets(
    positive: Array, scores: Array, weights: Array | None, grid: Tally, level: int, limit: int
) -> Tally | None:
    """The grid with some rows counted in, perhaps past `limit`; None if they must be sorted."""
    rows = len(scores)
    if level == EXACT or not 16 * _PAGE < rows <= 1 << 24:  # the most that float32 slots can count
        return None
    first, last = (bucket_key(float(score), level) for score in (scores.min(), scores.max()))
    if (last - first) // _PAGE >= rows:
        return None
    pages = np.full((last - first) // _PAGE + 1, -1, np.int32)
    kind = scores.dtype if weights is None else np.float64
    slots = np.empty((2 * min(rows, max(limit, 1 << 15)), 4), kind)
    columns = (frozen(positive), frozen(scores)), None if weights is None else frozen(weights)
    if not _count_into(*columns, level, first, pages, slots):
        return None
    out = np.empty((4, min(len(grid[0]) + rows, limit + limit // 8)))
    count, old = _collect(grid, level, first, pages, slots, out)
    if count < 0:
        return None
    out = out[:, : count + len(grid[0]) - old]
    np.stack([column[old:] for column in grid], out=out[:, count:])
    low, high, negatives, positives = out
    # Slots add plainly, which drifts where many weights meet in one.
    drifts = weights is not None and any(20 * side.max() > side.sum() for side in out[2:])
    return None if drifts else (low, high, negatives, positives)


@kernel
def undecided(entries: Tally, negative_total: float, positive_total: float) -> float:
    """The share of all pairs that lie inside one bucket of several scores."""
    low, high, negatives, positives = entries
    share = 0.0
    for index in range(len(low)):
        pairs = negatives[index] / negative_total * (positives[index] / positive_total)
        share += pairs * (low[index] != high[index])
    return share


@kernel
def are_grids(low: Array, high: Array, starts: Array, levels: Array) -> bool:
    """Whether each run of entries is distinct buckets of its level, in ascending order."""
    for run, level in enumerate(levels):
        if not EXACT <= level <= _COARSEST:
            return False
        for index in range(starts[run], starts[run + 1]):
            key = bucket_key(low[index], level)
            if not low[index] <= high[index] or key != bucket_key(high[index], level):
                return False
            if index > starts[run] and key <= bucket_key(low[index - 1], level):
                return False
    return True


@kernel
def crowded(keys: Array, rows: int, limit: int) -> Array:
    """Marks all of the first `rows` whose key has over `limit` rows or comes again after them.

    It marks a few others too: counting by hash spares the rest from being grouped.
    """
    mask = at((1 << parting_bit(min(8 * len(keys) // limit, len(keys)), 0)) - 1)
    counts = np.zeros(mask + at(1), np.int64)
    for row in range(len(keys)):
        counts[mix(keys[row]) & mask] += 1 if row < rows else limit
    marks = np.zeros(rows, np.bool_)
    for row in range(rows if counts.max() > limit else 0):
        marks[row] = counts[mix(keys[row]) & mask] > limit
    return marks
