"""The kernel's records, in the form that docs/certificates.md gives a refutation's steps."""

from itertools import pairwise
from typing import Any

import numpy as np

from cfsolve.arrays import Floats, Ints
from cfsolve.problem.problem import Matrix, Steps
from cfsolve.search.kernel import LIMIT, WEIGHTS
from cfsolve.search.visit import CASES, CLOSED, SPLIT


def steps_of(records: Floats, matrix: Matrix, axes: int) -> Steps:
    """All is tuples, which the garbage collector soon stops looking at: there can be millions."""
    count, first_end = len(records), WEIGHTS + len(matrix.rhs)
    first_aim = first_end + 2 * axes
    mu, ends, aim = (
        records[:, WEIGHTS:first_end],
        records[:, first_end:first_aim],
        records[:, first_aim:],
    )
    is_used, is_trimmed = mu > 1e-100, ends == ends
    is_claim = (records[:, 0] == CLOSED) | is_trimmed.any(axis=1)
    has_trees = is_claim & (is_used @ matrix.trees.any(axis=1))

    at, row = np.nonzero(is_used & is_claim[:, None])
    all_weights = _grouped(count, at, row, mu[at, row])
    at, end = np.nonzero(is_trimmed)
    all_trims = _grouped(count, at, end >> 1, end & 1, ends[at, end].astype(int))
    # An aim of one move gives no lump.
    at, axis = np.nonzero((aim == aim) & (has_trees & ((aim == aim).sum(axis=1) > 1))[:, None])
    all_aims = _grouped(count, at, axis, aim[at, axis].astype(int))

    steps: Steps = []
    last_limit, last_aim = None, ()
    for verdict, choice, position, upper_first, is_hinted, limit, weights, trims, moves in zip(
        *records[:, :LIMIT].T.astype(int).tolist(), has_trees.tolist(), records[:, LIMIT].tolist(),
        all_weights, all_trims, all_aims, strict=True,
    ):  # fmt: skip
        if is_hinted and limit != last_limit:
            steps.append(("limit", last_limit := limit))
        if is_hinted and moves != last_aim:
            steps.append(("aim", last_aim := moves))
        if verdict == CLOSED:
            steps.append(("close", weights))
        if trims:
            steps.append(("trim", weights, trims))
        if verdict == SPLIT:
            steps.append(("split", choice, position - upper_first, upper_first))
        if verdict == CASES:
            steps.append(("cases", choice))
    return steps


def _grouped(count: int, at: Ints, *columns: Ints | Floats) -> list[tuple[Any, ...]]:
    """For each of `count` records, the rows of these columns whose ascending `at` names it."""
    rows = tuple(zip(*(column.tolist() for column in columns), strict=True))
    return [rows[i:j] for i, j in pairwise(at.searchsorted(np.arange(count + 1)).tolist())]
