"""Batches kept as tensors: reading, joining and filtering them. Values are checked elsewhere."""

from itertools import groupby
from typing import Any

import numpy as np
import torch
from torch import Tensor

from aucplug import GroupIds, InputError, Metric

# Columns by name: "preds", "target", and any of "sample_weight", "row_id", "group_id 0",
# "group_id 1"... Each is a tensor, or GroupIds for ids such as strings. None is ever written to.
Batch = dict[str, Any]

_SIGNED = {torch.uint16: torch.int16, torch.uint32: torch.int32, torch.uint64: torch.int64}


def signed(column: Tensor) -> Tensor:
    """The same bits in a type that every release of torch can index and save."""
    return column.view(_SIGNED.get(column.dtype, column.dtype))


def _as_tensor(values: Any, name: str) -> Tensor:
    if isinstance(values, Tensor):
        return values.detach()
    try:
        return torch.from_numpy(np.array(values))
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} does not hold plain numbers; pass a tensor") from error


def _read_ids(group_id: Any, rows: int) -> Batch:
    columns = group_id if isinstance(group_id, list | tuple) and group_id else [group_id]
    if isinstance(group_id, Tensor) or all(isinstance(c, Tensor) and c.ndim for c in columns):
        return {f"group_id {index}": column.detach() for index, column in enumerate(columns)}
    return {"group_id 0": GroupIds.read(group_id, rows).copy()}


def read(
    metric: Metric, preds: Any, target: Any, group_id: Any, sample_weight: Any, row_id: Any
) -> Batch:
    """One call's arguments, with their shapes checked. Never waits for a device."""
    if (group_id is None) == metric.needs_groups:
        metric.fresh().update([], [], None if group_id is None else [])  # raises, with the cure
    given = {"preds": preds, "target": target, "sample_weight": sample_weight, "row_id": row_id}
    batch: Batch = {
        name: _as_tensor(values, name)
        for name, values in given.items()
        if values is not None or name in ("preds", "target")
    }
    shape = tuple(batch["preds"].shape) or (1,)
    rows = shape[0]
    if group_id is not None:
        batch |= _read_ids(group_id, rows)
    for name, column in batch.items():
        found = (len(column),) if isinstance(column, GroupIds) else tuple(column.shape) or (1,)
        per_row = found in ((rows,), (rows, 1))
        if name == "target" and not metric.multi_column:
            fits = found == shape or (per_row and shape[1:] in ((), (1,)))
        elif name in ("preds", "target") or not (metric.multi_column or name == "row_id"):
            fits = found == shape or per_row
        else:
            fits = per_row
        if not fits:
            cure = "pass one of each per row"
            if name == "target" and per_row:
                cure = "pass the positive-class column, such as [:, 1], or use PerColumn"
            raise InputError(f"preds has shape {shape} and {name.split()[0]} has {found}; {cure}")
        keeps_columns = metric.multi_column and name in ("preds", "target")
        if isinstance(column, Tensor) and column.ndim != 1 and per_row and not keeps_columns:
            batch[name] = column.reshape(rows)
    if "row_id" in batch and rows:
        kind = batch["row_id"].dtype
        if kind.is_floating_point or kind.is_complex or kind == torch.bool:
            raise InputError(f"row_id is {kind}; pass each row's integer index in the data set")
    return batch


def copied(batch: Batch) -> Batch:
    """The batch in new memory, on the same devices."""

    def copy(name: str, column: Any) -> Any:
        if isinstance(column, GroupIds):
            return column
        # Ids keep their type, which tells the core whether they may have been rounded.
        if column.is_floating_point() and column.element_size() < 4 and "group_id" not in name:
            return column.float()
        return column.to(torch.int64, copy=True) if name == "row_id" else column.clone()

    return {name: copy(name, column) for name, column in batch.items()}


def id_columns(batch: Batch) -> list[Any]:
    return [column for name, column in batch.items() if name.startswith("group_id")]


def moved(batch: Batch, device: torch.device) -> Batch:
    return {name: c.to(device) if isinstance(c, Tensor) else c for name, c in batch.items()}


def _layout(batch: Batch) -> list[Any]:
    return [
        (name, c.dtype, c.shape[1:], c.device) if isinstance(c, Tensor) else name
        for name, c in batch.items()
    ]


