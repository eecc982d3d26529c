"""Where a model's precision follows a column's dtype, and a value would widen that dtype."""

from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from cfsolve.models.score import Score
from cfsolve.problem.features import Feature, Number
from cfsolve.tables.dtypes import holds


def unread_spec(features: Sequence[Feature], score: Score) -> str:
    """Why the reading does not cover the values that the spec allows; empty if it does."""
    for feature in (features[j] for j in score.dtype_bound):
        if feature.free and isinstance(feature, Number):
            if feature.formula:
                return widened(feature, "every value of a formula")
            limits = [each for each in (feature.min, feature.max) if each is not None]
            fraction = [] if feature.step == int(feature.step) else [feature.step]
            fraction = list(feature.listed) or fraction
            if reason := leaves_dtype(feature, [*fraction, *map(int, limits)]):
                return reason
    return ""


def leaves_dtype(feature: Feature, values: Sequence[float | Decimal]) -> str:
    numbers = np.array(values, dtype=float)
    strays = numbers[~holds(feature.column.numpy_type, numbers)]
    return widened(feature, f"{strays[0]:g}") if len(strays) else ""


def widened(feature: Feature, value: str) -> str:
    return (
        f"The model computes in the precision of {feature.name!r}, whose dtype "
        f"{feature.column.dtype} does not hold {value}. Convert that column to float64."
    )
