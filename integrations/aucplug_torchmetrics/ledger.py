"""Count each row once, though loaders pad their last step and ranks may hold the same rows.

Padding repeats the first samples of a pass. So each rank sets its last samples aside and notes its
first, and once the ranks meet, the repeats that the loader announced are confirmed and dropped.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from aucplug import InputError
from aucplug_torchmetrics import batches
from aucplug_torchmetrics.batches import Batch, length, sliced
from aucplug_torchmetrics.steps import UNKNOWN, Loaders, Step

_MOST_UPDATES_A_STEP = 8
_SCALE_ROWS = 1024
_UNKNOWN_REPEATS = (
    "the loader pads its last step with repeated samples, and they cannot be told from the other "
    "rows, as when a step filters or reorders its batch, its scores are random, or the update "
    "comes after the loop; pass each sample's index in the data set as row_id. Where a sample "
    "is flattened into several rows, give each its own, such as index * width + position"
)


def _usual_size(scores: Any) -> float:
    """A median, since masked scores are often set to a huge negative number."""
    sizes = np.abs(scores[np.isfinite(scores)])
    return float(np.median(sizes)) if sizes.size else 0.0


class End(NamedTuple):
    """A rank's first and last rows of one pass. The last have not been counted yet."""

    head: Batch
    tail: Batch
    source: Step | Loaders
    rows: int  # of the last step, or of the whole pass if no step was seen


@dataclass(eq=False)
class Ledger:
    """Where one rank's rows came from."""

    rows: int = 0
    shard: int | None = None
    own_rows: bool = True  # each update had just the samples that the loader gave this rank
    rough: bool = False  # scores in low precision, where the size of a batch shows
    scale: float = 0.0  # the usual size of a score, to which its rounding is relative
    checksums: dict[str, int] = field(default_factory=dict)  # by column
    run: int | None = None
    heads: list[Batch] = field(default_factory=list)  # of this run's first updates
    ended: int = 0  # how many of those have met their tail
    ends: list[End] = field(default_factory=list)
    nearby: Loaders = field(default_factory=list)  # which the rows may or may not have come from

    def admit(self, batch: Batch, source: Step | Loaders) -> list[Batch]:
        """Note a batch, and return the rows that are sure to count. Never waits for a device."""
        if isinstance(source, Step):
            return self._admit_step(batch, source)
        return self._admit_outside_steps(batch, source) if length(batch) else []

    def _admit_outside_steps(self, batch: Batch, source: Loaders) -> list[Batch]:
        """Any update may be the last, so its last row waits for the next."""
        rows = length(batch)
        self.rows, self.own_rows = self.rows + rows, False
        end = End(sliced(batch, 0, 1), sliced(batch, rows - 1), source, rows)
        sure = [sliced(batch, 0, rows - 1)]
        if self.ends and not isinstance(self.ends[-1].source, Step):
            earlier = self.ends.pop()
            end = End(earlier.head, end.tail, source or earlier.source, earlier.rows + rows)
            sure.insert(0, earlier.tail)
        self.ends.append(end)
        return sure

    def _admit_step(self, batch: Batch, source: Step) -> list[Batch]:
        rows = length(batch)
        samples = source.samples or rows or 1
        if source.padding and rows % samples and not (source.deals_batches or source.lenient):
            raise InputError(_UNKNOWN_REPEATS)
        self.rows, self.shard = self.rows + rows, source.shard
        self.own_rows &= rows == source.samples
        if source.run != self.run:
            self.run, self.heads, self.ended = source.run, [], 0
        edge = rows if source.deals_batches else rows // samples
        if len(self.heads) < _MOST_UPDATES_A_STEP:
            self.heads.append(sliced(batch, 0, edge))
        if not (source.last and source.padding):
            return [batch]
        head = self.heads[min(self.ended, len(self.heads) - 1)]
        self.ends.append(End(head, sliced(batch, rows - edge), source, rows))
        self.ended += 1
        return [sliced(batch, 0, rows - edge)]

    def note(self, batch: Batch) -> None:
        """Note rows that `admit` returned, now that they are on the host."""
        self.checksums = batches.checksums(batch, self.checksums)
        scores = batches.widened(batch["preds"][:_SCALE_ROWS]).numpy()
        self.scale = max(self.scale, _usual_size(scores))

    def merge(self, other: "Ledger") -> None:
        self.rows += other.rows
        self.own_rows &= other.own_rows
        self.rough |= other.rough
        self.scale = max(self.scale, other.scale)
        self.checksums = self.checksums | {
            name: hash((self.checksums.get(name, 0), more)) % 2**32
            for name, more in other.checksums.items()
        }
        self.ends += other.ends
        self.nearby = self.nearby + other.nearby

    def converted(self, convert: Callable[[Any], Any]) -> dict[str, Any]:
        """The fields as plain values, with `convert` applied to each batch."""
        ends = [
            (convert(head), convert(tail), tuple(at) if isinstance(at, Step) else at, rows)
            for head, tail, at, rows in self.ends
        ]
        return vars(self) | {"heads": list(map(convert, self.heads)), "ends": ends}

    @staticmethod
    def of(fields: dict[str, Any], convert: Callable[[Any], Any]) -> "Ledger":
        """The reverse of `converted`."""
        ends = [
            End(convert(head), convert(tail), Step(*at) if isinstance(at, tuple) else at, rows)
            for head, tail, at, rows in fields["ends"]
        ]
        return replace(Ledger(**fields), heads=list(map(convert, fields["heads"])), ends=ends)


