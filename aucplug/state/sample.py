"""A uniform sample of a stream."""

from typing import Any, NamedTuple

import numpy as np

from aucplug.inputs.batch import Batch
from aucplug.inputs.settings import check_count
from aucplug.kernels.jit import Array, at, kernel
from aucplug.state.rows import batch_from_stored, batch_to_stored

_FEWEST_BLOCK_ROWS = 1 << 12


@kernel
def _offer(
    positive: Array, scores: Array, weights: Array, kept: Array, seen: int, random: Array
) -> None:
    """Vitter's algorithm R: the stream's n-th row takes a random place with chance size / n."""
    state = random[0]
    for row in range(len(scores)):
        # The rows stir the generator, so that streams with one seed do not keep the same
        # positions. A congruential step, then SplitMix64's finaliser.
        stir = np.float64(scores[row]).view(np.uint64) << at(2) | at(2 * positive[row] + 1)
        state = state * at(6364136223846793005) + stir
        bits = (state ^ state >> at(30)) * at(0xBF58476D1CE4E5B9)
        bits = (bits ^ bits >> at(27)) * at(0x94D049BB133111EB)
        place = seen + row
        if place >= len(kept):
            place = int(np.int64(bits >> at(11)) * 2.0**-53 * (place + 1))
        if place < len(kept):
            kept[place, 0] = positive[row]
            kept[place, 1] = scores[row]
            kept[place, 2] = weights[row] if len(weights) else 1.0
    random[0] = state


class Sample(NamedTuple):
    """At most `size` of the `rows` rows seen, as a `Summary`."""

    size: int
    random: int
    kept: Array = np.empty((0, 3))  # label, score and weight
    rows: int = 0

    def block_rows(self, batch: Batch) -> int:
        return max(len(self.kept), _FEWEST_BLOCK_ROWS)  # a fold copies the sample

    def folded(self, batch: Batch) -> "Sample":
        rows, random = self.rows + len(batch), np.array([self.random], np.uint64)
        kept = np.empty((min(rows, self.size), 3))
        kept[: len(self.kept)] = self.kept
        weights = np.empty(0) if batch.weights is None else batch.weights
        _offer(batch.positive, batch.scores, weights, kept, self.rows, random)
        return Sample(self.size, random.item(), kept, rows)

    def merged(self, other: "Sample") -> "Sample":
        if not other.rows:
            return self
        ours, theirs, rows = self.kept, other.kept, self.rows + other.rows
        rng = np.random.default_rng([self.random, other.random, self.rows, other.rows])
        if self.rows and rows > self.size:
            # Draw places in the joint stream; each side supplies as many rows as fall in it.
            places = rng.choice(rows, self.size, replace=False, shuffle=False)
            share = np.count_nonzero(places < self.rows)
            ours = rng.choice(ours, share, replace=False, shuffle=False)
            theirs = rng.choice(theirs, self.size - share, replace=False, shuffle=False)
        random = int(rng.integers(2**64, dtype=np.uint64))
        return Sample(self.size, random, np.concatenate([ours, theirs]), rows)

    def settled(self) -> "Sample":
        return self

    def batch(self) -> Batch:
        labels, scores, weights = self.kept.T.copy()
        return Batch(labels > 0, scores, None if (weights == 1).all() else weights)

    def to_stored(self) -> dict[str, Any]:
        return {"sample": batch_to_stored(self.batch()), "seen": self.rows, "random": self.random}

    def restored(self, stored: dict[str, Any]) -> "Sample":
        sample, rows = batch_from_stored(stored["sample"]), check_count("seen", stored["seen"], 0)
        if len(sample) != min(rows, self.size):
            raise ValueError("the sample does not suit the count of rows")
        random = check_count("random", stored["random"], 0, 2**64 - 1)
        return Sample(self.size, random, self.folded(sample).kept, rows)
