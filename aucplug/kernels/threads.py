"""Plain threads above the serial kernels. None outlives its job, so forking stays safe."""

import os
import threading
from _thread import LockType, start_new_thread
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

# Below this many rows each, starting a thread costs more than it saves.
ROWS_PER_THREAD = 150_000
# The kernels are bound by memory traffic well before this.
_MOST_THREADS = 8
_CHUNK_ROWS = 1 << 18


def _allowed_threads() -> int:
    """How many threads CPU affinity and OMP_NUM_THREADS leave room for."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    requested = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    allowed = int(requested) if requested.isdecimal() and int(requested) else _MOST_THREADS
    return min(cores or 1, allowed, _MOST_THREADS)


def thread_count(rows: int) -> int:
    """How many of the allowed threads `rows` rows deserve."""
    return 1 if rows < 2 * ROWS_PER_THREAD else min(_allowed_threads(), rows // ROWS_PER_THREAD)


def spans(length: int, count: int) -> list[slice]:
    """Cut `range(length)` into `count` nearly equal slices."""
    return [slice(*ends) for ends in pairwise(length * i // count for i in range(count + 1))]


def _share[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], helpers: int, take_part: bool
) -> list[Result]:
    """Work through `items` on new threads. After any failure, wait for the items already begun."""
    results: list[Any] = [None] * len(items)
    waiting = iter(range(len(items)))
    errors: list[BaseException] = []

    def work(done: LockType | None = None) -> None:
        try:
            for index in waiting:
                if errors:
                    return
                results[index] = function(items[index])
        except BaseException as error:
            errors.append(error)
        finally:
            if done:
                done.release()

    # Ctrl-C inside `Thread.start` or `join` loses the thread. Bare threads are started and counted
    # in one step, which no signal can split, and the wait for their locks can be repeated.
    locks = [lock for lock in (threading.Lock() for _ in range(helpers)) if lock.acquire()]
    started: list[int] = []
    while True:
        try:
            if not errors:
                with suppress(RuntimeError):  # no thread to be had, as while Python exits
                    started.extend(map(start_new_thread, [work] * helpers, zip(locks)))
                if take_part or not started:
                    work()
            for lock in locks[: len(started)]:
                with lock:
                    pass
            break
        except BaseException as error:
            errors.append(error)
    if errors:
        raise errors[0]
    return results


def run[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], threads: int
) -> list[Result]:
    """`[function(item) for item in items]`, with each thread taking the next free item."""
    if threads == 1 or len(items) <= 1:
        return [function(item) for item in items]
    return _share(function, items, min(threads, len(items)) - 1, take_part=True)


def uninterrupted[Result](function: Callable[..., Result], *arguments: Any) -> Result:
    """`function(*arguments)`, with Ctrl-C held until it ends: only the main thread gets it."""
    if threading.get_ident() != threading.main_thread().ident:
        return function(*arguments)
    return _share(lambda given: function(*given), [arguments], 1, take_part=False)[0]


def over_rows[Result](function: Callable[[slice], Result], rows: int) -> list[Result]:
    """Call `function` on one slice of the rows per thread."""
    threads = thread_count(rows)
    if threads == 1:
        return [function(slice(0, rows))]
    return run(function, spans(rows, threads), threads)


def over_chunks[Result](function: Callable[[slice], Result], rows: int) -> list[Result]:
    """As `over_rows`, in slices short enough for their temporaries to reuse each other's memory."""
    if rows < _CHUNK_ROWS:
        return [function(slice(0, rows))]
    return run(function, spans(rows, rows // _CHUNK_ROWS + 1), thread_count(rows))


def read_ahead[Item](items: Iterator[Item]) -> Iterator[Item]:
    """`items`, none of them None, each made on another thread while the caller uses the last."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item
