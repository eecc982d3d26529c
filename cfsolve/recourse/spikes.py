"""Tell the reader of a plain answer that its plan fails if it is overshot."""

from dataclasses import replace

from cfsolve.display.wording import overshoot_note
from cfsolve.problem.judge import Task
from cfsolve.recourse.answer import answer_with_points
from cfsolve.recourse.case import Case
from cfsolve.recourse.holding import check_holding
from cfsolve.result import Result

SECONDS = 2.0


def answer_and_warn(case: Case) -> Task[Result]:
    result, chosen = yield from answer_with_points(case)
    request, calls = case.request, case.request.max_calls - result.model_rows
    if (
        request.or_more
        or not chosen
        or not chosen[0].met
        or (calls < 2 and not case.domain.is_read)
    ):
        return result
    quick = case.under(case.domain, method="search", max_calls=max(calls, 1))
    quick.judged[chosen[0].point.tobytes()] = chosen[0]
    with case.clock.overtime(SECONDS):
        failure = (yield from check_holding(quick, chosen[0].point)).failure
    if failure is None:
        return result
    note = overshoot_note(result.to_dict(), quick.plan(failure).to_dict(), result.names)
    return replace(result, message=f"{result.message}\n{note}".strip())
