"""Check a certificate's plans as printed: against the spec, and through the real model."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from cfsolve.arrays import Floats, Ints
from cfsolve.problem.actions import ActionSet
from cfsolve.problem.domain import Domain
from cfsolve.problem.features import Category
from cfsolve.problem.judge import Predictions, Task
from cfsolve.problem.region import MOST_LISTED, Region
from cfsolve.proof.certificate import Document, PlanRecord, ResultRecord
from cfsolve.proof.claims import Checked, form_of, question_of
from cfsolve.proof.verdict import Flaw
from cfsolve.result import json_value
from cfsolve.tables.column import LARGEST, Column
from cfsolve.tables.new_labels import NewLabels, as_label
from cfsolve.tables.schema import Schema


def check_status(document: Document, domain: Domain, remark: str) -> None:
    """The status must fit the rest of the result, and be one that its method can give."""
    result, count = document.result, len(document.result.plans)
    best = math.inf if result.plan is None else result.plan.objective
    bound = math.inf if result.lower_bound is None else result.lower_bound
    has_plans = result.status in ("already_met", "optimal", "feasible")
    is_shown = result.status in ("optimal", "infeasible")
    is_error = result.status == "error"
    is_exact = result.method in ("search", "milp") and not is_error
    facts = {
        "its plans": has_plans == (0 < count <= document.plans_asked) == (count > 0),
        "its first plan": result.plan == next(iter(result.plans), None),
        "its bound": is_error or (bound <= best and (is_shown or bound < math.inf)),
        "its figures": not is_error or (result.lower_bound is None and not document.axes),
        "its form": result.penalty is None or result.budget is None,
        "`or_more`": _fits_or_more(result),
        "its row": (document.row is None) == is_error == (result.prediction is None),
        "its basis": document.basis == result.basis,
        "its message": result.message == result.message_for(document.plans_asked, remark),
        "its proofs": not document.proofs or (is_exact and result.status != "already_met"),
        "its method": {
            "lime": not is_shown and (bound == 0 or is_error),
            "enumeration": not domain.is_read,
        }.get(result.method, domain.is_read),
    }
    for part, fits in facts.items():
        if not fits:
            raise Flaw(f"The status {result.status!r} does not fit {part}.")


def _fits_or_more(result: ResultRecord) -> bool:
    held = [plan.or_more for plan in result.plans]
    if not result.or_more:
        return not any(held)
    if result.status != "already_met" and result.method == "lime" and any(held):
        return False
    return form_of(result) == "cheapest" and (result.status != "optimal" or all(held))


def decode_row(stated: Mapping[str, Any] | None, schema: Schema) -> tuple[Floats, NewLabels]:
    """A certificate's row, and the labels in it that the data lacks. Their cells are NaN."""
    if stated is None or set(stated) != set(map(str, schema.names)):
        raise Flaw("The row does not have the model's columns.")
    row, new = np.full(len(schema.columns), np.nan), {}
    for j, column in enumerate(schema.columns):
        value = stated[str(column.name)]
        label = None if value is None else as_label(column, value)
        if label is None or json_value(label) != value:
            row[j] = _encoded(column, value)
        elif label in column.codes:
            row[j] = column.codes[label]
        else:
            new[j] = label
    return row, new


def _encoded(column: Column, value: Any) -> float:
    if value is None:
        return math.nan
    if column.levels is None and isinstance(value, int | float) and abs(value) <= LARGEST:
        return float(value)
    labels = [json_value(label) for label in column.levels or ()]
    if value not in labels:
        raise Flaw(f"{column.name!r} cannot be {str(value)[:80]!r}.")
    return labels.index(value)


def replay(document: Document, actions: ActionSet) -> Task[list[Checked]]:
    result, question = document.result, question_of(document.result)
    points = [_point(actions, plan) for plan in result.plans]
    predictions = yield np.array([actions.row, *map(actions.decode, points)])
    _same("The row's prediction", result.prediction, predictions.prediction[0])
    if result.status == "already_met":
        predictions = predictions.of_row_as_it_is()
    if predictions.accepted[0] != (result.status == "already_met"):
        raise Flaw(
            f"The row {'already meets' if predictions.accepted[0] else 'does not meet'} the target."
        )
    checked: list[Checked] = []
    for number, (plan, point) in enumerate(zip(result.plans, points, strict=True), start=1):
        earlier = [actions.changed(each.point) for each in checked]
        if result.status == "already_met":
            is_allowed = not point.any()
        else:
            is_allowed = question.allows(actions, point) and not any(
                axes <= actions.changed(point) for axes in earlier
            )
        if not is_allowed:
            raise Flaw(f"Plan {number} does not obey the spec and the question.")
        yield from _check_region(document.result, actions, number, plan, point)
        checked.append(
            _figures(
                document, actions, number, plan, point, predictions.part(slice(number, number + 1))
            )
        )
    return checked


