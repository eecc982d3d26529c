"""From a request about one row to its Result."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from cfsolve.problem.formulate import Question
from cfsolve.problem.judge import Done, Task, advance
from cfsolve.recourse.case import Case
from cfsolve.recourse.job import Found
from cfsolve.result import Plan, Result, Status


def answer(case: Case) -> Task[Result]:
    work = _plans(case)
    # In a small batch, the row as it is rides along with its first plan, which saves a call.
    state = advance(work) if case.batch_rows <= 16 and _is_safe_to_start(case) else None
    rows = np.vstack([case.row, state]) if isinstance(state, np.ndarray) else case.row[None]
    predictions = yield rows
    prediction, count = float(predictions.prediction[0]), len(rows)
    if predictions.met[0]:
        state = Done(_already_met(case, prediction))
    elif not isinstance(state, Done):
        state = advance(work, None if state is None else predictions.part(slice(1, None)))
    while not isinstance(state, Done):
        count += len(state)
        state = advance(work, (yield state))
    return replace(state.value, prediction=prediction, model_rows=count)


def _is_safe_to_start(case: Case) -> bool:
    """Whether little work is lost if the model then says that the row already meets the target."""
    domain, score = case.domain, case.domain.score
    if not domain.is_read:
        return False
    if not domain.rules and not domain.spec.plausibility:  # such a row is its own first plan
        return True
    return not score.curves and bool(
        domain.goal.shortfall(score.link.outputs(score(case.row[None])))[0] > 0
    )


def _already_met(case: Case, prediction: float) -> Result:
    plan = Plan(
        changes={},
        knock_on=(),
        cost=0.0,
        distance=0.0,
        prediction=prediction,
        meets_target=True,
        miss=0.0,
        objective=0.0,
        neighbor=None,
        build_row=partial(case.dress, case.row),
    )
    return case.result(Status.ALREADY_MET, plans=(plan,), lower_bound=0.0)


def _plans(case: Case) -> Task[Result]:
    """Each further plan is the best that does not make all the changes of an earlier one."""
    solver, request = case.solver(), case.request
    job = solver.job
    budget = None if request.budget == math.inf else request.budget
    founds: list[Found] = []
    chosen = case.chosen
    while len(chosen) == len(founds) < request.plans:
        avoid = tuple(job.actions.changed(each.point) for each in chosen)
        founds.append((yield from solver.best(Question(budget=budget, avoid=avoid))))
        if founds[-1].best is not None:
            chosen.append(founds[-1].best)

    if all(found.complete for found in founds):
        status = Status.OPTIMAL if chosen else Status.INFEASIBLE
    else:
        status = Status.FEASIBLE if chosen else Status.UNKNOWN
    plans = tuple(case.plan(job.actions, each) for each in chosen)
    bound = max(0.0, min([founds[0].bound, *(plan.objective for plan in plans)]))
    remarks = [solver.remark(founds)]
    if 0 < len(plans) < request.plans:
        verb = "could be found" if not founds[-1].complete else "exist" + "s" * (len(plans) == 1)
        remarks.append(
            f"Only {len(plans)} of the {request.plans} different plans asked for {verb}."
        )
    message = " ".join(filter(None, remarks))
    return case.result(
        status, plans=plans, lower_bound=bound, method=solver.method, message=message
    )
