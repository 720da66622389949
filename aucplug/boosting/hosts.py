"""Ways to follow a host's objects and calls without leaving anything in its models."""

import inspect
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary


class PerObject[Value](WeakKeyDictionary[Any, Value]):
    """A value for each of a host's objects, freed with it. Copies and pickles come out empty.

    Hosts keep metrics and callbacks inside fitted models, which must carry no rows or ids.
    """

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return type(self), ()

    def __deepcopy__(self, memo: Any) -> "PerObject[Value]":
        return type(self)()


@cache
def _codes(functions: tuple[Callable[..., Any], ...]) -> set[int]:
    return {id(inspect.unwrap(function).__code__) for function in functions}


def running(*functions: Callable[..., Any]) -> Mapping[str, Any]:
    """The variables of the innermost call in progress of any of these functions; empty if none.

    Hosts do not tell a metric which model or loop it serves. Naming the function itself, and not
    its name, means that a host which drops it causes an error and does not disable a guard.
    """
    codes, frame = _codes(functions), inspect.currentframe()
    while frame and id(frame.f_code) not in codes:
        frame = frame.f_back
    return frame.f_locals if frame else {}


def publish(package: dict[str, Any]) -> None:
    """Make pickles name a package, given as its `globals()`, and not the modules within it."""
    for name in package["__all__"]:
        if inspect.isclass(package[name]) or inspect.isfunction(package[name]):
            package[name].__module__ = package["__name__"]
