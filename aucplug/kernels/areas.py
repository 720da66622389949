"""The exact AUC of rows, by the method that suits them best. Fresh memory is the main cost.

Few distinct scores are counted. Otherwise the rarer class is sorted and the other looked up in
it, unless there are no weights and sorting both is quicker.
"""

import math

import numpy as np

from aucplug.kernels import pairs, tally
from aucplug.kernels.grouping import mix_upward
from aucplug.kernels.instructions import prefetch
from aucplug.kernels.jit import Array, at, frozen, kernel
from aucplug.kernels.lookup import BLOCK, Tree, locate, search_tree
from aucplug.kernels.marks import one_class
from aucplug.kernels.ordering import sort_in_place, sort_order, take
from aucplug.kernels.tally import HEADROOM, add, unit_scale
from aucplug.kernels.threads import over_chunks, over_rows

# The fewest rows that repay each method's start-up.
FEWEST_TO_COUNT = 1 << 18
_FEWEST_WEIGHTED_TO_LOOK_UP = 1 << 14
# Below this, the allocator usually has memory at hand for a sorted copy.
_LEAST_BYTES_TO_LOOK_UP = 1 << 25
# Past this, the rarer class outgrows the cache, and a look-up takes twice as long as a sort.
_MOST_BYTES_OF_CUTS = 1 << 21
_SLOTS = 1 << 16
_VACANT = (1 << 63) - 1  # NaN as a float, and past float64's precision as an integer


@kernel
def _count_scores(
    bits: Array, positive: Array, weights: Array | None, keys: Array, sums: Array
) -> bool:
    """Add each row to its score's slot, which narrow scores name outright. False if too many."""
    room = _SLOTS // 8
    for row in range(len(bits)):
        key = slot = at(bits[row])
        if bits.itemsize <= 2:
            keys[slot] = key
        else:
            slot = mix_upward(key) >> at(48)
            while keys[slot] != key:
                if keys[slot] == at(_VACANT):
                    keys[slot], room = key, room - 1
                else:
                    slot = (slot + at(1)) % at(_SLOTS)
            if room < 0 or key == at(_VACANT):
                return False
        cell = at(2) * slot + at(positive[row])
        if weights is None:
            sums[0, cell] += 1
        else:
            sums[0, cell], sums[1, cell] = add(sums[0, cell], sums[1, cell], float(weights[row]))
    return True


def _part_of(weights: Array | None, part: slice) -> Array | None:
    return None if weights is None else frozen(weights[part])


