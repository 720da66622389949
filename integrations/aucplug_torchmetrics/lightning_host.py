"""All that we read, or change, of Lightning's internals."""

from copy import deepcopy
from functools import partial
from itertools import product
from math import isnan
from typing import Any

from torch import Tensor, compiler, tensor, zeros

from aucplug import InputError
from aucplug_torchmetrics.steps import NO_PADDING, Loaders, Step, callers
from aucplug_torchmetrics.torch_host import padding_of, sampler_of, surely_pads

_SET, _PLACEHOLDER = "metric set ", zeros(())
MEAN_OF_BATCHES = (
    "a mean of batches is not the epoch's value; call metric.update(...) and log the metric "
    "itself, as in self.log(name, metric), or self.log_dict(metric_set)"
)


def _locals(module: str, function: str | None = None) -> dict[str, Any]:
    """The variables of the innermost method that is running in one of Lightning's modules."""
    for frame in callers(module):
        if function in (None, frame.f_code.co_name) and "self" in frame.f_locals:
            return frame.f_locals
    return {}


def trainer() -> Any:
    """The Trainer whose loop is the caller, if any."""
    loops: Any = (frame.f_locals.get("self") for frame in callers(".loops."))
    return next((loop.trainer for loop in loops if hasattr(loop, "trainer")), None)


def is_loading_for_training() -> bool:
    """Whether the Trainer itself is the caller, outside evaluation. A hook's loop is its own."""
    evaluates = any(callers(".loops.evaluation_loop")) or any(callers(".loops.prediction_loop"))
    return any(callers(".loops.fetchers")) and not evaluates


def _run_of(loop: Any) -> int:
    progress = loop.batch_progress
    start = progress.total.ready - progress.current.ready
    return hash((id(loop), loop.trainer.sanity_checking, loop.trainer.global_step, start))


def _batches_of(loader: Any) -> Any:
    batches = getattr(loader, "batch_sampler", None)
    return getattr(loader, "sampler", None) if sampler_of(batches) is None else batches


def _padding(loader: Any, batches: float) -> int:
    """The padding of a loader, if its first `batches` batches get that far."""
    padding = padding_of(_batches_of(loader))
    return padding if padding and batches >= len(loader) else 0


def current_step() -> Step | Loaders | None:
    """Where validation or testing is. In training, repeats are trained on, so they count."""
    names = _locals(".loops.evaluation_loop")
    loop = names.get("self")
    if loop is None or loop._combined_loader is None:
        return None if trainer() is None else NO_PADDING
    loaders = loop._combined_loader.flattened
    alone = loop._is_sequential or len(loaders) == 1
    if not (alone and "hook_kwargs" in names and names["dataloader_iter"] is None):
        sizes = [len(sampler_of(_batches_of(loader)) or ()) for loader in loaders]
        paddings = list(map(_padding, loaders, loop.max_batches))
        return list(zip(sizes, paddings, strict=True)) if any(paddings) else NO_PADDING
    index, done = names["dataloader_idx"], names["batch_idx"]
    loader, sampler = loaders[index], sampler_of(_batches_of(loaders[index]))
    if sampler is None:
        return NO_PADDING
    size = 1 if loader.batch_sampler is None else getattr(loader.batch_sampler, "batch_size", 0)
    return Step(
        run=_run_of(loop) + index,
        shard=sampler.rank,
        shards=sampler.num_replicas,
        samples=min(size, len(sampler) - done * size),
        last=done == len(loader) - 1,
        # The limit of the real run, so that the sanity check already finds a step that filters.
        padding=_padding(loader, loop._max_batches[index]),
        deals_batches=False,
        lenient=not surely_pads(sampler),
    )


def samplers_beside_hook() -> list[Any] | None:
    """The Trainer's own samplers, if the caller is a hook that may run a loop of its own."""
    run = trainer()
    if run is None or _locals(".loops.training_epoch_loop", "advance"):
        return None
    loops = run.fit_loop, run.fit_loop.epoch_loop.val_loop, run.validate_loop, run.test_loop
    loaders = [one for loop in loops for one in getattr(loop._combined_loader, "flattened", [])]
    return [sampler_of(_batches_of(loader)) for loader in loaders]


