"""Any core metric as a `torchmetrics.Metric`."""

import math
import re
import sys
from collections.abc import Callable, Mapping
from copy import deepcopy
from functools import cache
from numbers import Integral
from typing import Any, ClassVar

import torch
import torchmetrics
from torch import Tensor, distributed
from torchmetrics.utilities.exceptions import TorchMetricsUserError

import aucplug
from aucplug import InputError
from aucplug_torchmetrics import accelerate_host, device, lightning_host, ranks, torch_host
from aucplug_torchmetrics.batches import CPU, Core, tensor_of
from aucplug_torchmetrics.state import State
from aucplug_torchmetrics.steps import Loaders, Step

_PACKAGE, _STATE_KEY = "aucplug_torchmetrics", "packed_state"


def _in_our_terms(error: InputError) -> InputError:
    """The core's message, with the names that its arguments have here."""
    message = re.sub(r"y_score(?![):])", "preds (y_score)", str(error))
    return InputError(re.sub(r"y_true(?![):])", "target (y_true)", message))


@cache
def _named(name: str) -> type["Metric"]:
    """A `MetricCollection` files the members of a list under the names of their classes."""
    return type(name.replace(".", "_"), (Metric,), {"__module__": __name__})


def unpickle(kind: Any) -> Any:
    """An empty metric of a class, or of our class of that name. Pickles call this."""
    return object.__new__(getattr(sys.modules[_PACKAGE], kind) if isinstance(kind, str) else kind)


