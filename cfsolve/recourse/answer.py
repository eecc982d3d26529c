"""From a request about one row to its Result."""

import math
from dataclasses import replace

from cfsolve.problem.formulate import Question
from cfsolve.problem.judge import Predictions, Task, ask, counted, together
from cfsolve.recourse.budget import within_budget
from cfsolve.recourse.case import Candidate, Case, Found
from cfsolve.recourse.cheapest import cheapest
from cfsolve.recourse.or_more import cheapest_holding, some_holding_plan
from cfsolve.recourse.penalty import with_penalty
from cfsolve.result import Plan, Result, Status

RESCUE_SECONDS = 0.5


def answer(case: Case) -> Task[Result]:
    return (yield from answer_with_points(case))[0]


def answer_with_points(case: Case) -> Task[tuple[Result, list[Candidate]]]:
    (own, (result, chosen)), count = yield from counted(_row_and_plans(case))
    return replace(result, prediction=own.value(0), model_rows=count), chosen


def _row_and_plans(case: Case) -> Task[tuple[Predictions, tuple[Result, list[Candidate]]]]:
    if case.looks_rejected:  # the row as it is rides along with its first plan, which saves a call
        own, planned = yield from together([ask(case.row[None]), _plans(case)])
    else:
        own = yield case.row[None]
        case.prediction = own.value(0)
        planned = None if own.accepted[0] else (yield from _plans(case))
    return own, (_already_met(case, own), []) if own.accepted[0] else planned


def _already_met(case: Case, own: Predictions) -> Result:
    plan = Plan(
        changes={},
        knock_on=(),
        cost=0.0,
        distance=0.0,
        prediction=own.value(0),
        meets_target=True,
        miss=0.0,
        objective=0.0,
        neighbor=None,
        or_more=case.request.or_more and bool(own.passes(None)[0]),
        build_row=case.given.changed_to(case.row, case.domain.schema),
    )
    return case.result(Status.ALREADY_MET, plans=(plan,), lower_bound=0.0)


def _plans(case: Case) -> Task[tuple[Result, list[Candidate]]]:
    request = case.request
    first = Question(budget=None if request.budget == math.inf else request.budget)
    if case.domain.is_read:
        founds = yield from _exact_plans(case, first)
        method, remark = case.engine.method, _remark(case, founds)
    else:
        from cfsolve.recourse.blackbox import BlackBox, SampledBlackBox

        solver = (SampledBlackBox if request.or_more else BlackBox)(case)
        founds = yield from solver.plans(first)
        method, remark = solver.account(founds)
    chosen = [found.best for found in founds if found.best is not None]
    if all(found.complete for found in founds):
        status = Status.OPTIMAL if chosen else Status.INFEASIBLE
    else:
        status = Status.FEASIBLE if chosen else Status.UNKNOWN
    plans = tuple(map(case.plan, chosen))
    bound = max(0.0, min([founds[0].bound, *(plan.objective for plan in plans)]))
    if 0 < len(plans) < request.plans:
        verb = "could be found" if not founds[-1].complete else "exist" + "s" * (len(plans) == 1)
        remark += f" Only {len(plans)} of the {request.plans} different plans asked for {verb}."
    details = {"lower_bound": bound, "method": method, "message": remark.strip()}
    return case.result(status, plans=plans, **details), chosen


def _exact_plans(case: Case, question: Question) -> Task[list[Found]]:
    """Each further plan is the best that does not make all the changes of an earlier one."""
    founds = [(yield from best_plan(case, question))]
    while (best := founds[-1].best) is not None and len(founds) < case.request.plans:
        question = replace(question, avoid=(*question.avoid, case.actions.changed(best.point)))
        founds.append((yield from best_plan(case, question)))
    return founds


def best_plan(case: Case, question: Question) -> Task[Found]:
    """By the loop that the request's form needs."""
    if case.request.penalty is not None:
        return (yield from with_penalty(case, question, case.request.penalty))
    if case.request.budget is not None:
        return (yield from within_budget(case, question))
    found = yield from (cheapest_holding if case.request.or_more else cheapest)(case, question)
    if found.best is not None or found.complete or question.avoid:
        return found
    # Time has run out with no plan at all. A quicker route gets a moment to find one.
    with case.clock.overtime(RESCUE_SECONDS):
        return found._replace(best=(yield from _any_plan(case, question)))


def _any_plan(case: Case, question: Question) -> Task[Candidate | None]:
    if case.clock.left <= 0:
        return None
    if case.request.or_more:
        return (yield from some_holding_plan(case, question))
    from cfsolve.recourse.blackbox import BlackBox

    blind = case.under(case.domain.for_method("lime"), method="lime", plans=1)
    return (yield from BlackBox(blind).plans(question))[0].best


def _remark(case: Case, founds: list[Found]) -> str:
    if all(found.complete for found in founds):
        return ""
    return (
        f"The search stopped short of a proof: the time limit of {case.request.time_limit:g} s "
        "was too short, or the grid is finer than the model's own rounding."
    )
