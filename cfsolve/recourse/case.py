"""The work on one row: its request, its clock, its engine, and what the model has said so far."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from cfsolve.arrays import Floats, Ints
from cfsolve.clock import Clock
from cfsolve.problem.actions import ActionSet
from cfsolve.problem.domain import Domain
from cfsolve.problem.judge import Predictions, Task
from cfsolve.problem.problem import Steps
from cfsolve.problem.region import Failure, Region
from cfsolve.problem.rules import KnownRules
from cfsolve.recourse.engine import Engine
from cfsolve.recourse.request import Request
from cfsolve.result import Plan, Result, Status
from cfsolve.tables.given import GivenRow

# Improvements below TOLERANCE · max(1, objective) are not looked for. "Optimal" promises 1e-6.
TOLERANCE = 5e-7


def just_below(objective: float) -> float:
    return objective - TOLERANCE * max(1.0, objective) if objective < math.inf else objective


@dataclass(frozen=True, eq=False)
class Candidate:
    """A point that obeys the spec, with the real model's prediction."""

    point: Ints
    cost: float
    neighbor: int | None
    prediction: float
    miss: float
    met: bool
    accepted: bool  # by the target alone
    holds: bool = False  # whether that has been shown

    @classmethod
    def of(cls, actions: ActionSet, point: Ints, real: Predictions, i: int = 0) -> Candidate:
        verdicts = bool(real.met[i]), bool(real.accepted[i])
        return cls(point, *actions.cost(point), real.value(i), real.miss(i), *verdicts)

    def passes(self, level: float | None) -> bool:
        return self.met if level is None else self.miss <= level

    def penalized(self, rate: float) -> float:
        return self.miss**2 + rate * self.cost


class Found(NamedTuple):
    best: Candidate | None
    bound: float  # no plan has a smaller objective
    complete: bool  # whether `best` is shown to be the best, or shown not to exist


class Refuted(NamedTuple):
    """What the search has recorded on its way: no plan costs up to `limit`."""

    limit: float
    rejected: list[Ints]
    steps: Callable[[], Steps]


@dataclass(eq=False)
class Case:
    domain: Domain
    request: Request
    row: Floats
    given: GivenRow
    looks_rejected: bool = False  # by the model's reading; the model itself is yet to be asked
    between_steps: bool = False  # whether a plan must also hold at values off the spec's steps
    prediction: float | None = None  # for the row as it is, if the model has been asked
    judged: dict[bytes, Candidate] = field(default_factory=dict)
    failures: list[Failure] = field(default_factory=list)
    refuted: dict[Hashable, Refuted] = field(default_factory=dict)  # by `Question.key`
    known_rules: KnownRules = field(default_factory=dict)

    @cached_property
    def clock(self) -> Clock:
        return Clock(self.request.time_limit)

    @cached_property
    def engine(self) -> Engine:
        method = self.request.method if self.domain.is_read else "search"
        return Engine(method, self.clock, self.request.jobs)

    @cached_property
    def actions(self) -> ActionSet:
        return ActionSet(self.domain, self.row, self.known_rules)

    def under(self, domain: Domain, share: float = 1.0, **options: Any) -> Case:
        """This row with other limits or options. One solve may take a `share` of the time left."""
        other = Case(domain, replace(self.request, **options), self.row, self.given)
        other.clock, other.known_rules = self.clock, self.known_rules
        other.engine.share = share
        return other

    def judge(self, point: Ints) -> Task[Candidate]:
        key = point.tobytes()
        if key not in self.judged:
            predictions = yield self.actions.decode(point[None])
            self.judged[key] = Candidate.of(self.actions, point, predictions)
        return self.judged[key]

    def result(self, status: Status, **details: Any) -> Result:
        goal, request = self.domain.goal, self.request
        details.setdefault("method", self.engine.method if self.domain.is_read else "lime")
        if remark := f"{self.domain.schema.remark(self.row)} {self.domain.model.note}".strip():
            details["message"] = f"{details.get('message', '')} {remark}".lstrip()
        return Result(
            status=status,
            index=self.given.label,
            target=str(goal),
            quantity=goal.quantity,
            names=self.domain.names,
            budget=request.budget,
            penalty=request.penalty,
            or_more=request.or_more,
            keep=self.domain.kept,
            **details,
        )

    def plan(self, candidate: Candidate) -> Plan:
        actions, objective = self.actions, candidate.cost
        if self.request.budget is not None:
            objective = candidate.miss
        if self.request.penalty is not None:
            objective = candidate.penalized(self.request.penalty)
        (new,) = actions.decode(candidate.point[None])
        changes = actions.changes_at(candidate.point, new)
        return Plan(
            changes={
                f.name: (f.column.decode(self.row[f.index]), f.column.decode(new[f.index]))
                for f in changes
            },
            knock_on=tuple(f.name for f, is_knock_on in changes.items() if is_knock_on),
            cost=candidate.cost,
            distance=float(actions.distance(candidate.point)),
            prediction=candidate.prediction,
            meets_target=candidate.met,
            miss=candidate.miss,
            objective=objective,
            neighbor=None if candidate.neighbor is None else self.domain.label(candidate.neighbor),
            or_more=candidate.holds,
            up_to=Region(actions, candidate.point).limits if self.request.or_more else {},
            build_row=self.given.changed_to(new, self.domain.schema),
        )
