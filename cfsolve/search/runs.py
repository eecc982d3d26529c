"""A Problem's arrays, the best point so far, and the calls to the kernel."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np

from cfsolve.arrays import Floats, Ints
from cfsolve.clock import Clock
from cfsolve.errors import SolverError
from cfsolve.problem.problem import GAP, Problem
from cfsolve.search.jit import ensure_compiled
from cfsolve.search.kernel import DEFERRED, EXHAUSTED, FAILED, MOST_STEPS, run_round

# Work is counted in numbers read.
WORK_A_SECOND = 2e8
BRIEF_WORK = 4e6  # a round this short runs in the calling thread, deaf to Ctrl-C and the clock
LONG_WORK = 2e7  # after this much, a round goes on in parts, which threads can share
MOST_THREADS = 8  # the largest part is seldom less than an eighth of the round


class Sweep(NamedTuple):
    is_exhausted: bool
    found: float  # the objective's row at `point`; NaN if there is none
    point: Ints
    work: float
    boxes: int
    records: Floats
    parts: Ints  # the frames of the boxes that are left


class Search:
    def __init__(self, problem: Problem, clock: Clock, *, records: bool, threads: int) -> None:
        cells, forest, trees = problem.cells, problem.forest, problem.forest.trees
        self.problem, self.clock, self.matrix = problem, clock, problem.matrix()
        self._records, self._threads = records, min(threads, MOST_THREADS)
        self._grid = (
            cells.start, cells.axis, cells.first, cells.last, cells.allowed, forest.unordered
        )  # fmt: skip
        self._nodes = (
            trees.roots, trees.feature, trees.cut, trees.gap_left, trees.subset, trees.subsets,
            trees.left, trees.right, forest.values, forest.sizes, forest.axis_of, forest.row_cell,
            forest.row_gap, problem.score_cells, forest.depth,
        )  # fmt: skip
        ends = cells.first[cells.start[:-1]], cells.last[cells.start[1:] - 1]
        self.whole = np.concatenate([*ends, np.zeros(len(self.matrix.rhs), dtype=np.int64)])
        self._halt, self.is_halted = np.zeros(1, dtype=np.int64), False
        self.best: Ints | None = None
        self.bound = math.inf  # what is shown once no round finds a better point
        self.limit = problem.cost_range[1]  # no dearer point is of interest
        self.total_work = 0.0

    def round(self, limit: float, expected: float, most_work: float = math.inf) -> Sweep:
        """Search all points that cost up to `limit`, which takes about the `expected` work."""
        if expected < BRIEF_WORK / 4 or most_work <= BRIEF_WORK:
            run = self.run(limit, self.whole, min(most_work, BRIEF_WORK))
            if run.is_exhausted or most_work <= BRIEF_WORK:
                return run
        return self.supervised(partial(self._in_parts, limit, most_work))

    def supervised(self, work: Callable[[], Sweep]) -> Sweep:
        return self.clock.supervise(work, self._stop)

    def _stop(self) -> None:
        self.is_halted = True
        self._halt.fill(1)

    def _drop_calls(self) -> None:
        """Halt the calls that are under way, and no later one."""
        under_way, self._halt = self._halt, np.zeros(1, dtype=np.int64)
        under_way.fill(1)
        if self.is_halted:
            self._stop()

    def run(self, limit: float, frame: Ints, most_work: float, trust: float = 1.0) -> Sweep:
        return self._accept(self._call(self._rhs(limit), most_work, frame, trust))

    def climb(self, limit: float, most_work: float, seed: int) -> Sweep:
        """From the best point, or else from the row."""
        call = partial(self._call, self._rhs(limit), most_work, self.whole, seed=seed)
        return self._accept(self.supervised(call))

    def _rhs(self, limit: float) -> Floats:
        rhs = self.matrix.rhs.copy()
        rhs[0] = self.problem.cost.constant - min(limit, self.limit)
        return rhs

    def _call(
        self,
        rhs: Floats,
        most_work: float,
        frame: Ints,
        trust: float = 1.0,
        defers: bool = False,
        seed: int = -1,
    ) -> Sweep:
        point = (
            np.zeros(len(self.problem.axes), np.int64) if self.best is None else self.best.copy()
        )
        keeps = self._records and trust == 1 and seed < 0
        arguments = (
            self._grid, (*self.matrix[:3], rhs, *self.matrix[4:]), self._nodes, self.problem.unit,
            self._halt, frame, float(most_work), trust, keeps, defers, seed, point,
        )  # fmt: skip
        if not getattr(run_round, "overloads", True):  # it has none under NUMBA_DISABLE_JIT
            with self.clock.paused():
                ensure_compiled(run_round, arguments)
        end, found, work, boxes, records, parts = run_round(*arguments)
        if end == FAILED:
            raise SolverError("The search met a number that it cannot work with.")
        return Sweep(end == EXHAUSTED, found, point, work, boxes, records, parts)

    def _accept(self, run: Sweep) -> Sweep:
        problem = self.problem
        self.total_work += run.work
        if math.isnan(run.found):
            return run
        self.best = run.point
        if problem.objective is None:
            cost = problem.cost.constant - run.found
            self.bound = cost - GAP * max(problem.unit, cost)
            self.limit = problem.attainable(self.bound)
        else:
            self.matrix.rhs[1] = run.found + GAP * problem.unit
            self.bound = problem.objective.constant - self.matrix.rhs[1]
        return run

    def _in_parts(self, limit: float, most_work: float) -> Sweep:
        """The boxes that a first stretch leaves. The last and largest is a trunk with branches."""
        first = self.run(limit, self.whole, min(most_work, LONG_WORK))
        if first.is_exhausted or first.work > most_work or self.is_halted:
            return first
        trunk = self._accept(self._call(self._rhs(limit), most_work, first.parts[0], defers=True))
        frames = np.concatenate([first.parts[:0:-1], trunk.parts])
        whole, room, branches = _after(first, trunk), MOST_STEPS + 1, []
        with ThreadPoolExecutor(self._threads) as pool:
            apply = pool.map if self._threads > 1 else map
            for run in self._branches(frames, limit, most_work, apply):
                whole = _after(run, whole)
                if not run.is_exhausted or whole.work > most_work:
                    pool.shutdown(wait=False, cancel_futures=True)
                    self._drop_calls()
                    return whole._replace(is_exhausted=False)
                branches.append(run.records[:room].copy())
                room -= len(branches[-1])
        count = len(first.parts) - 1
        records = [first.records, *branches[:count], _grafted(trunk.records, branches[count:])]
        return whole._replace(records=np.concatenate(records))

    def _branches(
        self, frames: Ints, limit: float, most_work: float, apply: Callable[..., Iterator[Sweep]]
    ) -> Iterator[Sweep]:
        """Threads work ahead. That is dropped when a better point turns up, so that the answer
        and its proof are the same with any number of them."""
        while len(frames):
            for run in apply(partial(self._call, self._rhs(limit), most_work), frames):
                frames = frames[1:]
                yield self._accept(run)
                if not math.isnan(run.found):
                    break
            self._drop_calls()


def _after(other: Sweep, run: Sweep) -> Sweep:
    return run._replace(work=other.work + run.work, boxes=other.boxes + run.boxes)


def _grafted(trunk: Floats, branches: list[Floats]) -> Floats:
    """The trunk's records, with each branch's in the place where it was deferred."""
    rest = iter(branches)
    pieces = [next(rest) if record[0] == DEFERRED else record[None] for record in trunk]
    return np.concatenate([trunk[:0], *pieces])
