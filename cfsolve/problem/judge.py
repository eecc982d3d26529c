"""The real model's predictions for rows, with one call for many tasks."""

import itertools
import math
import time
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cfsolve.arrays import Bools, Floats
from cfsolve.clock import Clock
from cfsolve.errors import CfsolveError, MisreadError, ModelError, ScoringError
from cfsolve.models.check import disagrees
from cfsolve.models.model import NO_NUMBER
from cfsolve.problem.domain import Domain


class Predictions(NamedTuple):
    prediction: Floats  # NaN where the model gives no number
    shortfall: Floats  # the miss where positive
    met: Bools  # with the margin, as a plan must
    accepted: Bools  # by the target alone

    def part(self, rows: slice | Bools) -> Predictions:
        return Predictions._make(each[rows] for each in self)

    def value(self, i: int) -> float:
        """The prediction for a row that must have one."""
        if not math.isfinite(value := float(self.prediction[i])):
            raise ModelError(NO_NUMBER)
        return value

    def of_row_as_it_is(self) -> Predictions:
        """A row that needs no plan needs no margin."""
        return self._replace(met=self.accepted)

    def miss(self, i: int) -> float:
        return 0.0 if self.met[i] else max(0.0, float(self.shortfall[i]))

    def passes(self, level: float | None) -> Bools:
        """Whether each row meets the target, or else misses it by at most `level`."""
        return self.met if level is None else self.met | (self.shortfall <= level)

    def split(self, batches: Iterable[Floats]) -> list[Predictions]:
        """The predictions on each of the batches that were judged as one."""
        ends = itertools.accumulate(map(len, batches), initial=0)
        return [self.part(slice(begin, end)) for begin, end in itertools.pairwise(ends)]


# A task yields the encoded rows that it wants judged, and is sent the predictions. If the model
# raises on them, a ScoringError is raised in the task.
type Task[T] = Generator[Floats, Predictions, T]
Reply = Predictions | ScoringError


@dataclass(frozen=True)
class Done[T]:
    value: T


def advance[T](task: Task[T], reply: Reply | None = None) -> Floats | Done[T]:
    """Run a task until it next wants rows judged, or ends."""
    try:
        if isinstance(reply, ScoringError):
            return task.throw(reply)
        return next(task) if reply is None else task.send(reply)
    except StopIteration as stop:
        return Done(stop.value)


def judge(domain: Domain, rows: Floats) -> Predictions:
    """Ask the real model about encoded rows, and hold its reading to what it says."""
    model, goal, score = domain.model, domain.goal, domain.score
    frame = model.schema.frame(rows[:, : domain.inputs])
    outputs = model.unchecked_outputs(frame)
    if not (is_scored := np.isfinite(outputs).all(axis=1)).all():
        outputs[~is_scored] = np.nan
    outputs = goal.complete(outputs)
    prediction, shortfall = np.array(goal.prediction(outputs)), goal.shortfall(outputs)
    own = goal.alone.shortfall(outputs) if goal.margin else shortfall
    met = own <= 0  # by the target alone

    def verdicts() -> Predictions:
        cleared = met & (shortfall <= 0) if goal.margin else met
        return Predictions(prediction, shortfall, cleared, met)

    if goal.is_bare and model.is_function:
        is_chance = outputs.shape[1] == 2 and goal.has_probabilities
        decided = outputs[:, 1] > 0.5 if is_chance else outputs.argmax(axis=1)
        met = (decided == goal.column) & is_scored
        return verdicts()
    if not domain.is_read:
        if goal.is_bare:
            met[is_scored] = (
                model.decide(frame if is_scored.all() else frame[is_scored]) == goal.column
            )
        return verdicts()

    # Only a close call, or a model with a threshold of its own, needs the word of `predict`.
    doubt = 1e3 * max(score.link.precision, score.term_rounding) * np.maximum(1, np.abs(prediction))
    close = np.flatnonzero(np.minimum(np.abs(shortfall), np.abs(own)) <= doubt)
    asked = np.flatnonzero(is_scored) if domain.has_threshold else close
    if goal.is_bare and asked.size:
        met[asked] = model.decide(frame.iloc[asked]) == goal.column
    decisions = (met == goal.column) * 1 if goal.is_bare and outputs.shape[1] == 2 else None
    if (disagrees(score, rows, outputs, decisions) & is_scored).any():
        raise MisreadError("Its exact reading differs from its own predictions near this row.")
    if len(rows) > 1 and not len(score.trees.roots):
        # A linear model's last bits depend on the batch, and the user will ask about one row.
        for i in close.tolist():
            (prediction[i],), (shortfall[i],), _, (met[i],) = judge(domain, rows[i : i + 1])
    return verdicts()


