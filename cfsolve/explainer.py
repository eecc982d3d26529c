"""The library's front door."""

from __future__ import annotations  # or `inspect.signature` would look up the lazy imports

import os
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Unpack, cast

import pandas as pd

from cfsolve.checks import check_count
from cfsolve.errors import DataError
from cfsolve.problem.domain import Domain
from cfsolve.problem.new_labels import encode_in_groups
from cfsolve.problem.rates import refuse_frozen_drivers
from cfsolve.problem.tied import refuse_tied
from cfsolve.reasons.answers import Reasons, ReasonsBatch
from cfsolve.reasons.reasoner import Reasoner
from cfsolve.reasons.sampled import Sampling
from cfsolve.recourse.answer import answer
from cfsolve.recourse.batches import Query, answer_batch, answer_tables
from cfsolve.recourse.request import (
    EngineOptions,
    Method,
    Options,
    PlainOptions,
    Request,
    WhyNotOptions,
)
from cfsolve.result import Result, WhyNot
from cfsolve.spec import Spec
from cfsolve.tables.given import keep_other_columns
from cfsolve.tables.rows import as_rows, one_row

if TYPE_CHECKING:
    import pyomo.environ as pyo

    from cfsolve.audit.finished import Audit
    from cfsolve.notice.answers import Notice, NoticeBatch
    from cfsolve.proof.writer import Certificate


