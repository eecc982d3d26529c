"""Check the proof of one claim: rebuild each of its Problems, and follow the refutation."""

from dataclasses import replace

import numpy as np

from cfsolve.arrays import Floats, Ints
from cfsolve.problem.actions import ActionSet
from cfsolve.problem.formulate import Question, formulate
from cfsolve.problem.judge import Task
from cfsolve.problem.region import Failure
from cfsolve.proof.certificate import Proof, Refutation
from cfsolve.proof.checker import check_refutation
from cfsolve.proof.claims import Claim, parts
from cfsolve.proof.fingerprints import neighbor_tags
from cfsolve.proof.verdict import Flaw


def check_proof(actions: ActionSet, claim: Claim, proof: Proof, version: int) -> Task[int]:
    """Returns the number of boxes ruled out."""
    try:
        if proof.base is not None and (not actions.has_neighbors or claim.question.overshoot):
            raise Flaw("it counts plausibility, which does not apply")
        given = {refutation.neighbor: refutation for refutation in proof.refutations}
        boxes, tag = 0, neighbor_tags(actions, version)
        for question in parts(actions, claim.question, proof.base):
            if (refutation := given.get(tag(question.neighbor))) is None:
                raise Flaw("a case is missing")
            if refutation.failures:
                failures = yield from _failures(actions, claim, refutation)
                question = replace(question, failures=failures)
            rejected = yield from _rejected(actions, question, refutation)
            problem = formulate(actions, question, rejected)
            boxes += check_refutation(problem, refutation.steps, proof.bound)
    except Flaw as flaw:
        raise Flaw(f"It is not shown that {claim.text}: {flaw}.") from None
    return boxes


def _rejected(actions: ActionSet, question: Question, refutation: Refutation) -> Task[list[Ints]]:
    """The points that the proof leaves out. The spec or the real model must indeed reject each."""
    count = len(refutation.rejected) + len(refutation.failures)
    if count**2 * len(actions.axes) > 4e6:  # about the size of their rows
        raise Flaw("it lists more rejected points than a proof can")
    points = [_on_grid(actions, positions) for positions in refutation.rejected]
    rows: list[Floats] = [
        actions.decode(point) for point in points if question.allows(actions, point)
    ]
    if rows:
        verdicts = yield np.array(rows)
        if question.wants(verdicts).any():
            does = "accepts a point that the proof calls rejected"
            raise Flaw(f"the real model {'rejects a point there' if question.overshoot else does}")
    return points


def _failures(
    actions: ActionSet, claim: Claim, refutation: Refutation
) -> Task[tuple[Failure, ...]]:
    """Each point must be one that a region can have, and that the real model rejects."""
    if not claim.or_more:
        raise Flaw("it leaves out plans that do not hold, though any plan was asked for")
    pairs = [[_on_grid(actions, each) for each in pair] for pair in refutation.failures]
    if not all(actions.unruled.obeys(point) for pair in pairs for point in pair):
        raise Flaw("a failure lies outside the spec's limits")
    if (yield actions.decode(np.array(pairs)[:, 1])).passes(None).any():
        raise Flaw("the real model accepts a point that the proof calls a failure")
    return tuple(Failure(*pair) for pair in pairs)


def _on_grid(actions: ActionSet, positions: list[int]) -> Ints:
    if len(positions) != len(actions.axes) or any(
        not axis.low <= k <= axis.high for axis, k in zip(actions.axes, positions, strict=True)
    ):
        raise Flaw("a rejected point is not on the grid")
    return np.array(positions, dtype=np.int64)
