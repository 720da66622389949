"""Cut rows by the values of some columns, such as the day or the country."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from aucplug.inputs.batch import Batch
from aucplug.inputs.categories import read_categories
from aucplug.kernels.partition import Partition
from aucplug.kernels.threads import run, thread_count
from aucplug.table import Table

MOST_SLICES = 10_000
# Work on fewer rows than this is mostly Python's, which threads only slow down.
_FEWEST_THREADED_ROWS = 10_000


class Slices:
    """The rows under each distinct value of the argument `name`, in order of value.

    Several columns are crossed. Missing values form the last slice.

    Attributes
    ----------
    table : Table
        Each slice's values, under their columns' names or else `heading`, and its `rows`.
    names : list of str
        Those values as text; `texts` has them column by column.
    codes : ndarray
        The number of each row's slice.
    """

    def __init__(
        self, columns: Any, rows: int, name: str, limit: int = MOST_SLICES, heading: str = "slice"
    ) -> None:
        self.codes, self.values, self.texts = read_categories(columns, rows, name, limit, heading)
        self.names = [", ".join(parts) for parts in self.texts]
        self.partition = Partition(self.codes, len(self.names))
        self.spans = [slice(*ends) for ends in pairwise(self.partition.starts.tolist())]

    @cached_property
    def table(self) -> Table:
        return Table(self.values).joined({"rows": np.diff(self.partition.starts)})

    def of(self, batches: Sequence[Batch]) -> list[list[Batch]]:
        """Each slice of `batches`, which are the same rows under different scores."""
        first = batches[0].map(self.partition)
        others = [self.partition(other.scores) for other in batches[1:]]
        parts = [first.part(span) for span in self.spans]
        return [
            [part, *(replace(part, scores=scores[span]) for scores in others)]
            for part, span in zip(parts, self.spans, strict=True)
        ]

    def map[Result](self, function: Callable[[Any], Result], items: Sequence[Any]) -> list[Result]:
        """`function` of each slice's item, on several threads where no slice would use them."""
        sizes = np.diff(self.partition.starts)
        alone = [thread_count(size) > 1 or size < _FEWEST_THREADED_ROWS for size in sizes.tolist()]
        shared = [item for item, apart in zip(items, alone, strict=True) if not apart]
        results = iter(run(function, shared, thread_count(len(self.codes))))
        return [
            function(i) if apart else next(results) for i, apart in zip(items, alone, strict=True)
        ]

    def same_rows(self, other: "Slices") -> bool:
        return self.names == other.names and np.array_equal(self.codes, other.codes)
