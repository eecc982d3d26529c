"""From rows' plans and reasons to their notices."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from cfsolve.checks import check_count
from cfsolve.display import printable
from cfsolve.errors import UsageError
from cfsolve.notice.answers import NoNotice, Notice
from cfsolve.notice.pages import OwnTemplate, TemplatePath
from cfsolve.notice.steps import steps_of
from cfsolve.problem.judge import Task
from cfsolve.reasons.answers import Reasons
from cfsolve.reasons.reasoner import Reasoner
from cfsolve.reasons.sampled import Sampling
from cfsolve.recourse.answer import answer
from cfsolve.recourse.batches import answer_batch, answer_tables
from cfsolve.recourse.case import Case
from cfsolve.recourse.request import Request
from cfsolve.result import Result, Status, json_value

MOST_PLANS = 3


class Composer:
    """Writes notices under one set of options, which `Explainer.notice` describes."""

    def __init__(
        self,
        reasoner: Reasoner,
        top: int,
        reference: Any,
        plans: int,
        template: TemplatePath | None,
        options: Mapping[str, Any],
    ) -> None:
        if check_count("plans", plans) > MOST_PLANS:
            raise UsageError(f"A notice has at most {MOST_PLANS} plans. Give 1, 2 or 3 as `plans`.")
        self._top, self._domain = check_count("top", top), reasoner.domain
        self._request = replace(Request.plain(options), plans=plans, or_more=True)
        self._sampling = Sampling(self._request.seed, self._request.max_calls)
        self._template = None if template is None else OwnTemplate.read(template)
        self._comparer = reasoner.against(reference)

    def one(self, table: pd.DataFrame) -> Notice:
        (result,), _ = answer_batch(_advice, self._request, table, self._domain, strict=True)
        if result.status == Status.ALREADY_MET:
            raise UsageError(
                f"Row {printable(result.index)} meets the target ({result.target}), so it gets no "
                "notice. Give a declined row."
            )
        reasons = self._comparer.one(table, self._top, self._sampling)
        if isinstance(made := self._compose(result, reasons, _records(table)[0]), NoNotice):
            raise UsageError(made.message)
        return made

    def many(self, tables: Iterable[pd.DataFrame], jobs: int) -> Iterator[Notice | NoNotice]:
        """In order. A bad row fails alone."""
        batches = answer_tables(_advice, self._request, tables, self._domain, jobs, gradual=True)
        for table, results in batches:
            without = {Status.ALREADY_MET: "accepted", Status.ERROR: "error"}
            declined = table.iloc[[i for i, x in enumerate(results) if x.status not in without]]
            found = self._comparer.many([declined], self._top, self._sampling)
            rest = zip([x for batch in found for x in batch], _records(declined), strict=True)
            for result in results:
                if result.status in without:
                    message = result.message * (result.status == Status.ERROR)
                    yield NoNotice(result.index, without[result.status], message)
                else:
                    yield self._compose(result, *next(rest))

    def _compose(self, result: Result, reasons: Reasons, row: dict[str, Any]) -> Notice | NoNotice:
        if reasons.method == "error":
            return NoNotice(result.index, "error", reasons.message)
        if not reasons.principal:
            message = (
                "Beside this reference no reason counts against the row, so a notice would have "
                "none. Use a reference of accepted rows, such as 'cutoff'."
            )
            return NoNotice(result.index, "error", message)
        held = [plan for plan in result.plans if plan.or_more and plan.meets_target]
        is_shown = result.status == Status.INFEASIBLE
        on_steps = result.method == "enumeration"  # a black box is tried on the spec's steps only
        return Notice(
            index=result.index,
            outcome="plans" if held else "none" if is_shown else "undecided",
            reasons=[
                {
                    "code": printable(each.code),
                    "text": printable(each.text),
                    "features": [str(name) for name in each.features],
                }
                for each in reasons.principal
            ],
            plans=[{"steps": steps_of(plan, self._domain, on_steps)} for plan in held],
            row=row,
            template=self._template,
            message=f"{reasons.message} {self._domain.model.note}".strip(),
        )


def _advice(case: Case) -> Task[Result]:
    """An applicant reads "or more" as any amount, whatever steps the spec takes."""
    case.between_steps = True
    return answer(case)


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Each row's cells as text, numbers and None, so that a template can reach no other object."""

    def plain(cell: Any) -> Any:
        value = None if pd.isna(cell) is True else json_value(cell)
        return printable(value) if isinstance(value, str | list) else value

    return [
        dict(zip(map(str, table.columns), map(plain, cells), strict=True))
        for cells in table.itertuples(index=False, name=None)
    ]
