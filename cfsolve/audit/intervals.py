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


def ratio(first: Estimate, second: Estimate) -> Estimate:
    """One share over another. The ends are the r at which the interval of first − r · second,
    made as in `gap`, touches 0 (Donner and Zou's MOVER). It stays sound where the first is 0."""
    a, a_low, a_high = first.values()
    b, b_low, b_high = second.values()
    if a is None or a_low is None or a_high is None or not (b and b_low and b_high):
        return _estimate(None)

    def terms(a_end: float, b_end: float) -> tuple[float, float, float]:
        """(a − r b)² = (a − a_end)² + r² (b − b_end)² is q r² − 2 a b r + p = 0."""
        p, q = a_end * (2 * a - a_end), b_end * (2 * b - b_end)
        return p, q, a * b + math.sqrt(max((a * b) ** 2 - p * q, 0.0))

    (p, _, lower), (_, q, upper) = terms(a_low, b_high), terms(a_high, b_low)
    return _estimate(a / b, p / lower if a else 0.0, upper / q)
