"""Feature selection along the lasso path (Efron, Hastie, Johnstone and Tibshirani 2004).

scikit-learn's `lars_path_gram` walks the same path, but it needs the whole Gram matrix, stops at
absolute tolerances, warns on collinear columns, and takes longer than all else in an explanation.

A step's time is that of its calls to NumPy, so all that ends a step is kept in one vector of
*slacks*: for each column and each sign, how far its correlation with the residual lies below the
penalty; then each active coefficient times its sign. A step lasts until one of them reaches 0.
"""

import math
from collections.abc import Callable

import numpy as np

from cfsolve.arrays import Floats

COLLINEAR = 1e-9  # a column with less of its variance left unexplained repeats the active ones
EXACT = 1e-9  # the fit is exact once the correlations have shrunk by this factor


def follow_lasso_path(
    gram_row: Callable[[int], Floats], correlations: Floats, limit: int
) -> tuple[list[int], Floats]:
    """The columns in use when one more than `limit` would enter, and their inverse Gram matrix.

    Columns must be centered and of unit length; `gram_row(j)` is Xᵀx_j and `correlations` is Xᵀy.
    """
    width = len(correlations)
    signed = np.concatenate([correlations, -correlations])
    ended = int(signed.argmax())
    penalty = signed.item(ended)  # |x_jᵀ(y − Xβ)| on every active column
    slacks, floor = np.concatenate([penalty - signed, np.zeros(limit)]), EXACT * penalty
    active = _ActiveSet(gram_row, width, limit, EXACT * floor)
    for _ in range(20 * width):  # rounding could otherwise cycle on ties
        if penalty <= floor or (ended < 2 * width and len(active.entries) == limit):
            break
        if ended < 2 * width:
            active.add(ended)
        else:
            active.remove(ended - 2 * width)
            slacks[ended:] = np.append(slacks[ended + 1 :], 0.0)
        rates = active.speeds / np.maximum(slacks, active.least_slacks)
        ended = int(rates.argmax())
        step = 1 / max(rates.item(ended), 1 / penalty)
        slacks -= step * active.speeds
        penalty -= step
    return [entry % width for entry in active.entries], active.inverse()


class _ActiveSet:
    """The columns in use, made orthonormal one by one, and how fast each slack falls."""

    def __init__(
        self, gram_row: Callable[[int], Floats], width: int, limit: int, tiny: float
    ) -> None:
        self._gram_row, self._width, self._limit, self._tiny = gram_row, width, limit, tiny
        self._clear()

    def _clear(self) -> None:
        size = 2 * self._width + self._limit
        self.entries: list[int] = []  # a column, plus `width` if its sign is negative
        self.least_slacks = np.full(size, self._tiny)  # infinite for a column that cannot enter
        self.speeds = np.ones(size)
        self.speeds[2 * self._width :] = 0
        # For each orthonormal vector: its product with each signed column, then its recipe.
        self._basis = np.zeros((self._limit, size))

    def add(self, entry: int) -> None:
        """Take a signed column in, or set it aside if it repeats the active ones."""
        width, count = self._width, len(self.entries)
        column, earlier, vector = entry % width, self._basis[:count], self._basis[count]
        self.least_slacks[column] = self.least_slacks[column + width] = math.inf
        vector[:width] = row = self._gram_row(column)
        vector[width : 2 * width] = -row
        vector[2 * width + count] = 1 if entry < width else -1
        vector -= earlier[:, column].dot(earlier)
        if (unexplained := vector.item(column)) < COLLINEAR:
            vector[:] = 0
            return
        self.speeds -= self.speeds.item(entry) / vector.item(entry) * vector
        vector /= math.sqrt(unexplained)
        self.entries.append(entry)

    def remove(self, place: int) -> None:
        kept = self.entries[:place] + self.entries[place + 1 :]
        self._clear()
        for entry in kept:
            self.add(entry)

    def inverse(self) -> Floats:
        count = len(self.entries)
        signs = [1.0 if entry < self._width else -1.0 for entry in self.entries]
        recipes = self._basis[:count, 2 * self._width :][:, :count] * signs
        return recipes.T @ recipes
