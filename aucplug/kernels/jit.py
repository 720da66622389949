"""All compile policy: kernels are serial, release the GIL, and compile on first use."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# `values[at(i)]`: an unsigned index spares a hot loop Numba's test for negative ones.
at: Any = np.uint64


class _Kernel:
    """Stands in for a Numba function, so that importing aucplug does not import Numba."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    @cached_property
    def _compiled(self) -> Any:
        import numba

        # Never parallel=True: a child forked after such a kernel dies.
        options: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
        # A cache needs a real source file (not one in a zip) and somewhere to write.
        if os.path.isfile(self._function.__code__.co_filename):
            with suppress(RuntimeError):
                return numba.njit(cache=True, **options)(self._function)
        return numba.njit(**options)(self._function)

    @property
    def _numba_type_(self) -> Any:
        """Lets one kernel call another."""
        return self._compiled._numba_type_

    def __call__(self, *arguments: Any) -> Any:
        return self._compiled(*arguments)


def kernel(function: Function) -> Function:
    """Compile `function` with Numba when it is first called."""
    return cast(Function, _Kernel(function))


def frozen(array: Array) -> Array:
    """A read-only view, so that writable and read-only inputs share one compiled kernel."""
    view = array.view()
    view.setflags(write=False)
    return view
