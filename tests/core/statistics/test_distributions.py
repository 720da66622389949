"""The distributions behind the intervals, against SciPy."""

import math

import pytest
from scipy import stats

from aucplug.kernels.beta import beta_cdf, beta_quantile, chi_squared_tail, t_quantile, t_tail

SHAPES = 0.05, 0.25, 1.0, 3.3, 50.0, 1e4, 1e7, 1e9
TAILS = 1e-12, 1e-4, 0.025, 0.5


@pytest.mark.parametrize("a", SHAPES)
def test_beta(a):
    for b in SHAPES:
        beta = stats.beta(a, b)
        for tail in TAILS:
            x = beta.ppf(tail)
            assert beta_quantile(tail, a, b) == pytest.approx(x, abs=1e-3 * beta.std(), rel=0)
            assert beta_cdf(x, a, b) == pytest.approx(beta.cdf(x), rel=1e-2 if a > 1e8 else 1e-4)


@pytest.mark.parametrize("freedom", [1.0, 2.5, 9.0, 1e3, 1e7, math.inf])
def test_t(freedom):
    for tail in TAILS:
        t = stats.t.isf(tail, freedom)
        assert t_quantile(tail, freedom) == pytest.approx(t, rel=1e-7, abs=1e-7)
        assert (t_tail(t, freedom), t_tail(-t, freedom)) == pytest.approx(
            (tail, 1 - tail), abs=0, rel=1e-6
        )


@pytest.mark.parametrize("freedom", [1.0, 23.0, 500.0])
def test_chi_squared(freedom):
    for tail in TAILS:
        value = stats.chi2.isf(tail, freedom)
        assert chi_squared_tail(value, freedom) == pytest.approx(tail, rel=1e-3, abs=0)