def joined(batches: list[Batch]) -> list[Batch]:
    """Neighbours joined where their types agree, since torch's promotion can round."""

    def join(columns: list[Any]) -> Any:
        if len(columns) == 1:
            return columns[0]
        return (torch.cat if isinstance(columns[0], Tensor) else GroupIds.concatenate)(columns)

    runs = [list(run) for _, run in groupby(batches, _layout)]
    return [{name: join([batch[name] for batch in run]) for name in run[0]} for run in runs]


def flattened(batch: Batch) -> Batch:
    """One row for each element of `preds`, which shares its sample's id and weight."""
    shape = batch["preds"].shape
    if len(shape) == 1:
        return batch
    width = shape[1:].numel()

    def flatten(column: Any) -> Any:
        if isinstance(column, GroupIds):
            return column[np.arange(shape[0]).repeat(width)]
        return (column[:, None].expand(-1, width) if column.ndim == 1 else column).reshape(-1)

    return {name: flatten(column) for name, column in batch.items()}


def _select(batch: Batch, keep: Tensor) -> Batch:
    rows = keep.nonzero()[:, 0]
    if len(rows) == len(keep):
        return batch
    return {
        name: column[rows.cpu().numpy()]
        if isinstance(column, GroupIds)
        else signed(column)[rows].view(column.dtype)
        for name, column in batch.items()
    }


def widened(target: Tensor) -> Tensor:
    """Labels in a type that compares exactly with a Python number, as uint8 and -1 would not."""
    return target.double() if target.is_floating_point() else target.long()


def without_ignored(batch: Batch, ignore_index: int) -> Batch:
    keep = widened(batch["target"]) != ignore_index
    if keep.ndim > 1:
        cells, keep = keep.flatten(1), keep.flatten(1).all(1)
        partly = (cells.any(1) & ~keep).nonzero()
        if len(partly):
            raise InputError(
                f"target holds ignore_index in only some columns at row {int(partly[0])}; "
                "ignore whole rows, or use one metric for each column"
            )
    return _select(batch, keep)


def without_repeats(batches: list[Batch], ignore_index: int | None) -> list[Batch]:
    """The first row of each `row_id`, without that column."""
    if not batches:
        return []
    row_id = torch.cat([batch["row_id"] for batch in batches])
    unnamed = [{name: c for name, c in batch.items() if name != "row_id"} for batch in batches]
    if (row_id[1:] > row_id[:-1]).all():
        return unnamed
    rows, (lowest, highest) = len(row_id), map(int, row_id.aminmax())
    # Indices into a data set serve as slots as they are, which spares a sort.
    dense = highest - lowest < 2 * rows
    slots = row_id - lowest if dense else torch.unique(row_id, return_inverse=True)[1]
    place = torch.arange(rows, device=row_id.device)
    first = place.new_full((int(slots.max()) + 1,), rows).scatter_reduce_(0, slots, place, "amin")
    first = first.index_select(0, slots)
    keep = first == place
    if not keep.all():
        # Ids that restart in each batch or on each rank would otherwise drop rows in silence.
        marks = torch.cat([_marks(batch, ignore_index) for batch in batches])
        clashes = (marks != marks.index_select(0, first)).any(1).nonzero()
        if len(clashes):
            raise InputError(
                f"row_id {int(row_id[clashes[0]])} names rows with different labels or groups; "
                "pass each row's index in the whole data set, and use one metric for each data set"
            )
    masks = keep.split([len(batch["row_id"]) for batch in batches])  # type: ignore[no-untyped-call]
    return [_select(batch, mask) for batch, mask in zip(unnamed, masks, strict=True) if mask.any()]


def _marks(batch: Batch, ignore_index: int | None) -> Tensor:
    """Two numbers that a sample shares with its repeats. Its score may differ, as under dropout."""
    rows = len(batch["target"])
    labels = batch["target"].reshape(rows, -1).double().nan_to_num()
    labels = (labels if ignore_index is None else labels * (labels != ignore_index)).sum(1)
    ids = batch.get("group_id 0")
    ids = ids.reshape(rows, -1)[:, 0].to(labels) if isinstance(ids, Tensor) else labels
    return torch.stack([labels, ids.nan_to_num()], 1)
