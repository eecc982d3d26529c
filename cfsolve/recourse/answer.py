"""From a request about one row to its Result."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cfsolve.arrays import Floats
from cfsolve.clock import Clock
from cfsolve.problem.formulate import Question
from cfsolve.problem.judge import Task, Verdicts
from cfsolve.problem.setting import Setting
from cfsolve.problem.space import Space
from cfsolve.recourse.budget import within_budget
from cfsolve.recourse.cheapest import cheapest
from cfsolve.recourse.engines import ENGINES
from cfsolve.recourse.job import Candidate, Found, Job
from cfsolve.recourse.penalty import penalized, with_penalty
from cfsolve.recourse.request import Request
from cfsolve.result import Plan, Result, Status

if TYPE_CHECKING:
    from cfsolve.recourse.blackbox import BlackBox


@dataclass(eq=False)
class Case:
    """One row and one request, on their way to a Result."""

    setting: Setting
    request: Request
    row: Floats
    index: Hashable
    dress: Callable[[Floats], pd.DataFrame]  # an encoded row with the user's other columns
    clock: Clock
    original: Verdicts | None = None
    model_rows: int = 0
    chosen: list[Candidate] = field(default_factory=list)  # the result's plans

    @property
    def method(self) -> str:
        if not self.setting.is_read:
            return "lime"
        return "search" if self.request.method == "auto" else self.request.method

    @cached_property
    def own_job(self) -> Job:
        return self.job(self.setting)

    def job(self, setting: Setting) -> Job:
        engine = ENGINES.get(self.method, ENGINES["search"])
        return Job(Space(setting, self.row), engine, self.clock)

    def solver(self) -> "Exact | BlackBox":
        if self.setting.is_read:
            return Exact(self.own_job, self.request, self.method)
        from cfsolve.recourse.blackbox import BlackBox

        return BlackBox(self.own_job, self.request)

    def result(self, status: Status, **details: object) -> Result:
        goal, request = self.setting.goal, self.request
        return Result(
            status=status,
            index=self.index,
            target=str(goal),
            quantity=goal.quantity,
            prediction=None if self.original is None else float(self.original.prediction[0]),
            budget=request.budget,
            penalty=request.penalty,
            model_rows=self.model_rows,
            **{"method": self.method, **details},  # type: ignore[arg-type]
        )

    def plan(self, space: Space, candidate: Candidate) -> Plan:
        new, objective = space.decode(candidate.point), candidate.cost
        if self.request.budget is not None:
            objective = candidate.miss
        if self.request.penalty is not None:
            objective = penalized(candidate, self.request.penalty)
        moved = np.flatnonzero(candidate.point).tolist()
        features = [space.axes[a].feature for a in moved]
        return Plan(
            changes={
                f.name: (f.column.decode(self.row[f.index]), f.column.decode(new[f.index]))
                for f in features
            },
            knock_on=tuple(
                f.name for a, f in zip(moved, features, strict=True) if not space.counts[a]
            ),
            cost=candidate.cost,
            distance=space.distance(candidate.point),
            prediction=candidate.prediction,
            meets_target=candidate.met,
            miss=candidate.miss,
            objective=objective,
            neighbor=None if candidate.neighbor is None else self.setting.label(candidate.neighbor),
            build_row=partial(self.dress, new),
        )


def answer(case: Case, *, alone: bool = False) -> Task[Result]:
    """`alone` saves a call: the row as it is rides along with the first plan to be judged."""
    setting = case.setting
    work = _plans(case)
    wanted = None
    if alone and setting.is_read and not setting.rules and not setting.spec.plausibility:
        wanted = _advance(work, None)
    rows = wanted if isinstance(wanted, np.ndarray) else np.zeros((0, len(case.row)))
    verdicts = yield np.vstack([case.row, rows])
    case.original, case.model_rows = verdicts.part(slice(1)), 1 + len(rows)
    if verdicts.met[0]:
        return _already_met(case)
    if wanted is None or isinstance(wanted, np.ndarray):
        wanted = _advance(work, None if wanted is None else verdicts.part(slice(1, None)))
    while isinstance(wanted, np.ndarray):
        case.model_rows += len(wanted)
        wanted = _advance(work, (yield wanted))
    return wanted()


def _advance(
    work: Task[Callable[[], Result]], reply: Verdicts | None
) -> Floats | Callable[[], Result]:
    try:
        return work.send(reply)  # type: ignore[arg-type]
    except StopIteration as stop:
        return stop.value


def _already_met(case: Case) -> Result:
    prediction = float(case.original.prediction[0]) if case.original else math.nan
    plan = Plan({}, (), 0.0, 0.0, prediction, True, 0.0, 0.0, None, partial(case.dress, case.row))
    return case.result(Status.ALREADY_MET, plans=(plan,), lower_bound=0.0)


class Exact:
    """Answers questions about a model that was read exactly. BlackBox is its counterpart."""

    def __init__(self, job: Job, request: Request, method: str) -> None:
        self.job, self.request, self.method = job, request, method

    def best(self, question: Question) -> Task[Found]:
        if self.request.penalty is not None:
            return with_penalty(self.job, question, self.request.penalty)
        return (cheapest if self.request.budget is None else within_budget)(self.job, question)

    def remark(self, founds: list[Found]) -> str:
        if all(found.complete for found in founds):
            return ""
        return f"The search stopped short of a proof. Its time limit was {self.request.time_limit:g} s."


def _plans(case: Case) -> Task[Callable[[], Result]]:
    """Each further plan is the best that does not make all the changes of an earlier one."""
    solver, request = case.solver(), case.request
    job = solver.job
    budget = None if request.budget == math.inf else request.budget
    founds: list[Found] = []
    chosen = case.chosen
    while len(chosen) == len(founds) < request.plans:
        avoid = tuple(job.space.changed(each.point) for each in chosen)
        founds.append((yield from solver.best(Question(budget=budget, avoid=avoid))))
        if founds[-1].best is not None:
            chosen.append(founds[-1].best)

    if all(found.complete for found in founds):
        status = Status.OPTIMAL if chosen else Status.INFEASIBLE
    else:
        status = Status.FEASIBLE if chosen else Status.UNKNOWN
    plans = tuple(case.plan(job.space, each) for each in chosen)
    bound = max(0.0, min([founds[0].bound, *(plan.objective for plan in plans)]))
    remarks = [solver.remark(founds)]
    if 0 < len(plans) < request.plans:
        verb = "could be found" if not founds[-1].complete else "exist" + "s" * (len(plans) == 1)
        remarks.append(
            f"Only {len(plans)} of the {request.plans} different plans asked for {verb}."
        )
    details = {"plans": plans, "lower_bound": bound, "message": " ".join(filter(None, remarks))}
    return partial(case.result, status, method=solver.method, **details)
