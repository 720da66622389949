"""The life of a state behind a metric: checked, updated, merged, stored, and all or nothing."""

import threading
from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, Self

import numpy as np

from aucplug.errors import InputError
from aucplug.inputs.batch import Batch, check_targets
from aucplug.inputs.labels import Label, LabelKind, canonical, check_pos_label
from aucplug.state.storage import Stored, setting_defaults


def _as_stored(setting: Any) -> Any:
    """A setting as a file gives it back, so that saving changes neither name nor merging."""
    if isinstance(setting, np.ndarray | np.generic):
        return setting.tolist()
    if isinstance(setting, dict):
        return {str(key): _as_stored(value) for key, value in setting.items()}
    return [*map(_as_stored, setting)] if isinstance(setting, list | tuple) else setting


class Accumulator(Stored):
    """What a `Metric` and a `MetricSet` share. Both keep these laws:

    - Any split of the rows into batches, any order and any tree of merges give the same value,
      within any error that the metric states.
    - A call that raises or is interrupted takes in all of its rows or none, and loses no others.
    - Later changes to an input or to another metric have no effect.
    - `compute` changes nothing, and may be called between updates.
    - Threads may share one.
    """

    needs_groups = False
    multi_column = False
    label_kind: LabelKind = "binary"

    def __init__(self, *, pos_label: Label | None = None) -> None:
        self.pos_label = check_pos_label(pos_label)
        self._lock = threading.RLock()
        self._state = self.empty_state()

    @abstractmethod
    def empty_state(self) -> Any:
        """The `State` of no rows."""

    @property
    def state(self) -> Any:
        """The state now, settled. Later updates leave it as it is."""
        with self._lock:
            self._state = state = self._state.settled()
        return state

    def advance(self, step: Callable[[Any], Any]) -> Self:
        """Replace the state by `step` of it. One assignment makes that all or nothing."""
        with self._lock:
            self._state = step(self._state)
        return self

    def check_groups(self, group_id: Any) -> None:
        if (group_id is None) == self.needs_groups:
            kind = type(self).__name__
            raise InputError(
                f"{kind} needs group_id; pass the user or query of each row"
                if self.needs_groups
                else f"{kind} takes no group_id; leave it out, or use a grouped metric such as GAUC"
            )

    def read_targets(self, y_true: Any, group_id: Any, sample_weight: Any) -> Batch:
        """Check all but the scores. Any ids are kept, whether or not this metric needs them."""
        return check_targets(y_true, group_id, sample_weight, self.pos_label, self.label_kind)

    def read_scores(self, targets: Batch, y_score: Any, name: str = "y_score") -> Batch:
        """The rows of `targets` under these scores, which are checked."""
        return targets.with_scores(y_score, name)

    def check_rows(self, batch: Batch, name: str = "y_score") -> None:
        """Raise InputError for rows that are sound, but that the formula cannot take."""

    def scored(self, targets: Batch, y_score: Any, name: str = "y_score") -> Batch:
        """`read_scores`, then `check_rows`."""
        batch = self.read_scores(targets, y_score, name)
        self.check_rows(batch, name)
        return batch

    def read(self, y_true: Any, y_score: Any, group_id: Any, sample_weight: Any) -> Batch:
        """Check the arguments of `update`."""
        self.check_groups(group_id)
        return self.scored(self.read_targets(y_true, group_id, sample_weight), y_score)

    def add(self, batch: Batch) -> Self:
        """Take in rows that `read` has checked."""
        with self._lock:  # `advance`, without the two calls that small batches would feel
            self._state = self._state.added(batch)
        return self

    def merge(self, other: Self) -> Self:
        """Add the rows of `other`, which is left as it is, and return this metric."""
        if not isinstance(other, Accumulator) or self.specification != other.specification:
            theirs = other.specification if isinstance(other, Accumulator) else type(other).__name__
            raise InputError(
                f"cannot merge {theirs} into {self.specification}; "
                "the class and all settings must be the same"
            )
        more = other.state
        return self.advance(lambda state: state.merged(more))

    def reset(self) -> Self:
        """Forget all rows, and return this metric."""
        return self.advance(lambda _: self.empty_state())

    def fresh(self, **changes: Any) -> Self:
        """A metric with these settings, apart from any `changes`, and no rows."""
        return type(self)(**self.settings | changes)

    def holding(self, state: Any) -> Self:
        """A new metric with these settings and that state."""
        return self.fresh().advance(lambda _: state)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self.holding(self._state)

    def changed_settings(self) -> dict[str, Any]:
        """The settings that are not the defaults, and that bear on what is measured."""
        defaults = setting_defaults(type(self))
        settings = {name: _as_stored(value) for name, value in self.settings.items()}
        return {name: v for name, v in settings.items() if v != _as_stored(defaults[name])}

    @cached_property
    def specification(self) -> str:
        """The class and its settings, as code. Metrics merge when these are equal."""

        def shown(value: Any) -> str:
            if isinstance(value, list):
                return f"[{', '.join(map(shown, value))}]"
            return value.specification if isinstance(value, Accumulator) else repr(value)

        arguments = ", ".join(
            f"{name}={shown(canonical(value) if name == 'pos_label' else value)}"
            for name, value in self.changed_settings().items()
        )
        return f"{type(self).__name__}({arguments})"

    def __repr__(self) -> str:
        return f"<{self.specification}: {self._state.describe()}>"

    def snapshot(self) -> dict[str, Any]:
        return self.state.to_stored()  # type: ignore[no-any-return]

    def restore(self, stored: dict[str, Any]) -> None:
        self.advance(lambda empty: empty.restored(stored))
