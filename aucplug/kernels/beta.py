"""The Beta distribution, from which Student's t and chi-squared follow."""

import math
from functools import lru_cache
from statistics import NormalDist

from aucplug.kernels.jit import kernel

# With both shapes above this, lgamma has lost digits and the distribution is as good as normal.
_NORMAL_SHAPE = 1e8
_MOST_STEPS = 200


@kernel
def _front(x: float, a: float, b: float) -> float:
    """The density times x (1 - x)."""
    logs = math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b)
    return math.exp(logs + a * math.log(x) + b * math.log1p(-x))


@kernel
def beta_cdf(x: float, a: float, b: float) -> float:
    """The share of Beta(a, b) below `x`, by its continued fraction."""
    if not 0 < x < 1:
        return 1.0 if x >= 1 else 0.0
    if min(a, b) > _NORMAL_SHAPE:
        return math.erfc((a - x * (a + b)) * math.sqrt((a + b) / (2 * a * b))) / 2
    front = _front(x, a, b)
    mirrored = x > (a + 1) / (a + b + 2)  # the fraction converges quickly on one side only
    if mirrored:
        x, a, b = 1 - x, b, a
    fraction, upper, lower, step = 1.0, 1.0, 0.0, 0
    while front and abs(upper * lower - 1) > 1e-14:
        step += 1
        half = step // 2
        term = -(a + half) * (a + b + half) if step % 2 else half * (b - half)
        term *= x / ((a + step - 1) * (a + step))
        upper, lower = 1 + term / upper, 1 / (1 + term * lower)
        fraction *= upper * lower
    share = front / (a * fraction)
    return 1 - share if mirrored else share


@kernel
def beta_quantile(share: float, a: float, b: float) -> float:
    """The `x` with that share of Beta(a, b) below it, for a share of at most one half."""
    mean = a / (a + b)
    spread = math.sqrt(mean * (1 - mean) / (a + b + 1))
    # Cantelli's inequality brackets it.
    low, high = max(mean - spread / math.sqrt(share), 0.0), min(mean + spread, 1.0)
    x = mean - 2 * spread
    for _ in range(_MOST_STEPS):
        x = x if low < x < high else (low + high) / 2
        below = beta_cdf(x, a, b)
        if abs(below - share) < 1e-11 * share or high - low < 1e-15 * high:
            break
        low, high = (x, high) if below < share else (low, x)
        # Newton's step on the logarithm, which is nearly straight in a tail.
        steady = below > 0 and min(a, b) <= _NORMAL_SHAPE
        x += math.log(share / below) * below * x * (1 - x) / _front(x, a, b) if steady else 0.0
    return min(max(x, low), high)


def t_tail(t: float, freedom: float) -> float:
    """The share of Student's t above `t`. Infinite freedom gives the normal distribution."""
    if freedom > _NORMAL_SHAPE:
        return math.erfc(t / math.sqrt(2)) / 2
    length = math.hypot(t, math.sqrt(freedom))
    tail = beta_cdf(freedom / (2 * length * (length + abs(t))), freedom / 2, freedom / 2)
    return tail if t > 0 else 1 - tail


@lru_cache(1024)
def t_quantile(tail: float, freedom: float) -> float:
    """The reverse of `t_tail`, for a tail of at most one half."""
    if freedom > _NORMAL_SHAPE:
        return -NormalDist().inv_cdf(tail)
    x = beta_quantile(tail, freedom / 2, freedom / 2)
    return (0.5 - x) * math.sqrt(freedom / (x * (1 - x)))


def chi_squared_tail(value: float, freedom: float) -> float:
    """The share of chi-squared above `value`: the limit of Fisher's F as its divisor settles."""
    return beta_cdf(_NORMAL_SHAPE / (_NORMAL_SHAPE + value / 2), _NORMAL_SHAPE, freedom / 2)
