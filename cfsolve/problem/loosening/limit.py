"""A limit, and the question whose answer breaches it least."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any

from cfsolve.arrays import Ints
from cfsolve.problem.actions import ActionSet
from cfsolve.problem.cells import Cells
from cfsolve.problem.domain import Domain
from cfsolve.problem.formulate import Question
from cfsolve.problem.problem import Clause, Problem, Term

# The value to write in the limit's place (None to remove it), the sentence, and the new domain.
Enough = tuple[Any, str, Domain]


@dataclass(frozen=True)
class Limit:
    feature: Hashable | None
    key: str
    allowed: Any
    lifted: Domain
    question: Callable[[ActionSet], Question]  # its "cheapest" plan breaches the limit least
    just_enough: Callable[[ActionSet, Ints], Enough]
    # A question only bounds a formula's value. This leaves the plans that breach less than a point.
    closer_than: Callable[[ActionSet, Ints], Domain] | None = None


def measured_by(
    measure: Callable[[Problem], Term],
    marks: tuple = (),
    forced: Callable[[Cells], Term] | None = None,
) -> Question:
    def amend(problem: Problem, _: object) -> Problem:
        clauses = problem.clauses
        if forced is not None:
            clauses += (Clause("beyond the limit", (forced(problem.cells),)),)
        return replace(problem, distance=measure(problem), sparsity=0.0, clauses=clauses)

    return Question(marks=marks, amend=amend)
