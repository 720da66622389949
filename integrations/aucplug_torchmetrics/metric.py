"""Any core metric as a `torchmetrics.Metric`."""

import re
from collections.abc import Callable
from numbers import Integral
from typing import Any, ClassVar

import torch
import torchmetrics
from torch import Tensor
from torchmetrics.utilities.distributed import gather_all_tensors
from torchmetrics.utilities.exceptions import TorchMetricsUserError

import aucplug
from aucplug import InputError
from aucplug_torchmetrics import device
from aucplug_torchmetrics.sampler import refuse_padding
from aucplug_torchmetrics.state import State

_STATE_KEY = "packed_state"


def _in_our_terms(error: InputError) -> InputError:
    """The core's message, with the names that its arguments have here."""
    names = {"y_score": "preds", "y_true": "target"}
    message = re.sub(r"(y_score|y_true)(?!\))", lambda m: f"{names[m[0]]} ({m[0]})", str(error))
    return InputError(message)


class Metric(torchmetrics.Metric):
    """Any aucplug metric as a `torchmetrics.Metric`, exact over all batches and all ranks.

    Parameters
    ----------
    metric : aucplug.Metric
        What to compute. Only its settings are used, not its rows.
    ignore_index : int, optional
        Rows with this target are left out.
    force_device_path : bool
        Treat CPU tensors as if they were on an accelerator. Slower; meant for tests.
    **kwargs
        The options of `torchmetrics.Metric`, such as `process_group` and `sync_on_compute`.

    Examples
    --------
    >>> metric = Metric(aucplug.AveragePrecision())
    >>> metric.update(torch.tensor([0.9, 0.8, 0.7, 0.1]), torch.tensor([0, 1, 0, 1]))
    >>> metric.compute()
    tensor(0.5000, dtype=torch.float64)
    """

    # No state is registered with `add_state`. The host would cast it with the model, gather it
    # in a way that fails on an empty rank, and share it among the look-alikes of a collection.
    is_differentiable = False
    higher_is_better = True
    full_state_update = True  # makes wrappers that copy registered states, as Running does, refuse
    plot_lower_bound = 0.0
    plot_upper_bound = 1.0
    __jit_unused_properties__: ClassVar[list[str]] = [
        *torchmetrics.Metric.__jit_unused_properties__,
        "metric_state",  # which TorchMetrics 1.0 does not list
    ]

    def __init__(
        self,
        metric: aucplug.Metric,
        *,
        ignore_index: int | None = None,
        force_device_path: bool = False,
        **kwargs: Any,
    ) -> None:
        if not isinstance(metric, aucplug.Metric):
            raise InputError(f"metric is {metric!r}; pass a core metric, such as aucplug.GAUC()")
        if ignore_index is not None and not isinstance(ignore_index, Integral):
            raise InputError(f"ignore_index is {ignore_index!r}; pass an integer or None")
        super().__init__(**kwargs)
        self._in_state_dict = False
        self._state = State(
            metric.fresh(),
            None if ignore_index is None else int(ignore_index),
            force_device_path,
            keeps_on_device=device.can_compute(metric) and not self.compute_on_cpu,
        )

    def update(
        self,
        preds: Tensor,
        target: Tensor,
        group_id: Any = None,
        sample_weight: Tensor | None = None,
        row_id: Tensor | None = None,
    ) -> None:
        """Add a batch. Bad input raises here, or at `compute` on an accelerator or under DDP.

        Parameters
        ----------
        preds : Tensor of shape (n, ...)
            Scores on any real scale. Each element is a row, except under `PerColumn`.
        target : Tensor of the same shape
            Booleans, 0/1 or -1/1, or any two numbers of which one is `pos_label`.
        group_id : Tensor or sequence, or a list of them for a composite key
            The user or query of each sample or of each element. For grouped metrics only.
        sample_weight : Tensor, optional
            The weight of each sample or of each element.
        row_id : Tensor of shape (n,), optional
            Each sample's index in the data set. A repeated sample then counts once. Required
            when Lightning validates or tests on a sampler that pads.
        """
        if torch.compiler.is_compiling():
            return _untraced(Metric.update, self, preds, target, group_id, sample_weight, row_id)  # type: ignore[no-any-return]
        if self._is_synced:
            raise TorchMetricsUserError("The metric is synced; call `unsync` before adding rows.")
        across_ranks = self._syncs(self._to_sync or self.dist_sync_on_step)
        try:
            if across_ranks and row_id is None:
                refuse_padding()
            self._state.add(preds, target, group_id, sample_weight, row_id)
        except InputError as error:
            # Raising on one rank would leave the others waiting at their next collective.
            if not across_ranks:
                raise _in_our_terms(error) from None
            self._state.fault = self._state.fault or str(error)
        self.__dict__["_update_count"] += 1  # a Module's own setattr costs as much as the update

    @torch.jit.unused
    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Add a batch and return its own value: NaN, with no warning, if it has none."""
        if torch.compiler.is_compiling():
            return _untraced(Metric.forward, self, *args, **kwargs)
        self.update(*args, **kwargs)
        attributes, batch = self.__dict__, self._state.fresh()
        saved = {name: attributes[name] for name in ("_state", "_update_count")}
        attributes["_state"] = batch
        try:
            self.update(*args, **kwargs)  # not `batch.add`, since a subclass may change the inputs
        finally:
            attributes.update(saved)
        if self._syncs(self.dist_sync_on_step):
            batch = self._gather(batch)
        attributes["_forward_cache"] = self._as_result(batch.value(quiet=True))
        return self._forward_cache

    def compute(self) -> Tensor:
        """The value over all rows of all ranks, as a float64 scalar. Every rank must call it."""
        return self._as_result(self._over_all_ranks(State.value))

    def to_core(self) -> aucplug.Metric:
        """A core metric with the rows of all ranks, for `per_group`, `bounds`, `table` or `save`.

        Every rank must call it.
        """
        return self._over_all_ranks(State.to_core)  # type: ignore[no-any-return]

    def _over_all_ranks(self, read: Callable[[State], Any]) -> Any:
        if torch.compiler.is_compiling():
            return _untraced(Metric._over_all_ranks, self, read)
        gathers = self._syncs(self._to_sync and not self._is_synced)
        try:
            return read(self._gather(self._state) if gathers else self._state)
        except InputError as error:
            raise _in_our_terms(error) from None

    def _as_result(self, value: Tensor | float) -> Tensor:
        dtype = torch.float64 if device.has_float64(self.device) else torch.float32
        return torch.as_tensor(value, dtype=dtype, device=self.device)

    def _syncs(self, wanted: bool) -> bool:
        return wanted and bool(self.distributed_available_fn())

    def _gather(self, state: State, gather: Any = None, group: Any = None) -> State:
        """All ranks' states, merged in one order, so that all get the same value or error."""
        gather = gather or self.dist_sync_fn or gather_all_tensors
        parts = gather(state.pack().to(self.device), group=group or self.process_group)
        whole = state.fresh()
        for rank, packed in enumerate(parts):
            part = state.unpack(packed, self.device)
            part.fault = part.fault and f"on rank {rank}, {part.fault}"
            whole.merge(part)
        return whole

    def _sync_dist(self, dist_sync_fn: Any = None, process_group: Any = None) -> None:
        whole = self._gather(self._state, dist_sync_fn, process_group)
        self._cache = {"_state": self._state}  # type: ignore[dict-item]  # `unsync` puts it back
        self._state = whole

    # The host's wrappers cost more than an update, and their cached result hangs the other
    # ranks when only some of them have had new rows.
    def _wrap_update(self, update: Any) -> Any:
        return update

    def _wrap_compute(self, compute: Any) -> Any:
        return compute

    def reset(self) -> None:
        """Forget all rows, and any bad input among them."""
        super().reset()
        self._state = self._state.fresh()

    def merge_state(self, incoming_state: dict[str, Any] | torchmetrics.Metric) -> None:
        """Add the rows of a metric with the same settings, or of its `metric_state`."""
        if isinstance(incoming_state, Metric):
            self._state.merge(incoming_state._state)
        elif isinstance(incoming_state, dict) and _STATE_KEY in incoming_state:
            self._state.merge(self._state.unpack(incoming_state[_STATE_KEY], self.device))
        else:
            raise InputError(
                f"cannot merge a {type(incoming_state).__name__}; "
                "pass an aucplug_torchmetrics metric or its metric_state"
            )

    @property
    def metric_state(self) -> dict[str, Any]:
        """A copy of this rank's state, as one uint8 tensor."""
        return {_STATE_KEY: self._state.pack()}

    def persistent(self, mode: bool = False) -> None:
        """Choose whether `state_dict` holds the rows. By default it does not."""
        self._in_state_dict = mode

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        if self._in_state_dict:
            destination[prefix + _STATE_KEY] = self._state.pack()

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *args: Any) -> None:
        if prefix + _STATE_KEY in state_dict:
            self._state = self._state.unpack(state_dict.pop(prefix + _STATE_KEY), self.device)
        super()._load_from_state_dict(state_dict, prefix, *args)

    def _apply(self, *args: Any, **kwargs: Any) -> Any:
        before = self.device
        super()._apply(*args, **kwargs)
        if self.device != before and self.device.type == "cpu":
            self._state.leave_device()
        return self

    def _filter_kwargs(self, **kwargs: Any) -> dict[str, Any]:
        # A collection offers each member every keyword, and only grouped metrics take ids.
        if not self._state.core.needs_groups:
            kwargs.pop("group_id", None)
        return super()._filter_kwargs(**kwargs)

    def plot(self, val: Any = None, ax: Any = None) -> Any:
        """Plot one value or a sequence of them, by default the current one; gives `(fig, ax)`."""
        return self._plot(val, ax)

    def extra_repr(self) -> str:
        return self._state.core.specification


def _untraced(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Call outside `torch.compile`, which cannot follow Numba. A decorator would slow all calls."""
    return torch.compiler.disable(function)(*args, **kwargs)  # type: ignore[no-untyped-call]
