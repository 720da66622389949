"""Compiled kernels on disk, in place of Numba's cache, which takes no lock and trusts its files.

A file is named by a digest of all that decides its code, is checksummed together with that name,
and appears by one rename. So writers may race, and any file that fails to load is compiled again.
This is the only module that uses Numba's internals.
"""

import hashlib
import os
import pickle
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import compiler, config, serialize
from numba.misc.appdirs import AppDirs

from aucplug.kernels.threads import uninterrupted

# Never parallel=True: a child forked after such a kernel dies.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
_TOOLS = sys.version, np.__version__, numba.__version__, llvmlite.__version__, _OPTIONS
_SECONDS_KEPT_UNUSED = 30 * 24 * 3600


def _folders() -> list[Path]:
    """Where Numba would cache, in its order. All are read; the first that allows it is written."""
    usual = Path(__file__).with_name("__pycache__"), AppDirs("numba", False).user_cache_dir
    chosen = vars(config)["CACHE_DIR"]
    return [Path(root, "aucplug") for root in ([chosen] if chosen else usual)]


def _ingredients(value: Any, names: tuple[str, ...] = ()) -> Iterator[Any]:
    """The code and constants that Numba compiles into a kernel, through the kernels it calls.

    They come from memory, since an upgrade may have replaced the files under a running process.
    """
    value = getattr(value, "__wrapped__", value)
    if isinstance(value, CodeType):
        yield value.co_qualname, value.co_argcount, value.co_code, value.co_names
        for constant in value.co_consts:
            yield from _ingredients(constant)
    elif hasattr(value, "__code__") and hasattr(value, "__globals__"):
        yield value.__module__, value.__defaults__
        yield from _ingredients(value.__code__)
        names = _names(value.__code__)
        used = [value.__globals__[name] for name in names if name in value.__globals__]
        for other in [*used, *(cell.cell_contents for cell in value.__closure__ or ())]:
            yield from _ingredients(other, names)
    elif isinstance(value, ModuleType):
        yield value.__name__
        if value.__name__.partition(".")[0] not in {"numpy", "numba"}:
            for name in filter(vars(value).__contains__, names):
                yield from _ingredients(vars(value)[name], tuple(n for n in names if n != name))
    else:
        yield value.tolist() if isinstance(value, np.ndarray) else value
        yield getattr(value, "_fields", None)


def _names(code: CodeType) -> tuple[str, ...]:
    inner = (_names(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return sum(inner, code.co_names)


def _checksum(name: str, payload: bytes) -> bytes:
    return hashlib.sha256(name.encode() + payload).digest()


class _Files:
    """What a Numba dispatcher asks of its cache."""

    cache_path = None

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def _name(self, signature: Any, codegen: Any) -> str:
        kinds = [(str(kind), getattr(kind, "fields", None)) for kind in signature]
        target = _TOOLS, codegen.magic_tuple(), vars(config)["BOUNDSCHECK"]
        digest = hashlib.sha256(repr((target, kinds, [*_ingredients(self._function)])).encode())
        return f"{self._function.__name__}-{digest.hexdigest()[:32]}.nbc"

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        name = self._name(signature, context.codegen())
        for folder in _folders():
            with suppress(Exception):
                content = (folder / name).read_bytes()
                if content[:32] == _checksum(name, content[32:]):
                    with suppress(OSError):
                        os.utime(folder / name)
                    return compiler.CompileResult._rebuild(context, *pickle.loads(content[32:]))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # addresses that hold in this process alone
            return
        name, payload = self._name(signature, result.codegen), serialize.dumps(result._reduce())
        for folder in _folders():
            draft = folder / f"{uuid.uuid4().hex}.nbc"
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                try:
                    draft.write_bytes(_checksum(name, payload) + payload)
                    draft.replace(folder / name)
                finally:
                    draft.unlink(missing_ok=True)
                for path in folder.glob("*.nbc"):
                    if path.stat().st_mtime < time.time() - _SECONDS_KEPT_UNUSED:
                        path.unlink()
                return


def dispatcher(function: Callable[..., Any]) -> Any:
    """`function` as Numba compiles it, for each signature that it meets."""
    compiled: Any = numba.njit(**_OPTIONS)(function)
    if compiled is not function:  # as it is under NUMBA_DISABLE_JIT
        compiled._cache = _Files(function)
        # LLVM calls back into Python, where Ctrl-C would be lost and leave half a kernel.
        compiled._compile_for_args = partial(uninterrupted, compiled._compile_for_args)
    return compiled
