"""All that we read of Accelerate's internals."""

import sys
from typing import Any

import torch
from torch.utils.data import DistributedSampler, RandomSampler

from aucplug import InputError
from aucplug_torchmetrics.steps import Step, callers


def is_loading() -> bool:
    """Whether a prepared loader is the caller."""
    return any(callers("accelerate.data_loader"))


def current_step() -> Step | None:
    """The batch that a prepared loader has just given, if one is being iterated."""
    state = sys.modules.get("accelerate.state")
    if not (state and state.GradientState._shared_state and state.GradientState().in_dataloader):
        return None
    loader = state.GradientState().active_dataloader
    # Either the first rank reads and dispatches, or each has a shard of the batches or the rows.
    dispatches, last = hasattr(loader, "slice_fn"), loader.end_of_dataloader
    parts = [loader.state] if dispatches else [loader.batch_sampler, loader.sampler, loader.dataset]
    dealer = next((part for part in parts if hasattr(part, "process_index")), None)
    if dealer is None:
        return None
    batches: Any = getattr(loader if dispatches else dealer, "batch_sampler", None)
    rows: Any = getattr(dealer, "dataset", getattr(batches, "sampler", None))
    if isinstance(rows, DistributedSampler) and rows.num_replicas > 1:
        raise InputError(
            "prepare shards the loader again after its DistributedSampler, so rows are missing; "
            "give the DataLoader no sampler"
        )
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
        padding = -1 if size or len(batches) % shards else 0
    # In training, a repeat's score has moved on since the first step.
    training = torch.is_grad_enabled() and isinstance(rows, RandomSampler)
    run = hash((id(loader), loader.iteration))
    return Step(run, dealer.process_index, shards, samples, last, padding, True, training)