unpickle.__module__ = _PACKAGE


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
    full_state_update = True  # makes wrappers that copy registered states, as Running does, refuse
    _unread_run: int | None = None  # of validation, whose rows only `forward` has reported on
    _of_batch: State | None = None  # while `forward` runs, the rows of just that call
    _takes: ClassVar[type] = aucplug.Metric

    def __init__(
        self,
        metric: Core,
        *,
        ignore_index: int | None = None,
        force_device_path: bool = False,
        **kwargs: Any,
    ) -> None:
        if not isinstance(metric, self._takes):
            raise InputError(
                f"metric is {metric!r}; pass a core metric, such as aucplug.GAUC(). For several, "
                "use aucplug_torchmetrics.MetricSet"
            )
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
        self._describe()

    def _describe(self) -> None:
        core = self._state.core
        if isinstance(core, aucplug.Metric):
            low, high = (float(end) if math.isfinite(end) else None for end in core.value_range)
            # Through __dict__, since the host holds these to be constants of a class.
            vars(self).update(plot_lower_bound=low, plot_upper_bound=high)
            if type(self).higher_is_better is None:  # else a subclass has declared its own
                vars(self).update(higher_is_better=core.higher_is_better)
            if type(self) is Metric:
                self.__class__ = _named(core.name)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        kind, ours = type(self), type(self).__module__.startswith(f"{_PACKAGE}.")
        name = "Metric" if kind.__module__ == __name__ else kind.__name__
        return unpickle, (name if ours else kind,), self.__getstate__()

    def __getstate__(self) -> dict[str, Any]:
        def plain(state: State) -> Any:
            return state.settings, state.pack()

        attributes = super().__getstate__() | {"_state": plain(self._state)}
        return attributes | {"_cache": self._cache and {"_state": plain(self._cache["_state"])}}  # type: ignore[arg-type]

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        super().__setstate__(attributes)
        holder: Any
        for holder in vars(self), self._cache or {}:
            if isinstance(holder.get("_state"), tuple):
                settings, packed = holder["_state"]
                holder["_state"] = State(*settings).unpack(packed, CPU)
        self._describe()

    def update(
        self,
        preds: Tensor,
        target: Tensor | Mapping[str, Any],
        group_id: Any = None,
        sample_weight: Tensor | None = None,
        row_id: Tensor | None = None,
    ) -> None:
        """Add a batch. Bad input raises here, or at `compute` on an accelerator or under DDP.

        Parameters
        ----------
        preds : Tensor of shape (n, ...)
            Scores on any real scale. Each element is a row, except under `PerColumn`.
        target : Tensor of the same shape, or a dict
            The labels that the core metric takes. A dict holds "target" and the arguments below,
            for wrappers that pass only two, as `MultitaskWrapper` does.
        group_id : Tensor or sequence, or a list of them for a composite key
            The user or query of each sample or of each element. For grouped metrics only.
        sample_weight : Tensor, optional
            The weight of each sample or of each element.
        row_id : Tensor of shape (n,), optional
            Each sample's index in the data set. A repeated sample then counts once, whatever the
            loader and the step do. The rows are kept until `compute`, for any metric.
        """
        more = {"group_id": group_id, "sample_weight": sample_weight, "row_id": row_id}
        self._add(preds, target, more)

    def _add(self, preds: Any, target: Any, more: dict[str, Any]) -> None:
        if torch.compiler.is_compiling():
            return _untraced(Metric._add, self, preds, target, more)  # type: ignore[no-any-return]
        if self._is_synced:
            raise TorchMetricsUserError("The metric is synced; call `unsync` before adding rows.")
        across_ranks, source = self._syncs(self._to_sync or self.dist_sync_on_step), None
        try:
            if type(preds) is not Tensor or type(target) is not Tensor:
                preds, target = self._without_dicts(preds, target, more)
            if across_ranks:
                source = self._source()
            given = {name: column for name, column in more.items() if column is not None}
            self._state.add(source, preds, target, given, self._of_batch)
        except InputError as error:
            # Raising on one rank would leave the others waiting at their next collective.
            if not across_ranks:
                raise _in_our_terms(error) from None
            for state in filter(None, (self._state, self._of_batch)):
                state.fault = state.fault or str(error)
        self.__dict__["_update_count"] += 1  # a Module's own setattr costs as much as the update

    def _source(self) -> Step | Loaders:
        """Where the rows of this update come from, as far as any host can tell."""
        state, told = self._state, lightning_host.current_step() or accelerate_host.current_step()
        if told is None:
            return torch_host.finished_loaders(state.passes)
        if isinstance(told, Step) or (managed := lightning_host.samplers_beside_hook()) is None:
            return told
        # Noted now, since a hook's loader is often gone by the time that Lightning computes.
        state.ledger.nearby = sorted({*state.ledger.nearby, *torch_host.padded_loaders(managed)})
        return told + torch_host.finished_loaders(state.passes, managed)

    def _without_dicts(self, preds: Any, target: Any, more: dict[str, Any]) -> tuple[Any, Any]:
        """`preds` and `target` as columns. Other arguments that came within them go to `more`."""
        if not isinstance(target, Mapping):
            return preds, target
        if "target" not in target or target.keys() - {"target", *more}:
            raise InputError(
                f"target has the keys {list(target)}; give it 'target' and any of {[*more]}"
            )
        more |= self._ids_if_needed(dict(target))
        return preds, more.pop("target")

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Add a batch and return its own value: NaN, with no warning, if it has none."""
        if torch.compiler.is_compiling():
            return _untraced(Metric.forward, self, *args, **kwargs)
        run = lightning_host.run_of_step()
        if (
            run is not None
            and self._unread_run not in (None, run)
            and not lightning_host.logs_batch_values()
        ):
            raise InputError(
                "the rows of the last validation were never computed or reset, so only the values "
                f"of its batches were used, and {lightning_host.MEAN_OF_BATCHES}"
            )
        attributes = self.__dict__
        attributes["_of_batch"] = batch = self._state.fresh()
        try:
            self.update(*args, **kwargs)  # through which a subclass may change the inputs
        finally:
            attributes["_of_batch"] = None
        attributes["_unread_run"] = run
        if self._syncs(self.dist_sync_on_step):
            batch = ranks.merged(batch, self._ranks())
        attributes["_forward_cache"] = self._as_result(batch.quiet_value())
        return self._forward_cache if run is None else lightning_host.of_step(self._forward_cache)

    def compute(self) -> Any:
        """The value over all rows of all ranks, as a float64 scalar. Every rank must call it."""
        if torch.compiler.is_compiling():
            return _untraced(Metric.compute, self)
        value = self._as_result(self._over_all_ranks(State.value, ranks.value))
        if type(self).compute is Metric.compute:  # a subclass may turn the value round
            lightning_host.refuse_wrong_modes(self, self._directions(value))
        return lightning_host.of_step(value) if lightning_host.has_steps_to_go() else value

    def _directions(self, value: Any) -> dict[str | None, bool | None]:
        return {None: self.higher_is_better}

    def to_core(self) -> Any:
        """A core metric with the rows of all ranks, for `per_group`, `bounds`, `table` or `save`.

        Every rank must call it.
        """
        return deepcopy(self._over_all_ranks(State.with_all_rows, ranks.with_all_rows))

    def _over_all_ranks(self, alone: Callable[..., Any], together: Callable[..., Any]) -> Any:
        if torch.compiler.is_compiling():
            return _untraced(Metric._over_all_ranks, self, alone, together)
        vars(self)["_unread_run"] = None
        lightning_host.note_computing()
        try:
            if self._syncs(self._to_sync and not self._is_synced):
                return together(self._state, self._ranks())
            return alone(self._state)
        except InputError as error:
            raise _in_our_terms(error) from None

    def _as_result(self, value: Any) -> Any:
        dtype = torch.float64 if device.has_float64(self.device) else torch.float32
        return torch.as_tensor(value, dtype=dtype, device=self.device)

    def _syncs(self, wanted: bool) -> bool:
        if not (wanted and self.distributed_available_fn()):
            return False
        return self.dist_sync_fn is not None or distributed.get_world_size(self.process_group) > 1

    def _ranks(self, sync_fn: Any = None, group: Any = None) -> ranks.Ranks:
        return ranks.Ranks(group or self.process_group, self.device, sync_fn or self.dist_sync_fn)

    def _sync_dist(self, dist_sync_fn: Any = None, process_group: Any = None) -> None:
        whole = ranks.merged(self._state, self._ranks(dist_sync_fn, process_group))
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
        vars(self).update(_state=self._state.fresh(), _unread_run=None)

    def merge_state(self, incoming_state: dict[str, Any] | torchmetrics.Metric) -> None:
        """Add the rows of a metric with the same settings, or of its `metric_state`."""
        if isinstance(incoming_state, Metric):
            self._state.merge(incoming_state._state)
        elif isinstance(incoming_state, dict) and _STATE_KEY in incoming_state:
            self._state.merge(self._unpack(incoming_state[_STATE_KEY]))
        else:
            raise InputError(
                f"cannot merge a {type(incoming_state).__name__}; "
                "pass an aucplug_torchmetrics metric or its metric_state"
            )

    @property
    def metric_state(self) -> dict[str, Any]:
        """A copy of this rank's state, as one uint8 tensor."""
        return {_STATE_KEY: tensor_of(self._state.pack())}

    def _unpack(self, packed: Tensor) -> State:
        return self._state.unpack(packed.cpu().numpy().tobytes(), self.device)

    def persistent(self, mode: bool = False) -> None:
        """Choose whether `state_dict` holds the rows. By default it does not."""
        self._in_state_dict = mode

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        if self._in_state_dict:
            destination[prefix + _STATE_KEY] = tensor_of(self._state.pack())

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *args: Any) -> None:
        if prefix + _STATE_KEY in state_dict:
            self._state = self._unpack(state_dict.pop(prefix + _STATE_KEY))
        super()._load_from_state_dict(state_dict, prefix, *args)

    def _apply(self, *args: Any, **kwargs: Any) -> Any:
        before = self.device
        super()._apply(*args, **kwargs)
        if self.device != before and self.device.type == "cpu":
            self._state.leave_device()
        return self

    def _ids_if_needed(self, kwargs: dict[str, Any]) -> dict[str, Any]:
        # A collection offers each member every keyword, and only grouped metrics take ids.
        if not self._state.core.needs_groups:
            kwargs.pop("group_id", None)
        return kwargs

    def _filter_kwargs(self, **kwargs: Any) -> dict[str, Any]:
        return super()._filter_kwargs(**self._ids_if_needed(kwargs))

    def plot(self, val: Any = None, ax: Any = None) -> Any:
        """Plot one value or a sequence of them, by default the current one; gives `(fig, ax)`."""
        return self._plot(val, ax)

    def extra_repr(self) -> str:
        return self._state.core.specification


def _untraced(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Call outside `torch.compile`, which cannot follow Numba. A decorator would slow all calls."""
    return torch.compiler.disable(function)(*args, **kwargs)  # type: ignore[no-untyped-call]
