"""Many rows: cut into batches, in each of which the rows share their calls to the model."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import tee
from typing import cast

import pandas as pd

from cfsolve.errors import CfsolveError, DataError, MisreadError
from cfsolve.problem.domain import Domain
from cfsolve.problem.fallback import unread_rows
from cfsolve.problem.judge import Task, looks_rejected, run_tasks
from cfsolve.problem.new_labels import RowGroup, encode_in_groups
from cfsolve.recourse.case import Case
from cfsolve.recourse.request import Request
from cfsolve.result import Result, Status
from cfsolve.tables.given import GivenRow, keep_long_integers, keep_other_columns
from cfsolve.workers import local_workers

type Query[T] = Callable[[Case], Task[T]]  # `answer`, `certify`, `why_not` and their like

BATCH_ROWS = 256
BATCH_CELLS = 1_000_000  # over all of a batch's rows, which bounds their memory


def answer_batch[T](
    query: Query[T], request: Request, table: pd.DataFrame, domain: Domain, *, strict: bool = False
) -> tuple[list[T | Result], list[GivenRow]]:
    """Each row's answer, or its `error` result; and the rows that its plans are applied to.

    If `strict`, a bad row raises its error.
    """
    domain = domain.for_method(request.method).keeping(request.keep)
    groups, faults = encode_in_groups(domain, table)
    if len(groups) == 1:
        return _answer_group(query, request, table, groups[0], faults, strict)
    done: dict[int, tuple[T | Result, GivenRow]] = {}
    for group in groups:
        own = {k: faults[i] for k, i in enumerate(group.places) if i in faults}
        found = _answer_group(query, request, table.iloc[group.places], group, own, strict)
        done |= zip(group.places, zip(*found, strict=True), strict=True)
    return [done[i][0] for i in range(len(table))], [done[i][1] for i in range(len(table))]


def _answer_group[T](
    query: Query[T],
    request: Request,
    table: pd.DataFrame,
    group: RowGroup,
    faults: dict[int, str],
    strict: bool,
) -> tuple[list[T | Result], list[GivenRow]]:
    domain, _, rows = group
    cases = [
        Case(domain, request, row, GivenRow(domain.schema.public, label), is_rejected)
        for row, label, is_rejected in zip(
            rows, table.index.tolist(), looks_rejected(domain, rows), strict=True
        )
    ]
    keep_long_integers([case.given for case in cases], table, rows)
    answers: dict[int, T | Result | CfsolveError] = {}
    answers |= {i: MisreadError(reason) for i, reason in unread_rows(domain, rows).items()}
    answers |= {i: DataError(fault) for i, fault in faults.items()}
    sound = {i: (query(case), case.clock) for i, case in enumerate(cases) if i not in answers}
    answers |= zip(sound, run_tasks(domain, list(sound.values())), strict=True)
    for i, answer in answers.items():
        if isinstance(answer, MisreadError):  # the model itself can still be asked
            blind, unproved = domain.blind(str(answer)), replace(request, method="lime")
            case = Case(blind, unproved, cases[i].row, cases[i].given)
            case.clock.restart(cases[i].clock.left)
            (answers[i],) = (answer,) = run_tasks(blind, [(query(case), case.clock)])
        if isinstance(answer, CfsolveError):
            if strict:
                raise answer
            answers[i] = cases[i].result(Status.ERROR, message=str(answer))
    return [cast(T | Result, answers[i]) for i in range(len(cases))], [c.given for c in cases]


def answer_tables[T](
    query: Query[T],
    request: Request,
    tables: Iterable[pd.DataFrame],
    domain: Domain,
    jobs: int = 1,
    *,
    gradual: bool = False,
) -> Iterator[tuple[pd.DataFrame, list[T | Result]]]:
    """Each batch with its answers, in order."""
    # A worker has only the columns that it needs, and could not tell another from a slip.
    request = replace(request, keep=domain.keeping(request.keep).kept, jobs=jobs)
    kept, sent = tee(_batches(tables, domain.for_method(request.method), gradual or jobs > 1))
    if jobs > 1:
        sent = map(domain.schema.needed, sent)
    with local_workers(domain, jobs) as workers:
        done = workers.map(partial(answer_batch, query, request, batch) for batch in sent)
        for (answers, given), batch in zip(done, kept, strict=True):
            keep_other_columns(given, batch, domain.layout)
            yield batch, answers


def most_rows(domain: Domain) -> int:
    if not domain.is_read:  # each row fills its own calls
        return 1
    cells = sum(len(domain.cuts[j]) for j in domain.movable)
    cells += len(domain.data) // 10 if domain.spec.plausibility else 0
    return max(1, min(BATCH_ROWS, BATCH_CELLS // (cells + 1)))


def _batches(
    tables: Iterable[pd.DataFrame], domain: Domain, gradual: bool
) -> Iterator[pd.DataFrame]:
    """If `gradual`, batches start small, so that progress shows and hard rows spread.

    A linear model's last bits depend on the batch. So sizes never depend on the clock, and for
    such a model, whose rows are all easy, not on `gradual` either.
    """
    most = most_rows(domain)
    first = 1 if gradual and len(domain.score.trees.roots) else most
    done = 0
    for table in tables:
        begin = 0
        while begin < len(table):
            batch = table.iloc[begin : begin + min(most, first + 2 * math.isqrt(done))]
            begin, done = begin + len(batch), done + len(batch)
            yield batch
