"""Checks on the arguments that many calls share."""

import math
from numbers import Integral, Real

from cfsolve.errors import UsageError


def check_count(name: str, value: object, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise UsageError(f"`{name}` is {value!r}. Give a whole number of at least {least}.")
    return int(value)


def check_positive(name: str, value: object) -> float:
    if not isinstance(value, Real) or not 0 < float(value) <= math.inf:
        raise UsageError(f"`{name}` is {value!r}. Give a number above 0.")
    return float(value)
