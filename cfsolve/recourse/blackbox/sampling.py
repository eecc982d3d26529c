"""Plans that hold, as far as a sample of each one's region can tell."""

from dataclasses import dataclass, field, replace

import numpy as np

from cfsolve.arrays import Ints
from cfsolve.problem.formulate import Question
from cfsolve.problem.judge import Task
from cfsolve.problem.region import MOST_LISTED, SAMPLES, Region, in_region
from cfsolve.recourse.blackbox.aim import Aim
from cfsolve.recourse.blackbox.solver import BlackBox
from cfsolve.recourse.case import Case, Found

FIRST_SAMPLES = 24  # most plans that fail do so on these


@dataclass
class _Tests:
    """What sampling has shown of the ledger's points."""

    random: np.random.Generator
    samples: int
    may_list: bool  # whether a small region is asked about in full
    passed: dict[int, bool] = field(default_factory=dict)  # and whether that was all its region
    dropped: int = 0
    is_exact: bool = True  # whether each was dropped for a point that the model rejects


@dataclass(frozen=True, eq=False)
class _SampledAim(Aim):
    tests: _Tests

    def confirmed(self) -> Task[int | None]:
        """The best point, once those with a failure in their regions are struck off the ledger."""
        while (leader := (yield from super().confirmed())) is not None and self.is_plan(leader):
            if (yield from self._stands(leader)):
                break
            self.ledger.obeys[leader] = False
            self.tests.dropped += 1
        return leader

    def _stands(self, leader: int) -> Task[bool]:
        ledger, tests = self.ledger, self.tests
        region = Region(ledger.actions, ledger.points[leader])
        if self._fails(region.plan) or leader in tests.passed:
            return bool(ledger.obeys[leader])
        is_listed = tests.may_list and region.size <= MOST_LISTED
        points = region.sample(region.size if is_listed else tests.samples, tests.random)
        if is_listed and len(ledger.unseen(points)) > ledger.calls:
            is_listed, points = False, region.sample(tests.samples, tests.random)
        for batch in tests.random.permutation(points)[:FIRST_SAMPLES], points:
            yield from ledger.ask(ledger.unseen(batch), share=1.0)
            if self._fails(region.plan):
                return False
        if (ledger.places(points) < 0).any():  # no score, or no time or calls for one
            tests.is_exact = False
            return False
        tests.passed[leader] = is_listed
        return True

    def _fails(self, plan: Ints) -> bool:
        """Whether a rejected point is known in a region. That strikes off all that lead to it."""
        ledger, actions = self.ledger, self.ledger.actions
        failing = np.flatnonzero(~ledger.met & in_region(actions, plan, ledger.points))
        if failing.size:
            furthest = ledger.points[failing[ledger.distance[failing].argmax()]]
            ledger.obeys &= ~(ledger.met & in_region(actions, ledger.points, furthest))
        return bool(failing.size)


class SampledBlackBox(BlackBox):
    def __init__(self, case: Case) -> None:
        super().__init__(case)
        samples = max(4, min(SAMPLES, self.request.max_calls // 16))
        self._tests = _Tests(self._rng, samples, self.request.method == "auto")

    def account(self, founds: list[Found]) -> tuple[str, str]:
        method, remark = super().account(founds)
        if founds[0].best is not None and not founds[0].best.holds:
            remark += " Values beyond the plan's were sampled: none failed, but others may."
        return method, remark

    def plans(self, first: Question) -> Task[list[Found]]:
        """A plan is said to hold only if every cheaper row and all its region were asked about."""
        founds = yield from super().plans(first)
        plans = [found for found in founds if found.best is not None]
        places = self.ledger.places(np.array([found.best.point for found in plans if found.best]))
        are_listed = all(self._tests.passed[i] for i in places.tolist())
        if self._tests.is_exact and are_listed and all(found.complete for found in plans):
            return [f._replace(best=f.best and replace(f.best, holds=True)) for f in founds]
        return [Found(found.best, 0.0, False) for found in founds]

    def _aim(self, question: Question) -> Aim:
        return _SampledAim(self.ledger, question, 0.0, True, self._tests)

    def _search(self, aim: Aim, share: float) -> Task[float]:
        """Search, test the best, and search on for as long as that fails."""
        ledger, tests, clock = self.ledger, self._tests, self.case.clock
        spare = ledger.calls * (1 - share) + 2 * tests.samples
        while True:
            dropped, held = tests.dropped, min(ledger.calls // 2, 2 * tests.samples)
            ledger.calls -= held
            with clock.holding_back(0.2):
                covered = yield from super()._search(aim, share / 2)
            ledger.calls += held
            yield from aim.confirmed()
            if tests.dropped == dropped or ledger.calls <= spare or clock.left <= 0:
                return covered