def _check_region(
    result: ResultRecord, actions: ActionSet, number: int, plan: PlanRecord, point: Ints
) -> Task[None]:
    """The limits that a plan states. A region with no refutation is asked about point by point."""
    region = Region(actions, point) if result.or_more else None
    limits = {str(name): json_value(end) for name, end in region.limits.items()} if region else {}
    if plan.up_to != limits and (plan.or_more or plan.up_to):
        raise Flaw(f"Plan {number} states other limits than those of the spec.")
    if region and plan.or_more and (region.size == 1 or result.method == "enumeration"):
        if region.size > MOST_LISTED:
            raise Flaw(f"Plan {number} is said to hold at more points than can have been tried.")
        points = region.sample(region.size, np.random.default_rng(0))
        if not (yield actions.decode(np.vstack([point, points]))).passes(None).all():
            raise Flaw(f"On the real model, plan {number} does not hold.")


def _figures(
    document: Document,
    actions: ActionSet,
    number: int,
    plan: PlanRecord,
    point: Ints,
    real: Predictions,
) -> Checked:
    met = bool(real.met[0])
    if met != plan.meets_target or (not met and form_of(document.result) == "cheapest"):
        raise Flaw(f"On the real model, plan {number} {'meets' if met else 'misses'} the target.")
    miss = real.miss(0)
    cost = 0.0 if document.result.status == "already_met" else actions.cost(point)[0]
    objectives = {
        "cheapest": cost,
        "budget": miss,
        "penalty": miss * miss + (document.result.penalty or 0) * cost,
    }
    figures = {"cost": cost, "distance": float(actions.distance(point)), "miss": miss}
    figures |= {"prediction": real.prediction[0], "objective": objectives[form_of(document.result)]}
    # A model's last bits vary with the batch and the platform, and the miss inherits that.
    score, noise = actions.domain.score, dict.fromkeys(figures, 0.0)
    precision = max(score.link.precision, score.term_rounding) if actions.domain.is_read else 1e-6
    noise["miss"] = 8 * precision * abs(real.prediction[0]) * (not met)
    noise["objective"] = noise["miss"] * (2 * miss if document.result.penalty is not None else 1)
    for name, figure in figures.items():
        _same(f"Plan {number}'s {name}", getattr(plan, name), figure, noise[name])
    row = actions.decode(point)
    changes = actions.changes_at(point, row)
    knock_on = [str(feature.name) for feature, is_knock_on in changes.items() if is_knock_on]
    if plan.knock_on != knock_on or len(plan.changes) != len(changes):
        raise Flaw(f"Plan {number} names other knock-on effects than it has.")
    for f in (feature for feature in changes if feature.index in actions.formulas.live):
        old, new = (_encoded(f.column, x) for x in plan.changes.get(str(f.name), (None, None)))
        # A logarithm's last bits vary with the platform.
        if old != actions.row[f.index] or not math.isclose(new, row[f.index], rel_tol=1e-12):
            raise Flaw(f"Plan {number}'s {f.name!r} is not what its formula gives.")
    return Checked(point, cost, miss, met)


def _same(what: str, stated: float | None, real: float, noise: float = 0.0) -> None:
    if stated is None or not abs(stated - real) <= 1e-6 * max(1.0, abs(real)) + noise:
        raise Flaw(f"{what} is {real:.9g}, not {stated}.")


def _point(actions: ActionSet, plan: PlanRecord) -> Ints:
    point = actions.origin.copy()
    axes = {str(axis.feature.name): (a, axis) for a, axis in enumerate(actions.axes)}
    formulas = {str(feature.name) for feature, _ in actions.formulas.live.values()}
    for name, (old, new) in plan.changes.items():
        if name in formulas:  # checked with the plan's figures
            continue
        if name not in axes:
            raise Flaw(
                f"A plan changes {name[:80]!r}, which the spec does not let this row change."
            )
        a, axis = axes[name]
        value = _encoded(axis.feature.column, new)
        steps = (value - axis.old) / float(axis.feature.step)
        if isinstance(axis.feature, Category):
            steps = int(axis.feature.values.searchsorted(value)) - int(axis.origin)
        point[a] = round(steps) if axis.low - 0.5 < steps < axis.high + 0.5 else 0
        if (
            _encoded(axis.feature.column, old) != axis.old
            or not point[a]
            or axis.value(int(point[a])) != value
        ):
            raise Flaw(f"A plan's change to {name!r} is not one that the spec allows.")
    return point
