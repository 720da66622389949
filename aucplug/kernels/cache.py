"""Compiled kernels on disk, in place of Numba's cache, which takes no lock and trusts its files.

A file is named by a digest of all that decides its code, is checksummed together with that name,
and appears by one rename. So writers may race, and any file that fails to load is compiled again.
This is the only module that uses Numba's internals.
"""

import dis
import hashlib
import os
import pickle
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import compiler, config, registry, serialize
from numba.extending import intrinsic
from numba.misc.appdirs import AppDirs

from aucplug.kernels.threads import uninterrupted

# Never parallel=True: a child forked after such a kernel dies.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_TOOLS = sys.version, np.__version__, numba.__version__, llvmlite.__version__, _OPTIONS
_SECONDS_KEPT_UNUSED = 30 * 24 * 3600


def _folders() -> list[Path]:
    """Where Numba would cache, in its order. All are read; the first that allows it is written."""
    usual = Path(__file__).with_name("__pycache__"), AppDirs("numba", False).user_cache_dir
    chosen = vars(config)["CACHE_DIR"]
    return [Path(root, "aucplug") for root in ([chosen] if chosen else usual)]


def _ingredients(value: Any, callers: tuple[Any, ...] = ()) -> Iterator[Any]:
    """The code and constants that Numba compiles into a kernel, through the kernels it calls.

    They come from memory, since an upgrade may have replaced the files under a running process.
    """
    value = getattr(value, "__wrapped__", value)
    if isinstance(value, CodeType):
        yield value.co_qualname, value.co_argcount, value.co_code, value.co_names
        for constant in value.co_consts:
            yield from _ingredients(constant)
    elif isinstance(value, FunctionType):
        if value not in callers:
            yield value.__module__, value.__defaults__
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            for used in value.__code__, *cells, *_globals_used(value, value.__code__):
                yield from _ingredients(used, (*callers, value))
    elif isinstance(value, ModuleType):
        yield value.__name__
    else:
        yield value.tolist() if isinstance(value, np.ndarray) else value
        yield getattr(value, "_fields", None)


def _globals_used(function: FunctionType, code: CodeType) -> Iterator[Any]:
    """Also follows `module.name`, but not into NumPy, for which its version stands."""
    value = None
    for step in dis.get_instructions(code):
        if step.opname == "LOAD_GLOBAL":
            yield (value := function.__globals__.get(step.argval))
        elif step.opname in {"LOAD_ATTR", "LOAD_METHOD"} and isinstance(value, ModuleType):
            yield (value := None if value is np else getattr(value, step.argval))
        elif step.opname != "EXTENDED_ARG":
            value = None
        if isinstance(step.argval, CodeType):
            yield from _globals_used(function, step.argval)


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


@cache
def intrinsic_type(function: Callable[..., Any]) -> Any:
    made, context = intrinsic(function), registry.cpu_target.typing_context
    context.refresh()
    return context.resolve_value_type(made)
