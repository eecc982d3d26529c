"""The target's conditions as clauses on a row's cells."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from cfsolve.arrays import Ints
from cfsolve.problem.actions import ActionSet
from cfsolve.problem.conditions import Conditions, HalfSpace, separate
from cfsolve.problem.domain import Domain
from cfsolve.problem.means import mean_clauses
from cfsolve.problem.problem import Clause, Term
from cfsolve.problem.score_terms import ScoreTerms


def target_clauses(
    scores: ScoreTerms, conditions: Conditions, rejected: Sequence[Ints], *, opposite: bool = False
) -> Iterator[Clause]:
    """Curved conditions are cut at the rejected points. If `opposite`, they ask for a miss."""
    actions, score, leaves = scores.actions, scores.score, scores.actions.domain.leaves
    for half in conditions.linear:
        term = scores.upper(half.weights) + -half.bound
        votes = _least_votes(actions.domain, half, opposite) if leaves.can_tie else None
        if votes is not None and math.ceil(-term.constant) < votes:
            yield from _without_ties(actions, term, votes)
        else:
            yield Clause("target", (term,))
    if score.link.mean is not None:
        yield from mean_clauses(scores, conditions.curved, rejected)
    elif conditions.curved and rejected:
        for values in score(actions.decode(np.array(rejected))):
            for weights in conditions.curved:
                if (halves := separate(score.link, weights, values)) is not None:
                    terms = tuple(scores.upper(half.weights) + -half.bound for half in halves)
                    yield Clause("target cut", terms)


def _least_votes(domain: Domain, half: HalfSpace, opposite: bool) -> int:
    """At whole votes one score's link is exact, so a tie that meets the target is no failure."""
    if opposite and domain.score.link.kind == "monotone":
        exact = (each.linear[0] for each in domain.conditions(None, 0).opposites())
        half = next((each for each in exact if (each.weights == half.weights).all()), half)
    return math.ceil(half.bound)


def _without_ties(actions: ActionSet, term: Term, votes: int) -> Iterator[Clause]:
    """Whole votes add up exactly, so for them a tie is a miss, with no allowance for rounding."""
    outright = replace(term, constant=-float(votes))
    if not actions.forest.sizes[-1]:
        yield Clause("target", (outright,))
        return
    has_fraction = replace(term, constant=-1.0, trees=np.eye(len(actions.forest.sizes))[-1])
    yield Clause("target", (term,))
    yield Clause("no tie of whole votes", (outright, has_fraction))
