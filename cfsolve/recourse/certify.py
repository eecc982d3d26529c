"""Write down the evidence for a result, in the form that `proof` checks.

Whichever engine found the answer, the search then refutes each of its claims in one recorded round.
"""

import math
from dataclasses import replace
from typing import Any

from cfsolve.arrays import Ints
from cfsolve.clock import Clock
from cfsolve.errors import SolverError
from cfsolve.problem.formulate import Question
from cfsolve.problem.judge import Task
from cfsolve.problem.problem import Problem, Solution
from cfsolve.proof.claims import Checked, Claim, below, claims, parts
from cfsolve.proof.writer import Certificate, Proofs, fits, record_of, write_certificate
from cfsolve.recourse.answer import answer
from cfsolve.recourse.case import Case
from cfsolve.recourse.cheapest import known_rejections, settle
from cfsolve.recourse.engines import by_search
from cfsolve.recourse.job import Job
from cfsolve.result import Result, Status


def certify(case: Case, heading: dict[str, Any]) -> Task[Certificate]:
    """`heading` holds the spec and the fingerprints, which are the same for every row."""
    result = yield from answer(case)
    job = replace(case.own_job, engine=by_search)
    if result.status == Status.ALREADY_MET or not case.domain.is_read:
        return write_certificate(heading, case.request.plans, result, job.actions)
    case.clock.restart(case.request.time_limit)  # the proof gets as long again
    # What cannot be proved in that time is not claimed: the status falls back to a bound.
    with case.clock.holding_back(0.3):
        proofs = yield from _prove(case, job, result)
    while proofs is None:
        bound = result.lower_bound or 0.0
        result = replace(
            result,
            status=Status.FEASIBLE if result.plans else Status.UNKNOWN,
            lower_bound=0.7 * bound if 0.01 < bound < math.inf and case.clock.left > 0 else 0.0,
            message="The proof took too much time or room, so only a bound is claimed.",
        )
        with case.clock.holding_back(0.5):
            proofs = yield from _prove(case, job, result)
    return write_certificate(heading, case.request.plans, result, job.actions, proofs)


def _prove(case: Case, job: Job, result: Result) -> Task[Proofs | None]:
    plans = [Checked(each.point, each.cost, each.miss, each.met) for each in case.chosen]
    proofs: Proofs = []
    for claim in claims(job.actions, record_of(result), plans, case.request.plans):
        proof = yield from _proof(job, claim)
        if proof is None:
            return None
        proofs.append(proof)
    return proofs if fits(proofs) else None


def _proof(job: Job, claim: Claim) -> Task[dict[str, Any] | None]:
    base = None
    if job.actions.has_neighbors and claim.question.cost_limit < math.inf:
        found = yield from settle(job, claim.question)
        base = below(found.bound) if found.bound < math.inf else None
    refutations = []
    for question in parts(job.actions, claim.question, base):
        refutation = yield from _refutation(job, question)
        if refutation is None:
            return None
        refutations.append(refutation)
    return {"base": base, "refutations": refutations}


def _refutation(job: Job, question: Question) -> Task[dict[str, Any] | None]:
    from cfsolve.search import refute

    steps = None

    def engine(problem: Problem, clock: Clock, _: float) -> Solution:
        nonlocal steps
        point, steps = refute(problem, clock)
        return Solution(point, -math.inf, point is not None or steps is not None)

    rejected: list[Ints] = known_rejections(job, question.level)
    found = yield from settle(replace(job, engine=engine), question, rejected)
    if found.best is not None:
        raise SolverError("The proof turned up a better plan than the answer. Please report this.")
    if steps is None:
        return None
    return {
        "neighbor": question.neighbor,
        "rejected": [each.tolist() for each in rejected],
        "steps": steps,
    }
