"""The frontier: the best prediction that each cost can buy."""

import heapq
import itertools
import math

import pandas as pd

from cfsolve.problem.formulate import Question
from cfsolve.problem.judge import Task
from cfsolve.recourse.budget import within_budget
from cfsolve.recourse.case import Candidate, Case, Found, just_below
from cfsolve.recourse.cheapest import cheapest
from cfsolve.result import Status

COLUMNS = ["cost", "distance", "prediction", "miss", "meets_target", "changes", "status"]


def frontier(case: Case, points: int) -> Task[pd.DataFrame]:
    origin, own = case.actions.origin, (yield case.row[None])
    case.judged[origin.tobytes()] = Candidate.of(case.actions, origin, own)
    if own.accepted[0]:
        unchanged = Candidate.of(case.actions, origin, own.of_row_as_it_is())
        founds = [Found(unchanged, 0.0, True)]
    elif case.domain.is_read:
        founds = yield from _walk(case, points)
    else:
        from cfsolve.recourse.blackbox import BlackBox

        founds = yield from BlackBox(case).frontier(points)
    rows = []
    for candidate, proved in _undominated(founds):
        plan = case.plan(candidate)
        status = Status.OPTIMAL if proved else Status.FEASIBLE
        rows.append([*(getattr(plan, name) for name in COLUMNS[:-1]), status.value])
    goal = case.domain.goal
    edges = [edge for edge in (goal.low, goal.high) if math.isfinite(edge)]
    if goal.is_bare and len(case.domain.model.classes or (0, 1)) == 2:
        edges = [goal.edge if goal.column else goal.has_probabilities - goal.edge]
    table = pd.DataFrame(rows, columns=COLUMNS)
    table.attrs = {"quantity": goal.quantity, "target": str(goal), "edges": edges}
    table.attrs.update(case.domain.names.stored())
    return table


def _walk(case: Case, points: int) -> Task[list[Found]]:
    """From both ends, fill in the widest gap of the miss until none is left or there are enough."""
    start = yield from cheapest(case, Question(level=math.inf))
    with case.clock.holding_back(0.5):
        end = yield from within_budget(case, Question())
    founds, order = [start, end], itertools.count()
    if start.best is None or end.best is None:
        return founds
    # A gap lies between a cheaper and a dearer plan, and holds no plan with a miss up to `low`.
    gaps = [(0.0, next(order), start.best, end.best, end.best.miss, True)]
    count = 2
    while gaps and count < points and case.clock.left > 0:
        _, _, cheap, dear, low, halve = heapq.heappop(gaps)
        high = just_below(cheap.miss)
        if high < low:
            continue
        level = (low + high) / 2 if halve else high
        question = Question(level=level, cost_limit=just_below(dear.cost))
        found = yield from cheapest(case, question, just_below(cheap.cost))
        if found.best is not None:
            founds.append(found)
            count += 1
            heapq.heappush(gaps, (low - found.best.miss, next(order), found.best, dear, low, True))
        if level < high:
            entry = (
                level - high,
                next(order),
                cheap,
                found.best or dear,
                level,
                found.best is not None,
            )
            heapq.heappush(gaps, entry)
    return founds


def _undominated(founds: list[Found]) -> list[tuple[Candidate, bool]]:
    """By rising cost, the plans that no other beats at the same cost or less."""
    plans = [(found.best, found.complete) for found in founds if found.best is not None]
    kept: list[tuple[Candidate, bool]] = []
    for plan, proved in sorted(
        plans, key=lambda each: (each[0].miss, not each[0].met, each[0].cost)
    ):
        if not kept or plan.cost < just_below(kept[-1][0].cost):
            kept.append((plan, proved))
    return kept[::-1]
