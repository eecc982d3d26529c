"""Write down the evidence for a result, in the form that `proof` checks.

Each claim is refuted by the steps that the search recorded on its way, or else by one more round.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

from cfsolve.arrays import Ints
from cfsolve.errors import SolverError
from cfsolve.problem.domain import Domain
from cfsolve.problem.formulate import Question
from cfsolve.problem.judge import Task
from cfsolve.problem.problem import Problem, Solution, Steps
from cfsolve.proof.certificate import ResultRecord
from cfsolve.proof.claims import Checked, Claim, below, holding_claims, parts, status_claims
from cfsolve.proof.writer import Certificate, Proofs, fits, heading_of, record_of, write_certificate
from cfsolve.recourse.answer import answer_with_points
from cfsolve.recourse.case import Case
from cfsolve.recourse.cheapest import known_rejections, settle
from cfsolve.recourse.holding import settle_holding
from cfsolve.recourse.lazy import solve_lazily
from cfsolve.recourse.request import Request
from cfsolve.result import Result, Status

PROOF_SHARE = 0.3  # of the time limit, which the answer leaves to its proof


def certify(case: Case, heading: dict[str, Any]) -> Task[Certificate]:
    """`heading` holds the spec and the fingerprints, which are the same for every row."""
    case.engine.records = True
    with case.clock.holding_back(PROOF_SHARE * case.domain.is_read):
        result, chosen = yield from answer_with_points(case)
    plans = [Checked(each.point, each.cost, each.miss, each.met) for each in chosen]
    if result.status == Status.ALREADY_MET or not case.domain.is_read:
        return write_certificate(heading, case.request.plans, result, case.actions)
    # What cannot be proved in the time left is not claimed: the status falls back to a bound.
    with case.clock.holding_back(0.3):
        record = record_of(result)
        held = yield from _prove(case, holding_claims(case.actions, record, plans), [])
        proofs = None if held is None else (yield from _prove_status(case, record, plans, held))
    if held is None:
        unshown = tuple(replace(plan, or_more=False, up_to={}) for plan in result.plans)
        result, held = replace(result, plans=unshown), []
    while proofs is None:
        case.refuted.clear()  # a lower bound needs a shorter proof than the recorded one
        bound = result.lower_bound or 0.0
        result = replace(
            result,
            status=Status.FEASIBLE if result.plans else Status.UNKNOWN,
            lower_bound=0.7 * bound if 0.01 < bound < math.inf and case.clock.left > 0 else 0.0,
            message="The proof took too much time or room, so only a bound is claimed. "
            f"{case.domain.schema.remark(case.row)}".rstrip(),
        )
        with case.clock.holding_back(0.5):
            proofs = yield from _prove_status(case, record_of(result), plans, held)
    return write_certificate(heading, case.request.plans, result, case.actions, proofs)


def certifying(domain: Domain) -> Callable[[Case], Task[Certificate]]:
    return partial(certify, heading=heading_of(domain))


def as_certificate(found: Certificate | Result, domain: Domain, request: Request) -> Certificate:
    """A batch gives a bad row its `error` result."""
    if isinstance(found, Result):
        return write_certificate(heading_of(domain), request.plans, found)
    return found


def _prove_status(
    case: Case, record: ResultRecord, plans: list[Checked], earlier: Proofs
) -> Task[Proofs | None]:
    claims = status_claims(case.actions, record, plans, case.request.plans)
    return _prove(case, claims, earlier)


def _prove(case: Case, claims: Iterable[Claim], earlier: Proofs) -> Task[Proofs | None]:
    proofs = list(earlier)
    for claim in claims:
        proof = yield from _proof(case, claim)
        if proof is None:
            return None
        proofs.append(proof)
    return proofs if fits(proofs) else None


def _proof(case: Case, claim: Claim) -> Task[dict[str, Any] | None]:
    base, solve = None, settle_holding if claim.or_more else settle
    has_cost = claim.question.cost_limit < math.inf and claim.question.overshoot is None
    if case.actions.has_neighbors and has_cost:
        found = yield from solve(case, claim.question, engine=case.engine.by_search)
        base = below(found.bound) if found.bound < math.inf else None
    refutations = []
    for question in parts(case.actions, claim.question, base):
        refutation = yield from _refutation(case, question, claim.or_more)
        if refutation is None:
            return None
        refutations.append(refutation)
    return {"base": base, "refutations": refutations}


def _refutation(case: Case, question: Question, or_more: bool) -> Task[dict[str, Any] | None]:
    if case.clock.left <= 0:  # even steps that are recorded take time to write out
        return None
    steps: Steps | None
    failures = tuple(case.failures) if or_more else ()
    known = case.refuted.get(replace(question, failures=failures).key)
    if known and known.limit >= question.cost_limit:
        rejected, steps = known.rejected, known.steps()
    else:
        rejected = [] if question.overshoot else known_rejections(case, question.level)
        steps = yield from _search_again(case, question, rejected, or_more)
    if steps is None:
        return None
    pairs = [[each.tolist() for each in pair] for pair in case.failures if or_more]
    return {
        **({"failures": pairs} if pairs else {}),
        "neighbor": question.neighbor,
        "rejected": [each.tolist() for each in rejected],
        "steps": steps,
    }


def _search_again(
    case: Case, question: Question, rejected: list[Ints], or_more: bool
) -> Task[Steps | None]:
    from cfsolve.search import refute

    steps = None

    def engine(problem: Problem, floor: float) -> Solution:
        nonlocal steps
        solution = solve_lazily(lambda each, _: refute(each, case.clock), problem, floor)
        steps = solution.steps() if solution.steps else None
        return solution._replace(steps=None)

    found = yield from (settle_holding if or_more else settle)(
        case, question, rejected, 0.0, engine
    )
    if found.best is not None:
        raise SolverError("The proof turned up a point against the answer. Please report this.")
    return steps
