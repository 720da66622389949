"""One value from the states of all ranks, over torch.distributed."""

import pickle
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributed
from torchmetrics.utilities.distributed import gather_all_tensors

import aucplug.distributed as plan
from aucplug import InputError
from aucplug_torchmetrics import accelerate_host, batches, ledger, row_ids, steps, torch_host
from aucplug_torchmetrics.batches import Batch, length, tensor_of
from aucplug_torchmetrics.state import State

# Work on a part of a rank's rows at a time, so that scratch memory is small beside them.
_PIECES = 8
_FEWEST_PIECE_ROWS = 8192
_SEED = 0x5A3B1E  # not a small number, whose draws may also have made the user's rows


@cache
def _gloo_beside(group: Any) -> Any:
    members = distributed.get_process_group_ranks(group)
    some = len(members) < distributed.get_world_size()
    return distributed.new_group(members, backend="gloo", use_local_synchronization=some)


def _route(group: Any, place: torch.device) -> tuple[Any, torch.device]:
    """A group of these ranks, and a device that it serves. A metric may lie on any other."""
    served = [pair.split(":")[0] for pair in distributed.get_backend_config(group).split(",")]
    if "cpu" in served:
        return group, batches.CPU
    if place.type in served:
        return group, place
    if getattr(torch, served[0]).is_available():
        return group, torch.device(served[0])
    return _gloo_beside(group or distributed.group.WORLD), batches.CPU


@dataclass
class Ranks:
    """A process group as `aucplug.distributed.Ranks`. With a `sync_fn`, it only gathers."""

    group: Any
    place: torch.device
    sync_fn: Callable[..., list[Tensor]] | None

    def __post_init__(self) -> None:
        if self.sync_fn in (None, gather_all_tensors):
            self.sync_fn = None
            self.group, self.place = _route(self.group, self.place)

    @property
    def rank(self) -> int:
        return distributed.get_rank(self.group)

    # Gloo fills its buffers from other threads, which inference mode forbids.
    @torch.inference_mode(False)
    def gather(self, data: bytes) -> list[bytes]:
        gather = self.sync_fn or gather_all_tensors
        parts = gather(tensor_of(data).to(self.place), group=self.group)
        return [part.cpu().numpy().tobytes() for part in parts]

    @torch.inference_mode(False)
    def broadcast(self, data: bytes, sender: int) -> bytes:
        source = distributed.get_global_rank(self.group, sender) if self.group else sender
        distributed.broadcast_object_list(box := [data], source, self.group, self.place)
        return box[0]

    @torch.inference_mode(False)
    def exchange(self, data: list[bytes]) -> list[bytes]:
        sizes = torch.tensor(list(map(len, data)), device=self.place)
        coming = torch.empty_like(sizes)
        distributed.all_to_all_single(coming, sizes, group=self.group)
        sent = tensor_of(*data).to(self.place)
        received = sent.new_empty(int(coming.sum()))
        splits = coming.tolist(), sizes.tolist()
        distributed.all_to_all_single(received, sent, *splits, group=self.group)
        return [part.numpy().tobytes() for part in received.cpu().split(splits[0])]  # type: ignore[no-untyped-call]


def _meet(state: State, ranks: Ranks, with_rows: bool) -> tuple[list[State], State, set[int]]:
    """Each rank's state, their last rows without the padding, and the ranks that are copies.

    All three are the same on every rank.
    """
    state.across_ranks = True
    parts = [state.unpack(data, batches.CPU) for data in ranks.gather(state.pack(with_rows))]
    ends = state.fresh()
    ends.keeps_on_device = False  # a GPU adds in any order, so ranks could disagree on a stop
    ends.core_has_rows = any(part.core_has_rows for part in parts)
    faults = (f"on rank {rank}, {part.fault}" for rank, part in enumerate(parts) if part.fault)
    ends.fault = next(faults, None)
    ledgers = [part.ledger for part in parts]
    copies = ledger.copies(ledgers)

    def find_loaders(suspected: bool) -> steps.Loaders:
        if not (suspected or accelerate_host.in_use()):
            return []
        own = torch_host.padded_loaders() + accelerate_host.padded_loaders()
        return [one for data in ranks.gather(pickle.dumps(own)) for one in pickle.loads(data)]

    if not ends.fault:
        counted = [one for rank, one in enumerate(ledgers) if one.rows and rank not in copies]
        ends.kept = ledger.Meeting(counted, state.flat, find_loaders).last_rows()
    return parts, ends, copies


def _add(whole: State, part: State, is_copy: bool) -> None:
    part.ledger = ledger.Ledger()
    if is_copy:
        whole.kept += [batch for batch in part.kept if "row_id" in batch]
    else:
        whole.merge(part)


def merged(state: State, ranks: Ranks) -> State:
    """The rows of all ranks, each once, on every rank."""
    parts, whole, copies = _meet(state, ranks, with_rows=True)
    for rank, part in enumerate(parts):
        _add(whole, part, rank in copies)
    return whole


def with_all_rows(state: State, ranks: Ranks) -> Any:
    return merged(state, ranks).with_all_rows()


def value(state: State, ranks: Ranks) -> Any:
    """The value over all ranks. Where the plan can split the metric, each finishes its share."""
    if ranks.sync_fn:
        return merged(state, ranks).value()
    parts, ends, copies = _meet(state, ranks, with_rows=False)
    # Rows in the core, from a checkpoint or a merge, are no longer columns that the plan can read.
    if ends.core_has_rows or not plan.shuffles(state.core):
        for sender in range(len(parts)):  # one at a time, so memory does not grow with the ranks
            data = ranks.broadcast(state.pack() if sender == ranks.rank else b"", sender)
            _add(ends, state.unpack(data, batches.CPU), sender in copies)
        return ends.value()
    ends.raise_fault()
    own = [batch for batch in state.kept if "row_id" in batch or ranks.rank not in copies]
    return _shared_out(state, own + ends.kept if ranks.rank == 0 else own, ranks)


def _shared_out(state: State, own: list[Batch], ranks: Ranks) -> Any:
    """The value of every rank's `own` rows, by the plan that clusters use."""
    held = sum(map(length, state.kept))
    size = max(held // _PIECES, _FEWEST_PIECE_ROWS)
    own = [batches.sliced(b, row, row + size) for b in own for row in range(0, length(b), size)]
    told = plan.on_every_rank(ranks, lambda: (held + 1, set(map(frozenset, own))))
    layouts = [layout for _, of_rank in told for layout in of_rank]
    if not layouts:
        return state.fresh().value()
    if len({"segment 0" in layout for layout in layouts}) > 1:
        raise InputError("segment was given with some rows only; pass it always or never")
    firsts: dict[int, Tensor] = {}

    def read(one_in: int) -> Iterator[dict[str, Any]]:
        draw = np.random.default_rng([_SEED, ranks.rank]).random
        for index, batch in enumerate(own):
            batch = batches.selected(batch, firsts[index]) if index in firsts else batch
            if one_in > 1:
                batch = batches.selected(batch, torch.from_numpy(draw(length(batch)) < 1 / one_in))
            if length(batch := state.flat(batch)):
                yield batches.arguments(batch)

    names = sorted(set().union(*layouts))
    arguments = {theirs: [ours] for theirs, ours in batches.argument_names(names).items()}
    cluster = plan.RankCluster(ranks, arguments, [rows for rows, _ in told], read)
    if "row_id" in names:
        firsts = row_ids.firsts_across_ranks(own, cluster, state.ignore_index)
    return plan.evaluate(cluster, state.core)
