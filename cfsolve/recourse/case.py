"""One row with one request: which solver it gets, and how its plans are written down."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cfsolve.arrays import Floats
from cfsolve.clock import Clock
from cfsolve.problem.actions import ActionSet
from cfsolve.problem.domain import Domain
from cfsolve.recourse.engines import Engines
from cfsolve.recourse.exact import Exact
from cfsolve.recourse.job import Candidate, Job
from cfsolve.recourse.penalty import penalized
from cfsolve.recourse.request import Request
from cfsolve.result import Plan, Result, Status

if TYPE_CHECKING:
    from cfsolve.recourse.blackbox import BlackBox


@dataclass(eq=False)
class Case:
    """One row and one request, on their way to a Result."""

    domain: Domain
    request: Request
    row: Floats
    index: Hashable
    dress: Callable[[Floats], pd.DataFrame]  # an encoded row with the user's other columns
    clock: Clock
    batch_rows: int  # how many rows share each call to the model
    chosen: list[Candidate] = field(default_factory=list)  # the result's plans

    @cached_property
    def engines(self) -> Engines:
        return Engines(self.request.method if self.domain.is_read else "search")

    @property
    def method(self) -> str:
        return self.engines.method if self.domain.is_read else "lime"

    @cached_property
    def own_job(self) -> Job:
        return self.job(self.domain)

    def job(self, domain: Domain) -> Job:
        return Job(ActionSet(domain, self.row), self.engines, self.clock)

    def solver(self) -> "Exact | BlackBox":
        if self.domain.is_read:
            return Exact(self.own_job, self.request, self.engines)
        from cfsolve.recourse.blackbox import BlackBox

        return BlackBox(self.own_job, self.request)

    def result(self, status: Status, **details: Any) -> Result:
        goal, request = self.domain.goal, self.request
        return Result(
            status=status,
            index=self.index,
            target=str(goal),
            quantity=goal.quantity,
            budget=request.budget,
            penalty=request.penalty,
            **{"method": self.method, **details},
        )

    def plan(self, actions: ActionSet, candidate: Candidate) -> Plan:
        new, objective = actions.decode(candidate.point), candidate.cost
        if self.request.budget is not None:
            objective = candidate.miss
        if self.request.penalty is not None:
            objective = penalized(candidate, self.request.penalty)
        moved = np.flatnonzero(candidate.point).tolist()
        features = [actions.axes[a].feature for a in moved]
        return Plan(
            changes={
                f.name: (f.column.decode(self.row[f.index]), f.column.decode(new[f.index]))
                for f in features
            },
            knock_on=tuple(
                f.name for a, f in zip(moved, features, strict=True) if not actions.counts[a]
            ),
            cost=candidate.cost,
            distance=actions.distance(candidate.point),
            prediction=candidate.prediction,
            meets_target=candidate.met,
            miss=candidate.miss,
            objective=objective,
            neighbor=None if candidate.neighbor is None else self.domain.label(candidate.neighbor),
            build_row=partial(self.dress, new),
        )
