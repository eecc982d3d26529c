"""Estimates with 95% confidence intervals, as `{"value", "low", "high"}`. None: too few rows."""

import math
from bisect import bisect_right

import numpy as np

from cfsolve.arrays import Floats

Estimate = dict[str, float | None]

_Z = 1.959963984540054  # the normal distribution's 97.5% point


def _estimate(*figures: float | None) -> Estimate:
    return dict(zip(("value", "low", "high"), (*figures, None, None), strict=False))


def share(count: int, total: int) -> Estimate:
    """With Wilson's score interval, which stays sound at 0 and 1 and for few rows."""
    if not total:
        return _estimate(None)
    center = (count + _Z**2 / 2) / (total + _Z**2)
    reach = _Z * math.sqrt(count * (total - count) / total + _Z**2 / 4) / (total + _Z**2)
    low, high = center - reach if count else 0.0, center + reach if count < total else 1.0
    return _estimate(count / total, low, high)


def median(ordered: Floats) -> Estimate:
    """Between the k-th smallest and k-th largest value, where P(Binomial(n, ½) < k) ≤ 2.5%."""
    from scipy.special import bdtr

    n = len(ordered)
    if not n:
        return _estimate(None)
    k = bisect_right(range(n), 0.025, key=lambda below: bdtr(below, n, 0.5))
    ends = (float(ordered[k - 1]), float(ordered[-k])) if k else ()
    return _estimate(float(np.median(ordered)), *ends)


def gap(first: Estimate, second: Estimate) -> Estimate:
    """First minus second, by adding each side's error in squares. For shares, Newcombe's method."""
    a, a_low, a_high = first.values()
    b, b_low, b_high = second.values()
    if a is None or b is None:
        return _estimate(None)
    if a_low is None or a_high is None or b_low is None or b_high is None:
        return _estimate(a - b)
    down, up = math.hypot(a - a_low, b_high - b), math.hypot(a_high - a, b - b_low)
    return _estimate(a - b, a - b - down, a - b + up)
