"""The one fitter: K features along the lasso path, then weighted least squares on those.

This is K-LASSO, Algorithm 1 of Ribeiro, Singh and Guestrin 2016.
"""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cfsolve.arrays import Floats, Ints
from cfsolve.errors import UsageError
from cfsolve.lime.lasso import follow_lasso_path

HELD_OUT = 0.25  # the share of the samples on which fidelity is measured
WIDE = (
    256  # beyond this many columns, only the rows of the Gram matrix that the path needs are made
)
ROUNDING = 1e-12  # a spread this small, against the values' own size, is rounding noise


@dataclass(frozen=True, eq=False)
class Surrogate:
    """A sparse linear model: output ≈ intercept + design[:, columns] @ coefficients."""

    columns: Ints  # largest coefficient first; fewer than asked for if no other column helps
    coefficients: Floats
    errors: Floats  # each coefficient's standard error, had the samples been independent
    intercept: float
    fidelity: float  # weighted R² on held-out samples
    effective_samples: float  # (Σw)² / Σw²: how many equally weighted samples these are worth

    def predict(self, design: NDArray[Any]) -> Floats:
        return self.intercept + design[:, self.columns] @ self.coefficients


def kernel(squared_distances: Floats, width: float) -> Floats:
    """exp(−D²/σ²), scaled so that the nearest sample weighs 1: the fit is the same, and a narrow
    kernel cannot round every weight to zero."""
    with np.errstate(over="ignore"):
        return np.exp((squared_distances.min() - squared_distances) / width / width)


def fit_surrogate(
    design: NDArray[Any], outputs: Floats, weights: Floats, features: int | None = None
) -> Surrogate:
    """Fit `outputs` on at most `features` columns of `design`, which has one row a sample.

    Columns may be in any units. Fidelity comes from repeating selection and fit without the last
    quarter of the samples and scoring on that quarter, so the samples must be in no telling order.
    """
    count, width = design.shape
    total = weights.sum()
    if not (outputs.shape == weights.shape == (count,) and total > 0 and weights.min() >= 0):
        raise UsageError("Give one output and one weight a sample, with weights of 0 or more.")
    limit = width if features is None else min(features, width)

    # One row a column, the outputs last, centered and times √w: products are then covariances.
    shares = weights / total
    roots = np.sqrt(shares)
    table = np.empty((width + 1, count))
    table[:width], table[width] = design.T, outputs
    means = table @ shares
    if not np.isfinite(means).all():
        raise UsageError("The design, the outputs and the weights must all be finite.")
    table -= means[:, None]
    table *= roots

    cut = count - int(count * HELD_OUT)
    training, held_out = _Sums(table[:, :cut], roots[:cut]), _Sums(table[:, cut:], roots[cut:])
    noise = (ROUNDING * means) ** 2
    columns, coefficients, offset, inverse = _k_lasso([training, held_out], limit, noise)

    # The sandwich estimate, since kernel weights are not inverse variances.
    chosen = table[columns]
    chosen *= table[width] - coefficients @ chosen - offset * roots
    variances = ((inverse @ (chosen @ chosen.T)) * inverse).sum(axis=1)
    order = np.argsort(-np.abs(coefficients), kind="stable")
    return Surrogate(
        columns=columns[order],
        coefficients=coefficients[order],
        errors=np.sqrt(np.abs(variances))[order],
        intercept=float(means[width] + offset - coefficients @ means[columns]),
        fidelity=_fidelity(training, held_out, limit, noise),
        effective_samples=float(1 / (shares @ shares)),
    )


class _Sums:
    """Weighted sums and products over a run of samples."""

    def __init__(self, table: Floats, roots: Floats) -> None:
        self.table = table
        self.roots = roots
        self.weight = float(roots @ roots)
        self.sums = table @ roots
        self.gram = table @ table.T if len(table) <= WIDE else None

    def products(self, row: int) -> Floats:
        return self.table @ self.table[row] if self.gram is None else self.gram[row]

    def squares(self) -> Floats:
        if self.gram is None:
            return np.einsum("ij,ij->i", self.table, self.table)
        return self.gram.diagonal()


def _k_lasso(parts: list[_Sums], limit: int, noise: Floats) -> tuple[Ints, Floats, float, Floats]:
    """The chosen columns, their coefficients, the intercept and their inverse covariance matrix."""
    weight = sum(part.weight for part in parts)
    sums = reduce(np.add, [part.sums for part in parts])
    squares = reduce(np.add, [part.squares() for part in parts])
    means = sums / weight
    spreads = squares - sums * means
    varies = spreads > noise * weight + ROUNDING * squares + 1e-280
    # Unit-length columns make the selection blind to units. A constant column is scaled to zero.
    scales = varies / np.sqrt(np.where(varies, spreads, 1.0))

    def correlations(row: int) -> Floats:
        products = -means[row] * sums
        for part in parts:
            products += part.products(row)
        products *= scales
        return products[:-1] * scales[row]

    with_outputs = correlations(-1)
    active, inverse = follow_lasso_path(correlations, with_outputs, limit)
    columns = np.array(active, dtype=np.int64)
    standard = inverse @ with_outputs[columns]
    standard[np.abs(standard) < 1e-10] = 0.0  # an exact fit leaves only rounding on idle columns
    units = scales[columns]
    coefficients = standard * units * np.sqrt(max(spreads[-1], 0.0))
    offset = float(means[-1] - coefficients @ means[columns])
    return columns, coefficients, offset, inverse * units * units[:, None]


def _fidelity(training: _Sums, held_out: _Sums, limit: int, noise: Floats) -> float:
    """Weighted R² on the held-out samples; 0 if the kernel leaves either part without weight."""
    if min(training.weight, held_out.weight) < ROUNDING:
        return 0.0
    columns, coefficients, offset, _ = _k_lasso([training], limit, noise)
    outputs, roots = held_out.table[-1], held_out.roots
    misses = outputs - coefficients @ held_out.table[columns] - offset * roots
    deviations = outputs - held_out.sums[-1] / held_out.weight * roots
    missed, spread = misses @ misses, deviations @ deviations
    if spread <= noise[-1] + ROUNDING * (outputs @ outputs):  # constant outputs: right or wrong
        return float(missed <= noise[-1] + ROUNDING * (outputs @ outputs))
    return float(1 - missed / spread)
