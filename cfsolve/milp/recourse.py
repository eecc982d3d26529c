"""Solve a row's Problem as a mixed-integer program."""

import math

import numpy as np

from cfsolve.clock import Clock
from cfsolve.milp import highs
from cfsolve.milp.program import Program
from cfsolve.problem.problem import GAP, Problem, Solution


def solve(problem: Problem, clock: Clock) -> Solution:
    least, limit = problem.cost_range
    if least > limit:
        return Solution(None, math.inf, True)
    try:
        # Passing the program to HiGHS takes nearly as long again, and cannot be cut short.
        with clock.holding_back(0.5):
            program = Program(problem, clock)
    except TimeoutError:
        return Solution(None, -math.inf, False)
    solved = highs.solve(program.model, clock)
    bound = solved.bound * (1.0 if problem.objective is None else problem.unit)
    if not solved.found:
        return Solution(None, bound, solved.status == "infeasible")
    point, complete = program.point(), solved.status == "optimal"
    if problem.objective is None:
        # Within its tolerances, HiGHS can value a point below what it costs once rounded.
        cost = problem.cost.at(problem.cells, point)
        complete &= cost - bound <= 4 * GAP * max(1.0, cost)
    return Solution(np.rint(point).astype(np.int64), bound, complete)