def copies(ledgers: list[Ledger]) -> set[int]:
    """The ranks whose rows are all those of an earlier rank."""
    sums = {}
    for rank, ledger in enumerate(ledgers):
        if ledger.rows:
            own = ledger.checksums
            for end in ledger.ends:
                own = batches.checksums(end.tail, own)
            sums[rank] = own.get("preds"), frozenset(c for c in own.items() if c[0] != "preds")

    def firsts(key: Callable[[int], Any], ranks: Any) -> list[int]:
        return sorted({key(rank): rank for rank in reversed(ranks)}.values())

    # Ranks that load one shard, as in tensor parallelism, need not agree in a score's last bit.
    kept = firsts(lambda r: r if ledgers[r].shard is None else (ledgers[r].shard, sums[r][1]), sums)
    # Copying repeats every share equally often, which tells it from ranks that happen to agree.
    evenly = len(set(Counter(sums[rank] for rank in kept).values())) == 1
    if evenly and not all(ledgers[rank].own_rows for rank in kept):
        kept = firsts(sums.get, kept)
    return sums.keys() - kept


@dataclass
class Meeting:
    """The ledgers of the ranks that count, and what is needed to settle their last rows."""

    ledgers: list[Ledger]
    flat: Callable[[Batch], Batch]
    find_loaders: Callable[[bool], Loaders]  # slow, so told whether padding is suspected

    def last_rows(self) -> list[Batch]:
        """The rows that were set aside, without the padding."""
        ledgers = sorted(self.ledgers, key=lambda ledger: ledger.shard or 0)
        rows = []
        for index in range(max((len(ledger.ends) for ledger in ledgers), default=0)):
            ends = [ledger.ends[index] for ledger in ledgers if index < len(ledger.ends)]
            source = ends[0].source
            real = self._of_step(ends, source) if isinstance(source, Step) else self._of_pass(ends)
            rows += [end.tail for end in ends] if real is None else real
        return [batch for batch in rows if length(batch)]

    def _of_step(self, ends: list[End], step: Step) -> list[Batch] | None:
        width = step.samples if step.deals_batches else 1
        if step.deals_batches and len(ends) == 1 < step.shards:  # gathered, and perhaps trimmed
            return self._without(ends, width * step.shards, step.padding)
        whole = len(ends) == step.shards and all(e.rows % (step.samples or 1) == 0 for e in ends)
        real = self._without(ends, width, step.padding) if whole else None
        if real is None and not step.lenient:
            raise InputError(_UNKNOWN_REPEATS)
        return real

    def _of_pass(self, ends: list[End]) -> list[Batch] | None:
        # Any rank may be the one to know, since a step that filters can skip its last update.
        told = [one for end in ends if not isinstance(end.source, Step) for one in end.source]
        nearby = [one for ledger in self.ledgers for one in ledger.nearby]
        even = len({end.rows for end in ends}) == 1
        known = told + nearby if even else []
        if even and not told and len(ends) > 1:
            # Equal rows alone prove nothing: a loader of that length must exist too.
            suspected = any(self._repeat([ends[-1].tail], [end.head]) for end in ends[:-1])
            known = self.find_loaders(suspected)
        paddings = sorted({padding for rows, padding in known if rows == ends[0].rows})
        for padding in reversed(paddings):
            if (real := self._without(ends, 1, padding)) is not None:
                return real
        padded = UNKNOWN in paddings or any(padding for _, padding in told)
        if padded or any(self._shows_padding(ends, *loader) for loader in set(nearby)):
            raise InputError(_UNKNOWN_REPEATS)
        return None

    def _shows_padding(self, ends: list[End], samples: int, padding: int) -> bool:
        """Whether these may be a loader's rows, filtered, with some of its padding left in.

        A filter keeps a sample and its repeat or neither, and leaves them first and last. No
        length bears a match out here, so it must be close.
        """
        pairs = zip(ends[-padding:], ends, strict=False)
        return all(end.rows <= samples for end in ends) and any(
            late is not early and self._repeat([late.tail], [early.head], closely=True)
            for late, early in pairs
        )

    def _without(self, ends: list[End], width: int, padding: int) -> list[Batch] | None:
        """Tails of `width` samples without the last `padding`, if those do repeat the heads."""
        if padding == UNKNOWN or any(length(end.tail) % width for end in ends):
            return None
        real, repeats = [], []
        for place, (_, tail, _, _) in enumerate(ends):
            samples = min(max((len(ends) - place) * width - padding, 0), width)
            cut = samples * length(tail) // width
            real.append(sliced(tail, 0, cut))
            repeats += [sliced(tail, cut)] if cut < length(tail) else []
        return real if not repeats or self._repeat(repeats, [end.head for end in ends]) else None

    def _repeat(self, repeats: list[Batch], heads: list[Batch], closely: bool = False) -> bool:
        again = batches.arrays([self.flat(batch) for batch in repeats])
        first = batches.arrays([self.flat(batch) for batch in heads])
        if again.keys() != first.keys() or len(again["preds"]) > len(first["preds"]):
            return False
        slack = 2e-2 if any(ledger.rough for ledger in self.ledgers) and not closely else 1e-4
        # A logit near zero rounds as much as the others do, and the first few may all be near it.
        scale = max(_usual_size(first["preds"]), *(ledger.scale for ledger in self.ledgers))
        return all(
            np.allclose(column, first[name][: len(column)], slack, slack * scale, equal_nan=True)
            if name == "preds"
            else np.array_equal(column, first[name][: len(column)], column.dtype.kind == "f")
            for name, column in again.items()
        )
