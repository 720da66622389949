"""What every state is."""

from typing import Any, Protocol, Self

from aucplug.inputs.batch import Batch


class State(Protocol):
    """What is kept of some rows. It never changes, and neither does any array in it.

    Each step builds a new state, and a metric takes that with one assignment. So a step that fails
    or is interrupted loses nothing, and states may share their parts.
    """

    def added(self, batch: Batch) -> Self:
        """With these checked rows too. Copies what it keeps of them."""

    def merged(self, other: Self) -> Self:
        """With the rows of another state of the same settings too."""

    def settled(self) -> Self:
        """The same rows, in the form that is read and stored."""

    def describe(self) -> str:
        """A few words on how much it holds."""

    def to_stored(self) -> dict[str, Any]:
        """A settled state as plain values and arrays."""

    def restored(self, stored: dict[str, Any]) -> Self:
        """The reverse of `to_stored`, from an empty state. Raises ValueError if inconsistent."""
