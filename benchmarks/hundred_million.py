"""Time and memory at 100M rows with float32 scores, beyond what the input itself takes."""

import time
import tracemalloc

from harness import clicks, duration, rows_argument, users

import aucplug

ROWS, BATCH = rows_argument(100_000_000), 65_536


def filled(metric, *columns):
    for start in range(0, len(columns[0]), BATCH):
        metric.update(*(column[start : start + BATCH] for column in columns))
    return metric


def measure(name, fill, finish):
    start = time.perf_counter()
    value = finish(fill())
    seconds = time.perf_counter() - start
    tracemalloc.start()  # in a run of its own, since tracing is slow
    state = fill()
    held = tracemalloc.get_traced_memory()[0]
    assert finish(state) == value
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    sizes = [f"{size / 1e6:,.0f} MB ({size / ROWS:.1f} a row)" for size in (held, peak)]
    print(f"| {name} | {value:.9f} | {duration(seconds)} | {sizes[0]} | {sizes[1]} |")


def main():
    rows = *clicks(ROWS), users(ROWS)
    few = [column[:2_000_000] for column in rows]
    print("| Work | Value | Time | State | Peak, state included |\n" + "|---" * 5 + "|")
    for function, width in (aucplug.auc, 2), (aucplug.gauc, 3):
        function(*few[:width])  # loads the kernels
        measure(f"`{function.__name__}`", lambda w=width: rows[:w], lambda c, f=function: f(*c))
    for kind, width in (aucplug.AUC, 2), (aucplug.GAUC, 3), (aucplug.BucketedAUC, 2):
        filled(kind(), *few[:width]).compute()
        measure(f"`{kind.__name__}`", lambda k=kind, w=width: filled(k(), *rows[:w]), kind.compute)


if __name__ == "__main__":
    main()
