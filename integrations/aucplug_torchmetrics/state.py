"""The rows that a metric has seen: in a core metric, or still in tensors."""

import io
import math
import warnings
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any, Self

import torch
from torch import Tensor

import aucplug
from aucplug import InputError, MetricSet, UndefinedMetricError, UndefinedMetricWarning
from aucplug.distributed import shuffles
from aucplug_torchmetrics import batches, device, row_ids
from aucplug_torchmetrics.batches import CPU, Batch, Core
from aucplug_torchmetrics.ledger import Ledger
from aucplug_torchmetrics.steps import Loaders, Step

# This much gathers on a device before it is sent to the host.
_BUFFER_SCORES = 1 << 18
_BUFFER_BATCHES = 1024


@dataclass(eq=False)
class State:
    """Everything that `reset` forgets, with the settings needed to read it.

    Rows pass from `waiting` through `leaving` to `core`, which checks their values. They stop in
    `kept` if they must still meet the other ranks' rows.
    """

    core: Core
    ignore_index: int | None
    force_device_path: bool
    keeps_on_device: bool
    across_ranks: bool = False
    core_has_rows: bool = False
    waiting: list[Batch] = field(default_factory=list)
    waiting_scores: int = 0
    leaving: list[tuple[Batch, Any]] = field(default_factory=list)  # each with its arrival event
    kept: list[Batch] = field(default_factory=list)
    ledger: Ledger = field(default_factory=Ledger)
    passes: dict[int, Any] = field(default_factory=dict)  # over loaders, as of the last update
    fault: str | None = None  # bad input that could not be reported at once

    def __setstate__(self, fields: dict[str, Any]) -> None:
        """Open a pickle of release 0.1.0, which names this class."""
        fields["waiting"] += fields.pop("named")
        State.__init__(self, **fields)

    @property
    def settings(self) -> tuple[Core, int | None, bool, bool]:
        return self.core.fresh(), self.ignore_index, self.force_device_path, self.keeps_on_device

    def fresh(self) -> "State":
        return State(*self.settings)

    def _require_same_settings(self, other: "State") -> None:
        ours, theirs = (
            f"{state.core.specification} with ignore_index={state.ignore_index}"
            for state in (self, other)
        )
        if ours != theirs:
            raise InputError(
                f"cannot merge {theirs} into {ours}; the class and all settings must be the same"
            )

    def add(
        self,
        source: Step | Loaders | None,
        preds: Any,
        target: Any,
        more: dict[str, Any],
        also: "State | None" = None,
    ) -> None:
        """Take in a batch, or raise InputError with nothing changed.

        `source` is where the batch came from, or None if there are no other ranks. The rows go
        to `also` too, as in a single process.
        """
        at_once = source is None and getattr(preds, "is_cpu", True) and not self.force_device_path
        named = "row_id" in more
        if at_once and not named and self._core_can_read(preds):
            self._pass_on(preds, target, more, also)
            return
        batch = batches.read(self.core, preds=preds, target=target, **more)
        if not (at_once and batch["preds"].numel()):
            self._hold(batch, source)
        elif named:
            self._feed(self.core.fresh(), batch)  # only to report bad values now
            self._hold(batch, source)
        else:
            self._feed(self.core, batch)
            self.core_has_rows = True
        if also is not None:
            also.add(None, preds, target, more)

    def _core_can_read(self, preds: Any) -> bool:
        """Whether a batch needs neither flattening nor filtering."""
        ndim = getattr(preds, "ndim", 1)
        in_shape = ndim == 1 or (ndim == 2 and (self.core.multi_column or preds.shape[1] == 1))
        return in_shape and self.ignore_index is None

    def _pass_on(self, preds: Any, target: Any, more: dict[str, Any], also: "State | None") -> None:
        """Give the core columns that it takes as they are. They are checked once for both."""
        core = self.core
        if type(core).update is aucplug.Metric.update:
            ids, weights = more.get("group_id"), more.get("sample_weight")
            rows = core.read(batches.unwrapped(target), batches.unwrapped(preds), ids, weights)
            core.add(rows)
            if also is not None:
                also.core.add(rows)
                also.core_has_rows = True
        else:
            core.update(target, preds, **more)
            if also is not None:
                also.add(None, preds, target, more)
        self.core_has_rows = self.core_has_rows or len(preds) > 0

    def _hold(self, batch: Batch, source: Step | Loaders | None) -> None:
        try:
            copy = batches.copied(batch)
        except torch.cuda.OutOfMemoryError:
            self._give_up_device()
            copy = batches.copied(batches.moved(batch, CPU))
        self.across_ranks |= source is not None
        if source is None or "row_id" in batch:
            self._wait([copy])
        else:
            self.ledger.rough |= device.rounds_roughly(batch["preds"])
            self._wait(self.ledger.admit(copy, source))

    def flat(self, batch: Batch) -> Batch:
        """The batch as the core takes it."""
        batch = batch if self.core.multi_column else batches.flattened(batch)
        if self.ignore_index is None:
            return batch
        return batches.without_ignored(batch, self.ignore_index)

    def _feed(self, core: Core, batch: Batch) -> None:
        core.update(**batches.arguments(self.flat(batches.moved(batch, CPU))))

    @property
    def _stays(self) -> bool:
        return self.keeps_on_device and not self.across_ranks

    def _wait(self, more: list[Batch]) -> None:
        for batch in more:
            if scores := batch["preds"].numel():
                self.waiting_scores += scores
                self.waiting.append(batch)
        if self.waiting_scores >= _BUFFER_SCORES or len(self.waiting) >= _BUFFER_BATCHES:
            self._flush(patient=False)

    def _flush(self, patient: bool) -> None:
        """Send off what is waiting, and take in what has arrived; if `patient`, all of it."""
        if self.waiting and not self._stays:
            try:
                self.waiting = batches.joined(self.waiting)
            except torch.cuda.OutOfMemoryError:
                self._give_up_device()
            self.leaving += map(device.sent_to_host, self.waiting)
            self.waiting, self.waiting_scores = [], 0
        while self.leaving:
            batch, arrival = self.leaving[0]
            if not (patient or (arrival and arrival.query())):
                break
            if patient and arrival:
                arrival.synchronize()
            self._take_in(batches.moved(batch, CPU))
            del self.leaving[0]

    def _take_in(self, batch: Batch) -> None:
        if self.across_ranks:
            self.ledger.note(batch)
        if "row_id" in batch or (self.across_ranks and shuffles(self.core)):
            self.kept.append(batches.narrowed(batch))
            return
        try:
            self._feed(self.core, batch)
            self.core_has_rows = True
        except InputError as error:
            self.fault = self.fault or str(error)

    def leave_device(self) -> None:
        self.waiting = [batches.moved(batch, CPU) for batch in self.waiting]

    def _give_up_device(self) -> None:
        self.keeps_on_device = False
        self.leave_device()

    def merge(self, other: "State") -> None:
        """Add the rows of `other`, or raise InputError with nothing changed."""
        self._require_same_settings(other)
        other._flush(patient=True)
        self.core.merge(other.core)  # type: ignore[arg-type]
        self.core_has_rows |= other.core_has_rows
        self.fault = self.fault or other.fault
        self.kept += other.kept
        self.ledger.merge(other.ledger)
        self._wait(list(other.waiting))

    def raise_fault(self) -> None:
        if self.fault:
            raise InputError(
                f"an earlier update had bad input: {self.fault}. The metric has no value until "
                "it is reset"
            )

    def _device_value(self) -> Tensor | None:
        """The value, if all rows are on one device that can compute it and has the room."""
        elsewhere = self.core_has_rows or self.kept or self.ledger.ends or self.fault
        if elsewhere or not (self._stays and self.waiting):
            return None
        place = self.waiting[-1]["preds"].device
        if not device.has_float64(place) or (place == CPU and not self.force_device_path):
            return None
        try:
            self.waiting = batches.joined([batches.moved(batch, place) for batch in self.waiting])
            rows = row_ids.without_repeats(self.waiting, self.ignore_index)
            rows = batches.joined(list(map(batches.flattened, rows)))
            if len(rows) == 1 and device.can_read(rows[0]):
                return device.value(self.core, rows[0], self.ignore_index)
        except torch.cuda.OutOfMemoryError:
            self._give_up_device()
        return None

    def with_all_rows(self) -> Core:
        """The core itself if it has them all, or else a copy that does."""
        self._flush(patient=True)
        self.raise_fault()
        rows = self.kept + self.waiting + [end.tail for end in self.ledger.ends]
        if not rows:
            return self.core
        core, rows = deepcopy(self.core), [batches.moved(b, CPU) for b in rows if batches.length(b)]
        for batch in row_ids.without_repeats(batches.joined(rows), self.ignore_index):
            self._feed(core, batch)
        return core

    def value(self) -> Any:
        value = self._device_value()
        # The device says only that something is amiss; the core says what and where.
        return self.with_all_rows().compute() if value is None or value.isnan() else value

    def quiet_value(self) -> Any:
        """The value, with plain NaN in place of any warning or error."""
        try:
            if isinstance(self.core, MetricSet):  # whose other values still stand
                with warnings.catch_warnings(action="ignore", category=UndefinedMetricWarning):
                    return self.value()
            value = self._device_value()
            return self.with_all_rows().compute(strict=True) if value is None else value
        except (InputError, UndefinedMetricError):
            return self.fresh().quiet_value() if isinstance(self.core, MetricSet) else math.nan

    def pack(self, with_rows: bool = True) -> bytes:
        """The state as bytes, which no cast of a model alters and any backend can carry."""
        self._flush(patient=True)
        content = {
            "core": batches.tensor_of((self.core if with_rows else self.core.fresh()).to_bytes()),
            "ignore_index": self.ignore_index,
            "core_has_rows": self.core_has_rows,
            "waiting_scores": self.waiting_scores,
            "fault": self.fault,
            "waiting": list(map(batches.stored, batches.joined(self.waiting))),
            "kept": list(map(batches.stored, self.kept if with_rows else [])),
            # Copied, since torch saves all of the memory that a slice lies in.
            "ledger": self.ledger.converted(lambda batch: batches.stored(batches.copied(batch))),
        }
        file = io.BytesIO()
        torch.save(content, file)
        return file.getvalue()

    def unpack(self, packed: bytes, place: torch.device) -> Self:
        """The state in `packed`, which must have these settings. Runs no code from it."""
        content = torch.load(io.BytesIO(packed), "cpu", weights_only=True)
        place = place if device.has_float64(place) else CPU
        waiting = content["waiting"] + content.pop("named", [])  # apart, in release 0.1.0
        content |= {
            "core": aucplug.from_bytes(content["core"].numpy().tobytes()),
            "waiting": [batches.moved(batches.revived(batch), place) for batch in waiting],
            "kept": list(map(batches.revived, content.get("kept", []))),
            "ledger": Ledger.of(content.get("ledger", vars(Ledger())), batches.revived),
        }
        unpacked = replace(self.fresh(), **content)
        self._require_same_settings(unpacked)
        return unpacked  # type: ignore[return-value]
