"""No state of the disk cache changes a result or stops a call, and Ctrl-C stays Ctrl-C."""

import os
import pkgutil
import resource
import signal
import threading
import time
from importlib import import_module
from types import ModuleType

import numba
import numpy as np
import pytest

from aucplug import kernels
from aucplug.kernels import cache, threads
from aucplug.kernels.jit import kernel


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return tmp_path / "aucplug"


def module(source, **names):
    made = ModuleType("types")  # a name that any process can import
    vars(made).update(names, kernel=kernel)
    exec(source, vars(made))
    return made


def call(value, factor=2, step="x + 1"):
    """Call a kernel as a new process would. Gives its result, and whether it came from disk."""
    other = module(f"FACTOR = {factor}\n@kernel\ndef inner(x): return ({step}) * FACTOR")
    outer = module("@kernel\ndef outer(x): return other.inner(x)", other=other).outer
    return outer(value), bool(outer._compiled.stats.cache_hits)


def test_a_kernel_is_compiled_once_for_each_signature():
    assert [call(1), call(1), call(0.25), call(0.25)] == [
        (4, False),
        (4, True),
        (2.5, False),
        (2.5, True),
    ]


def test_an_upgrade_of_a_kernel_or_constant_that_another_module_uses():
    assert [call(1), call(1, factor=3), call(1, step="x - 1"), call(1)] == [
        (4, False),
        (6, False),
        (0, False),
        (4, True),
    ]


def test_every_kernel_has_the_same_name_in_any_process():
    names = pkgutil.iter_modules(kernels.__path__, "aucplug.kernels.")
    values = [value for name in names for value in vars(import_module(name.name)).values()]
    found = [value for value in values if isinstance(value, type(kernel(abs)))]
    assert len(found) > 30
    for one in found:
        assert " at 0x" not in repr([*cache._ingredients(one)])


@pytest.mark.parametrize("damage", ["empty", "cut", "one bit", "swapped"])
def test_damaged_files_are_replaced(folder, damage):
    call(1), call(1, factor=3)
    files = sorted(folder.iterdir())
    contents = [path.read_bytes() for path in files]
    for index, (path, content) in enumerate(zip(files, contents, strict=True)):
        flipped = content[:999] + bytes([content[999] ^ 1]) + content[1000:]
        spoiled = {"cut": content[:-9], "one bit": flipped, "swapped": contents[index ^ 1]}
        path.write_bytes(spoiled.get(damage, b""))
    assert [call(1), call(1)] == [(4, False), (4, True)]


def test_a_full_disk(folder):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        result = call(1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert result == (4, False)
    assert not list(folder.iterdir())


def test_only_files_long_unused_are_removed(folder):
    call(1), call(1, factor=3)
    for path in folder.iterdir():
        os.utime(path, (0, 0))
    call(1), call(0.25)
    assert [call(1), call(1, factor=3)] == [(4, True), (6, False)]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_racing_writers():
    values, children = [1, 0.25, np.int32(2), np.float32(0.5)], []
    for value in values * 2:
        if child := os.fork():
            children.append(child)
            continue
        try:
            os._exit(int(call(value)[0] != 2 * value + 2))
        finally:
            os._exit(1)
    assert not any(os.waitpid(child, 0)[1] for child in children)
    assert [call(value) for value in values] == [(2 * value + 2, True) for value in values]


@pytest.fixture
def interrupt():
    """Sends Ctrl-C, which a process that was started in the background would ignore."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_while_a_kernel_returns_arrays(interrupt):
    @kernel
    def two_arrays(rounds):
        total = 0.0
        for step in range(rounds):
            total += np.sqrt(step)
        return np.full(1, total), np.zeros(1)

    two_arrays(1)
    timer = threading.Timer(0.02, interrupt)
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        for _ in range(1000):
            two_arrays(10**7)
    timer.join()


def test_ctrl_c_while_compiling(monkeypatch, interrupt):
    compile_extra = numba.core.compiler.compile_extra
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(
            numba.core.compiler,
            "compile_extra",
            lambda *given, **named: interrupt() or compile_extra(*given, **named),
        )
        call(1)
    assert call(1) == (4, True)


def test_ctrl_c_waits_for_the_threads_and_stops_the_work(interrupt):
    begun, ended, both = [], [], threading.Barrier(2)

    def job(item):
        begun.append(item)
        both.wait(60)
        if threading.get_ident() != threading.main_thread().ident:
            for _ in range(2):
                time.sleep(0.05)
                interrupt()
            time.sleep(0.05)
            ended.append(item)

    for items in range(2), range(9):
        begun.clear(), ended.clear(), both.reset()
        with pytest.raises(KeyboardInterrupt):
            threads.run(job, items, 2)
        assert len(ended) == 1
        assert len(begun) <= 3


def test_work_goes_on_where_no_thread_can_start(monkeypatch):
    def refuse(*_):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threads, "start_new_thread", refuse)
    assert threads.run(abs, [-1, -2], 2) == [1, 2]
    assert call(1) == (4, False)
