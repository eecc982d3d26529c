"""The leaves that the program needs: those that some point within the cost limit can reach."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cfsolve.arrays import Floats
from cfsolve.problem.problem import Problem


class Leaf(NamedTuple):
    node: int
    # For each axis that the path to it narrows, the cells that lead there. Bit i is the axis's
    # i-th open cell.
    cells: dict[int, int]


class Pruner:
    """`open_cells` lists each axis's cells; `extra` is a cell's least cost above its axis's least."""

    def __init__(
        self, problem: Problem, open_cells: list[list[int]], extra: Floats, spare: float
    ) -> None:
        self.forest, self.trees, self.spare = problem.forest, problem.forest.trees, spare
        self.score_cells = [problem.cells.score_cell[each] for each in open_cells]
        self.by_cost = [
            sorted((extra[c], 1 << i) for i, c in enumerate(each)) for each in open_cells
        ]
        self.everything = [(1 << len(each)) - 1 for each in open_cells]
        self._left: dict[tuple[int, int, int], int] = {}
        self._least: dict[tuple[int, int], float] = {}

    def leaves(self, root: int) -> Iterator[Leaf]:
        forest, trees = self.forest, self.trees
        pending: list[tuple[int, dict[int, int], float]] = [(root, {}, 0.0)]
        while pending:
            node, cells, cost = pending.pop()
            j = trees.feature[node]
            if j < 0:
                yield Leaf(node, cells)
            elif (a := int(forest.axis_of[j])) < 0:
                left = trees.goes_left(np.array([node]), forest.row_cell[[j]], forest.row_gap[[j]])[
                    0
                ]
                pending.append((trees.left[node] if left else trees.right[node], cells, cost))
            else:
                before, left_cells = cells.get(a, self.everything[a]), self._left_cells(a, node)
                for child, after in (
                    (trees.right[node], before & ~left_cells),
                    (trees.left[node], before & left_cells),
                ):
                    total = cost + self._least_cost(a, after) - self._least_cost(a, before)
                    if total <= self.spare:
                        pending.append(
                            (child, cells if after == before else {**cells, a: after}, total)
                        )

    def _left_cells(self, a: int, node: int) -> int:
        key = a, self.trees.cut[node], self.trees.subset[node]
        if key not in self._left:
            cells = self.score_cells[a]
            left = self.trees.goes_left(
                np.full(len(cells), node), cells, np.zeros(len(cells), bool)
            )
            self._left[key] = int.from_bytes(
                np.packbits(left, bitorder="little").tobytes(), "little"
            )
        return self._left[key]

    def _least_cost(self, a: int, cells: int) -> float:
        if (a, cells) not in self._least:
            self._least[a, cells] = next(
                (cost for cost, bit in self.by_cost[a] if cells & bit), np.inf
            )
        return self._least[a, cells]
