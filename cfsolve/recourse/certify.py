"""Write down the evidence for a result, in the form that `proof` checks.

Whichever engine found the answer, the search then refutes each of its claims in one recorded round.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from cfsolve.arrays import Ints
from cfsolve.errors import SolverError
from cfsolve.problem.domain import Domain
from cfsolve.problem.formulate import Question
from cfsolve.problem.judge import Task
from cfsolve.problem.problem import Problem, Solution
from cfsolve.proof.claims import Checked, Claim, below, claims, parts
from cfsolve.proof.writer import Certificate, Proofs, fits, heading_of, record_of, write_certificate
from cfsolve.recourse.answer import answer_with_points
from cfsolve.recourse.case import Case
from cfsolve.recourse.cheapest import known_rejections, settle
from cfsolve.recourse.request import Request
from cfsolve.result import Result, Status


def certify(case: Case, heading: dict[str, Any]) -> Task[Certificate]:
    """`heading` holds the spec and the fingerprints, which are the same for every row."""
    result, chosen = yield from answer_with_points(case)
    plans = [Checked(each.point, each.cost, each.miss, each.met) for each in chosen]
    if result.status == Status.ALREADY_MET or not case.domain.is_read:
        return write_certificate(heading, case.request.plans, result, case.actions)
    case.clock.restart(case.request.time_limit)  # the proof gets as long again
    # What cannot be proved in that time is not claimed: the status falls back to a bound.
    with case.clock.holding_back(0.3):
        proofs = yield from _prove(case, result, plans)
    while proofs is None:
        bound = result.lower_bound or 0.0
        result = replace(
            result,
            status=Status.FEASIBLE if result.plans else Status.UNKNOWN,
            lower_bound=0.7 * bound if 0.01 < bound < math.inf and case.clock.left > 0 else 0.0,
            message="The proof took too much time or room, so only a bound is claimed. "
            f"{case.domain.schema.remark(case.row)}".rstrip(),
        )
        with case.clock.holding_back(0.5):
            proofs = yield from _prove(case, result, plans)
    return write_certificate(heading, case.request.plans, result, case.actions, proofs)


def certifying(domain: Domain) -> Callable[[Case], Task[Certificate]]:
    return partial(certify, heading=heading_of(domain))


def as_certificate(found: Certificate | Result, domain: Domain, request: Request) -> Certificate:
    """A batch gives a bad row its `error` result."""
    if isinstance(found, Result):
        return write_certificate(heading_of(domain), request.plans, found)
    return found


def _prove(case: Case, result: Result, plans: list[Checked]) -> Task[Proofs | None]:
    proofs: Proofs = []
    for claim in claims(case.actions, record_of(result), plans, case.request.plans):
        proof = yield from _proof(case, claim)
        if proof is None:
            return None
        proofs.append(proof)
    return proofs if fits(proofs) else None


def _proof(case: Case, claim: Claim) -> Task[dict[str, Any] | None]:
    base = None
    if case.actions.has_neighbors and claim.question.cost_limit < math.inf:
        found = yield from settle(case, claim.question, engine=case.engine.by_search)
        base = below(found.bound) if found.bound < math.inf else None
    refutations = []
    for question in parts(case.actions, claim.question, base):
        refutation = yield from _refutation(case, question)
        if refutation is None:
            return None
        refutations.append(refutation)
    return {"base": base, "refutations": refutations}


def _refutation(case: Case, question: Question) -> Task[dict[str, Any] | None]:
    from cfsolve.search import refute

    steps = None

    def engine(problem: Problem, _: float) -> Solution:
        nonlocal steps
        point, steps = refute(problem, case.clock)
        return Solution(point, -math.inf, point is not None or steps is not None)

    rejected: list[Ints] = known_rejections(case, question.level)
    found = yield from settle(case, question, rejected, engine=engine)
    if found.best is not None:
        raise SolverError("The proof turned up a better plan than the answer. Please report this.")
    if steps is None:
        return None
    return {
        "neighbor": question.neighbor,
        "rejected": [each.tolist() for each in rejected],
        "steps": steps,
    }
