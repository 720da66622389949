"""A first pass over a sample of the rows, to find the cells too large for one worker.

It only steers the load, so rows that differ on the next reading do no harm.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from aucplug.distributed import by_score
from aucplug.distributed.cells import Scored, each_segment, joined
from aucplug.distributed.cluster import Chunk, Cluster
from aucplug.distributed.job import Found, Job, Route, merged
from aucplug.errors import InputError
from aucplug.inputs.batch import Batch
from aucplug.kernels.jit import Array

MOST_WHOLE_ROWS = 20_000_000
_ONE_IN = 64
_FEWEST_RANGE_ROWS = 250_000
_SAMPLE_SIZE = 64 * by_score.MOST_RANGES


@dataclass(frozen=True)
class Sample:
    """A uniform sample of `seen` rows: those that drew the lowest lots."""

    seen: int
    rows: Scored
    lots: Array

    def __add__(self, other: "Sample") -> "Sample":
        rows, lots = joined([self.rows, other.rows]), np.append(self.lots, other.lots)
        if len(lots) > _SAMPLE_SIZE:
            kept = lots.argpartition(_SAMPLE_SIZE)[:_SAMPLE_SIZE]
            rows, lots = [batch[kept] for batch in rows], lots[kept]
        return Sample(self.seen + other.seen, rows, lots)


def _sample(job: Job, chunks: Iterable[Chunk]) -> Found:
    def of_chunk(chunk: Chunk) -> Found:
        found, draw = {}, np.random.default_rng([chunk.partition, chunk.first_row]).random
        with suppress(InputError):  # the full pass reports it, with its true row number
            for column, rows in job.columns(job.read(chunk.columns)[0]):
                firsts = [batch.column(0) for batch in rows]
                bare = [Batch(b.positive, b.scores, segments=b.segments) for b in firsts]
                found[column] = Sample(len(bare[0]), bare, draw(len(bare[0])))
        return found

    return merged(map(of_chunk, chunks))


def sized(job: Job, cluster: Cluster) -> Job:
    """The job with its cuts. Refuses a cell that is too large and cannot be cut."""
    whole, cuts = [*job.on(Route.WHOLE).values()], {}
    if not whole and not job.on(Route.BY_SCORE):
        return job
    fewest = getattr(cluster, "fewest_part_rows", _FEWEST_RANGE_ROWS)
    samples = cluster.sample(_ONE_IN).fold(partial(_sample, job), merged)
    for column, sample in sorted(samples.items()):
        for segment, own in each_segment(sample.rows, job.overall):
            share = len(own[0]) / len(sample.lots)
            rows = share * sample.seen * _ONE_IN
            if (whole or job.intervals) and rows <= MOST_WHOLE_ROWS:
                continue
            if whole:
                raise InputError(
                    f"{whole[0].specification} cannot be split by score or by group, and a worker "
                    f"takes at most {MOST_WHOLE_ROWS:,} rows of a slice, not about {rows:,.0f}; "
                    "leave it out, or evaluate it on a random sample of the frame's groups or rows"
                )
            ranges = min(job.parts * share, rows / fewest)
            found = [by_score.cuts_of(batch.scores, rows, ranges) for batch in own]
            if len(found[0]):
                cuts[segment, column] = found
    return replace(job, cuts=cuts)
