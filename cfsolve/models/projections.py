"""PCA and its like ahead of a linear model: together they are still linear in their input."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cfsolve.arrays import Floats
from cfsolve.models.links import HALF_ULP32
from cfsolve.models.parts import Parts, kind, refusal
from cfsolve.models.reading import Reading
from cfsolve.models.steps import moves_of

PROJECTIONS = ("sklearn.PCA", "sklearn.IncrementalPCA", "sklearn.TruncatedSVD")


def split_off(parts: Parts) -> tuple[Parts, Sequence[Any]]:
    """The model without its steps from the first projection on, and those steps."""
    places = (i for i, step in enumerate(parts.steps) if kind(step) in PROJECTIONS)
    first = next(places, len(parts.steps))
    return replace(parts, steps=parts.steps[:first]), parts.steps[first:]


def fold(steps: Sequence[Any], reading: Reading) -> Reading:
    """A linear reading, as weights on the columns that go into `steps`."""
    for step in reversed(steps):
        weights = np.asarray(reading.weights)
        matrix, offsets, offset_sizes = _as_affine(step, steps[0])
        sizes = np.abs(weights) if reading.weight_sizes is None else reading.weight_sizes
        is_single = getattr(step, "components_", matrix).dtype == np.float32
        half_ulp = HALF_ULP32 if is_single else reading.half_ulp
        # The terms now pass through two sums, whose roundings are counted as one longer sum.
        longer = 1 + (len(matrix) + 6) / (matrix.shape[1] + 2)
        offset_rounding = (sum(matrix.shape) + 8) * half_ulp * (sizes @ offset_sizes).max()
        precision = reading.response.precision * half_ulp / reading.half_ulp
        reading = replace(
            reading,
            response=replace(reading.response, precision=precision),
            constant=reading.constant + weights @ offsets,
            weights=weights @ matrix,
            weight_sizes=sizes @ np.abs(matrix) * longer,
            rounding=reading.rounding + offset_rounding,
            half_ulp=half_ulp,
        )
    return reading


def _as_affine(step: Any, projection: Any) -> tuple[Floats, Floats, Floats]:
    """A step as `matrix @ columns + offsets`, and the offsets' sizes before anything cancels."""
    if kind(step) in PROJECTIONS:
        matrix = step.components_.astype(float)
        if getattr(step, "whiten", False):
            scale = np.sqrt(step.explained_variance_)
            matrix = matrix / np.maximum(scale, np.finfo(scale.dtype).eps)[:, None]
        mean = np.broadcast_to(getattr(step, "mean_", 0.0), matrix.shape[1])
        return matrix, -matrix @ mean, np.abs(matrix) @ np.abs(mean)
    moves = moves_of(step, step.n_features_in_)
    if any(move.shape not in ("copy", "affine") or len(move.edges) for move in moves):
        raise refusal(projection, f"it mixes columns, and {type(step).__name__} bends the mixture")
    matrix = np.zeros((len(moves), step.n_features_in_))
    for row, move in enumerate(moves):
        matrix[row, move.source] = move.slope
    offsets = np.array([move.offset for move in moves])
    return matrix, offsets, np.abs(offsets)
