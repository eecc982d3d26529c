"""Solve a linear Pyomo model with HiGHS, and translate its statuses once.

Pyomo's own interface ignores HiGHS's refusals and captures the process's output, so the model is
compiled to arrays and passed to highspy directly.
"""

import threading
from dataclasses import dataclass
from typing import Any, Literal

import highspy
import numpy as np
import pyomo.environ as pyo
from pyomo.common.errors import InfeasibleConstraintException
from pyomo.repn.plugins.standard_form import LinearStandardFormCompiler, StandardFormFormat

from cfsolve.clock import Clock
from cfsolve.errors import SolverError

# Pyomo's compiler keeps process-wide state.
_COMPILING = threading.Lock()

# HiGHS's tolerances are absolute. Scaled up, a cost of 1e-6 is far above them.
OBJECTIVE_SCALE = 1e3

OPTIONS: dict[str, Any] = {
    "output_flag": False,
    "threads": 1,  # more would hang a later fork
    "mip_rel_gap": 0.0,
    "mip_abs_gap": 5e-8 * OBJECTIVE_SCALE,
    "mip_feasibility_tolerance": 1e-8,
    "small_matrix_value": 1e-12,
    # These heuristics cost more than they save on programs this small.
    "mip_heuristic_run_feasibility_jump": False,
    "mip_heuristic_run_rins": False,
    "mip_heuristic_run_rens": False,
    "mip_heuristic_run_root_reduced_cost": False,
    # Presolve is where HiGHS's false "infeasible" and "optimal" have been reported.
    "presolve": "off",
}

_Status = highspy.HighsModelStatus


@dataclass(frozen=True)
class Solved:
    status: Literal["optimal", "infeasible", "stopped"]
    found: bool  # if so, the model's variables hold the best solution
    bound: float  # no solution has a better objective


def solve(model: pyo.ConcreteModel, time_limit: float | Clock) -> Solved:
    """Solve to a zero gap. A variable that the program does not mention keeps its value."""
    if not isinstance(time_limit, Clock):
        clock = Clock(time_limit)
        with clock.running():
            return solve(model, clock)
    sense = int(next(model.component_data_objects(pyo.Objective, active=True)).sense)
    try:
        with _COMPILING:
            form = LinearStandardFormCompiler().write(
                model, format=StandardFormFormat.MIXED_STANDARD_FORM
            )
    except InfeasibleConstraintException:
        return Solved("infeasible", False, sense * np.inf)
    if not form.columns:
        return Solved("optimal", True, sense * float(form.c_offset[0]))
    if time_limit.left <= 0:
        return Solved("stopped", False, -sense * np.inf)

    highs = _load(form)
    try:
        status = _run(highs, time_limit)
    except TimeoutError:  # while it sets up a large program, HiGHS heeds no limit
        return Solved("stopped", False, -sense * np.inf)
    if status == "infeasible":
        return Solved(status, False, sense * np.inf)
    info = highs.getInfo()
    found = info.primal_solution_status == highspy.kSolutionStatusFeasible
    if found:
        for variable, value in zip(form.columns, highs.getSolution().col_value, strict=True):
            variable.set_value(round(value) if variable.is_integer() else value, True)
    bound = info.mip_dual_bound
    if not any(variable.is_integer() for variable in form.columns):
        bound = info.objective_function_value if status == "optimal" else -np.inf
    return Solved(status, found, sense * (bound / OBJECTIVE_SCALE + float(form.c_offset[0])))


def _load(form: Any) -> highspy.Highs:
    matrix, costs = form.A.tocsc(), form.c.toarray()[0] * OBJECTIVE_SCALE
    rhs = np.asarray(form.rhs, dtype=float)
    if not all(np.isfinite(numbers).all() for numbers in (matrix.data, costs, rhs)):
        raise SolverError("The program holds a coefficient that is not a finite number.")
    side = np.array([row.bound_type for row in form.rows])  # -1: ≥, 0: =, 1: ≤
    program = highspy.HighsLp()
    program.num_row_, program.num_col_ = matrix.shape
    program.col_cost_ = costs
    program.col_lower_ = [-np.inf if each.lb is None else each.lb for each in form.columns]
    program.col_upper_ = [np.inf if each.ub is None else each.ub for each in form.columns]
    program.row_lower_ = np.where(side <= 0, rhs, -np.inf)
    program.row_upper_ = np.where(side >= 0, rhs, np.inf)
    program.a_matrix_.start_ = matrix.indptr
    program.a_matrix_.index_ = matrix.indices
    program.a_matrix_.value_ = matrix.data
    kinds = highspy.HighsVarType
    program.integrality_ = [
        kinds.kInteger if each.is_integer() else kinds.kContinuous for each in form.columns
    ]
    highs = highspy.Highs()
    statuses = [highs.setOptionValue(name, value) for name, value in OPTIONS.items()]
    if highspy.HighsStatus.kError in [*statuses, highs.passModel(program)]:
        raise SolverError("HiGHS refused the program: its coefficients are too large.")
    return highs


def _run(highs: highspy.Highs, clock: Clock) -> Literal["optimal", "infeasible", "stopped"]:
    halted = threading.Event()
    highs.cbMipInterrupt.subscribe(lambda event: event.interrupt(halted.is_set()))
    highs.setOptionValue("time_limit", clock.left)
    clock.supervise(highs.run, halted.set, may_abandon=True)
    status = highs.getModelStatus()
    if status == _Status.kOptimal:
        return "optimal"
    if status == _Status.kInfeasible:
        return "infeasible"
    if status in (_Status.kTimeLimit, _Status.kInterrupt):
        return "stopped"
    raise SolverError(f"HiGHS failed on the program: {highs.modelStatusToString(status)}.")
