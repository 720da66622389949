"""An engine in one process, which pickles all that a real one would and notes what moves."""

import pickle
from collections import defaultdict

import numpy as np

from aucplug.distributed import Chunk, Front


def sent(value):
    return pickle.loads(pickle.dumps(value))


class Engine:
    """`read` gives the partitions, each a dict of `update`'s arguments, anew for every pass."""

    def __init__(self, read, parts=7, one_in=1, arguments=None):
        self.read, self.parts, self.one_in = read, parts, one_in
        self.arguments = arguments or {name: [name] for name in read()[0]}
        self.shuffles = 0
        self.received, self.returned = {}, 0  # bytes, by each key and to the driver

    def partitions(self):
        for number, columns in enumerate(self.read()):
            if self.one_in > 1:
                columns = {name: rows[:: self.one_in] for name, rows in columns.items()}
            yield [Chunk(columns, number)] if len(next(iter(columns.values()))) else []

    def sample(self, one_in):
        return Engine(self.read, self.parts, one_in, self.arguments)

    def fold(self, start, merge):
        states = [sent(sent(start)(chunks)) for chunks in self.partitions()]
        while len(states) > 1:
            sent(merge)(states[:3])  # a task that is retried on the same inputs
            states = [*states[3:], sent(sent(merge)(states[:3]))]
        return states[0]

    def shuffle(self, split, finish, keys):
        self.shuffles += 1
        blocks = defaultdict(list)
        for chunks in self.partitions():
            for key, block in (keyed for chunk in chunks for keyed in sent(split)(chunk)):
                blocks[key].insert(0, block)
        self.received = {key: sum(map(len, same)) for key, same in blocks.items()}
        results = {key: sent(finish)(key, iter(blocks[key])) for key in reversed(blocks)}
        self.returned = len(pickle.dumps(results))
        return sent(results)


def spread(count=5, seed=0, parts=7, **columns):
    """The columns cut at random rows into `count` partitions, beside an empty one."""
    columns = {name: rows for name, rows in columns.items() if rows is not None}
    rows = len(columns["y_true"])
    cuts = [0, 0, *np.sort(np.random.default_rng(seed).integers(0, rows + 1, count - 1)), rows]
    partitions = [
        {name: column[cuts[i] : cuts[i + 1]] for name, column in columns.items()}
        for i in range(count + 1)
    ]
    return Engine(lambda: partitions, parts)


def of_partitions(*partitions):
    return Engine(lambda: partitions)


def _open(partitions, arguments, metrics, arrange):
    names = {name for own in arguments.values() for name in own}
    chunks = [arrange({name: rows[name] for name in names}) for rows in partitions]
    return Engine(lambda: chunks, arguments=arguments)


# Its frames are lists of partitions.
front = Front(_open)
