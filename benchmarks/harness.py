"""What every benchmark shares: seeded data, timing in turn, and the table of ratios."""

import statistics
import sys
import time

import numpy as np


def clicks(rows, rate=0.05, dtype=np.float32, seed=0):
    """Labels (int64) and predicted probabilities, with an AUC near 0.76."""
    rng = np.random.default_rng(seed)
    labels = (rng.random(rows) < rate).astype(np.int64)
    logits = rng.standard_normal(rows) + labels + np.log(rate / (1 - rate)) - 0.5
    return labels, (1 / (1 + np.exp(-logits))).astype(dtype)


def users(rows, count=None, seed=1):
    """Random 64-bit ids, shuffled, with log-normal activity; 30 rows a user by default."""
    rng = np.random.default_rng(seed)
    count = count or max(rows // 30, 1)
    activity = rng.lognormal(size=count)
    ids = rng.integers(-(2**63), 2**63, count)
    return rng.permutation(np.repeat(ids, rng.multinomial(rows, activity / activity.sum())))


def rows_argument(default):
    """The row count on the command line."""
    return int(float(sys.argv[1])) if len(sys.argv) > 1 else default


def in_turn(calls, seconds=1.0, least=3):
    """The value and the median time of each call, after one untimed round.

    The calls take turns, so none finds its memory and caches as it left them. That is how users
    meet a metric: once, after other work.
    """
    values, times = [call() for call in calls], [[] for _ in calls]
    deadline = time.perf_counter() + seconds
    while len(times[0]) < least or time.perf_counter() < deadline:
        for call, own in zip(calls, times, strict=True):
            start = time.perf_counter()
            call()
            own.append(time.perf_counter() - start)
    return values, [statistics.median(own) for own in times]


def timed(call, **timing):
    """The value and the median time of a call that has no peer."""
    (value,), (seconds,) = in_turn([call], **timing)
    return value, seconds


def duration(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size or unit == "µs":
            return f"{seconds / size:.3g} {unit}"


def heading():
    print("| Work | aucplug | Fastest peer | Its time | Ratio |\n" + "|---" * 5 + "|")


def report(work, our_time, peer, peer_time):
    ratio = peer_time / our_time
    cells = work, duration(our_time), peer, duration(peer_time), f"{ratio:.1f}×"
    print("| " + " | ".join(cells) + " |", flush=True)
    return ratio


def race(work, ours, peers, *, tolerance=1e-9, **timing):
    """Time `ours` in turn with each named peer, check that the values agree, and print one row."""
    (value, *values), (our_time, *times) = in_turn([ours, *peers.values()], **timing)
    for name, theirs in zip(peers, values, strict=True):
        if not np.allclose(value, theirs, rtol=0, atol=tolerance):
            raise AssertionError(f"{work}: aucplug gives {value}, {name} gives {theirs}")
    peer_time, fastest = min(zip(times, peers, strict=True))
    return report(work, our_time, fastest, peer_time)
