"""The solver for a model that was read exactly."""

from dataclasses import replace

from cfsolve.problem.actions import ActionSet
from cfsolve.problem.formulate import Question
from cfsolve.problem.judge import Task
from cfsolve.recourse.budget import within_budget
from cfsolve.recourse.cheapest import cheapest
from cfsolve.recourse.engines import Engines, by_search
from cfsolve.recourse.job import Found, Job
from cfsolve.recourse.penalty import with_penalty
from cfsolve.recourse.request import Request

RESCUE_SECONDS = 0.5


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
        if self.request.budget is not None:
            return within_budget(self.job, question)
        return self._cheapest(question)

    def _cheapest(self, question: Question) -> Task[Found]:
        """If time runs out with no plan at all, the black-box route gets a moment to find one."""
        found = yield from cheapest(self.job, question)
        if found.best is not None or found.complete or question.avoid:
            return found
        from cfsolve.recourse.blackbox import BlackBox

        actions, clock = self.job.actions, self.job.clock
        clock.restart(min(RESCUE_SECONDS, self.request.time_limit / 5))
        job = Job(ActionSet(actions.domain.blind(), actions.row), by_search, clock)
        rescue = BlackBox(job, replace(self.request, method="lime", plans=1))
        return found._replace(best=(yield from rescue.best(question)).best)

    def remark(self, founds: list[Found]) -> str:
        if all(found.complete for found in founds):
            return ""
        return (
            f"The search stopped short of a proof: the time limit of {self.request.time_limit:g} s "
            "was too short, or the grid is finer than the model's own rounding."
        )