def _stepping_loop() -> Any:
    return _locals(".loops.evaluation_loop", "_evaluation_step").get("self")


def run_of_step() -> int | None:
    """The run of validation or testing whose step is the caller, if any."""
    loop = _stepping_loop()
    return None if loop is None else _run_of(loop)


def logs_batch_values() -> bool:
    """Whether a batch's value has been logged as just that, which is a reason never to compute."""
    return hasattr(trainer(), "logs_batch_values")


def has_steps_to_go() -> bool:
    loop = _stepping_loop()
    return loop is not None and not loop.batch_progress.is_last_batch


def of_step(value: Any) -> Any:
    """A value, or a dict of them, marked as covering only some batches."""
    if isinstance(value, dict):
        return {key: of_step(one) for key, one in value.items()}
    return value.as_subclass(_StepValue)


def _judge_logging(run: Any, name: str, averaged: bool) -> None:
    if averaged:
        raise InputError(f"{name!r} is logged from each batch, but {MEAN_OF_BATCHES}")
    run.logs_batch_values = True


def _refuse_a_mean() -> None:
    """Raise if `self.log` is the caller, and will average what it is given."""
    call = _locals(".core.module", "log")
    if call.get("on_epoch") is not None:
        _judge_logging(call["self"].trainer, call["name"], call["on_epoch"])


class _StepValue(Tensor):
    """A value from within a validation step, which `self.log` refuses to average."""

    def clone(self, *args: Any, **kwargs: Any) -> Tensor:
        _refuse_a_mean()
        return super().clone(*args, **kwargs)

    def item(self) -> Any:
        number = super().item()
        return _StepNumber(number) if isinstance(number, float) else number

    def __float__(self) -> float:
        number, loop = super().__float__(), _stepping_loop()
        if loop is not None:
            _FloatWatch.over(loop).floats.append(number)
        return number

    # Torch does these three for plain tensors only.
    def __format__(self, specification: str) -> str:
        return format(self.as_subclass(Tensor), specification)

    def __deepcopy__(self, memo: Any) -> Tensor:
        return deepcopy(self.as_subclass(Tensor), memo)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.as_subclass(Tensor).__reduce_ex__(protocol)  # type: ignore[no-untyped-call]


class _StepNumber(float):
    """The same as a Python number, of which `self.log` asks nothing but its class."""

    @property  # type: ignore[misc]
    def __class__(self) -> type[float]:  # type: ignore[override]
        _refuse_a_mean()
        return float

    def __reduce_ex__(self, protocol: Any) -> Any:
        return float, (float(self),)


class _FloatWatch:
    """Stands before the `log` of one run of a loop, since `float()` strips a value of any mark.

    A logged number is taken for the batch's value if it has equalled two different ones, and has
    never been anything else. A loss may do so too, so a run that computes a metric is let be.
    """

    def __init__(self, loop: Any) -> None:
        self.loop, self.run, self.step, self.computed = loop, _run_of(loop), 0, False
        self.floats: list[float] = []  # taken of values in that step
        self.echoes: dict[tuple[str, bool], set[float]] = {}  # by name, and whether it is averaged
        self.cleared: set[str] = set()

    @staticmethod
    def over(loop: Any) -> "_FloatWatch":
        if not hasattr(loop, "float_watch") or loop.float_watch.run != _run_of(loop):
            new = loop.float_watch = _FloatWatch(loop)
            loop._results.log, loop._on_evaluation_end = new.log, new.end
        watch: _FloatWatch = loop.float_watch
        if watch.step != (step := loop.batch_progress.total.ready):
            watch.step, watch.floats = step, []
        return watch

    def log(self, hook: str, name: str, value: Any, **options: Any) -> None:
        if compiler.is_compiling():  # as a decorator, this would add seconds to our import
            return compiler.disable(self.log)(hook, name, value, **options)  # type: ignore[no-untyped-call, no-any-return]
        fresh = self.step == self.loop.batch_progress.total.ready and name not in self.cleared
        if fresh and isinstance(value, Tensor) and value.is_floating_point():
            if (number := value.item()) in tensor(self.floats, dtype=value.dtype).tolist():
                self.echoes.setdefault((name, options["on_epoch"]), set()).add(number)
            elif not isnan(number):
                self.cleared.add(name)
        type(self.loop._results).log(self.loop._results, hook, name, value, **options)

    def end(self) -> None:
        type(self.loop)._on_evaluation_end(self.loop)
        if self.computed or self.run != _run_of(self.loop):
            return
        for (name, averaged), numbers in self.echoes.items():
            if len(numbers) > 1 and name not in self.cleared:
                _judge_logging(self.loop.trainer, name, averaged)


