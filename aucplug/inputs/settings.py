"""Checks of the values that configure a metric."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from aucplug.errors import InputError


def check_count(name: str, value: Any, least: int = 1, most: float = math.inf) -> int:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        span = f"of {least:,} or more" if most == math.inf else f"from {least:,} to {most:,}"
        raise InputError(f"{name} is {value!r}; pass a whole number {span}")
    return int(value)


def check_share(name: str, value: Any, ends: bool = True) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) <= 1 or (not ends and value in (0, 1)):
        span = "from 0 to 1" if ends else "above 0 and below 1"
        raise InputError(f"{name} is {value!r}; pass a number {span}")
    return float(value)


def check_fraction(value: Any, name: str) -> float:
    if not isinstance(value, Real) or not 0 < float(value) <= 1:
        raise InputError(f"{name} is {value!r}; pass a number above 0 and at most 1")
    return float(value)


def check_flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} is {value!r}; pass True or False")
    return bool(value)


def check_choice(name: str, value: Any, choices: Sequence[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} is {value!r}; choose one of {', '.join(choices)}")
    return value
