"""Many rows: cut into batches that share calls to the model, and passed to other processes."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Generic, TypeVar, cast

import pandas as pd

from cfsolve.checks import check_count
from cfsolve.errors import CfsolveError
from cfsolve.problem.domain import Domain
from cfsolve.problem.judge import Task, run_tasks
from cfsolve.recourse.case import Case
from cfsolve.recourse.request import Request
from cfsolve.result import Result, Status

if TYPE_CHECKING:
    from cfsolve.explainer import Explainer

T = TypeVar("T")

BATCH_ROWS = 256
BATCH_CELLS = 1_000_000  # over all of a batch's rows, which bounds their memory
BATCH_SECONDS = 0.5  # what a paced batch should take; work that is done sooner starts no process


@dataclass(frozen=True)
class Errand(Generic[T]):
    """What to do for each row. `failed` turns a bad row's `error` result into its answer."""

    request: Request
    task: Callable[[Case], Task[T]]
    failed: Callable[[Case, Result], T]

    def run(self, table: pd.DataFrame, explainer: "Explainer") -> list[T]:
        cases, faults = explainer.cases(table, self.request)
        sound = {
            i: (self.task(case), case.clock) for i, case in enumerate(cases) if i not in faults
        }
        done = dict(zip(sound, run_tasks(cases[0].domain, list(sound.values())), strict=True))
        for i, answer in done.items():
            if isinstance(answer, CfsolveError):
                faults[i] = str(answer)
        for i, fault in faults.items():
            done[i] = self.failed(cases[i], cases[i].result(Status.ERROR, message=fault))
        return [cast(T, done[i]) for i in range(len(cases))]


def in_batches(
    explainer: "Explainer",
    errand: Errand[T],
    tables: Iterable[pd.DataFrame],
    jobs: int,
    paced: bool,
) -> Iterator[tuple[pd.DataFrame, list[T]]]:
    """Each batch with its answers, in order.

    If `paced`, batches are kept short in time, so that progress shows and hard rows spread.
    """
    check_count("jobs", jobs)
    most = _most_rows(explainer.domain_for(errand.request.method))
    size, done, started = 1 if paced else most, 0, time.perf_counter()

    def cut() -> Iterator[pd.DataFrame]:
        for table in tables:
            while len(table):
                batch, table = table.iloc[:size], table.iloc[size:]
                yield batch

    def answered() -> Iterator[tuple[pd.DataFrame, list[T]]]:
        batches = cut()
        for batch in batches:
            yield batch, errand.run(batch, explainer)
            if jobs > 1 and time.perf_counter() - started > BATCH_SECONDS:
                yield from _shared_out(explainer, errand, batches, jobs)

    for batch, answers in answered():
        yield batch, answers
        done += len(batch)
        if paced:
            pace = done / jobs / (time.perf_counter() - started)
            size = max(1, min(most, 8 * size, int(pace * BATCH_SECONDS)))


def _shared_out(
    explainer: "Explainer", errand: Errand[T], batches: Iterator[pd.DataFrame], jobs: int
) -> Iterator[tuple[pd.DataFrame, list[T]]]:
    from cfsolve.workers import local_workers

    tasks = (((number, batch), partial(errand.run, batch)) for number, batch in enumerate(batches))
    early, due = {}, 0
    with local_workers(explainer, jobs) as workers:
        for (number, batch), answers in workers.run(tasks):
            early[number] = batch, answers
            while due in early:
                yield early.pop(due)
                due += 1


def _most_rows(domain: Domain) -> int:
    if not domain.is_read:  # each row fills its own calls
        return 1
    cells = sum(len(domain.cuts[j]) for j in domain.movable)
    cells += len(domain.data) // 10 if domain.spec.plausibility else 0
    return max(1, min(BATCH_ROWS, BATCH_CELLS // (cells + 1)))
