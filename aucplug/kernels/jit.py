"""Kernels are serial, release the GIL, and compile on first use."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from aucplug.kernels.threads import uninterrupted

Array = NDArray[Any]

# `values[at(i)]`: an unsigned index spares a hot loop Numba's test for negative ones.
at: Any = np.uint64


class _Kernel:
    """Stands in for a Numba function, so that importing aucplug does not import Numba."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.__wrapped__ = function
        self._compiled: Any = None

    def _dispatcher(self) -> Any:
        if self._compiled is None:
            self._compiled = import_module("aucplug.kernels.cache").dispatcher(self.__wrapped__)
        return self._compiled

    @property
    def _numba_type_(self) -> Any:
        """Lets one kernel call another."""
        return self._dispatcher()._numba_type_

    def __call__(self, *arguments: Any) -> Any:
        try:
            # An import of Numba that was cut short cannot be repeated.
            return (self._compiled or uninterrupted(self._dispatcher))(*arguments)
        except SystemError as error:
            # Numba wraps what a signal handler raises while it hands arrays back.
            cause: BaseException = error
            while isinstance(cause, SystemError) and cause.__cause__:
                cause = cause.__cause__
            raise cause from None


class _Instruction(_Kernel):
    @property
    def _numba_type_(self) -> Any:
        return import_module("aucplug.kernels.cache").intrinsic_type(self.__wrapped__)

    def __call__(self, *arguments: Any) -> Any:
        raise RuntimeError("aucplug needs Numba's compiler for this; unset NUMBA_DISABLE_JIT")


def instruction(function: Callable[..., Any]) -> Any:
    """`numba.extending.intrinsic`, for kernels to call, without importing Numba yet."""
    return _Instruction(function)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` with Numba when it is first called."""
    return cast(Function, _Kernel(function))


def frozen(array: Array) -> Array:
    """A read-only view, so that writable and read-only inputs share one compiled kernel."""
    view = array.view()
    view.setflags(write=False)
    return view
