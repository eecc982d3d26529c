"""The one fitter: K features along the lasso path, then weighted least squares on those.

This is K-LASSO, Algorithm 1 of Ribeiro, Singh and Guestrin 2016.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cfsolve.arrays import Floats, Ints
from cfsolve.errors import UsageError
from cfsolve.lime.lasso import follow_lasso_path

HELD_OUT = 0.25  # the share of the samples on which fidelity is measured
WIDE = 256  # with so many columns, only the rows of the Gram matrix that the path needs are made
ROUNDING = 1e-12  # a spread this small, against the values' own size, is rounding noise
OUTPUTS, ONES = -2, -1  # the rows that follow the design's columns in a fit's table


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

    # One row a column, then the outputs, both centered, then ones. All are times √w, so that their
    # products are the weighted sums that a fit needs.
    shares = weights / total
    table = np.empty((width + 2, count))
    table[:width], table[OUTPUTS], table[ONES] = design.T, outputs, 1
    means = table @ shares
    if not np.isfinite(means).all():
        raise UsageError("The design, the outputs and the weights must all be finite.")
    table[:ONES] -= means[:ONES, None]
    table *= np.sqrt(shares)

    cut = count - int(count * HELD_OUT)
    training, held_out = table[:, :cut], table[:, cut:]
    early: Gram
    whole: Gram
    if width < WIDE:
        early = training @ training.T
        whole = early + held_out @ held_out.T
    else:
        early, whole = _LazyGram(training), _LazyGram(table)
    noise = (ROUNDING * means) ** 2
    columns, coefficients, offset, inverse = _k_lasso(whole, limit, noise)

    # The sandwich estimate, since kernel weights are not inverse variances.
    chosen = table.take(columns, axis=0)
    chosen *= table[OUTPUTS] - coefficients @ chosen - offset * table[ONES]
    variances = np.vecdot(inverse @ (chosen @ chosen.T), inverse)
    order = (-abs(coefficients)).argsort(stable=True)
    return Surrogate(
        columns=columns[order],
        coefficients=coefficients[order],
        errors=np.sqrt(abs(variances))[order],
        intercept=float(means[OUTPUTS] + offset - coefficients @ means[columns]),
        fidelity=_fidelity(early, held_out, limit, noise),
        effective_samples=float(1 / (shares @ shares)),
    )


class _LazyGram:
    """The products of a table's rows with one another, made only when they are asked for."""

    def __init__(self, table: Floats) -> None:
        self._table = table

    def __getitem__(self, row: Any) -> Floats:
        return self._table @ self._table[row]

    def diagonal(self) -> Floats:
        return np.vecdot(self._table, self._table)


type Gram = Floats | _LazyGram


def _k_lasso(gram: Gram, limit: int, noise: Floats) -> tuple[Ints, Floats, float, Floats]:
    """The chosen columns, their coefficients, the intercept and their inverse covariance matrix."""
    sums, squares = gram[ONES], gram.diagonal()
    weight = sums.item(ONES)
    means = sums / weight
    spreads = squares - sums * means
    varies = spreads > noise * weight + ROUNDING * squares + 1e-280
    # Unit-length columns make the selection blind to units. A constant column is scaled to zero.
    scales = varies / np.sqrt(np.where(varies, spreads, 1.0))

    def correlations(rows: int | slice) -> Floats:
        covariances = gram[rows] - means[rows, None] * sums
        return (covariances * scales * scales[rows, None])[..., :OUTPUTS]

    row = correlations if isinstance(gram, _LazyGram) else correlations(slice(None)).__getitem__
    with_outputs = row(OUTPUTS)
    active, inverse = follow_lasso_path(row, with_outputs, limit)
    columns = np.array(active, dtype=np.int64)
    standard = inverse.dot(with_outputs[columns])
    standard[abs(standard) < 1e-10] = 0.0  # an exact fit leaves only rounding on idle columns
    units = scales[columns]
    coefficients = standard * units * math.sqrt(max(spreads.item(OUTPUTS), 0.0))
    offset = float(means[OUTPUTS] - coefficients.dot(means[columns]))
    return columns, coefficients, offset, inverse * units * units[:, None]


def _fidelity(training: Gram, held_out: Floats, limit: int, noise: Floats) -> float:
    """Weighted R² on the held-out samples; 0 if the kernel leaves either part without weight."""
    outputs, roots = held_out[OUTPUTS], held_out[ONES]
    weight = roots.dot(roots)
    if not ROUNDING <= weight <= 1 - ROUNDING:
        return 0.0
    columns, coefficients, offset, _ = _k_lasso(training, limit, noise)
    misses = outputs - coefficients.dot(held_out[columns]) - offset * roots
    deviations = outputs - outputs.dot(roots) / weight * roots
    missed, spread = misses.dot(misses), deviations.dot(deviations)
    nothing = noise[OUTPUTS] + ROUNDING * outputs.dot(outputs)
    if spread <= nothing:  # constant outputs: right or wrong
        return float(missed <= nothing)
    return float(1 - missed / spread)
