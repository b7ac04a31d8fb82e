"""The few tail bounds that tests and intervals need, without importing SciPy."""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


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


def _upper_limit(count: Floats, total: Floats, deviations: float) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        share = np.where(count + 1 < total, (count + 1) / total, 1.0)
        low, high = share, np.ones_like(share)
        for _ in range(45):
            middle = (low + high) / 2
            divergence = share * np.log(share / middle)
            divergence += (1 - share) * np.log((1 - share) / (1 - middle))
            inside = 2 * total * divergence <= deviations**2
            low, high = np.where(inside, middle, low), np.where(inside, high, middle)
    return high


def binomial_limits(count: Floats, total: Floats, tail: float) -> tuple[Floats, Floats]:
    """Limits that a proportion passes, on each side, with probability at most `tail`.

    They hold at every sample size, by the binomial tail bound of Zubkov and Serov (2013).
    """
    deviations = normal_quantile(tail)
    lower = 1 - _upper_limit(total - count, total, deviations)
    return lower, _upper_limit(count, total, deviations)
