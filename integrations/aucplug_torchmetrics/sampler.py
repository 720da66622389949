"""A distributed sampler that repeats no row."""

from collections.abc import Iterator, Sized

from torch import distributed
from torch.utils.data import DistributedSampler

from aucplug import InputError


class UnpaddedSampler(DistributedSampler[int]):
    """Gives each row to exactly one rank, where `DistributedSampler` repeats some as padding.

    For evaluation only: ranks may differ by a batch, which would stall a gradient exchange.
    Lightning leaves this sampler in place, since it is a `DistributedSampler`.

    Parameters
    ----------
    dataset : Sized
    num_replicas, rank : int, optional
        By default those of the process group at the time of use, or 1 and 0 if there is none.

    Examples
    --------
    >>> [list(UnpaddedSampler(range(5), 2, rank)) for rank in (0, 1)]
    [[0, 1, 2], [3, 4]]
    """

    shuffle = drop_last = False
    epoch = seed = 0

    def __init__(self, dataset: Sized, num_replicas: int | None = None, rank: int | None = None):
        # The base constructor needs the process group, which Lightning starts only in `fit`.
        self.dataset = dataset  # type: ignore[assignment]
        self._num_replicas, self._rank = num_replicas, rank

    @property
    def num_replicas(self) -> int:  # type: ignore[override]
        if self._num_replicas is not None:
            return self._num_replicas
        return distributed.get_world_size() if _in_process_group() else 1

    @property
    def rank(self) -> int:  # type: ignore[override]
        if self._rank is not None:
            return self._rank
        return distributed.get_rank() if _in_process_group() else 0

    def _rows(self) -> range:
        ranks, rank = self.num_replicas, self.rank
        if not 0 <= rank < ranks:
            raise InputError(f"rank is {rank}; pass one from 0 up to num_replicas, {ranks}")
        share, extra = divmod(len(self.dataset), ranks)  # type: ignore[arg-type]
        return range(rank * share + min(rank, extra), (rank + 1) * share + min(rank + 1, extra))

    def __iter__(self) -> Iterator[int]:
        return iter(self._rows())

    def __len__(self) -> int:
        return len(self._rows())


def _in_process_group() -> bool:
    return distributed.is_available() and distributed.is_initialized()