def _sample(scores: Array) -> Array:
    return scores[:: len(scores) // 1024 + 1]


def _often_tied(scores: Array) -> bool:
    sample = np.sort(_sample(scores))
    return bool(np.count_nonzero(sample[1:] == sample[:-1]) >= 64)


def _slow_to_sort(scores: Array) -> bool:
    """Ties and ranked input make a sort much quicker, and a look-up no quicker."""
    sample = _sample(scores)
    mixed = (sample[1:] > sample[:-1]).any() and (sample[1:] < sample[:-1]).any()
    return scores.nbytes >= _LEAST_BYTES_TO_LOOK_UP and bool(mixed) and not _often_tied(scores)


def counted_auc(positive: Array, scores: Array, weights: Array | None) -> float | None:
    """`exact_auc` of unchecked reals, if few are distinct and float64 holds each exactly."""
    if not FEWEST_TO_COUNT <= len(scores) < 1 << 32:
        return None
    bits = frozen(scores.view(f"u{scores.itemsize}"))
    if bits.itemsize > 2 and not _often_tied(bits):
        return None

    def count(part: slice) -> Array:
        keys, own = np.full(_SLOTS, _VACANT, at), _part_of(weights, part)
        sums = np.zeros((2, 2 * _SLOTS), np.uint32 if own is None else np.float64)
        if not _count_scores(bits[part], frozen(positive[part]), own, keys, sums):
            return np.full((3, 1), np.nan)
        used = np.flatnonzero(keys != _VACANT)
        with np.errstate(invalid="ignore"):
            distinct = keys[used].astype(bits.dtype).view(scores.dtype).astype(np.float64)
        return np.vstack([distinct, sums.reshape(2, -1, 2)[:, used].sum(0).T])

    table = np.hstack(over_rows(count, len(scores)))
    if not (np.abs(table[0]) <= (np.inf if scores.dtype.kind == "f" else 2**53 - 1)).all():
        return None
    ranked, negatives, positives = table.take(table[0].argsort(), axis=1)
    if weights is not None:
        return tally.area(ranked, negatives, positives, negatives.sum(), positives.sum())
    before = np.append(0, negatives.cumsum()).astype(np.int64)
    beaten = before[ranked.searchsorted(ranked)] + before[ranked.searchsorted(ranked, "right")]
    return _share(
        int(beaten @ positives.astype(np.int64)), 2 * int(before[-1]) * int(positives.sum())
    )


def _share(part: float, whole: float) -> float:
    return part / whole if whole else math.nan


@kernel
def _count_ties(cuts: Array, ties: Array) -> None:
    """How many cuts, from each one on, equal it. The first and last entries stay zero."""
    for index in range(len(cuts), 0, -1):
        tied = index < len(cuts) and cuts[at(index)] == cuts[at(index - 1)]
        ties[index] = 1 + tied * ties[index + 1]


@kernel
def _weigh_cuts(weights: Array, total: float, before: Array) -> None:
    scale = unit_scale(total)
    # The smallest totals take a second step to come near 1.
    headroom, total, lost = HEADROOM * unit_scale(total * scale), 0.0, 0.0
    for index in range(len(weights)):
        total, lost = add(total, lost, weights[index] * scale)
        before[index + 1] = (total + lost) * headroom


@kernel
def _meet_cuts(
    rows: tuple[Array, Array, bool], weights: Array | None, tree: Tree, ties: Array, before: Array
) -> tuple[float, float]:
    """Twice the pairs that the rows of one class win against the cuts, and twice those lost."""
    positive, scores, side = rows
    block, found = np.empty(BLOCK, scores.dtype), np.empty(BLOCK, at)
    own, beaten, whole = np.empty(BLOCK), np.empty(BLOCK), 2 * before[-1]
    wins = wins_lost = losses = losses_lost = 0.0
    for start in range(0, len(scores), BLOCK):
        count = won = 0
        for row in range(start, min(start + BLOCK, len(scores))):
            block[at(count)] = scores[at(row)]
            if weights is not None:
                own[at(count)] = weights[at(row)]
            count += positive[at(row)] == side
        cuts = locate(tree, block[:count], found)
        for index in range(count):
            # This also keeps LLVM from gathering, which many Intel processors do very slowly.
            prefetch(scores, at(start + BLOCK + index))
            below = found[index]
            # A score that ties with no cut reads entry zero, which stays in the cache.
            not_above = below + ties[(below + at(1)) * at(cuts[below] == block[index])]
            if weights is None:
                won += np.int64(below + not_above)  # type: ignore[assignment]
            else:
                beaten[index] = before[below] + before[not_above]
        if weights is None:
            wins, losses = wins + won, losses + (2 * count * (len(ties) - 2) - won)
            continue
        for index in range(count):
            wins, wins_lost = add(wins, wins_lost, own[index] * beaten[index])
            losses, losses_lost = add(losses, losses_lost, own[index] * (whole - beaten[index]))
    return wins + wins_lost, losses + losses_lost


def _looked_up_auc(positive: Array, scores: Array, weights: Array | None, rare: bool) -> float:
    cuts, before = one_class(positive, scores, rare), np.zeros(1)
    if weights is None:
        sort_in_place(cuts)
    elif len(cuts):
        order, cuts[:] = sort_order(cuts)
        own, before = take(one_class(positive, weights, rare), order), np.zeros(len(cuts) + 1)
        _weigh_cuts(own, own.sum(dtype=np.float64), before)
        del order, own
    tree, ties = search_tree(cuts), np.zeros(len(cuts) + 2, np.uint32)
    _count_ties(cuts, ties)

    def look_up(part: slice) -> tuple[float, float]:
        rows = frozen(positive[part]), frozen(scores[part]), not rare
        return _meet_cuts(rows, _part_of(weights, part), tree, ties, before)

    # Without weights each chunk's sums are whole and exact, and Python's integers keep them so.
    wins, losses = (
        sum(map(int, sums)) if weights is None else math.fsum(sums)
        for sums in zip(*over_chunks(look_up, len(scores)), strict=True)
    )
    return _share(losses if rare else wins, wins + losses)


def exact_auc(positive: Array, scores: Array, weights: Array | None) -> float:
    """The AUC of checked rows, or NaN if a class has no weight. Weights may be of any real type."""
    rows = len(scores)
    if weights is None and rows < FEWEST_TO_COUNT:  # short calls feel every step on the way
        low, high = pairs.sorted_classes(positive, scores)
        return _share(pairs.half_wins(low, high), 2 * len(low) * len(high))
    if (value := counted_auc(positive, scores, weights)) is not None:
        return value
    positives = int(np.count_nonzero(positive))
    rarer = min(positives, rows - positives)
    if (
        rarer * scores.itemsize <= _MOST_BYTES_OF_CUTS and _slow_to_sort(scores)
        if weights is None
        else rarer < 1 << 32 and rows >= _FEWEST_WEIGHTED_TO_LOOK_UP
    ):
        return _looked_up_auc(positive, scores, weights, rarer == positives)
    if weights is None:
        half_wins, negatives, positives = pairs.count_pairs(positive, scores)
        return _share(half_wins, 2 * negatives * positives)
    ranked, *totals = tally.weighted_rows(positive, scores, weights)
    return tally.area(*ranked[1:], *totals)
