"""A numeric column's default scale and step."""

from decimal import Decimal

import numpy as np

from cfsolve.arrays import Floats


def default_scale(values: Floats) -> tuple[float, str]:
    """The scale of values without gaps, and the name of the statistic that gave it."""
    if values.size:
        deviations = np.abs(values - np.median(values))
        if (mad := float(np.median(deviations))) > 0:
            return mad, "MAD"
        if (mean := float(deviations.mean())) > 0:
            return mean, "mean absolute deviation"
    return 1.0, "constant column"


def default_step(values: Floats, scale: float) -> Decimal:
    """The most decimals that any value has, but no finer than scale / 10,000."""
    if is_whole(values):
        return Decimal(1)
    # Twelve digits, so that a MAD of 0.3 - 0.2 counts as 0.1 and not as just below it.
    finest = Decimal(f"{scale:.11e}").adjusted() - 4
    for decimals in range(1, -finest):
        if (np.round(values, decimals) == values).all():
            return Decimal(f"1e{-decimals}")
    return Decimal(f"1e{finest}")


def is_whole(values: Floats) -> bool:
    return bool((values == np.floor(values)).all())
