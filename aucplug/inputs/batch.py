"""A batch: checked rows, in the one form that every metric takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from aucplug.errors import InputError
from aucplug.inputs.ids import GroupIds
from aucplug.inputs.labels import Label, check_labels, same_negative, stored_negative
from aucplug.inputs.numbers import check_scores, check_weights
from aucplug.kernels.jit import Array


@dataclass(slots=True)
class Batch:
    """Contiguous columns of equal length. They may be the caller's memory: never write to them."""

    positive: Array
    scores: Array
    weights: Array | None = None
    ids: GroupIds | None = None
    negative_label: Label | None = None

    def __len__(self) -> int:
        return len(self.positive)

    def __getitem__(self, rows: Any) -> "Batch":
        """The rows picked by a plain slice, a mask or row numbers."""
        return Batch(
            self.positive[rows],
            self.scores[rows],
            None if self.weights is None else self.weights[rows],
            None if self.ids is None else self.ids[rows],
            self.negative_label,
        )

    def copy(self) -> Self:
        return type(self)(
            self.positive.copy(),
            self.scores.copy(),
            None if self.weights is None else self.weights.copy(),
            None if self.ids is None else self.ids.copy(),
            self.negative_label,
        )

    def with_scores(self, y_score: Any, name: str = "y_score") -> "Batch":
        """The same rows under other scores, which are checked."""
        scores = check_scores(y_score, name)
        if len(scores) != len(self.positive):
            raise length_error(name, len(scores), len(self))
        return Batch(self.positive, scores, self.weights, self.ids, self.negative_label)

    @staticmethod
    def concatenate(parts: Sequence["Batch"]) -> "Batch":
        """The rows of `parts` in order. Rows that came without weights weigh 1."""
        parts = [part for part in parts if len(part.positive)]
        if len(parts) <= 1:
            return parts[0] if parts else Batch(np.empty(0, np.bool_), np.empty(0, np.float32))
        label = weights = None
        for part in parts:
            label = same_negative(label, part.negative_label, None)
        if any(part.weights is not None for part in parts):
            weights = np.concatenate(
                [np.ones(len(part)) if part.weights is None else part.weights for part in parts]
            )
        ids = [part.ids for part in parts if part.ids is not None]
        return Batch(
            np.concatenate([part.positive for part in parts]),
            np.concatenate([part.scores for part in parts]),
            weights,
            GroupIds.concatenate(ids) if ids else None,
            label,
        )

    def to_state(self) -> dict[str, Any]:
        """Plain arrays, for storage."""
        return {
            "positive": np.packbits(self.positive),
            "scores": self.scores,
            "weights": self.weights,
            "ids": None if self.ids is None else self.ids.to_state(),
            "negative_label": self.negative_label,
        }

    @staticmethod
    def from_state(state: dict[str, Any]) -> "Batch":
        """The reverse of `to_state`, through the same checks as any input."""
        rows = len(state["scores"])
        if state["positive"].shape != ((rows + 7) // 8,):
            raise ValueError("labels and scores differ in length")
        ids = None if state["ids"] is None else GroupIds.from_state(state["ids"])
        positive = np.unpackbits(state["positive"], count=rows)
        batch = check_batch(positive, state["scores"], ids, state["weights"])
        batch.negative_label = stored_negative(state)
        return batch


def length_error(name: str, length: int, rows: int) -> InputError:
    return InputError(
        f"y_true and {name} have unequal lengths, {rows} and {length}; pass one of each per row"
    )


def check_targets(
    y_true: Any, group_id: Any = None, sample_weight: Any = None, pos_label: Label | None = None
) -> Batch:
    """Check all but the scores, which `Batch.with_scores` then supplies."""
    positive, negative_label = check_labels(y_true, pos_label)
    rows, weights, ids = len(positive), None, None
    if sample_weight is not None:
        weights = check_weights(sample_weight)
        if len(weights) != rows:
            raise length_error("sample_weight", len(weights), rows)
    if group_id is not None:
        ids = GroupIds.read(group_id, rows)
        if len(ids) != rows:
            raise length_error("group_id", len(ids), rows)
    return Batch(positive, positive, weights, ids, negative_label)


def check_batch(
    y_true: Any,
    y_score: Any,
    group_id: Any = None,
    sample_weight: Any = None,
    pos_label: Label | None = None,
) -> Batch:
    """Check one call's arguments."""
    return check_targets(y_true, group_id, sample_weight, pos_label).with_scores(y_score)
