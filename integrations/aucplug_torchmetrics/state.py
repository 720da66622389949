"""The rows that a metric has seen: in a core metric, or still in tensors."""

import io
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

import aucplug
from aucplug import GroupIds, InputError, Metric, UndefinedMetricError
from aucplug_torchmetrics import batches, device
from aucplug_torchmetrics.batches import Batch

# A metric that is computed on the host lets this much gather on the device between copies.
_BUFFER_SCORES = 1 << 18
_BUFFER_BATCHES = 1024
_CPU = torch.device("cpu")


def _is_bucketed(metric: Metric) -> bool:
    inner = [value for value in metric.settings.values() if isinstance(value, Metric)]
    return hasattr(metric, "bounds") or any(map(_is_bucketed, inner))


@dataclass(eq=False)
class State:
    """Everything that `reset` forgets, with the settings needed to read it."""

    core: Metric
    ignore_index: int | None
    force_device_path: bool
    keeps_on_device: bool
    core_has_rows: bool = False
    waiting: list[Batch] = field(default_factory=list)  # from an accelerator, values unchecked
    waiting_scores: int = 0
    named: list[Batch] = field(default_factory=list)  # with row_id: kept until all ranks meet
    fault: str | None = None  # bad input that could not be reported at once

    def fresh(self) -> "State":
        settings = self.ignore_index, self.force_device_path, self.keeps_on_device
        return State(self.core.fresh(), *settings)

    def _require_same_settings(self, other: "State") -> None:
        ours, theirs = (
            f"{state.core.specification} with ignore_index={state.ignore_index}"
            for state in (self, other)
        )
        if ours != theirs:
            raise InputError(
                f"cannot merge {theirs} into {ours}; the class and all settings must be the same"
            )

    def add(self, preds: Any, target: Any, group_id: Any, sample_weight: Any, row_id: Any) -> None:
        """Take in a batch, or raise InputError with nothing changed."""
        on_host = getattr(preds, "is_cpu", True) and not self.force_device_path
        if on_host and row_id is None and self.ignore_index is None:
            ndim = getattr(preds, "ndim", 1)
            if ndim == 1 or (ndim == 2 and (self.core.multi_column or preds.shape[1] == 1)):
                self.core.update(target, preds, group_id, sample_weight=sample_weight)
                self.core_has_rows = self.core_has_rows or len(preds) > 0
                return
        if row_id is not None and not self.named and _is_bucketed(self.core):
            raise InputError(
                f"{self.core.specification} keeps no rows, so row_id cannot remove repeats; "
                "leave it out, and give the DataLoader an aucplug_torchmetrics.UnpaddedSampler"
            )
        batch = batches.read(self.core, preds, target, group_id, sample_weight, row_id)
        if not batch["preds"].numel():
            return
        if row_id is not None:
            if on_host:
                self._feed(self.core.fresh(), batch)  # only to report bad values at once
            self.named.append(batches.copied(batch))
        elif on_host:
            self._feed(self.core, batch)
            self.core_has_rows = True
        else:
            self._wait([batches.copied(batch)])

    def _flat(self, batch: Batch) -> Batch:
        return batch if self.core.multi_column else batches.flattened(batch)

    def _feed(self, core: Metric, batch: Batch) -> None:
        batch = self._flat(batches.moved(batch, _CPU))
        if self.ignore_index is not None:
            batch = batches.without_ignored(batch, self.ignore_index)
        ids = batches.id_columns(batch)
        group_id = ids[0] if len(ids) == 1 else ids or None
        weights = batch.get("sample_weight")
        core.update(batch["target"], batch["preds"], group_id, sample_weight=weights)

    def _wait(self, more: list[Batch]) -> None:
        self.waiting_scores += sum(batch["preds"].numel() for batch in more)
        self.waiting += more
        if self.waiting_scores >= _BUFFER_SCORES or len(self.waiting) >= _BUFFER_BATCHES:
            self._flush()

    def _flush(self) -> None:
        if self.keeps_on_device:
            return
        waiting, self.waiting, self.waiting_scores = self.waiting, [], 0
        try:
            for batch in batches.joined(waiting):
                self._feed(self.core, batch)
                self.core_has_rows = True
        except InputError as error:
            self.fault = self.fault or str(error)

    def merge(self, other: "State") -> None:
        """Add the rows of `other`, or raise InputError with nothing changed."""
        self._require_same_settings(other)
        self.core.merge(other.core)
        self.core_has_rows |= other.core_has_rows
        self.fault = self.fault or other.fault
        self.named += other.named
        self._wait(other.waiting)

    def leave_device(self) -> None:
        self.waiting = [batches.moved(batch, _CPU) for batch in self.waiting]
        self.named = [batches.moved(batch, _CPU) for batch in self.named]

    def _kept_rows(self) -> list[Batch]:
        """All rows outside `core`, each once, on the device that is to compute."""
        self._flush()
        if self.fault:
            raise InputError(
                f"an earlier update had bad input: {self.fault}. The metric has no value until "
                "it is reset"
            )
        self.waiting, self.named = batches.joined(self.waiting), batches.joined(self.named)
        if not (self.waiting or self.named):
            return []
        place = (self.waiting or self.named)[-1]["preds"].device
        place = place if self.keeps_on_device and device.has_float64(place) else _CPU
        named = [batches.moved(batch, place) for batch in self.named]
        kept = self.waiting + batches.without_repeats(named, self.ignore_index)
        return batches.joined([self._flat(batches.moved(batch, place)) for batch in kept])

    def _device_value(self, kept: list[Batch]) -> Tensor | None:
        if not self.keeps_on_device or self.core_has_rows or len(kept) != 1:
            return None
        place = kept[0]["preds"].device
        off_host = place.type != "cpu" or self.force_device_path
        if not (off_host and device.has_float64(place) and device.can_read(kept[0])):
            return None
        return device.value(self.core, kept[0], self.ignore_index)

    def _core_with(self, kept: list[Batch]) -> Metric:
        core = deepcopy(self.core)
        for batch in kept:
            self._feed(core, batch)
        return core

    def to_core(self) -> Metric:
        return self._core_with(self._kept_rows())

    def value(self, quiet: bool = False) -> Tensor | float:
        """The metric's value. With `quiet`, plain NaN stands in for any warning or error."""
        try:
            kept = self._kept_rows()
            value = self._device_value(kept)
            if value is not None and (quiet or not value.isnan()):
                return value
            # The device says only that something is amiss; the core says what and where.
            return (self._core_with(kept) if kept else self.core).compute(strict=quiet)
        except (InputError, UndefinedMetricError):
            if not quiet:
                raise
            return float("nan")

    def pack(self) -> Tensor:
        """The state as one uint8 tensor, which no cast alters and any backend can gather."""
        content = {
            "core": _tensor_of(self.core.to_bytes()),
            "ignore_index": self.ignore_index,
            "core_has_rows": self.core_has_rows,
            "waiting_scores": self.waiting_scores,
            "fault": self.fault,
            "waiting": [_stored(batch) for batch in _few(self.waiting)],
            "named": [_stored(batch) for batch in _few(self.named)],
        }
        file = io.BytesIO()
        torch.save(content, file)
        return torch.frombuffer(file.getbuffer(), dtype=torch.uint8).clone()

    def unpack(self, packed: Tensor, place: torch.device) -> Self:
        """The state in `packed`, which must have these settings. Runs no code from it."""
        content = torch.load(io.BytesIO(packed.cpu().numpy().data), "cpu", weights_only=True)
        content["core"] = aucplug.from_bytes(content["core"].numpy().tobytes())
        place = place if device.has_float64(place) else _CPU
        for kind in ("waiting", "named"):
            content[kind] = [batches.moved(_revived(batch), place) for batch in content[kind]]
        unpacked = replace(self, **content)
        self._require_same_settings(unpacked)
        return unpacked


def _few(kept: list[Batch]) -> list[Batch]:
    try:
        return batches.joined(kept)
    except InputError:
        return kept  # ids of mixed types: every rank must get to see that, so none raises here


def _tensor_of(data: bytes) -> Tensor:
    return torch.from_numpy(np.frombuffer(data, np.uint8).copy())


def _stored(batch: Batch) -> dict[str, Any]:
    """The batch in the types that torch loads without pickle's powers."""

    def plain(value: Any) -> Any:
        is_array = isinstance(value, np.ndarray)
        return (_tensor_of(value.tobytes()), value.dtype.str) if is_array else value

    return {
        name: [{key: plain(value) for key, value in part.items()} for part in column.to_state()]
        if isinstance(column, GroupIds)
        else (batches.signed(column), str(column.dtype).removeprefix("torch."))
        for name, column in batch.items()
    }


def _revived(stored: dict[str, Any]) -> Batch:
    def revive(value: Any) -> Any:
        return np.frombuffer(value[0].numpy(), value[1]) if isinstance(value, tuple) else value

    return {
        name: GroupIds.from_state([{key: revive(v) for key, v in part.items()} for part in column])
        if isinstance(column, list)
        else column[0].view(getattr(torch, column[1]))
        for name, column in stored.items()
    }
