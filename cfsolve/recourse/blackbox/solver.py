"""Answers questions about a model that can only be called."""

import math
from dataclasses import replace

import numpy as np

from cfsolve.arrays import Ints
from cfsolve.problem.formulate import Question, formulate
from cfsolve.problem.judge import Task
from cfsolve.recourse.blackbox.aim import Aim
from cfsolve.recourse.blackbox.descent import Descent
from cfsolve.recourse.blackbox.enumeration import FEW, check_all, unjudged_rivals
from cfsolve.recourse.blackbox.ledger import REPEATS, Ledger
from cfsolve.recourse.case import Case, Found
from cfsolve.recourse.request import Request

FRONTIER_BUDGETS = (0.7, 0.45, 0.2)  # shares of the dearest plan's distance


class BlackBox:
    def __init__(self, case: Case) -> None:
        self.case, self.request = case, case.request
        self.ledger = Ledger(case)
        self._rng = np.random.default_rng(self.request.seed)

    def account(self, founds: list[Found]) -> tuple[str, str]:
        """The method that the result's status rests on, and what the reader should know of it."""
        route = f"The model was treated as a black box. {self.case.domain.unread}"
        if count := len(self.ledger.unscored):
            route += f" It gave no score for {count:,} of the rows tried, which count as rejected."
        if not self.ledger.is_steady:
            route += " Its score for a row differs from call to call, or with the other rows in it."
        plans = [found for found in founds if found.best is not None]
        if all(found.complete for found in plans or founds):
            rows = "row that could do better" if plans else "allowed row"
            return "enumeration", f"{route} It was asked about every {rows}."
        doubt = "a plan may yet exist" if founds[0].best is None else "a better plan may exist"
        remark = f"{route} A LIME surrogate guided the search, and proves nothing: {doubt}."
        if self.case.clock.left <= 0.01 * min(self.request.time_limit, 1e9):
            remark += f" The time limit of {self.request.time_limit:g} s ran out."
        elif self.ledger.calls <= REPEATS:
            remark += f" The limit of {self.ledger.max_calls:,} model rows was reached."
        return "lime", remark

    def _aim(self, question: Question) -> Aim:
        request = self.request
        must_meet = request.budget is None and request.penalty is None
        return Aim(self.ledger, question, request.penalty or 0.0, must_meet)

    def plans(self, first: Question) -> Task[list[Found]]:
        """The search for a later plan may turn up a better first one. Then all are chosen anew."""
        covered: dict[tuple[frozenset[int], ...], float] = {}
        wanted, founds, question = self.request.plans, list[Found](), first
        while len(founds) < wanted:
            aim = self._aim(question)
            if question.avoid not in covered:
                covered[question.avoid] = yield from self._search(aim, 1 / (wanted - len(founds)))
                founds, question = [], first
                continue
            founds.append((yield from _found(aim, covered[question.avoid], self.request.penalty)))
            if (best := founds[-1].best) is None:
                break
            question = replace(
                first, avoid=(*question.avoid, self.case.actions.changed(best.point))
            )
        return founds

    def frontier(self, points: int) -> Task[list[Found]]:
        """Up to `points` of the plans that no other beats on both cost and miss."""
        ledger, aim = self.ledger, Aim(self.ledger, Question(), 0.0, must_meet=False)
        covered = yield from self._search(aim, 1.0 if self._rivals(aim, None) is not None else 0.6)
        if (dearest := aim.leader()) is not None and covered < aim.limit(dearest):
            for done, share in enumerate(FRONTIER_BUDGETS):
                within = Question(budget=share * float(ledger.distance[dearest]))
                yield from self._search(replace(aim, question=within), 1 / (4 - done))
        end = yield from _found(aim, covered)
        if end.best is None:
            return [end]
        steps, among = [], ledger.allowed(aim.question) & ~ledger.in_doubt()
        among &= ledger.miss > end.best.miss
        while (i := ledger.cheapest(among)) is not None and ledger.cost[i] < end.best.cost:
            if self.case.actions.obeys(ledger.points[i]):
                steps.append(i)
                among &= ledger.miss < ledger.miss[i]
            among[i] = False
        if len(steps) >= points:  # evenly along the miss
            misses = ledger.miss[steps]
            marks = np.linspace(misses[0], end.best.miss, points)[:-1, None]
            steps = [steps[k] for k in np.unique(np.abs(misses - marks).argmin(axis=1))]
        return [*(Found(ledger.candidate(i), 0.0, end.complete) for i in steps), end]

    def _search(self, aim: Aim, share: float) -> Task[float]:
        """Spend up to a share of what is left. Returns the cost up to which all was judged."""
        ledger, clock = self.ledger, self.case.clock
        spare = int(ledger.calls * (1 - share)) + min(REPEATS, math.ceil(ledger.calls / 10))
        descent = Descent(self.case, aim, self._rng, spare)
        effort = max(1.0, self.request.max_calls / Request.max_calls)
        if not ledger.screen.drivers.size:  # the row as it is is all that there is
            yield from ledger.ask(ledger.unseen(self.case.actions.origin[None]), share)
            return math.inf if len(ledger) and self.request.method == "auto" else -math.inf
        with clock.holding_back(1 - share):
            leader = aim.leader()
            rivals = self._rivals(aim, leader)
            while descent.goes_on(effort) and (rivals is None or len(rivals) > FEW):
                if rivals is not None:  # keep the proof within reach
                    descent.spare = max(spare, len(rivals) + REPEATS)
                yield from descent.step()
                before, leader = leader, aim.leader()
                if leader != before or rivals is not None:
                    rivals = self._rivals(aim, leader)
            if rivals is None:
                yield from descent.shrink()
                leader = yield from aim.confirmed()
                rivals = self._rivals(aim, leader)
        if rivals is not None:
            return (yield from check_all(aim, rivals, aim.limit(leader)))
        return math.inf if leader is None and self._nothing_allowed(aim.question) else -math.inf

    def _rivals(self, aim: Aim, leader: int | None) -> Ints | None:
        return unjudged_rivals(aim, leader) if self.request.method == "auto" else None

    def _nothing_allowed(self, question: Question) -> bool:
        """Whether the spec alone, whatever the model says, leaves no row to list."""
        if self.request.method != "auto":
            return False
        problem = formulate(self.case.actions, replace(question, level=math.inf))
        solution = self.case.engine(problem)
        return solution.complete and solution.point is None


def _found(aim: Aim, covered: float, penalty: float | None = None) -> Task[Found]:
    """The best plan in the ledger. It is the best of all if every rival was judged beyond doubt."""
    ledger = aim.ledger
    leader = yield from aim.confirmed()
    complete = covered >= aim.limit(leader) and ledger.is_steady
    while complete and (doubts := aim.close_calls(leader)).size:
        if complete := ledger.calls > 0 and ledger.clock.left > 0:
            yield from ledger.confirm(int(doubts[0]))
            leader = yield from aim.confirmed()
    complete = complete and (yield from ledger.truly_unscored(aim.question, aim.limit(leader)))
    # A leader that could not be confirmed, or priced in time, was passed over.
    complete &= ledger.clock.left > 0 and leader == aim.leader() and ledger.is_steady
    if leader is None or not aim.is_plan(leader):
        return Found(None, math.inf if complete else 0.0, complete)
    best = ledger.candidate(leader)
    objective = best.cost if aim.must_meet else best.miss
    if penalty is not None:
        objective = best.penalized(penalty)
    return Found(best, objective if complete else 0.0, complete)