def looks_rejected(domain: Domain, rows: Floats) -> list[bool]:
    """Which rows miss the target by the model's reading, where that is quick to tell."""
    score = domain.score
    if not domain.is_read or score.curves:
        return [False] * len(rows)
    with np.errstate(all="ignore"):
        return (domain.goal.alone.shortfall(score.link.outputs(score(rows))) > 1e-6).tolist()


def run_tasks[T](domain: Domain, tasks: Sequence[tuple[Task[T], Clock]]) -> list[T | CfsolveError]:
    """Run tasks side by side. One that fails gives its error, and the others go on."""
    results: dict[int, T | CfsolveError] = {}
    replies: dict[int, Predictions | ModelError | None] = dict.fromkeys(range(len(tasks)))
    while replies:
        asked: dict[int, Floats] = {}
        for i, reply in replies.items():
            wanted = _timed(*tasks[i], reply) if isinstance(reply, Reply | None) else Done(reply)
            if isinstance(wanted, Done):
                results[i] = wanted.value
            else:
                asked[i] = wanted
        started = time.perf_counter()
        replies = dict(zip(asked, _judge_each(domain, list(asked.values())), strict=True))
        for i in asked:
            tasks[i][1].charge((time.perf_counter() - started) / len(asked))
    return [results[i] for i in range(len(tasks))]


def _timed[T](task: Task[T], clock: Clock, reply: Reply | None) -> Floats | Done[T | CfsolveError]:
    try:
        with clock.running():
            return advance(task, reply)
    except CfsolveError as error:
        return Done(error)


def _judge_each(domain: Domain, batches: list[Floats]) -> Sequence[Predictions | ModelError]:
    """Judge the batches in one call. If the model refuses, halve them to find the culprits."""
    if not batches:
        return []
    try:
        return judge(domain, np.concatenate(batches)).split(batches)
    except ModelError as error:
        if len(batches) == 1:
            return [error]
    half = len(batches) // 2
    return [*_judge_each(domain, batches[:half]), *_judge_each(domain, batches[half:])]


def together(given: Iterable[Task[Any]]) -> Task[list[Any]]:
    """Several tasks as one, so that they too share their calls. Each starts as it is drawn."""
    tasks, states = [], []
    for task in given:
        tasks.append(task)
        states.append(advance(task))
    while asked := {i: rows for i, rows in enumerate(states) if not isinstance(rows, Done)}:
        whole = yield from attempt(np.concatenate(list(asked.values())))
        replies: list[Reply] = []
        if isinstance(whole, Predictions):
            replies += whole.split(asked.values())
        else:  # each task must learn whether its own rows are at fault
            for rows in asked.values():
                replies.append(whole if len(asked) == 1 else (yield from attempt(rows)))
        for i, reply in zip(asked, replies, strict=True):
            states[i] = advance(tasks[i], reply)
    return [state.value for state in states if isinstance(state, Done)]


def ask(rows: Floats) -> Task[Predictions]:
    return (yield rows)


def attempt(rows: Floats) -> Task[Reply]:
    """For rows that the task can do without: their predictions, or the model's failure."""
    try:
        return (yield rows)
    except ScoringError as error:
        return error


def counted[T](task: Task[T]) -> Task[tuple[T, int]]:
    """A task's result, with the number of rows that it had judged."""
    state, count = advance(task), 0
    while not isinstance(state, Done):
        count += len(state)
        state = advance(task, (yield from attempt(state)))
    return state.value, count
