"""The work on one row: its grid, its engine, its clock, and what the model has said so far."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from cfsolve.arrays import Ints
from cfsolve.clock import Clock
from cfsolve.problem.actions import ActionSet
from cfsolve.problem.judge import Predictions, Task
from cfsolve.problem.problem import Problem, Solution

# Called with a Problem, a clock, and a cost below which there is known to be no solution.
Engine = Callable[[Problem, Clock, float], Solution]

# Improvements below TOLERANCE · max(1, objective) are not looked for. "Optimal" promises 1e-6.
TOLERANCE = 5e-7


def just_below(objective: float) -> float:
    return objective - TOLERANCE * max(1.0, objective) if objective < math.inf else objective


@dataclass(frozen=True, eq=False)
class Candidate:
    """A point that obeys the spec, with the real model's verdict."""

    point: Ints
    cost: float
    neighbor: int | None
    prediction: float
    miss: float
    met: bool

    @classmethod
    def of(
        cls, actions: ActionSet, point: Ints, predictions: Predictions, i: int = 0
    ) -> "Candidate":
        miss, met = predictions.miss(i), bool(predictions.met[i])
        return cls(point, *actions.cost(point), float(predictions.prediction[i]), miss, met)

    def passes(self, level: float | None) -> bool:
        return self.met if level is None else self.miss <= level


class Found(NamedTuple):
    best: Candidate | None
    bound: float  # no plan has a smaller objective
    complete: bool  # whether `best` is shown to be the best, or shown not to exist


@dataclass(eq=False)
class Job:
    actions: ActionSet
    engine: Engine
    clock: Clock
    judged: dict[bytes, Candidate] = field(default_factory=dict)

    def judge(self, point: Ints) -> Task[Candidate]:
        key = point.tobytes()
        if key not in self.judged:
            predictions = yield self.actions.decode(point)[None]
            self.judged[key] = Candidate.of(self.actions, point, predictions)
        return self.judged[key]
