"""Every point that the model has judged for one row, and the calls and time that are left."""

import math

import numpy as np

from cfsolve.arrays import Bools, Floats, Ints
from cfsolve.problem.formulate import Question
from cfsolve.problem.judge import Predictions, Task, attempt
from cfsolve.recourse.blackbox.screen import Screen
from cfsolve.recourse.case import Candidate, Case
from cfsolve.recourse.request import Request

# A verdict this near the target's edge, relative to the prediction, may depend on the batch.
EDGE = 1e-5
REPEATS = 8  # the calls that are kept for judging such points alone
PRICED_AT_ONCE = 64
POSITIONS_A_CALL = 500  # the memory that is allowed for each of `max_calls`
FAILURES = 32  # after so many in a row, the row itself shows whether the model is still there


class Ledger:
    def __init__(self, case: Case) -> None:
        request = case.request
        self.actions, self.clock, self.screen = case.actions, case.clock, Screen(case.actions)
        room = POSITIONS_A_CALL * max(request.max_calls, Request.max_calls)
        self.max_calls = min(request.max_calls, room // max(1, self.screen.width))
        # The row as it is has been asked about, and once before that if it has new labels.
        self.calls = max(0, self.max_calls - 1 - bool(case.domain.schema.new_labels(case.row)))
        self.points = np.zeros((0, self.screen.width), dtype=np.int64)
        self.prediction, self.shortfall = np.zeros(0), np.zeros(0)
        self.distance = np.zeros(0)
        self.cost = np.zeros(0)  # a lower bound until `priced`, as plausibility is slow to work out
        self.met, self.obeys, self.priced = (np.zeros(0, dtype=bool) for _ in range(3))
        self._places: dict[bytes, int] = {}
        # The points without a score count as rejected, and have no place in the arrays.
        self.unscored: list[Ints] = []
        self._raised: set[bytes] = set()  # those of them on which the model raised an exception
        self._most_rows, self._failures = math.inf, 0
        self._alone: set[int] = set()
        self._wobbles: list[float] = []
        self._own = case.prediction
        self.is_steady = True  # until a row's score alone differs from its score among others
        spent = request.time_limit - self.clock.left
        self._call_seconds = self._row_seconds = spent if math.isfinite(spent) else 0.0

    def __len__(self) -> int:
        return len(self.points)

    @property
    def miss(self) -> Floats:
        return np.where(self.met, 0.0, np.maximum(self.shortfall, 0.0))

    @property
    def origin(self) -> int:
        """Where the unchanged row stands; -1 if it is yet to be judged."""
        return self._places.get(self.actions.origin.tobytes(), -1)

    def places(self, points: Ints) -> Ints:
        """Where each point stands in the ledger; -1 if it has no score."""
        return np.array([self._places.get(each.tobytes(), -1) for each in points], dtype=np.int64)

    def unseen(self, points: Ints) -> Ints:
        """The points that have not been judged, each once, in their order."""
        places = {point.tobytes(): i for i, point in enumerate(points)}
        return points[[i for key, i in places.items() if key not in self._places]]

    def ask(self, points: Ints, share: float) -> Task[None]:
        """Have well-formed, unseen points judged in their order, within a share of the time left.

        Each batch is sized by the model's speed so far, so that a slow one cannot run far over.
        One that fails as a whole is tried again in smaller parts, down to single points.
        """
        points = points[: self.calls]
        end = min(self.clock.left, 1e9) * (1 - share)
        while len(points) and self.calls and (before := self.clock.left) > end:
            count = int(min(len(points), 1 + (before - end) / 2 / max(self._row_seconds, 1e-9)))
            count = int(min(count, self._most_rows, self.calls))
            if (yield from self._settled(points[:count])):
                points = points[count:]
            if math.isfinite(seconds := before - self.clock.left):
                self._call_seconds = min(self._call_seconds, seconds)
                each = (seconds - self._call_seconds) / (count - 1) if count > 1 else seconds
                self._row_seconds = max(each, seconds / count / 8)

    def _settled(self, points: Ints) -> Task[bool]:
        """Ask about a batch. False if that told nothing of any one point."""
        self.calls -= len(points)
        rows = self.actions.decode(points)
        reply = yield from attempt(rows)
        if isinstance(reply, Predictions) and (has := np.isfinite(reply.prediction)).any():
            self._most_rows, self._failures = self._most_rows * 2, 0
            if len(points) == 1:
                self._alone.add(len(self))
            self._record(points[has], rows[has], reply.part(has))
            self._give_up(points[~has], has_raised=False)
            return True
        self._most_rows = max(1, len(points) // 8)
        if len(points) == 1:
            self._give_up(points, has_raised=not isinstance(reply, Predictions))
        self._failures += 1
        if self._failures % FAILURES == 0 and self.calls:
            self.calls -= 1
            (yield self.actions.row[None]).value(0)  # an outage is the row's own error
        return len(points) == 1

    def _give_up(self, points: Ints, *, has_raised: bool) -> None:
        self.unscored += list(points)
        for key in map(bytes, points):
            self._places.setdefault(key, -1)
            if has_raised:
                self._raised.add(key)

    def truly_unscored(self, question: Question, limit: float) -> Task[bool]:
        """Whether the unscored points up to a cost have no score by their own fault.

        An exception never shows that. NaN does, if it comes again beside a score for the row.
        """
        if not self.unscored:
            return True
        points, actions = np.array(self.unscored), self.actions
        fits = self.screen.fits(question, points, actions.distance(points))
        points = points[self.screen.obeys(points) & fits & (actions.effort(points) <= limit)]
        if not len(points):
            return True
        seconds = len(points) * self._row_seconds
        if self._raised & set(map(bytes, points)) or len(points) >= self.calls:
            return False
        if seconds >= self.clock.left:
            return False
        self.calls -= len(points) + 1
        reply = yield from attempt(np.vstack([actions.row, actions.decode(points)]))
        has_score = np.isfinite(reply.prediction) if isinstance(reply, Predictions) else [False]
        return bool(has_score[0] and not any(has_score[1:]))

    def _record(self, points: Ints, rows: Floats, predictions: Predictions) -> None:
        screen, start = self.screen, len(self)
        self._places.update((point.tobytes(), i) for i, point in enumerate(points, start))
        cost = self.actions.effort(points) + self._least_closeness(rows)
        self.points = np.concatenate([self.points, points])
        self.prediction = np.append(self.prediction, predictions.prediction)
        self.shortfall = np.append(self.shortfall, predictions.shortfall)
        self.met = np.append(self.met, predictions.met)
        self.obeys = np.append(self.obeys, screen.obeys(points))
        self.distance = np.append(self.distance, self.actions.distance(points))
        self.cost = np.append(self.cost, cost)
        self.priced = np.append(self.priced, np.full(len(points), not self.actions.has_neighbors))
        if self.origin >= start and self._own is not None:
            self._compare(self.origin, self._own)

    def _compare(self, i: int, alone: float) -> None:
        self.is_steady &= bool(abs(self.prediction[i] - alone) <= EDGE * max(1.0, abs(alone)))

    def allowed(self, question: Question) -> Bools:
        return self.obeys & self.screen.fits(question, self.points, self.distance)

    def in_doubt(self, *, strictly: bool = False) -> Bools:
        """The points whose verdict could differ if the model saw them alone, as the user will.

        Unless `strictly`, a few repeats are taken to show how far the model's last bits wander.
        """
        size = min(1.0, np.abs(self.shortfall).max(initial=0.0))
        edge = EDGE * np.maximum(size, np.abs(self.prediction))
        doubt = np.abs(self.shortfall) <= edge
        if len(self._wobbles) >= REPEATS and not strictly:
            doubt &= np.abs(self.shortfall) < 16 * max(self._wobbles)
        doubt |= not self.is_steady
        doubt[list(self._alone)] = False
        return doubt

    def was_alone(self, i: int) -> bool:
        return i in self._alone

    def confirm(self, i: int) -> Task[None]:
        """Have a point judged again, alone."""
        self.calls -= 1
        predictions = yield from attempt(self.actions.decode(self.points[i : i + 1]))
        self._alone.add(i)
        if not isinstance(predictions, Predictions) or np.isnan(predictions.prediction[0]):
            self.obeys[i] = False
            self._give_up(self.points[i : i + 1], has_raised=True)
            return
        self._wobbles.append(abs(float(predictions.shortfall[0] - self.shortfall[i])))
        self._compare(i, predictions.prediction[0])
        (self.prediction[i],), (self.shortfall[i],), (self.met[i],), _ = predictions

    def candidate(self, i: int) -> Candidate:
        predictions = Predictions(self.prediction, self.shortfall, self.met, self.met)
        return Candidate.of(self.actions, self.points[i].copy(), predictions, i)

    def cheapest(self, among: Bools, rate: float = 1.0, plus: Floats | float = 0.0) -> int | None:
        """The point with the least `rate · cost + plus`."""
        places = np.flatnonzero(among)
        if not places.size:
            return None
        extra = np.broadcast_to(plus, len(self))[places]
        while True:
            values = rate * self.cost[places] + extra
            if self.priced[best := places[values.argmin()]]:
                return int(best)
            if self.clock.left <= 0 and (priced := self.priced[places]).any():
                return int(places[priced][values[priced].argmin()])
            order = places[np.argsort(values, kind="stable")]
            self._price(order[~self.priced[order]][:PRICED_AT_ONCE])

    def _least_closeness(self, rows: Floats) -> Floats | float:
        """By the triangle inequality, no plan is nearer to the data by more than it has moved."""
        actions, domain = self.actions, self.actions.domain
        if not actions.has_neighbors:
            return 0.0
        nearest = actions.neighbor_distances[actions.is_neighbor].min()
        moved = domain.neighbors.moved(actions.row, rows)
        return domain.spec.plausibility * np.maximum(0.0, nearest - moved)

    def _price(self, places: Ints) -> None:
        points = self.points[places]
        self.cost[places] = self.actions.effort(points) + self.actions.closeness(points)[0]
        self.priced[places] = True
