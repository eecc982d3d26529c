"""The forms of the question, as orders on the judged points."""

import math
from dataclasses import dataclass

import numpy as np

from cfsolve.arrays import Bools, Floats, Ints
from cfsolve.problem.formulate import Question
from cfsolve.problem.judge import Task
from cfsolve.problem.problem import BUDGET_TOLERANCE
from cfsolve.recourse.blackbox.ledger import Ledger

TIE = 1e-10  # breaks a tie of costs in favor of fewer and smaller changes


@dataclass(frozen=True, eq=False)
class Aim:
    """Minimize miss² + penalty · cost; without a penalty, the miss and then the cost."""

    ledger: Ledger
    question: Question
    penalty: float  # 0 for none
    must_meet: bool  # whether a point that misses the target is no plan at all

    def leader(self, among: Bools | bool = True) -> int | None:
        """The best point so far, which may be no plan."""
        ledger = self.ledger
        among = ledger.allowed(self.question) & among
        if not among.any():
            return None
        if self.penalty:
            ties = self.penalty * TIE * ~ledger.met
            return self._plainest(among, self.penalty, ledger.miss**2 + ties)
        meeting = among & ledger.met
        closest = among & (ledger.miss <= ledger.miss[among].min())
        return self._plainest(meeting if meeting.any() else closest, 1.0, 0.0)

    def confirmed(self) -> Task[int | None]:
        """The best point that passes the spec's exact check, as the model judges it alone."""
        ledger, repeats = self.ledger, 0
        among = np.ones(len(ledger), dtype=bool)
        while (leader := self.leader(among)) is not None:
            if not self.question.allows(ledger.actions, ledger.points[leader]):
                among[leader] = False
            elif not self.is_plan(leader) or ledger.was_alone(leader):
                break
            elif ledger.calls and (ledger.clock.left > 0 or not repeats):
                repeats += 1
                yield from ledger.confirm(leader)
            elif not ledger.in_doubt(strictly=True)[leader]:
                break
            else:
                among &= ~ledger.in_doubt(strictly=True)
        return leader

    def close_calls(self, leader: int | None) -> Ints:
        """The points that miss so narrowly that, judged alone, they might beat the leader."""
        ledger = self.ledger
        cheaper = ledger.allowed(self.question) & (ledger.cost < self.limit(leader))
        return np.flatnonzero(cheaper & ~ledger.met & ledger.in_doubt())

    def _plainest(self, among: Bools, rate: float, plus: Floats | float) -> int | None:
        ledger, screen = self.ledger, self.ledger.screen
        if not (free := [a for a in screen.drivers if not screen.actions.axes[a].feature.weight]):
            return ledger.cheapest(among, rate, plus)
        moves = np.abs(ledger.points[:, free])
        sizes = np.sign(moves) + moves / (screen.high - screen.low)[free]
        return ledger.cheapest(among, rate, plus + rate * TIE * sizes.sum(axis=1))

    def is_plan(self, i: int | None) -> bool:
        return i is not None and (not self.must_meet or bool(self.ledger.met[i]))

    def value(self, i: int) -> float:
        """The objective; without a penalty, that of the stage which the point has reached."""
        miss, cost = float(self.ledger.miss[i]), float(self.ledger.cost[i])
        if self.penalty:
            return miss**2 + self.penalty * cost
        return cost if self.ledger.met[i] else miss

    def gain(self, old: int | None, new: int | None) -> float:
        """The share by which a new leader improves on an old one."""
        if new is None or new == old:
            return 0.0
        if old is None or (not self.penalty and self.ledger.met[new] != self.ledger.met[old]):
            return 1.0
        return 1 - self.value(new) / self.value(old) if self.value(old) else 0.0

    def limit(self, i: int | None) -> float:
        """No point that costs more than this can beat the given one."""
        if i is None or not (self.penalty or self.ledger.met[i]):
            return math.inf
        return self.value(i) / (self.penalty or 1.0)

    @property
    def budget(self) -> float:
        return math.inf if self.question.budget is None else self.question.budget + BUDGET_TOLERANCE
