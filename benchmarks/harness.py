"""What every benchmark shares: seeded data, side-by-side timing and the table of ratios."""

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
    """The row count on the command line. Targets are set for the default only."""
    return int(float(sys.argv[1])) if len(sys.argv) > 1 else default


def best_time(call, seconds=1.0, least=3):
    """The value of `call` and its best time, after one untimed call."""
    value, times, deadline = call(), [], time.perf_counter() + seconds
    while len(times) < least or time.perf_counter() < deadline:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return value, min(times)


def duration(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size or unit == "µs":
            return f"{seconds / size:.3g} {unit}"


def heading():
    print("| Work | aucplug | Fastest peer | Its time | Ratio | Target |\n" + "|---" * 6 + "|")


def report(work, our_time, peer, peer_time, target):
    ratio = peer_time / our_time
    goal = f"{target}×" + ("" if ratio >= target else " (missed)")
    cells = work, duration(our_time), peer, duration(peer_time), f"{ratio:.1f}×", goal
    print("| " + " | ".join(cells) + " |", flush=True)
    return ratio


def race(work, ours, peers, target=2, tolerance=1e-9, **timing):
    """Time `ours` beside each named peer, check that the values agree, and print one row."""
    value, our_time = best_time(ours, **timing)
    times = {}
    for name, peer in peers.items():
        theirs, times[name] = best_time(peer, **timing)
        if not np.allclose(value, theirs, rtol=0, atol=tolerance):
            raise AssertionError(f"{work}: aucplug gives {value}, {name} gives {theirs}")
    fastest = min(times, key=times.get)
    return report(work, our_time, fastest, times[fastest], target)
