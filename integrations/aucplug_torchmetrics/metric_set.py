"""Many metrics, tasks and segments in one `torchmetrics.Metric`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import torch
from torch import Tensor

import aucplug
from aucplug import InputError
from aucplug_torchmetrics import lightning_host
from aucplug_torchmetrics.metric import Metric


class MetricSet(Metric):
    """`aucplug.MetricSet` as a `torchmetrics.Metric`: one copy of the rows, and a dict of values.

    In Lightning, `self.log_dict(metric_set)` logs them all, and resets the set each epoch.

    Parameters
    ----------
    metrics, tasks
        As for `aucplug.MetricSet`.
    ignore_index : int, optional
        A target that leaves a row out of that task.
    prefix : str
        Put before each key.
    **kwargs
        As for `Metric`.

    Examples
    --------
    >>> metrics = MetricSet([aucplug.AUC(), aucplug.Gini()], prefix="val/")
    >>> metrics.update(torch.tensor([0.9, 0.1, 0.2, 0.7]), torch.tensor([1, 0, 1, 0]))
    >>> {key: value.item() for key, value in metrics.compute().items()}
    {'val/auc_exact': 0.75, 'val/gini': 0.5}
    """

    _takes = aucplug.MetricSet

    def __init__(
        self,
        metrics: Sequence[aucplug.Metric],
        tasks: Sequence[str] | None = None,
        ignore_index: int | None = None,
        prefix: str = "",
        **kwargs: Any,
    ) -> None:
        if isinstance(metrics, Sequence) and any(isinstance(one, Metric) for one in metrics):
            raise InputError("a set holds core metrics; pass aucplug.AUC(), not this package's AUC")
        # A task's rows can be left out only cell by cell, which the core does.
        core = aucplug.MetricSet(metrics, tasks, None if tasks is None else ignore_index)
        super().__init__(core, ignore_index=ignore_index if tasks is None else None, **kwargs)
        self._prefix, self._tasks = prefix, core.tasks

    def update(
        self,
        preds: Tensor | Mapping[str, Tensor],
        target: Tensor | Mapping[str, Any],
        group_id: Any = None,
        sample_weight: Tensor | None = None,
        row_id: Tensor | None = None,
        segment: Any = None,
    ) -> None:
        """Add a batch, as for `Metric`.

        With tasks, `preds` and `target` are (n, tasks), or dicts of tensors by task. `segment` is
        each sample's scene, country or the like: a tensor, a sequence, or a list of them to cross.
        """
        more = {"group_id": group_id, "sample_weight": sample_weight, "row_id": row_id}
        self._add(preds, target, more | {"segment": segment})

    def _without_dicts(self, preds: Any, target: Any, more: dict[str, Any]) -> tuple[Any, Any]:
        return super()._without_dicts(self._stacked(preds), self._stacked(target), more)

    def _stacked(self, columns: Any) -> Any:
        if (
            not (self._tasks and isinstance(columns, Mapping))
            or "target" in columns.keys() - self._tasks
        ):
            return columns
        if missing := [task for task in self._tasks if task not in columns]:
            raise InputError(f"there is no column for the task {missing[0]!r}; pass one for each")
        flat = [torch.as_tensor(columns[task]).flatten() for task in self._tasks]
        if len(set(map(len, flat))) > 1:
            raise InputError(
                f"the tasks have {list(map(len, flat))} rows; pass every row for each task, "
                "with ignore_index as the target of those that it lacks"
            )
        return torch.stack(flat, 1)

    def _as_result(self, value: dict[str, float]) -> dict[str, Tensor]:
        values = super()._as_result(list(value.values()))
        return {self._prefix + key: one for key, one in zip(value, values, strict=True)}

    def _directions(self, value: dict[str, Tensor]) -> dict[str | None, bool | None]:
        core: Any = self._state.core
        return {
            key: member.higher_is_better
            for name, member in core.members().items()
            for key in value
            if f"{key}/".startswith(f"{self._prefix}{name}/")  # its segments too
        }

    def items(self) -> Iterable[tuple[str, Any]]:
        """What `log_dict` reads. Outside a Trainer, the keys and values of `compute`."""
        name = lightning_host.name_to_spread(self)
        return self.compute().items() if name is None else [(name, self)]

    def clone(self, prefix: str | None = None) -> Self:
        """A copy, under another prefix if one is given."""
        copy: Any = super().clone()
        copy._prefix = self._prefix if prefix is None else prefix
        return copy  # type: ignore[no-any-return]
