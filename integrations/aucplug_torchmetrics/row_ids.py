"""Count each `row_id` once, within a process or across ranks."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from aucplug import InputError
from aucplug.distributed import RankCluster, on_every_rank
from aucplug_torchmetrics.batches import Batch, length, selected, signed, taken, tensor_of


def _marked(batch: Batch, ignore_index: int | None) -> Tensor:
    """Each id beside a number that its repeats share. Their scores may differ, as under dropout."""
    labels = batch["target"].unsqueeze(-1).flatten(1).double().nan_to_num()
    labels = (labels if ignore_index is None else labels * (labels != ignore_index)).sum(1)
    marks, ids = (labels + 0.0).view(torch.int64), batch.get("group_id 0")
    if isinstance(ids, Tensor):
        marks = marks + signed(ids).unsqueeze(-1).flatten(1)[:, 0].long()
    return torch.stack([batch["row_id"], marks], 1)


def _firsts(marked: Tensor) -> tuple[Tensor, Tensor]:
    """Which rows are the first of their id, and the ids whose rows are not alike."""
    row_id, marks = marked.T
    if (row_id[1:] > row_id[:-1]).all():
        return torch.ones_like(row_id, dtype=torch.bool), row_id[:0].clone()
    rows, (lowest, highest) = len(row_id), map(int, row_id.aminmax())
    # Indices into a data set serve as slots as they are, which spares a sort.
    dense = highest - lowest < 2 * rows
    slots = row_id - lowest if dense else torch.unique(row_id, return_inverse=True)[1]
    place = torch.arange(rows, device=row_id.device)
    first = place.new_full((int(slots.max()) + 1,), rows).scatter_reduce_(0, slots, place, "amin")
    first = first.index_select(0, slots)
    return first == place, row_id[marks != marks.index_select(0, first)]


def _refuse(clashes: Tensor) -> None:
    # Ids that restart in each batch or on each rank would otherwise drop rows in silence.
    if len(clashes):
        raise InputError(
            f"row_id {int(clashes[0])} names rows with different labels or groups; "
            "pass each row's index in the whole data set, and use one metric for each data set"
        )


def without_repeats(batches: list[Batch], ignore_index: int | None) -> list[Batch]:
    """The first row of each `row_id`, and all rows that have none."""
    named = [batch for batch in batches if "row_id" in batch]
    if not named:
        return batches
    keep, clashes = _firsts(torch.cat([_marked(batch, ignore_index) for batch in named]))
    _refuse(clashes)
    masks = keep.split(list(map(length, named)))  # type: ignore[no-untyped-call]
    return [batch for batch in batches if "row_id" not in batch] + [
        selected({name: c for name, c in batch.items() if name != "row_id"}, mask)
        for batch, mask in zip(named, masks, strict=True)
        if mask.any()
    ]


def firsts_across_ranks(
    own: list[Batch], cluster: RankCluster, ignore_index: int | None
) -> dict[int, Tensor]:
    """For each batch with `row_id`, which rows count. All rows of an id are judged on one rank."""
    ranks, rounds = cluster.ranks, cluster.rounds
    named = {index: batch for index, batch in enumerate(own) if "row_id" in batch}
    spans = list(pairwise(np.cumsum([0, *map(length, named.values())])))
    part = np.empty(sum(map(length, named.values())), np.int32)
    for batch, (start, stop) in zip(named.values(), spans, strict=True):
        spread = batch["row_id"].numpy().view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        part[start:stop] = (spread >> np.uint64(32)) % np.uint64(cluster.parts)
    keep, clashes = torch.from_numpy(np.ones(len(part), bool)), []
    for turn in range(rounds):
        rows, marked = np.flatnonzero(part % rounds == turn), [np.empty((0, 2), np.int64)]
        for batch, (start, stop) in zip(named.values(), spans, strict=True):
            inside = torch.from_numpy(rows[slice(*rows.searchsorted([start, stop]))] - start)
            marked.append(_marked(taken(batch, inside), ignore_index).numpy())
        judges, asked = part[rows] // rounds, np.concatenate(marked)
        got = ranks.exchange([asked[judges == rank].tobytes() for rank in range(len(cluster.rows))])
        judged = np.frombuffer(bytearray().join(got), np.int64).reshape(-1, 2)
        first, unlike = _firsts(torch.from_numpy(judged))
        clashes.append(unlike[:1].clone())
        answers = np.split(first.numpy(), np.cumsum([len(data) // 16 for data in got[:-1]]))
        replies = ranks.exchange([answer.tobytes() for answer in answers])
        keep[rows[judges.argsort(kind="stable")]] = tensor_of(*replies).bool()
    on_every_rank(ranks, lambda: _refuse(torch.cat(clashes)))
    return {index: keep[slice(*span)] for index, span in zip(named, spans, strict=True)}