def note_computing() -> None:
    """Note that the run of validation or testing, if any, has a value of all its batches."""
    loop: Any = _locals(".loops.evaluation_loop").get("self")
    if hasattr(loop, "float_watch") and _stepping_loop() is None:
        loop.float_watch.computed = True


def _logged_names(results: Any, metric: Any, key: str | None) -> set[str]:
    """What callbacks call a metric's value, or with `key` one of a set's, over an epoch."""
    own = [result for result in results.values() if result.value is metric]
    return {
        name if key is None else key + name.removeprefix(result.meta.name)
        for result in own
        for name in results._forked_name(result, on_step=False)
    }


def refuse_wrong_modes(metric: Any, directions: dict[str | None, bool | None]) -> None:
    """Raise if a callback would keep the worst model. `directions` is by key of a set, or None."""
    run = trainer()
    if run is None or run.state.fn != "fit" or run._results is None:
        return
    choosers = [
        callback
        for callback in run.callbacks
        if getattr(callback, "mode", None) in ("min", "max")
        and isinstance(getattr(callback, "monitor", None), str)
        and getattr(callback, "save_top_k", None) != 0
    ]
    for callback, (key, higher) in product(choosers, directions.items()):
        right = None if higher is None else "max" if higher else "min"
        if callback.mode != right and callback.monitor in _logged_names(run._results, metric, key):
            cure = f"pass mode={right!r}" if right else "it has no direction, so monitor another"
            raise InputError(
                f"{type(callback).__name__} follows {callback.monitor!r} with "
                f"mode={callback.mode!r}, and would keep a worse model; {cure}. If you mean it, "
                "log the result of compute() at the end of the epoch, then reset()"
            )


def _spread(results: Any, on_step: bool) -> Any:
    """What Lightning logs, with the one entry of each metric set replaced by all its values."""
    sets = {}
    for _, result in results.valid_items():
        if result.meta.name.startswith(_SET):
            if not on_step and result.meta.on_epoch and result._computed is None:
                result.values, result._computed = result.value.compute(), _PLACEHOLDER
            result._forward_cache = _PLACEHOLDER
            values = result.value._forward_cache if on_step else getattr(result, "values", None)
            sets[result.meta.name] = values or {}
    logged = type(results).metrics(results, on_step)
    for (kind, entries), (name, values) in product(logged.items(), sets.items()):
        for entry in [entry for entry in entries if entry.startswith(name)]:
            del entries[entry]
            suffix = entry.removeprefix(name)  # such as _epoch or /dataloader_idx_0
            for key, value in values.items():
                entries[key + suffix] = value.item() if kind == "pbar" else value
    return logged


def name_to_spread(metric_set: Any) -> str | None:
    """The name under which a running `log_dict`, if there is one, should log a metric set.

    Lightning wants each value's name at the step, but the segments are known only once all ranks
    have seen all rows. So the set is logged as one metric, and spread out when it is read.
    """
    module = _locals(".core.module", "log_dict").get("self")
    results = getattr(getattr(module, "_trainer", None), "_results", None)
    if results is None:
        return None
    results.metrics = partial(_spread, results)
    return f"{_SET}{id(metric_set)} "
