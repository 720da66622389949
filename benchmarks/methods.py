"""The table on docs/benchmarks.md: each method's error, memory and time on the same rows."""

import tracemalloc
from functools import partial

import numpy as np
from harness import clicks, duration, timed, users

import aucplug
from aucplug import AUC, GAUC, BucketedAUC, BucketedGAUC, ReservoirAUC, Window

ROWS, BATCH, RECENT, SEEDS = 10_000_000, 100_000, 1_000_000, 20


def size(count):
    return f"{count / 1e6:.3g} MB" if count >= 1e6 else f"{count / 1e3:.3g} kB"


def memory(call):
    """The bytes that the result of `call` holds, and the most in use during it."""
    tracemalloc.start()
    result = call()
    held, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    del result
    return held, peak


def show(method, error, bound, call, seconds):
    held, peak = memory(call)
    state = f"{size(held) if held > 10_000 else 'none'} | {size(peak)}"
    error = f"{error:.0e}" if error > 1e-15 else "0"
    print(f"| {method} | {error} | {bound} | {state} | {duration(seconds)} |", flush=True)


def main():
    labels, scores = clicks(ROWS)
    people, slots = users(ROWS), users(ROWS, 20)
    times = np.arange(ROWS) * (3600 / RECENT)
    whole, recent = aucplug.auc(labels, scores), aucplug.auc(labels[-RECENT:], scores[-RECENT:])

    def streamed(metric, **columns):
        metric = metric.fresh()
        for start in range(0, ROWS, BATCH):
            rows = slice(start, start + BATCH)
            more = {name: column[rows] for name, column in columns.items()}
            metric.update(labels[rows], scores[rows], **more)
        return metric.compute(), metric

    def measure(method, metric, exact, **columns):
        call = partial(streamed, metric, **columns)
        (value, metric), seconds = timed(call, seconds=0.3, least=2)
        inner = metric.current() if isinstance(metric, Window) else metric
        bound = "exact"
        if hasattr(inner, "bounds"):
            low, high = inner.bounds()
            assert low <= exact <= high
            bound = f"certainly within {(high - low) / 2:.0e}"
        elif hasattr(inner, "stderr"):
            bound = f"standard error {inner.stderr():.0e}"
            value = [streamed(metric.fresh(seed=seed))[0] for seed in range(SEEDS)]
        show(method, spread(value, exact), bound, call, seconds)

    def spread(values, exact):
        return np.sqrt(np.mean(np.square(np.subtract(values, exact))))

    print(
        "| Method | Measured error | What it states | Memory kept | Peak | Time |\n"
        + "|---" * 6
        + "|"
    )
    measure("`AUC()`", AUC(), whole)
    measure("`BucketedAUC()`", BucketedAUC(), whole)
    measure("`ReservoirAUC(100_000)`", ReservoirAUC(), whole)
    drawn, exact = (partial(f, labels, scores) for f in (aucplug.auc_from_pairs, aucplug.auc))
    result, seconds = timed(drawn, seconds=0.3)
    error = spread([drawn(seed=seed).value for seed in range(SEEDS)], whole)
    bound = f"standard error {result.stderr:.0e}"
    show("`auc_from_pairs`, 10,000 pairs, one call", error, bound, drawn, seconds)
    value, seconds = timed(exact, seconds=0.3)
    show("`auc`, one call", abs(value - whole), "exact", exact, seconds)

    per_user, per_slot = (aucplug.gauc(labels, scores, ids) for ids in (people, slots))
    measure("`GAUC()`, 330k users", GAUC(), per_user, group_id=people)
    measure("`GAUC()`, 20 groups", GAUC(), per_slot, group_id=slots)
    measure("`BucketedGAUC()`, 330k users", BucketedGAUC(), per_user, group_id=people)
    measure("`BucketedGAUC()`, 20 groups", BucketedGAUC(), per_slot, group_id=slots)

    measure("`Window(AUC(), rows=1_000_000)`", Window(AUC(), rows=RECENT), recent)
    for metric in (AUC(), BucketedAUC()):
        name = f'`Window({metric.specification}, duration="1h")`, 1M rows an hour'
        measure(name, Window(metric, duration="1h"), recent, timestamp=times)


if __name__ == "__main__":
    main()
