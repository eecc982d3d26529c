"""Feature selection along the lasso path (Efron, Hastie, Johnstone and Tibshirani 2004).

scikit-learn's `lars_path_gram` walks the same path, but it needs the whole Gram matrix, stops at
absolute tolerances, warns on collinear columns, and takes longer than all else in an explanation.
"""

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
    active = _ActiveSet(gram_row, width, limit)
    # With both signs of each column side by side, one ratio test finds the next to enter.
    signed = np.concatenate([correlations, -correlations])
    entering: int | None = int(signed.argmax())
    level = float(signed.max())  # the lasso's penalty: |x_jᵀ(y − Xβ)| on every active column
    floor = EXACT * level
    for _ in range(20 * width):  # rounding could otherwise cycle on ties
        if level <= floor or (entering is not None and len(active.columns) == limit):
            break
        if entering is not None:
            active.add(entering % width, 1.0 if entering < width else -1.0)
        size = len(active.columns)
        direction = active.inverse[:size, :size] @ active.signs[:size]
        slopes = direction @ active.rows[:size]
        # Column j enters at the step t where level − t = signed_j − t · slope_j.
        rates = (1 - slopes) * active.free / np.maximum(level - signed, floor * EXACT)  # 1/t
        entering = int(rates.argmax())
        step = 1 / max(rates.item(entering), 1 / level)
        coefficients = active.coefficients[:size]
        shrinking = ((coefficients + step * direction) * coefficients < 0).nonzero()[0]
        if len(shrinking):  # a coefficient reaches zero first, and its column leaves
            crossings = -coefficients[shrinking] / direction[shrinking]
            step, entering = float(crossings.min()), None
        coefficients += step * direction
        signed -= step * slopes
        level -= step
        if len(shrinking):
            active.remove(int(shrinking[crossings.argmin()]))
    size = len(active.columns)
    return active.columns, active.inverse[:size, :size]


class _ActiveSet:
    """The columns in use, with their inverse Gram matrix kept up to date."""

    def __init__(self, gram_row: Callable[[int], Floats], width: int, limit: int) -> None:
        self.gram_row = gram_row
        self.width = width
        self.columns: list[int] = []
        self.free = np.ones(2 * width)
        self.signs = np.zeros(limit)
        self.coefficients = np.zeros(limit)
        self.rows = np.zeros((limit, 2 * width))
        self.inverse = np.zeros((limit, limit))

    def add(self, column: int, sign: float) -> None:
        """Take a column in, or set it aside if it repeats the active ones."""
        size = len(self.columns)
        self.free[column :: self.width] = 0
        overlap = self.rows[:size, column]
        border = self.inverse[: size + 1, :size] @ overlap
        border[size] = -1.0
        unexplained = 1 - overlap @ border[:size]
        if unexplained < COLLINEAR:
            return
        self.inverse[: size + 1, : size + 1] += border[:, None] * (border / unexplained)
        row = self.gram_row(column)
        self.rows[size, : self.width], self.rows[size, self.width :] = row, -row
        self.signs[size], self.coefficients[size] = sign, 0.0
        self.columns.append(column)

    def remove(self, place: int) -> None:
        del self.columns[place]
        self.free[:] = np.tile(~np.isin(np.arange(self.width), self.columns), 2)
        self.inverse -= (
            np.outer(self.inverse[place], self.inverse[place]) / self.inverse[place, place]
        )
        for array in (self.signs, self.coefficients, self.rows, self.inverse, self.inverse.T):
            array[place:-1] = array[place + 1 :]
            array[-1] = 0
