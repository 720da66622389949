"""All that we read of Accelerate's internals."""

import sys
from typing import Any

import torch
from torch.utils.data import RandomSampler

from aucplug import InputError
from aucplug_torchmetrics.steps import UNKNOWN, Loaders, Step, alive, callers


def is_loading() -> bool:
    """Whether a prepared loader is the caller."""
    return any(callers("accelerate.data_loader"))


def in_use() -> bool:
    state = sys.modules.get("accelerate.state")
    return bool(state and state.GradientState._shared_state)


def current_step() -> Step | None:
    """The batch that a prepared loader has just given, if one is being iterated."""
    loader = sys.modules["accelerate.state"].GradientState().active_dataloader if in_use() else None
    if loader is None:
        return None
    if _dealer_of(loader) is not None and getattr(_rows_of(loader), "num_replicas", 1) > 1:
        raise InputError(
            "prepare shards the loader again after its DistributedSampler, so rows are missing; "
            "give the DataLoader no sampler"
        )
    return _step_of(loader)


def padded_loaders() -> Loaders:
    """The prepared loaders whose padding may be among rows that were kept until after the loop."""
    loaders = alive(sys.modules["accelerate.data_loader"].DataLoaderShard) if in_use() else []
    found = [(one, _step_of(one)) for one in loaders]
    return [(len(one) * step.samples, UNKNOWN) for one, step in found if step and step.padding > 0]


def _dealer_of(loader: Any) -> Any:
    """Either the first rank reads and dispatches, or each has a shard of the batches or rows."""
    parts = getattr(loader, "state", None), loader.batch_sampler, loader.sampler, loader.dataset
    return next((part for part in parts if hasattr(part, "process_index")), None)


def _batches_of(loader: Any) -> Any:
    return getattr(_dealer_of(loader), "batch_sampler", loader.batch_sampler)


def _rows_of(loader: Any) -> Any:
    return getattr(_dealer_of(loader), "dataset", getattr(_batches_of(loader), "sampler", None))


def _step_of(loader: Any) -> Step | None:
    dealer, batches, rows = _dealer_of(loader), _batches_of(loader), _rows_of(loader)
    if dealer is None:
        return None
    dispatches, last = hasattr(loader, "slice_fn"), loader.end_of_dataloader
    shards = dealer.num_processes
    size = getattr(batches if dispatches else dealer, "batch_size", None) or 0
    samples = size // shards if (loader if dispatches else dealer).split_batches else size
    if loader._drop_last or not getattr(dealer, "even_batches", True):
        padding = 0
    elif dispatches:
        padding = -loader.remainder % shards if last else 0
        samples = (loader.remainder + padding) // shards if last else samples
    elif samples and hasattr(rows, "__len__"):
        padding = -len(rows) % (samples * shards)  # `loader.remainder` overlooks a sampler's length
    else:
        padding = UNKNOWN if size or len(batches) % shards else 0
    # In training, a repeat's score has moved on since the first step.
    training = torch.is_grad_enabled() and isinstance(rows, RandomSampler)
    run = hash((id(loader), loader.iteration))
    return Step(run, dealer.process_index, shards, samples, last, padding, True, training)
