"""Batches kept as tensors: reading, joining and filtering them. Values are checked elsewhere."""

import zlib
from collections.abc import Iterable
from itertools import groupby
from typing import Any

import numpy as np
import torch
from torch import Tensor

from aucplug import AUC, GroupIds, InputError, Metric, MetricSet

# Columns by name: "preds", "target", and any of "sample_weight", "row_id", "group_id 0"...,
# "segment 0"... Each is a tensor, or GroupIds for values such as strings. None is
# ever written to.
Batch = dict[str, Any]
Core = Metric | MetricSet

CPU = torch.device("cpu")
_CORE_NAMES = {"preds": "y_score", "target": "y_true"}
_SIGNED = {torch.uint16: torch.int16, torch.uint32: torch.int32, torch.uint64: torch.int64}
_SAME_IN_NUMPY = {torch.float32, torch.float64, torch.int32, torch.int64, torch.bool}


def signed(column: Tensor) -> Tensor:
    """The same bits in a type that every release of torch can index and save."""
    return column.view(_SIGNED.get(column.dtype, column.dtype))


def unwrapped(column: Any) -> Any:
    """A common kind of tensor as an array, which the core reads far sooner. Else as it is."""
    common = type(column) is Tensor and column.dtype in _SAME_IN_NUMPY
    return column.numpy() if common and column.is_cpu and not column.requires_grad else column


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


def _read_segments(segment: Any, rows: int) -> Batch:
    def named(column: Any) -> Any:
        return MetricSet(AUC()).read_targets(np.zeros(rows, bool), None, None, column).segments

    crossed = isinstance(segment, list | tuple) and any(getattr(c, "ndim", 0) for c in segment)
    return {
        f"segment {index}": column.detach() if isinstance(column, Tensor) else named(column)
        for index, column in enumerate(segment if crossed else [segment])
    }


def read(metric: Core, group_id: Any = None, segment: Any = None, **given: Any) -> Batch:
    """One call's arguments, with their shapes checked. Never waits for a device."""
    metric.check_groups(group_id)
    batch: Batch = {name: _as_tensor(values, name) for name, values in given.items()}
    shape = tuple(batch["preds"].shape) or (1,)
    rows = shape[0]
    batch |= _read_ids(group_id, rows) if metric.needs_groups else {}
    batch |= _read_segments(segment, rows) if segment is not None and rows else {}
    for name, column in batch.items():
        found = (len(column),) if isinstance(column, GroupIds) else tuple(column.shape) or (1,)
        per_row = found in ((rows,), (rows, 1))
        if name == "target" and not metric.multi_column:
            fits = found == shape or (per_row and shape[1:] in ((), (1,)))
        else:
            by_cell = name != "row_id" and not (metric.multi_column and " " in name)
            fits = per_row or (by_cell and found == shape)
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


def columns_of(batch: Batch, argument: str) -> list[Any]:
    return [column for name, column in batch.items() if name.startswith(argument)]


def length(batch: Batch) -> int:
    return len(batch["preds"])


def sliced(batch: Batch, start: int, stop: int | None = None) -> Batch:
    return {name: column[start:stop] for name, column in batch.items()}


def moved(batch: Batch, device: torch.device) -> Batch:
    return {name: c.to(device) if isinstance(c, Tensor) else c for name, c in batch.items()}


def narrowed(batch: Batch) -> Batch:
    """A batch on the host, ready to be kept: labels in a byte each, and no pinned memory."""
    target = batch["target"]
    if target.dtype.is_signed and torch.equal((narrow := target.char()).to(target.dtype), target):
        batch = batch | {"target": narrow}
    return copied(batch) if batch["preds"].is_pinned() else batch


def argument_names(columns: Iterable[str]) -> dict[str, str]:
    """The core's name for each argument that these columns make up, and ours."""
    ours = (column.split()[0] for column in columns if column != "row_id")
    return {_CORE_NAMES.get(name, name): name for name in ours}


def arguments(batch: Batch) -> dict[str, Any]:
    """The keyword arguments of a core metric's `update`."""
    found = {theirs: columns_of(batch, ours) for theirs, ours in argument_names(batch).items()}
    return {name: own[0] if len(own) == 1 else own for name, own in found.items()}


def arrays(batches: list[Batch]) -> dict[str, Any]:
    """A few batches on the host, as one NumPy array for each column."""
    found: dict[str, list[Any]] = {}
    for batch in batches:
        for name, column in batch.items():
            if isinstance(column, GroupIds):
                values = np.stack([ids.astype(object) for ids in column.to_numpy()], 1)
            else:
                values = widened(signed(column)).numpy()
            found.setdefault(name, []).append(values)
    return {name: np.concatenate(parts) for name, parts in found.items()}


def checksums(batch: Batch, earlier: dict[str, int]) -> dict[str, int]:
    """A running checksum for each column on the host. Where batches were cut does not show."""
    data: dict[str, Any] = {}
    for name, column in batch.items():
        if isinstance(column, GroupIds):
            # The real ids, since the numbers that stand for strings depend on the cuts.
            for index, ids in enumerate(column.to_numpy()):
                text = "\0".join([*map(str, ids.tolist()), ""])
                data[f"{name}.{index}"] = text.encode(errors="surrogatepass")
        else:
            dense = column.flatten().clone(memory_format=torch.contiguous_format)
            data[name] = dense.view(torch.uint8).numpy()
    return earlier | {name: zlib.crc32(own, earlier.get(name, 0)) for name, own in data.items()}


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
    try:
        return [{name: join([batch[name] for batch in run]) for name in run[0]} for run in runs]
    except InputError:
        return batches  # ids of mixed types: the core reports that, at a time that suits all ranks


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


def taken(batch: Batch, rows: Tensor) -> Batch:
    return {
        name: column[rows.cpu().numpy()]
        if isinstance(column, GroupIds)
        else signed(column)[rows].view(column.dtype)
        for name, column in batch.items()
    }


def selected(batch: Batch, keep: Tensor) -> Batch:
    rows = keep.nonzero()[:, 0]
    return batch if len(rows) == len(keep) else taken(batch, rows)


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
                "ignore whole rows, or set PerColumn's ignore_label instead"
            )
    return selected(batch, keep)


def tensor_of(*data: bytes) -> Tensor:
    return torch.from_numpy(np.frombuffer(bytearray().join(data), np.uint8))


def stored(batch: Batch) -> dict[str, Any]:
    """The batch in the types that torch loads without pickle's powers."""

    def plain(value: Any) -> Any:
        is_array = isinstance(value, np.ndarray)
        return (tensor_of(value.tobytes()), value.dtype.str) if is_array else value

    return {
        name: [{key: plain(value) for key, value in part.items()} for part in column.to_state()]
        if isinstance(column, GroupIds)
        else (signed(column), str(column.dtype).removeprefix("torch."))
        for name, column in batch.items()
    }


def revived(stored: dict[str, Any]) -> Batch:
    def revive(value: Any) -> Any:
        return np.frombuffer(value[0].numpy(), value[1]) if isinstance(value, tuple) else value

    return {
        name: GroupIds.from_state([{key: revive(v) for key, v in part.items()} for part in column])
        if isinstance(column, list)
        else column[0].view(getattr(torch, column[1]))
        for name, column in stored.items()
    }
