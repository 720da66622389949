"""A state for each column of scores."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from aucplug.errors import InputError
from aucplug.inputs.batch import Batch, places_of
from aucplug.inputs.columns import Names
from aucplug.inputs.labels import Label, same_negative, stored_negative
from aucplug.kernels.jit import Array
from aucplug.state.base import State


def positive_weight(batch: Batch) -> float:
    marks, weights = batch.positive, batch.weights
    return float(np.count_nonzero(marks) if weights is None else weights[marks].sum())


class Columns(NamedTuple):
    """States that each started as `empty`, with the weight of each one's positives."""

    empty: State
    states: tuple[State, ...] = ()
    positives: Array = np.empty(0)
    negative_label: Label | None = None
    names: Names | None = None

    def _with(
        self, step: str, more: list[Any], positives: Any, label: Label | None, names: Names | None
    ) -> "Columns":
        if self.states and len(more) != len(self.states):
            raise InputError(
                f"y_score has {len(more)} columns, but earlier rows had {len(self.states)}; "
                "keep the same columns throughout"
            )
        places = places_of(self.names, names) or list(range(len(more)))
        pairs = zip(self.states or [self.empty] * len(more), places, strict=True)
        states = tuple(getattr(state, step)(more[place]) for state, place in pairs)
        positives = np.array(positives)[places] + (self.positives if self.states else 0)
        return Columns(self.empty, states, positives, label, self.names or names)

    def added(self, batch: Batch) -> "Columns":
        if not len(batch):
            return self
        label = same_negative(self.negative_label, batch.negative_label, batch.positive)
        parts = replace(batch, negative_label=None).columns()
        return self._with("added", parts, [*map(positive_weight, parts)], label, batch.names)

    def merged(self, other: "Columns") -> "Columns":
        if not other.states:
            return self
        label = same_negative(self.negative_label, other.negative_label, None)
        return self._with("merged", [*other.states], other.positives, label, other.names)

    def settled(self) -> "Columns":
        return self._replace(states=tuple(state.settled() for state in self.states))

    def describe(self) -> str:
        if len(self.states) <= 1:
            return (self.states or [self.empty])[0].describe()
        return f"{len(self.states):,} columns of {self.states[0].describe()}"

    def to_stored(self) -> dict[str, Any]:
        return {
            "columns": [state.to_stored() for state in self.states],
            "positives": self.positives,
            "negative_label": self.negative_label,
            "names": self.names and [*self.names],
        }

    def restored(self, stored: dict[str, Any]) -> "Columns":
        states = tuple(map(self.empty.restored, stored["columns"]))
        positives = np.array(stored["positives"], np.float64)
        names = stored.get("names") and tuple(stored["names"])
        if (
            positives.shape != (len(states),)
            or len(names or states) != len(states)
            or not (np.isfinite(positives) & (positives >= 0)).all()
        ):
            raise ValueError("the columns are inconsistent")
        return Columns(self.empty, states, positives, stored_negative(stored), names)
