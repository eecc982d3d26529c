"""Shapley values of the real model's output, estimated from random orders of the factors.

A *draw* is a reference row and an order. The row's values replace the reference row's one by one,
in that order and in its reverse, and each factor is credited with the step that it causes. The
two orders together are exact for a model whose factors interact at most in pairs.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cfsolve.arrays import Floats
from cfsolve.checks import check_count
from cfsolve.errors import UsageError
from cfsolve.reasons.paths import spans

FEWEST_DRAWS = 8
CELLS_AT_ONCE = 2_000_000
NOISE = 1e-12  # of the output: a model's last bits depend on a row's place in its batch


@dataclass(frozen=True)
class Sampling:
    seed: int
    max_calls: int

    def __post_init__(self) -> None:
        check_count("seed", self.seed, 0)
        check_count("max_calls", self.max_calls)

    def draws(self, factors: int) -> int:
        if self.max_calls < (least := 2 * FEWEST_DRAWS * (factors + 1)):
            raise UsageError(
                f"`max_calls` is {self.max_calls:,}, too few to sample {factors:,} factors. "
                f"Give at least {least:,}."
            )
        return self.max_calls // (2 * (factors + 1))


def sample_shapley(
    predict: Callable[[Floats], Floats],
    row: Floats,
    reference: Floats,
    total: float,
    sampling: Sampling,
) -> Floats:
    """Estimates as (draws, factors). Their mean is the answer, and their spread gives its error.

    `total` is the row's prediction less the reference's mean. Every row gets the same draws.
    """
    factors, random = len(row), np.random.default_rng(sampling.seed)
    draws = sampling.draws(factors)
    draws -= draws % len(reference) if draws > len(reference) else 0  # so each is used as often
    others = np.resize(random.permutation(len(reference)), draws)
    ranks = random.permuted(np.tile(np.arange(factors), (draws, 1)), axis=1)
    steps, size = np.zeros((draws, factors)), 0.0
    for some in spans(draws, CELLS_AT_ONCE // (factors + 1) ** 2):
        for rank in (ranks[some], factors - 1 - ranks[some]):
            is_taken = rank[:, None, :] < np.arange(factors + 1)[:, None]
            mixed = np.where(is_taken, row, reference[others[some], None, :])
            outputs = predict(mixed.reshape(-1, factors)).reshape(len(rank), -1)
            steps[some] += np.take_along_axis(np.diff(outputs), rank, axis=1) / 2
            size = max(size, float(np.abs(outputs).max()))
    steps[:, np.abs(steps).max(axis=0) <= NOISE * size] = 0
    return _adding_up(steps, total, NOISE * size)


def _adding_up(steps: Floats, total: float, noise: float) -> Floats:
    """Use each draw's sum, whose true mean is known, as a control variate.

    Each factor takes a share of a draw's excess: the slope of its steps on the sums. The slopes
    add up to 1, so the contributions add up to `total`.
    """
    sums, sizes = steps.sum(axis=1), np.abs(steps).sum(axis=0)
    if np.ptp(sums) > noise:
        centered = sums - sums.mean()
        shares = centered @ steps / (centered @ centered)
    else:
        shares = sizes / (sizes.sum() or 1.0)
    return steps - np.outer(sums - total, shares)


def standard_errors(estimates: Floats) -> Floats:
    return estimates.std(axis=0, ddof=2) / np.sqrt(len(estimates))
