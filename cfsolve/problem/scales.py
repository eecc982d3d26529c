"""A numeric column's default scale and step."""

from decimal import Decimal

import numpy as np

from cfsolve.arrays import Floats

FEW = 10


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


def few_values(values: Floats) -> list[float]:
    """A column's numbers, if they are few, and repeat enough to be all that there are."""
    distinct = np.unique(values)
    is_flag = distinct.tolist() == [0, 1]
    is_few = len(distinct) <= min(FEW, len(values) / 3)
    return distinct.tolist() if is_few and not is_flag else []


def round_step(values: Floats) -> Decimal:
    """1, 2 or 5 times a power of ten, up to a fifth of the scale, on the data's own grid."""
    scale, _ = default_scale(values)
    rough = Decimal(f"{scale / 5:.11e}")
    steps = (Decimal(f"{digit}e{rough.adjusted()}") for digit in (5, 2, 1))
    step, grain = next(each for each in steps if each <= rough), default_step(values, scale)
    if is_whole(values) and np.abs(values).max() < 2**53:  # months may come in sixes
        grain = Decimal(int(np.gcd.reduce(_usual(values[values != 0]).astype(np.int64))) or 1)
    return (max(Decimal(1), step // grain) * grain).normalize()


def _usual(values: Floats) -> Floats:
    """The commonest values: at least FEW, and enough for four rows in five."""
    distinct, counts = np.unique(values, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    enough = np.cumsum(counts[order]).searchsorted(0.8 * len(values)) + 1
    return distinct[order[: max(FEW, enough)]]


def codes_apart(values: Floats, suspects: Floats) -> list[float]:
    """Suspected special codes, if they repeat and lie apart from the real values."""
    real = np.unique(values[~np.isin(values, suspects)])
    if len(real) < 2:
        return []
    gaps = np.maximum(real[0] - suspects, suspects - real[-1])
    is_apart = (gaps > np.median(np.diff(real))).all()
    repeats = np.isin(values, suspects).sum() >= 3 * len(suspects)
    return suspects.tolist() if is_apart and repeats else []


def is_whole(values: Floats) -> bool:
    return bool((values == np.floor(values)).all())
