"""A distributed sampler that repeats no row."""

import gc
from collections.abc import Iterator, Sized
from typing import Any

from torch import distributed
from torch.utils.data import DistributedSampler

from aucplug import InputError
from aucplug_torchmetrics import accelerate_host, lightning_host
from aucplug_torchmetrics.steps import alive


class UnpaddedSampler(DistributedSampler[int]):
    """Gives each row to exactly one rank, where `DistributedSampler` repeats some as padding.

    Ranks may differ by a batch, so it refuses where their steps wait for each other: in
    Lightning's training, and with a sharded model. Through Accelerate's `prepare`, which does its
    own sharding, it gives all rows.

    Parameters
    ----------
    dataset : Sized
    num_replicas, rank : int, optional
        By default Lightning's data-parallel ranks, else those of the process group, else 1 and 0.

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
        return _layout()["num_replicas"] if self._num_replicas is None else self._num_replicas

    @property
    def rank(self) -> int:  # type: ignore[override]
        return _layout()["rank"] if self._rank is None else self._rank

    def _rows(self) -> range:
        if accelerate_host.is_loading():
            self._num_replicas, self._rank = 1, 0
        ranks, rank = self.num_replicas, self.rank
        if not 0 <= rank < ranks:
            raise InputError(f"rank is {rank}; pass one from 0 up to num_replicas, {ranks}")
        share, extra = divmod(len(self.dataset), ranks)  # type: ignore[arg-type]
        return range(rank * share + min(rank, extra), (rank + 1) * share + min(rank + 1, extra))

    def __iter__(self) -> Iterator[int]:
        rows, trainer = self._rows(), lightning_host.trainer()
        uneven = len(self.dataset) % self.num_replicas  # type: ignore[arg-type]
        # Ranks that share one model must get the same rows, and only a Trainer says which do.
        guessed = trainer is None and self._num_replicas is None and self.num_replicas > 1
        guessed |= trainer is not None and self.num_replicas != _layout()["num_replicas"]
        trains = lightning_host.is_loading_for_training()
        if (uneven and trains) or ((uneven or guessed) and _model_is_sharded(trainer)):
            raise InputError(
                "UnpaddedSampler cannot serve training or a sharded model, whose ranks must take "
                "their steps together; leave the sampler to your framework, or use a "
                "DistributedSampler over the data-parallel ranks. The metrics drop its repeats"
            )
        return iter(rows)

    def __len__(self) -> int:
        return len(self._rows())


def _in_process_group() -> bool:
    return distributed.is_available() and distributed.is_initialized()


def _layout() -> dict[str, int]:
    trainer, alone = lightning_host.trainer(), {"num_replicas": 1, "rank": 0}
    if trainer is not None:
        return trainer.distributed_sampler_kwargs or alone
    if _in_process_group():
        return {"num_replicas": distributed.get_world_size(), "rank": distributed.get_rank()}
    return alone


def _model_is_sharded(trainer: Any) -> bool:
    if not _in_process_group():
        return False
    from torch.distributed._tensor import DTensor  # type: ignore[attr-defined]
    from torch.distributed.fsdp import FullyShardedDataParallel

    kinds = DTensor, FullyShardedDataParallel
    if trainer is not None:
        parts = [*trainer.model.modules(), *trainer.model.parameters()]
        return any(isinstance(part, kinds) or hasattr(part, "ds_id") for part in parts)  # ZeRO-3
    if not alive(*kinds):
        return False
    gc.collect()  # they may be garbage
    return bool(alive(*kinds))
