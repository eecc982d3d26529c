"""The kernel's records, in the form that docs/certificates.md gives a refutation's steps."""

import numpy as np

from cfsolve.arrays import Floats
from cfsolve.problem.problem import Matrix, Steps
from cfsolve.search.kernel import LIMIT, WEIGHTS
from cfsolve.search.visit import CASES, CLOSED, SPLIT


def steps_of(records: Floats, matrix: Matrix) -> Steps:
    first_end, has_trees = WEIGHTS + len(matrix.rhs), matrix.trees.any(axis=1).tolist()
    first_aim = first_end + 2 * (records.shape[1] - first_end) // 3
    steps: Steps = []
    hints: dict[str, object] = {"limit": None, "aim": []}
    for record, ends, aim in zip(
        records[:, :first_end].tolist(),
        _given(records[:, first_end:first_aim]),
        _given(records[:, first_aim:]),
        strict=True,
    ):
        verdict, choice, position, upper_first = record[:LIMIT]
        if verdict == CLOSED or ends:
            weights = [[row, each] for row, each in enumerate(record[WEIGHTS:]) if each > 1e-100]
            if any(has_trees[row] for row, _ in weights):
                # An aim of one move gives no lump.
                for kind, hint in ("limit", record[LIMIT]), ("aim", aim if aim[1:] else []):
                    if hint != hints[kind]:
                        steps.append([kind, hint])
                        hints[kind] = hint
            trimmed = [[end >> 1, end & 1, k] for end, k in ends]
            steps.append(["trim", weights, trimmed] if ends else ["close", weights])
        if verdict == SPLIT:
            steps.append(["split", int(choice), int(position - upper_first), int(upper_first)])
        if verdict == CASES:
            steps.append(["cases", int(choice)])
    return steps


def _given(positions: Floats) -> list[list[list[int]]]:
    """For each row, the column and the value of each cell that is not NaN."""
    row, column = np.nonzero(positions == positions)
    pairs = np.column_stack([column, positions[row, column]]).astype(int).tolist()
    ends = np.searchsorted(row, np.arange(len(positions) + 1)).tolist()
    return [pairs[begin:end] for begin, end in zip(ends, ends[1:], strict=False)]
