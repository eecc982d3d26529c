"""The solver for a model that was read exactly."""

from cfsolve.problem.formulate import Question
from cfsolve.problem.judge import Task
from cfsolve.recourse.budget import within_budget
from cfsolve.recourse.cheapest import cheapest
from cfsolve.recourse.engines import Engines
from cfsolve.recourse.job import Found, Job
from cfsolve.recourse.penalty import with_penalty
from cfsolve.recourse.request import Request


class Exact:
    """Picks the loop that the request's form needs. BlackBox is its counterpart."""

    def __init__(self, job: Job, request: Request, engines: Engines) -> None:
        self.job, self.request, self._engines = job, request, engines

    @property
    def method(self) -> str:
        return self._engines.method

    def best(self, question: Question) -> Task[Found]:
        if self.request.penalty is not None:
            return with_penalty(self.job, question, self.request.penalty)
        return (cheapest if self.request.budget is None else within_budget)(self.job, question)

    def remark(self, founds: list[Found]) -> str:
        if all(found.complete for found in founds):
            return ""
        seconds = self.request.time_limit
        return f"The search stopped short of a proof. Its time limit was {seconds:g} s."
