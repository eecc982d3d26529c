"""Refuse a follower's rate that leaves its driver no move."""

import math
from collections.abc import Hashable
from decimal import Decimal
from fractions import Fraction

import numpy as np

from cfsolve.problem.binding import find_column
from cfsolve.problem.domain import Domain
from cfsolve.problem.features import Number
from cfsolve.spec.writing import feature_line, formula_name


def refuse_frozen_drivers(domain: Domain) -> None:
    """A follower keeps to its grid: at a rate of 0.0833, its driver moves by 10,000 or stays."""
    spec, features = domain.spec, domain.features
    for key, entry in () if spec.features == "all" else spec.features.items():
        if not entry.follows:
            continue
        follower = features[find_column(spec, ("features", key), key, domain.schema.names)]
        if not isinstance(follower, Number) or follower.goes_by_row:
            continue
        step = entry.step or Decimal(1)
        strides = {
            j: rate * Fraction(features[j].step) / Fraction(follower.step)
            for j, rate in follower.follows.items()
            if features[j].free
        }
        for j, stride in strides.items():
            # Other drivers may make up the fraction that this one leaves.
            others = math.lcm(*(each.denominator for i, each in strides.items() if i != j))
            driver, fewest = features[j], (stride * others).denominator
            # The rate is not to blame where the driver's own step is the finer fraction.
            parts = (follower.follows[j] / Fraction(step)).denominator
            if parts <= Fraction(driver.step).denominator:
                continue
            if isinstance(driver, Number) and 1 <= _reach(domain, driver) < fewest:
                raise spec.error(
                    ("features", key, "follows"),
                    f"{follower.name!r} moves in steps of {step:f}, and at this rate no "
                    f"move of {driver.name!r} within its limits gives a whole step. So "
                    f"{driver.name!r} could never change. Use a formula, which can round:\n"
                    f"  {feature_line(key, _formula(domain, follower, step), follower.special)}",
                )


def _reach(domain: Domain, driver: Number) -> float:
    """The most steps that the driver can take."""
    values = domain.data[:, driver.index]
    values = values[~driver.blanks(values)]
    if not values.size:
        return math.inf
    ends = [
        values.min(),
        values.max(),
        *(float(x) for x in (driver.min, driver.max) if x is not None),
    ]
    reach = max(ends) - min(ends)
    if (most := driver.max_change) is not None:
        # A percentage goes by the row's own value, which may be larger than any in the data.
        largest = 2 * np.abs(values).max()
        reach = min(reach, float(most.size) * (largest / 100 if most.percent else 1))
    return float(reach / float(driver.step) + 1e-9)


def _formula(domain: Domain, follower: Number, step: Decimal) -> str:
    text = f"old({formula_name(follower.name)})"
    for j, rate in follower.follows.items():
        if rate:
            steps = f"floor({_scaled_move(domain.features[j].name, abs(rate) / Fraction(step))})"
            text += f" {'+' if rate > 0 else '-'} {f'{step:f} * ' * (step != 1)}{steps}"
    return text


def _scaled_move(driver: Hashable, rate: Fraction) -> str:
    move = f"({formula_name(driver)} - old({formula_name(driver)}))"
    divisor = round(1 / rate)
    if abs(divisor * rate - 1) < 0.005:  # 0.0833 stands for a twelfth
        return f"{move} / {divisor}"
    return f"{float(rate):.12g} * {move}"
