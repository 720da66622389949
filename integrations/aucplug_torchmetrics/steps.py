"""What a host knows about the batch of an update, and the means of finding that out."""

import gc
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

UNKNOWN = -1  # in place of a padding that cannot be found among the rows


class Step(NamedTuple):
    """One batch of a loader that deals its samples to `shards` ranks, or sets of ranks."""

    run: int  # tells one pass over a loader from the next
    shard: int
    shards: int
    samples: int  # in this batch, or 0 if the loader does not say
    last: bool
    padding: int  # how many of the first samples come again at the end, or UNKNOWN
    deals_batches: bool  # not single samples. Such a host can also gather and trim them
    lenient: bool  # padding that cannot be confirmed is counted, not refused


# Outside a step, the loaders that rows may have come from: a rank's samples, and the padding.
Loaders = list[tuple[int, int]]
# Every row counts. An empty list says only that no loader is known, and has one looked for.
NO_PADDING: Loaders = [(0, 0)]


def callers(module: str) -> Iterator[FrameType]:
    """The frames of modules with this in their name, innermost first.

    No host tells a metric or a sampler who is using it, so they look among their callers.
    """
    frame: FrameType | None = sys._getframe(1)
    while frame:
        if module in frame.f_globals.get("__name__", ""):
            yield frame
        frame = frame.f_back


def _family(kind: type) -> list[type]:
    """A class and all its descendants."""
    children: list[type] = type.__subclasses__(kind)
    return [kind, *(one for child in children for one in _family(child))]


def alive(*kinds: type) -> list[Any]:
    """All instances of these classes. Takes tens of milliseconds."""
    classes = [one for kind in kinds for one in _family(kind)]
    return [one for one in gc.get_referrers(*classes) if issubclass(type(one), kinds)]


class Census:
    """`alive` for one class, quick enough for every update."""

    def __init__(self, kind: type) -> None:
        self._kind = kind
        self._known = WeakValueDictionary[int, Any]()  # by id, as a subclass may have no hash
        self._other_references = 0

    def _count_others(self) -> int:
        return sum(map(sys.getrefcount, _family(self._kind))) - len(self._known)

    def __call__(self) -> list[Any]:
        # Each instance refers to its class, so the slow search is needed only after a new one.
        if self._count_others() != self._other_references:
            self._known = WeakValueDictionary({id(one): one for one in alive(self._kind)})
            self._other_references = self._count_others()
        return list(self._known.values())
