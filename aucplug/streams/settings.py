"""Checks of the numbers that configure a stream."""

import math
from numbers import Integral, Real
from typing import Any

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
