"""The library's front door."""

import os
from collections.abc import Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TypeVar

import pandas as pd

from cfsolve.batches import Errand, in_batches
from cfsolve.checks import check_count
from cfsolve.clock import Clock
from cfsolve.errors import CfsolveError, DataError, ModelError
from cfsolve.problem.domain import Domain
from cfsolve.problem.judge import Task, run_tasks
from cfsolve.recourse.answer import answer
from cfsolve.recourse.case import Case
from cfsolve.recourse.request import Request
from cfsolve.result import Result, WhyNot
from cfsolve.spec import Spec
from cfsolve.tables.rows import as_rows, dressed, one_row

if TYPE_CHECKING:
    import pyomo.environ as pyo

    from cfsolve.proof.writer import Certificate

T = TypeVar("T")


class Explainer:
    """Finds the cheapest change to a row that gets the target from a model.

    Parameters
    ----------
    model
        A fitted model, the path of a model file, or a function from a DataFrame to outputs.
    data
        A DataFrame or an array. It gives the scales, steps, default bounds and categories.
    spec
        The path of a YAML spec, or the same as a dict.

    An explainer can be shared by threads, and pickled if its model can.
    """

    def __init__(
        self, model: Any, data: Any, spec: str | os.PathLike[str] | Mapping[str, Any] | Spec
    ) -> None:
        self.domain = Domain.of(model, data, spec)
        self.model, self.data, self.spec = self.domain.model, self.domain.table, self.domain.spec
        self._columns, self._dtypes = list(self.data.columns), self.data.dtypes

    def __reduce__(self) -> tuple[Any, ...]:
        return Explainer, (self.model.estimator, self.data, self.spec)

    def explain(
        self,
        row: Any,
        *,
        method: str = "auto",
        time_limit: float = 60,
        plans: int = 1,
        budget: float | None = None,
        penalty: float | None = None,
        seed: int = 0,
        max_calls: int = 20_000,
    ) -> Result:
        """The cheapest plan for one row: a one-row DataFrame, a Series, a dict or an array.

        Parameters
        ----------
        method
            "search" (branch and bound) and "milp" (Pyomo and HiGHS) are exact. "lime" treats the
            model as a black box. "auto" is the search, or "lime" if the model cannot be read.
        time_limit
            Seconds for this row. When they run out, the best plan so far is `feasible`.
        plans
            How many different plans to find.
        budget
            Come as close to the target as a distance of this much allows.
        penalty
            Minimize miss² + penalty · cost.
        seed, max_calls
            For a black box: the random seed, and the most rows that the model is asked about.
        """
        request = Request(method, time_limit, plans, budget, penalty, seed, max_calls)
        case = self._case(row, request)
        return _run(case, answer(case))

    def explain_many(self, rows: Any, *, jobs: int = 1, **options: Any) -> list[Result]:
        """One result for each row, in order. `options` are those of `explain`.

        A bad row gives an `error` result, and the others are answered. `jobs` counts processes,
        this one included. The others take a few seconds to start, so they pay on long work.
        """
        return self._run_many(rows, explaining(options), jobs)

    def frontier(self, row: Any, *, points: int = 50, **options: Any) -> pd.DataFrame:
        """The best prediction at each cost, from no change up to the target or the best in reach.

        Each line is the cheapest plan for its prediction. The frontier is whole if it has fewer
        than `points` steps, and else sampled evenly. `cfsolve.plot_frontier` draws it.
        `options` are `method`, `time_limit`, `seed` and `max_calls`, as in `explain`.
        """
        from cfsolve.recourse.frontier import frontier

        check_count("points", points, 2)
        case = self._case(row, Request.plain(options))
        return _run(case, frontier(case, points))

    def why_not(self, row: Any, **options: Any) -> WhyNot:
        """For a row with no recourse: how near it can get, and what loosening would open a plan.

        `options` are those of `frontier`.
        """
        from cfsolve.recourse.why_not import why_not

        case = self._case(row, Request.plain(options))
        return _run(case, why_not(case))

    def why_not_many(self, rows: Any, **options: Any) -> list[WhyNot]:
        """`why_not` for each row, in order."""
        from cfsolve.recourse.why_not import why_not

        errand = Errand(Request.plain(options), why_not, lambda _, bad: WhyNot(bad, complete=False))
        return self._run_many(rows, errand)

    def certify(self, row: Any, **options: Any) -> "Certificate":
        """The answer of `explain`, with a proof that `cfsolve.verify` can check.

        Writing the proof may take up to `time_limit` again.
        """
        from cfsolve.recourse.certify import certify

        case = self._case(row, Request.of(options))
        return _run(case, certify(case, self._heading))

    def certify_many(self, rows: Any, *, jobs: int = 1, **options: Any) -> list["Certificate"]:
        """One certificate for each row, in order. A bad row's says so."""
        from cfsolve.proof.writer import write_certificate
        from cfsolve.recourse.certify import certify

        heading = self._heading
        task = partial(certify, heading=heading)
        errand = Errand(
            Request.of(options),
            task,
            lambda case, bad: write_certificate(heading, case.request.plans, bad),
        )
        return self._run_many(rows, errand, jobs)

    def audit(
        self, rows: Any = None, *, out: str | os.PathLike[str], by: Any = None, **options: Any
    ) -> Any:
        """Answer and certify every row (by default, of the data) into a folder, with a report.

        `by` names a column to compare groups by. `options` are `jobs`, `scheduler`, `progress`
        and those of `explain`. Running it again resumes an audit that was cut short.
        """
        from cfsolve.audit.run import run_audit

        return run_audit(self, rows, by=by, out=out, **options)

    def to_pyomo(self, row: Any, *, budget: float | None = None) -> "pyo.ConcreteModel":
        """The row's mixed-integer program, to read, extend or give to another solver."""
        from cfsolve.recourse.export import to_pyomo

        case = self._case(row, Request("search", time_limit=10, budget=budget))
        return _run(case, to_pyomo(case))

    def limits(self, row: Any = None) -> pd.DataFrame:
        """Each feature's scale, step and bounds: in general, or as they apply to one row."""
        from cfsolve.problem.overview import limits_in_force

        return limits_in_force(self.domain, None if row is None else self._case(row, Request()).row)

    def domain_for(self, method: str) -> Domain:
        """The model, data and spec as a method sees them."""
        if method in ("search", "milp") and not self.domain.is_read:
            raise ModelError(
                f"This needs a model that can be read exactly. {self.domain.unread} "
                "The methods 'auto' and 'lime' find plans for any model."
            )
        return self._blind if method == "lime" else self.domain

    @cached_property
    def _blind(self) -> Domain:
        return self.domain.blind()

    @cached_property
    def _heading(self) -> dict[str, Any]:
        from cfsolve.proof.writer import heading_of

        return heading_of(self.domain)

    def cases(self, table: pd.DataFrame, request: Request) -> tuple[list[Case], dict[int, str]]:
        """A Case for each row, and by position what is wrong with each bad one."""
        domain = self.domain_for(request.method)
        rows, faults = domain.schema.encode(table)
        dress = partial(dressed, domain.schema, self._dtypes, table.copy(deep=False))
        cases = [
            Case(
                domain,
                request,
                row,
                label,
                partial(dress, i),
                Clock(request.time_limit),
                len(rows),
            )
            for i, (row, label) in enumerate(zip(rows, table.index.tolist(), strict=True))
        ]
        return cases, faults

    def _case(self, row: Any, request: Request) -> Case:
        (case,), faults = self.cases(one_row(row, self._columns, self.domain.schema), request)
        if faults:
            raise DataError(faults[0])
        return case

    def _run_many(self, rows: Any, errand: Errand[T], jobs: int = 1) -> list[T]:
        table = as_rows(rows, self._columns, self.domain.schema)
        batches = in_batches(self, errand, [table], jobs, paced=jobs != 1)
        return [each for _, answers in batches for each in answers]


def explaining(options: Mapping[str, Any]) -> Errand[Result]:
    return Errand(Request.of(options), answer, lambda _, result: result)


def _run(case: Case, task: Task[T]) -> T:
    (outcome,) = run_tasks(case.domain, [(task, case.clock)])
    if isinstance(outcome, CfsolveError):
        raise outcome
    return outcome
