"""What a result claims, as questions to which the answer must be "no such plan"."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from cfsolve.arrays import Ints
from cfsolve.problem.actions import ActionSet
from cfsolve.problem.features import Category
from cfsolve.problem.formulate import Question, region_questions
from cfsolve.problem.plausibility import neighbor_bounds
from cfsolve.proof.certificate import ResultRecord
from cfsolve.result import json_value

TOLERANCE = 1e-6  # "optimal" is within TOLERANCE · max(1, objective) of the best


class Checked(NamedTuple):
    """A plan, with its figures worked out from the spec and the real model."""

    point: Ints
    cost: float
    miss: float
    met: bool


class Claim(NamedTuple):
    text: str
    question: Question
    or_more: bool = False  # whether it denies only plans that hold


def below(objective: float) -> float:
    return objective - TOLERANCE * max(1.0, objective)


def form_of(result: ResultRecord) -> str:
    if result.penalty is not None:
        return "penalty"
    return "cheapest" if result.budget is None else "budget"


def question_of(result: ResultRecord) -> Question:
    return Question(budget=None if result.budget == "inf" else result.budget)


def claims(
    actions: ActionSet, result: ResultRecord, plans: Sequence[Checked], asked: int
) -> Iterator[Claim]:
    yield from holding_claims(actions, result, plans)
    yield from status_claims(actions, result, plans, asked)


def holding_claims(
    actions: ActionSet, result: ResultRecord, plans: Sequence[Checked]
) -> Iterator[Claim]:
    """A plan holds if no point of its region breaks a condition of the target."""
    for number, (record, plan) in enumerate(zip(result.plans, plans, strict=True), start=1):
        questions = region_questions(actions, plan.point) if record.or_more else []
        for i, question in enumerate(questions, start=1):
            text = f"plan {number} meets the target however much further its changes go"
            yield Claim(
                text + f", on its side {i} of {len(questions)}" * (len(questions) > 1), question
            )


def status_claims(
    actions: ActionSet, result: ResultRecord, plans: Sequence[Checked], asked: int
) -> Iterator[Claim]:
    for text, question, _ in _denials(actions, result, plans, asked):
        text = text.replace("meets the target", "holds") if result.or_more else text
        yield Claim(text, question, result.or_more)


def _denials(
    actions: ActionSet, result: ResultRecord, plans: Sequence[Checked], asked: int
) -> Iterator[Claim]:
    """Under a penalty, only "no further plan exists" is claimed here; the rest has no proof."""
    question, form, bound = question_of(result), form_of(result), result.lower_bound or 0.0
    budget = question.budget
    who = "no plan" if budget is None else "no plan within the budget"
    if result.status in ("feasible", "unknown"):
        if form == "cheapest" and below(bound) > 0:
            yield _no_cheaper(who, question, bound)
        if form == "budget" and below(bound) > 0:
            yield _no_closer(who, question, bound)
        return
    for number, plan in enumerate(plans, start=1):
        if form != "penalty" and plan.met:
            yield _no_cheaper(who, question, plan.cost)
        elif form == "budget":
            yield _no_closer(who, question, plan.miss)
            tied = replace(question, level=plan.miss, cost_limit=below(plan.cost))
            yield Claim(f"{who} comes as close for less than {plan.cost:.6g}", tied)
        question = replace(question, avoid=(*question.avoid, actions.changed(plan.point)))
        who = f"no plan unlike the first{f' {number}' if number > 1 else ''}"
        who += "" if budget is None else " and within the budget"
    if len(plans) < asked and form == "cheapest":
        yield Claim(f"{who} meets the target", question)
    elif len(plans) < asked:
        yield Claim(f"{who} obeys the spec", replace(question, level=math.inf))


def _no_cheaper(who: str, question: Question, cost: float) -> Claim:
    text = f"{who} meets the target for less than {cost:.6g}"
    return Claim(text, replace(question, cost_limit=below(cost)))


def _no_closer(who: str, question: Question, miss: float) -> Claim:
    if below(miss) < 0:
        return Claim(f"{who} meets the target", question)
    return Claim(
        f"{who} misses the target by less than {miss:.6g}", replace(question, level=below(miss))
    )


def parts(actions: ActionSet, question: Question, base: float | None) -> list[Question]:
    """The Problems to refute: one, and under plausibility one more for each possible neighbor."""
    if base is None or base >= question.cost_limit:
        return [question]
    neighbors = neighbor_bounds(actions, base, question.cost_limit)
    return [
        replace(question, cost_limit=base),
        *(replace(question, neighbor=n) for n, _ in neighbors),
    ]


def readable_axes(actions: ActionSet) -> list[dict[str, Any]]:
    """What each axis's positions stand for."""
    lines = []
    for axis in actions.axes:
        feature, decode = axis.feature, axis.feature.column.decode
        line = {
            "feature": str(feature.name),
            "old": json_value(decode(axis.old)),
            "weight": feature.weight,
        }
        if isinstance(feature, Category):
            allowed = axis.open_levels()
            line["positions"] = {str(k): json_value(decode(axis.value(k))) for k in allowed}
        else:
            line |= {"step": float(feature.step), "scale": float(f"{feature.scale:.9g}")}
            line |= {"lowest": axis.value(axis.low), "highest": axis.value(axis.high)}
            line["except"] = [[axis.value(i), axis.value(j)] for i, j in sorted(axis.banned)]
        lines.append(line)
    return lines


def readable_row(actions: ActionSet) -> dict[str, Any]:
    pairs = zip(actions.domain.schema.columns, actions.row.tolist(), strict=True)
    return {str(column.name): json_value(column.decode(value)) for column, value in pairs}
