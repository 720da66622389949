"""A distributed sampler that repeats no row, and a guard against those that do."""

import inspect
from collections.abc import Iterator, Sized
from typing import Any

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


def refuse_padding() -> None:
    """Raise if Lightning is validating or testing on a sampler that repeats rows.

    The repeats cannot be dropped unasked: a step may filter or reorder its batch.
    """
    for loader in _evaluation_loaders():
        batches = getattr(loader, "batch_sampler", None)
        sampler: Any = getattr(batches, "sampler", getattr(loader, "sampler", None))
        # Only the two that Lightning inserts, since other subclasses often exist not to pad.
        pads = type(sampler).__name__ in ("DistributedSampler", "DistributedSamplerWrapper")
        if pads and sampler.total_size > len(sampler.dataset):
            raise InputError(
                f"DistributedSampler pads {len(sampler.dataset)} samples to {sampler.total_size}, "
                "and the repeats would count twice; give the DataLoader "
                "sampler=aucplug_torchmetrics.UnpaddedSampler(dataset), or pass row_id to update"
            )


def _evaluation_loaders() -> list[Any]:
    """The loader of the running step, or all of them between steps.

    A metric is not told of its Trainer, so this looks for the evaluation loop among its callers.
    """
    frame = inspect.currentframe()
    while frame and not frame.f_globals.get("__name__", "").endswith(".loops.evaluation_loop"):
        frame = frame.f_back
    names = frame.f_locals if frame else {}
    combined = getattr(names.get("self"), "_combined_loader", None)
    if combined is None:
        return []
    if "dataloader_idx" in names and names["self"]._is_sequential:
        return [combined.flattened[names["dataloader_idx"]]]
    return list(combined.flattened)
