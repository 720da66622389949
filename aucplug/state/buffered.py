"""Let small batches wait, for a summary that is costly to rebuild."""

from typing import Any, NamedTuple, Protocol, Self

from aucplug.inputs.batch import Batch
from aucplug.inputs.labels import Label, same_negative, stored_negative
from aucplug.state.rows import Rows


class Summary(Protocol):
    """Less than the rows, such as buckets or a sample. Like a state, it never changes."""

    @property
    def rows(self) -> int:
        """How many rows it stands for."""

    def block_rows(self, batch: Batch) -> int:
        """How many rows like these may wait: enough to repay a fold."""

    def folded(self, batch: Batch) -> Self: ...
    def merged(self, other: Self) -> Self: ...
    def settled(self) -> Self: ...
    def to_stored(self) -> dict[str, Any]: ...
    def restored(self, stored: dict[str, Any]) -> Self: ...


class Buffered[Kept: Summary](NamedTuple):
    """A summary, and the rows that are not yet in it."""

    summary: Kept
    waiting: Rows = Rows()

    def _of(self, summary: Kept, label: Label | None) -> "Buffered[Kept]":
        return Buffered(summary, Rows(negative_label=label))

    def _flushed(self) -> Kept:
        return self.summary.folded(self.waiting.batch()) if self.waiting.rows else self.summary

    def added(self, batch: Batch) -> "Buffered[Kept]":
        summary, waiting = self
        if not len(batch.positive):
            return self
        block = summary.block_rows(batch)
        if 2 * len(batch.positive) >= block:
            label = same_negative(waiting.negative_label, batch.negative_label, batch.positive)
            return self._of(self._flushed().folded(batch), label)
        if waiting.rows + len(batch.positive) > block:
            summary, waiting = self.settled()
        return Buffered(summary, waiting.added(batch))

    def merged(self, other: "Buffered[Kept]") -> "Buffered[Kept]":
        label = same_negative(self.waiting.negative_label, other.waiting.negative_label, None)
        return self._of(self._flushed().merged(other._flushed()), label)

    def settled(self) -> "Buffered[Kept]":
        return self._of(self._flushed().settled(), self.waiting.negative_label)

    def describe(self) -> str:
        return f"{self.summary.rows + self.waiting.rows:,} rows"

    def to_stored(self) -> dict[str, Any]:
        return self.summary.to_stored() | {"negative_label": self.waiting.negative_label}

    def restored(self, stored: dict[str, Any]) -> "Buffered[Kept]":
        # A stored sample keeps its label among its rows.
        return self._of(
            self.summary.restored(stored), stored_negative(stored.get("sample", {}) | stored)
        )
