"""All that we read of the internals of torch's loaders, for a loop that no framework runs."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.utils.data import DistributedSampler
from torch.utils.data.dataloader import _BaseDataLoaderIter

from aucplug_torchmetrics.steps import Census, Loaders

_samplers, _passes = Census(DistributedSampler), Census(_BaseDataLoaderIter)


def sampler_of(batches: Any) -> Any:
    """The DistributedSampler that this sampler is, or that it batches, if any."""
    sampler = batches if isinstance(batches, DistributedSampler) else getattr(batches, "sampler", 0)
    return sampler if isinstance(sampler, DistributedSampler) else None


def padding_of(batches: Any) -> int:
    """How many repeats a sampler, or a sampler of batches, gives to all ranks together."""
    sampler = sampler_of(batches)
    total = getattr(sampler, "total_size", 0)
    size = getattr(batches, "batch_size", 1) if getattr(batches, "drop_last", False) else 1
    return max(total - len(sampler.dataset), 0) if total and len(sampler) % size == 0 else 0


def surely_pads(sampler: Any) -> bool:
    """A subclass that picks the rows itself often exists not to pad. Lightning's one pads."""
    inherits = getattr(type(sampler), "__iter__", None) is DistributedSampler.__iter__
    return inherits or type(sampler).__name__ == "DistributedSamplerWrapper"


def padded_loaders(but: Sequence[Any] = ()) -> Loaders:
    """Those of this process, `but` for these samplers, for rows kept until after their loop."""
    return [
        (len(one), padding_of(one)) for one in _samplers() if padding_of(one) and one not in but
    ]


def finished_loaders(notes: dict[int, tuple[int, int]], but: Sequence[Any] = ()) -> Loaders:
    """The padded loaders that have given their last batch since a metric's previous update.

    `notes` is what the metric then knew of each pass, and is brought up to date.
    """
    finished, graph_nodes = [], torch.autograd._get_sequence_nr()  # type: ignore[attr-defined]
    for one in _passes():
        sampler = sampler_of(getattr(one, "_index_sampler", None))
        if not surely_pads(sampler) or sampler in but:
            continue
        position, earlier = one._num_yielded, notes.get(id(one))
        notes[id(one)] = position, graph_nodes
        # A pass first seen after its first batch may be another loop's, such as one round ours.
        moved = position != earlier[0] if earlier else position == 1
        learns = graph_nodes != earlier[1] if earlier else torch.is_grad_enabled()
        if moved and position == len(one) and not (learns and sampler.shuffle):  # not training
            finished += [(len(sampler), padding_of(one._index_sampler))]
    return [(samples, padding) for samples, padding in finished if padding]