class Explainer:
    """Finds the cheapest change to a row that gets the target from a model.

    An explainer can be shared by threads, and pickled if its model can.

    Parameters
    ----------
    model
        A fitted model, the path of a model file, or a function from a DataFrame to outputs.
    data
        A pandas, polars or Arrow table, an array or a sparse matrix. It gives the scales, steps,
        default bounds and categories.
    spec
        The path of a YAML spec, or the same as a dict.
    """

    def __init__(
        self, model: Any, data: Any, spec: str | os.PathLike[str] | Mapping[str, Any] | Spec
    ) -> None:
        self.domain = Domain.of(model, data, spec)
        self.domain.model.refuse_if_in_doubt()
        refuse_frozen_drivers(self.domain)
        refuse_tied(self.domain)
        self.model, self.data, self.spec = self.domain.model, self.domain.table, self.domain.spec
        self._columns = list(self.data.columns)
        self.domain.names = self.domain.bind_labels(strict=True)
        self.reasoner = Reasoner(self.domain)

    def __reduce__(self) -> tuple[Any, ...]:
        return Explainer, (self.model.estimator, self.data, self.spec)

    def explain(
        self,
        row: Any,
        *,
        method: Method = "auto",
        time_limit: float = 60,
        plans: int = 1,
        budget: float | None = None,
        penalty: float | None = None,
        or_more: bool = False,
        keep: Iterable[Hashable] | str = (),
        seed: int = 0,
        max_calls: int = 20_000,
        jobs: int = 1,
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
        or_more
            Find the cheapest plan that still meets the target if its changes go further.
        keep
            Features that stay, though the spec lets them change.
        seed, max_calls
            For a black box: the random seed, and the most rows that the model is asked about.
        jobs
            How many cores a long search may use. The answer is the same with any number.
        """
        request = Request(
            method, time_limit, plans, budget, penalty, seed, max_calls, or_more, keep, jobs
        )
        return self._one(answer, request, row)

    def explain_many(self, rows: Any, *, jobs: int = 1, **options: Unpack[Options]) -> list[Result]:
        """One result for each row, in order. `options` are those of `explain`.

        A bad row gives an `error` result, and the others are answered. `jobs` counts processes,
        this one included. The others take a few seconds to start, so they pay on long work.
        """
        return self._many(answer, Request.of(options), rows, jobs)

    def frontier(
        self, row: Any, *, points: int = 50, **options: Unpack[PlainOptions]
    ) -> pd.DataFrame:
        """The best prediction at each cost, from no change up to the target or the best in reach.

        Each line is the cheapest plan for its prediction. The frontier is whole if it has fewer
        than `points` steps, and else sampled evenly. `cfsolve.plot_frontier` draws it.
        `options` are `method`, `time_limit`, `keep`, `seed` and `max_calls`, as in `explain`.
        """
        from cfsolve.recourse.frontier import frontier

        query = partial(frontier, points=check_count("points", points, 2))
        return self._one(query, Request.plain(options), row)

    def why_not(self, row: Any, **options: Unpack[WhyNotOptions]) -> WhyNot:
        """For a row with no recourse: how near it can get, and what loosening would open a plan.

        `options` are those of `frontier`, and `or_more`.
        """
        from cfsolve.recourse.why_not import why_not

        return self._one(why_not, Request.of(options, WhyNotOptions), row)

    def why_not_many(self, rows: Any, **options: Unpack[WhyNotOptions]) -> list[WhyNot]:
        """`why_not` for each row, in order."""
        from cfsolve.recourse.why_not import as_why_not, why_not

        return [*map(as_why_not, self._many(why_not, Request.of(options, WhyNotOptions), rows))]

    def reasons(
        self,
        row: Any,
        *,
        top: int = 4,
        reference: Literal["cutoff", "all"] | pd.DataFrame = "cutoff",
        seed: int = 0,
        max_calls: int = 20_000,
    ) -> Reasons:
        """What counts against one row: each factor's Shapley value, and the principal reasons.

        Parameters
        ----------
        top
            The most principal reasons to give.
        reference
            The rows to compare with: the data's accepted rows nearest to the target's edge, all
            of the data, or a table.
        seed, max_calls
            Where contributions must be sampled: the random seed, and the most rows that the model
            is asked about for this row.
        """
        table = one_row(row, self._columns, self.model.schema)
        return self.reasoner.against(reference).one(table, top, Sampling(seed, max_calls))

    def reasons_many(
        self,
        rows: Any,
        *,
        top: int = 4,
        reference: Literal["cutoff", "all"] | pd.DataFrame = "cutoff",
        seed: int = 0,
        max_calls: int = 20_000,
        jobs: int = 1,
    ) -> ReasonsBatch:
        """`reasons` for each row, in order: a list that saves as a table. A bad row fails alone."""
        table, sampling = as_rows(rows, self._columns, self.model.schema), Sampling(seed, max_calls)
        batches = self.reasoner.against(reference).many([table], top, sampling, jobs)
        return ReasonsBatch(each for batch in batches for each in batch)

    def notice(
        self,
        row: Any,
        *,
        top: int = 4,
        reference: Literal["cutoff", "all"] | pd.DataFrame = "cutoff",
        plans: int = 3,
        template: str | os.PathLike[str] | None = None,
        **options: Unpack[PlainOptions],
    ) -> Notice:
        """What a declined applicant is told: the principal reasons, and plans that hold.

        A row that meets the target gets no notice, and raises a UsageError.

        Parameters
        ----------
        top, reference
            As in `reasons`.
        plans
            The most plans to give, up to 3.
        template
            The path of the lender's own Jinja template, which replaces ours.
        options
            `keep`, `method`, `time_limit`, `seed` and `max_calls`, as in `explain`.
        """
        from cfsolve.notice.composing import Composer

        table = one_row(row, self._columns, self.domain.schema)
        return Composer(self.reasoner, top, reference, plans, template, options).one(table)

    def notice_many(
        self,
        rows: Any,
        *,
        top: int = 4,
        reference: Literal["cutoff", "all"] | pd.DataFrame = "cutoff",
        plans: int = 3,
        template: str | os.PathLike[str] | None = None,
        jobs: int = 1,
        **options: Unpack[PlainOptions],
    ) -> NoticeBatch:
        """`notice` for each row, in order. An accepted row, or a bad one, has a `NoNotice`."""
        from cfsolve.notice.answers import NoticeBatch
        from cfsolve.notice.composing import Composer

        table = as_rows(rows, self._columns, self.domain.schema)
        composer = Composer(self.reasoner, top, reference, plans, template, options)
        return NoticeBatch(composer.many([table], jobs))

    def certify(self, row: Any, *, jobs: int = 1, **options: Unpack[Options]) -> Certificate:
        """The answer of `explain`, with a proof that `cfsolve.verify` can check.

        The answer gets up to 70% of `time_limit`, and the proof the rest.
        """
        from cfsolve.recourse.certify import certifying

        return self._one(certifying(self.domain), replace(Request.of(options), jobs=jobs), row)

    def certify_many(
        self, rows: Any, *, jobs: int = 1, **options: Unpack[Options]
    ) -> list[Certificate]:
        """One certificate for each row, in order. A bad row's says so."""
        from cfsolve.recourse.certify import as_certificate, certifying

        request = Request.of(options)
        answers = self._many(certifying(self.domain), request, rows, jobs)
        return [as_certificate(each, self.domain, request) for each in answers]

    def audit(
        self,
        rows: Any = None,
        *,
        out: str | os.PathLike[str],
        by: Hashable | Sequence[Hashable] | None = None,
        against: Hashable | Sequence[Hashable] | None = None,
        title: str | None = None,
        model_name: str | None = None,
        jobs: int = 1,
        scheduler: Any = None,
        progress: Callable[[int, int], object] | None = None,
        **options: Unpack[Options],
    ) -> Audit:
        """Answer and certify every row into the folder `out`, with a report.

        Running it again resumes an audit that was cut short.

        Parameters
        ----------
        rows
            What `explain_many` takes, an iterable of DataFrames, or a table file. None is the data.
        by
            The column whose groups are compared, or a list of columns, whose combinations are the
            groups. They need not be model inputs.
        against
            The reference group: its value, or one for each column. By default, the largest.
        title, model_name
            For the head of the report. By default, the model is named by its class.
        jobs, scheduler
            How many processes work, this one included; or a Dask scheduler's address or client.
        progress
            Called with the rows done and the rows in all.
        options
            Those of `explain`.
        """
        from cfsolve.audit.run import run_audit

        request = Request.of(options)
        shown: dict[str, Any] = {"against": against, "title": title, "model_name": model_name}
        return run_audit(self.domain, request, rows, out, by, jobs, scheduler, progress, **shown)

    def recheck(
        self,
        results: Iterable[Result | Certificate] | Result | Audit | str | os.PathLike[str],
        **options: Unpack[EngineOptions],
    ) -> pd.DataFrame:
        """Try issued plans, or those in an audit's folder, on this explainer's model and spec.

        The table has one line for each best plan, indexed as its row: its `prediction`, whether
        that `meets_target` (with no margin), and whether it is shown to hold (`or_more`).
        `options` are `method`, `time_limit`, `seed` and `max_calls`, as in `explain`.
        """
        from cfsolve.audit.issued import issued_plans
        from cfsolve.recourse.recheck import recheck

        return recheck(self.domain, Request.of(options, EngineOptions), issued_plans(results))

    def to_pyomo(
        self, row: Any, *, budget: float | None = None, keep: Iterable[Hashable] | str = ()
    ) -> pyo.ConcreteModel:
        """The row's mixed-integer program, to read, extend or give to another solver."""
        from cfsolve.recourse.export import to_program

        request = Request("search", time_limit=10, budget=budget, keep=keep)
        return self._one(to_program, request, row).model

    def limits(self, row: Any = None, *, keep: Iterable[Hashable] | str = ()) -> pd.DataFrame:
        """Each feature's scale, step and bounds: in general, or as they apply to one row."""
        from cfsolve.problem.overview import limits_in_force

        domain = self.domain.keeping(Request(keep=keep).keep)
        if row is None:
            return limits_in_force(domain, None)
        table = one_row(row, self._columns, self.domain.schema)
        ((domain, _, (encoded,)),), faults = encode_in_groups(domain, table)
        if faults:
            raise DataError(faults[0])
        return limits_in_force(domain, encoded)

    def _one[T](self, query: Query[T], request: Request, row: Any) -> T:
        table = one_row(row, self._columns, self.domain.schema)
        (found,), given = answer_batch(query, request, table, self.domain, strict=True)
        keep_other_columns(given, table, self.domain.layout)
        return cast(T, found)

    def _many[T](
        self, query: Query[T], request: Request, rows: Any, jobs: int = 1
    ) -> list[T | Result]:
        table = as_rows(rows, self._columns, self.domain.schema)
        batches = answer_tables(query, request, [table], self.domain, jobs)
        return [each for _, answers in batches for each in answers]
