"""What the plan needs from an engine: a tree of merges, a shuffle and a sample."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple, Protocol

from aucplug.errors import InputError
from aucplug.evaluation.request import column_names

# One column, or several: the parts of a composite id, or the columns of a PerColumn metric.
type Names = str | int | Sequence[str | int]


def arguments_of(label: Any, score: Any, group_id: Any, sample_weight: Any) -> dict[str, list[Any]]:
    """The names of the columns behind each argument of `Metric.update`."""
    given = {"y_true": label, "y_score": score}
    given |= {} if group_id is None else {"group_id": group_id}
    given |= {} if sample_weight is None else {"sample_weight": sample_weight}
    return {argument: column_names(names, argument, 1) for argument, names in given.items()}


class Chunk(NamedTuple):
    """One or more unchecked rows that stand together in one partition.

    Attributes
    ----------
    columns : dict
        The keyword arguments of `update`; or for a table, the frame's columns by name.
    partition, first_row : int
        Where the rows are, for error messages.
    """

    columns: dict[str, Any]
    partition: int
    first_row: int = 0


@contextmanager
def _explained(where: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        field = "cause" if error.cure is None else "cure"
        text = getattr(error, field).replace(" in the other metric", "")
        cause = error.cause.replace(" in the other metric", "")
        raise error.restated(**{"cause": cause, field: f"{text} ({where})"}) from None


def located(chunk: Chunk, arguments: dict[str, list[Any]]) -> AbstractContextManager[None]:
    """Add to an InputError which rows, and which of the user's columns, it speaks of."""
    start = f", counting from its row {chunk.first_row:,}" if chunk.first_row else ""
    columns = (f"{argument}: {', '.join(map(repr, n))}" for argument, n in arguments.items())
    return _explained(f"in partition {chunk.partition}{start}; {'; '.join(columns)}")


def across_partitions() -> AbstractContextManager[None]:
    """Add to an InputError that it comes from joining partitions, each of them sound."""
    return _explained("across partitions")


class Cluster(Protocol):
    """Partitioned rows on an engine, which raises a task's InputError again on the driver.

    The functions that it is given pickle and have no side effects, so tasks may be retried. If its
    parts are cheap, it may set `fewest_part_rows` to have scores cut into smaller ranges.
    """

    @property
    def arguments(self) -> dict[str, list[Any]]:
        """What `arguments_of` gave."""

    @property
    def parts(self) -> int:
        """Into how many parts the engine would shuffle these rows."""

    def sample(self, one_in: int) -> "Cluster":
        """About one in so many of the rows."""

    def fold[Result](
        self,
        start: Callable[[Iterable[Chunk]], Result],
        merge: Callable[[Iterable[Result]], Result],
    ) -> Result:
        """Call `start` on each partition's chunks, and `merge` the results in a tree."""

    def shuffle[Result](
        self,
        split: Callable[..., list[tuple[int, bytes]]],
        finish: Callable[[int, Iterable[bytes]], Result],
        keys: int,
    ) -> dict[int, Result]:
        """`split` each chunk into keyed blocks, and `finish` each key's blocks in one place.

        `split` also takes several chunks at once, and then gives no more blocks than for one.
        `keys` is about how many keys there will be.
        """
