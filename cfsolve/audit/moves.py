"""What plans ask of people, in the features' own units."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Collection
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from cfsolve.audit import intervals
from cfsolve.display.names import is_number


class AskedMove(NamedTuple):
    feature: str
    direction: str  # "up" or "down" for a number, and "to" for a category
    level: Any  # a category's new one
    size: float  # of a number's change


def moves_of(plan: dict[str, Any], categories: Collection[str]) -> list[AskedMove]:
    """A plan's own changes, without its knock-on effects."""
    moves = []
    for name, (old, new) in plan["changes"].items():
        if name in plan["knock_on"]:
            continue
        if name in categories or not (is_number(old) and is_number(new)):
            moves.append(AskedMove(name, "to", new, 0.0))
        else:
            size = float(abs(Decimal(str(new)) - Decimal(str(old))))
            moves.append(AskedMove(name, "up" if new > old else "down", None, size))
    return moves


class MoveTally:
    """The moves of a group's plans. Rises and falls are kept apart, since they would cancel."""

    def __init__(self) -> None:
        self._plans = Counter[tuple[str, str, Any]]()
        self._sizes: dict[tuple[str, str, Any], array] = defaultdict(lambda: array("d"))

    def add(self, moves: list[AskedMove]) -> None:
        for move in moves:
            self._plans[move[:3]] += 1
            if move.direction != "to":
                self._sizes[move[:3]].append(move.size)

    def figures(self, plans: int) -> list[dict[str, Any]]:
        """The commonest first. A median is over the plans that make that move."""
        return [
            {
                **dict(zip(AskedMove._fields, kind, strict=False)),
                "plans": count,
                "share": intervals.share(count, plans),
                "median": intervals.median(np.sort(self._sizes[kind])),
            }
            for kind, count in sorted(self._plans.items(), key=lambda x: (-x[1], str(x[0])))
        ]
