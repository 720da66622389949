"""A cluster of ranks: processes that all run the plan, each on the rows that it holds."""

import pickle
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from aucplug.distributed.cluster import Chunk
from aucplug.errors import InputError

# A rank takes in its share in rounds, so that finishing needs memory for one round only.
_MOST_ROUNDS = 16
_FEWEST_ROUND_ROWS = 8192


class Ranks(Protocol):
    """Processes that trust each other, and that all make each of these calls together."""

    @property
    def rank(self) -> int: ...

    def gather(self, data: bytes) -> list[bytes]:
        """Every rank's `data`, in the order of the ranks."""

    def exchange(self, data: list[bytes]) -> list[bytes]:
        """Send `data[i]` to rank `i`, and return what each rank sent to this one."""


def on_every_rank[Result](ranks: Ranks, work: Callable[[], Result]) -> list[Result]:
    """Each rank's result. If any rank fails, all raise its error, so that none is left waiting."""
    try:
        outcome: tuple[Any, Exception | None] = work(), None
    except InputError as error:
        outcome = None, InputError(f"on rank {ranks.rank}, {error}")
    except Exception as error:
        outcome = None, error
    outcomes = [pickle.loads(data) for data in ranks.gather(pickle.dumps(outcome))]
    for rank, (_, failure) in enumerate(outcomes):
        if failure:
            raise outcome[1] if outcome[1] and rank == ranks.rank else failure
    return [result for result, _ in outcomes]


@dataclass(frozen=True)
class RankCluster:
    """A `Cluster` on which every rank calls `evaluate`, and gets the same bits or the same error.

    Attributes
    ----------
    ranks : Ranks
    arguments : dict
        As for any `Cluster`, and the same on all ranks.
    rows : list of int
        How many rows each rank holds. It is given that share of the work.
    read : callable
        `read(one_in)` gives about one in so many of this rank's rows, as the keyword arguments
        of `update`, a small part of them at a time.
    """

    ranks: Ranks
    arguments: dict[str, list[Any]]
    rows: list[int]
    read: Callable[[int], Iterable[dict[str, Any]]]
    one_in: int = 1
    fewest_part_rows = _FEWEST_ROUND_ROWS // 2

    @property
    def rounds(self) -> int:
        return min(max(self.rows) // _FEWEST_ROUND_ROWS + 1, _MOST_ROUNDS)

    @property
    def parts(self) -> int:
        return len(self.rows) * self.rounds

    def _chunks(self) -> Iterable[Chunk]:
        first_row = 0
        for columns in self.read(self.one_in):
            yield Chunk(columns, self.ranks.rank, first_row)
            first_row += len(columns["y_true"])

    def sample(self, one_in: int) -> "RankCluster":
        return replace(self, one_in=one_in)

    def fold[Result](
        self,
        start: Callable[[Iterable[Chunk]], Result],
        merge: Callable[[Iterable[Result]], Result],
    ) -> Result:
        return merge(on_every_rank(self.ranks, lambda: start(self._chunks())))

    def _places(self, sizes: Counter[int]) -> dict[int, tuple[int, int]]:
        """The rank and the round of each key, by where its middle lies among all the bytes."""
        keys = sorted(sizes)
        size = np.array([sizes[key] for key in keys])
        middles = (size.cumsum() - size / 2) / size.sum() * sum(self.rows)
        round_ends = np.repeat(self.rows, self.rounds).cumsum() / self.rounds
        slots = round_ends.searchsorted(middles).tolist()
        return {key: divmod(slot, self.rounds) for key, slot in zip(keys, slots, strict=True)}

    def shuffle[Result](
        self,
        split: Callable[..., list[tuple[int, bytes]]],
        finish: Callable[[int, Iterable[bytes]], Result],
        keys: int,
    ) -> dict[int, Result]:
        blocks: dict[int, list[bytes]] = defaultdict(list)

        def split_all() -> Counter[int]:
            for chunk in self._chunks():
                for key, block in split(chunk):
                    blocks[key].append(block)
            return Counter({key: sum(map(len, own)) for key, own in blocks.items()})

        places = self._places(sum(on_every_rank(self.ranks, split_all), Counter()))

        def arrivals(turn: int) -> dict[int, list[bytes]]:
            outgoing: list[dict[int, list[bytes]]] = [{} for _ in self.rows]
            for key in [key for key in blocks if places[key][1] == turn]:
                outgoing[places[key][0]][key] = blocks.pop(key)
            arrived: dict[int, list[bytes]] = defaultdict(list)
            for data in self.ranks.exchange([pickle.dumps(own) for own in outgoing]):
                for key, more in pickle.loads(data).items():
                    arrived[key] += more
            return arrived

        def finish_all() -> dict[int, Result]:
            turns = map(arrivals, range(self.rounds))
            try:
                return {key: finish(key, own.pop(key)) for own in turns for key in list(own)}
            finally:
                for _ in turns:  # after an error, the other ranks still expect every exchange
                    pass

        finished = on_every_rank(self.ranks, finish_all)
        return {key: result for own in finished for key, result in own.items()}
