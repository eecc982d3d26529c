"""Whether plans that were issued still work, and hold, on another model."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import batched
from typing import Any, NamedTuple

import pandas as pd

from cfsolve.arrays import Floats
from cfsolve.errors import DataError
from cfsolve.problem.domain import Domain
from cfsolve.problem.judge import Task
from cfsolve.problem.regridding import with_plan
from cfsolve.recourse.batches import answer_batch, most_rows
from cfsolve.recourse.case import Case
from cfsolve.recourse.holding import check_holding
from cfsolve.recourse.request import Request
from cfsolve.result import Result, json_value
from cfsolve.tables.column import Column


@dataclass(frozen=True)
class Issued:
    """A row's best plan. Columns go by their names as text, as a certificate has them."""

    label: Hashable
    status: str | None = None
    row: Mapping[str, Any] = field(default_factory=dict)  # with or without its changes made
    changes: Mapping[str, tuple[Any, Any]] = field(default_factory=dict)
    keep: tuple[str, ...] = ()
    fault: str = ""  # why it could not be read


class Rechecked(NamedTuple):
    prediction: float = math.nan
    meets_target: bool = False  # the target alone: the margin was there to be used up
    or_more: bool = False
    message: str = ""


def recheck(domain: Domain, request: Request, plans: Iterable[Issued]) -> pd.DataFrame:
    labels, lines = list[Hashable](), list[tuple[Any, ...]]()
    size = most_rows(domain.for_method(request.method))
    for batch in batched(plans, size, strict=False):
        labels += [plan.label for plan in batch]
        found = _recheck_batch(domain, request, batch)
        lines += [(plan.status, *found[i]) for i, plan in enumerate(batch)]
    table = pd.DataFrame(lines, index=pd.Index(labels), columns=["status", *Rechecked._fields])
    return table.astype({"prediction": float, "meets_target": bool, "or_more": bool})


def _recheck_batch(
    domain: Domain, request: Request, plans: Sequence[Issued]
) -> dict[int, Rechecked]:
    lines, usable = dict[int, Rechecked](), dict[int, Issued]()
    for i, plan in enumerate(plans):
        lacking = [name for name in domain.schema.names if str(name) not in plan.row]
        if fault := plan.fault or (lacking and f"Its row has no {lacking[0]!r}."):
            lines[i] = Rechecked(message=f"It cannot be applied. {fault}")
        else:
            usable[i] = plan
    working: dict[int, tuple[Issued, Floats]] = {}
    for i, found in _answers(_judged, request, domain, usable, made=True).items():
        if isinstance(found, Result):
            lines[i] = Rechecked(message=f"It cannot be applied. {found.message}")
            continue
        lines[i], new = found
        if lines[i].meets_target and not lines[i].message:
            working[i] = plans[i], new
    usable = {i: plans[i] for i in working}
    for i, found in _answers(partial(_held, working), request, domain, usable, made=False).items():
        holds, message = (False, found.message) if isinstance(found, Result) else found
        lines[i] = lines[i]._replace(or_more=holds, message=message)
    return lines


def _answers(
    query: Any, request: Request, domain: Domain, plans: dict[int, Issued], *, made: bool
) -> dict[int, Any]:
    """A query's answer for each plan's row, after its changes are `made` or before."""
    if not plans:
        return {}
    rows = [{**p.row, **{n: pair[made] for n, pair in p.changes.items()}} for p in plans.values()]
    cells = {
        column.name: _as_labels(column, [row[str(column.name)] for row in rows])
        for column in domain.schema.columns
    }
    table = pd.DataFrame(cells).set_axis(list(plans))
    return dict(zip(plans, answer_batch(query, request, table, domain)[0], strict=True))


def _as_labels(column: Column, cells: list[Any]) -> pd.Series:
    """A certificate holds a label that JSON lacks, such as a date, as text."""
    labels = {text: x for x in column.levels or () if isinstance(text := json_value(x), str)}
    values = [labels.get(cell, cell) if isinstance(cell, str) else cell for cell in cells]
    return pd.Series(values, dtype=None if column.levels is None else object)


def _judged(case: Case) -> Task[tuple[Rechecked, Floats]]:
    real = yield case.row[None]
    message = "It does not clear the margin." if real.accepted[0] and not real.met[0] else ""
    return Rechecked(real.value(0), bool(real.accepted[0]), False, message), case.row


def _held(plans: dict[Any, tuple[Issued, Floats]], case: Case) -> Task[tuple[bool, str]]:
    (plan, new), names = plans[case.given.label], [*map(str, case.domain.schema.names)]
    changed = [j for j, name in enumerate(names) if name in plan.changes]
    try:
        domain = case.domain.keeping(name for name in plan.keep if name in names)
        domain, point = with_plan(domain, case.row, new, changed)
    except DataError as error:
        return False, str(error)
    case = case.under(domain)
    holds, failure = yield from check_holding(case, point)
    if failure is not None:
        changes = case.plan(failure).changes.items()
        return False, f"It fails at {', '.join(f'{n} = {value}' for n, (_, value) in changes)}."
    if holds:
        return True, ""
    how = "was found in the time given" if domain.is_read else "was among the sampled ones"
    return False, f"No failing value {how}, but it is not shown to hold."
