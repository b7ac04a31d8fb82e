"""The few tail bounds that tests and intervals need, without importing SciPy."""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# The level of every test that can say that samples contradict the assumptions.
SIGNIFICANCE = 0.001


def normal_quantile(tail: float) -> float:
    return -NormalDist().inv_cdf(tail)


def chi_square_quantile(tail: float, freedom: float) -> float:
    """Exact for one and two degrees of freedom; otherwise Wilson and Hilferty's (1931) formula."""
    if freedom <= 1:
        return normal_quantile(tail / 2) ** 2
    if freedom == 2:
        return -2 * math.log(tail)
    variance = 2 / (9 * freedom)
    return freedom * (1 - variance + normal_quantile(tail) * math.sqrt(variance)) ** 3


def chernoff_limit(share: Floats, units: Floats, surprise: float) -> Floats:
    """The least probability p with units * KL(share, p) <= surprise. Bisection errs low."""
    low, high = np.zeros_like(share), share
    with np.errstate(divide="ignore", invalid="ignore"):
        for _ in range(45):
            middle = (low + high) / 2
            divergence = sum(
                np.where(seen > 0, seen * np.log(seen / true), 0.0)
                for seen, true in ((share, middle), (1 - share, 1 - middle))
            )
            plausible = units * divergence <= surprise
            low, high = np.where(plausible, low, middle), np.where(plausible, middle, high)
    return low


def binomial_limits(count: Floats, total: Floats, tail: float) -> tuple[Floats, Floats]:
    """Limits that a proportion passes, on each side, with probability at most `tail`.

    They hold at every sample size, by the binomial tail bound of Zubkov and Serov (2013).
    """
    surprise = normal_quantile(tail) ** 2 / 2
    lower, rest = (
        chernoff_limit(np.maximum(each - 1, 0) / np.maximum(total, 1), total, surprise)
        for each in (count, total - count)
    )
    return lower, 1 - rest
