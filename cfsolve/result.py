"""What the explainer answers."""

from __future__ import annotations  # or `inspect.signature` would look up the lazy imports

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any

from cfsolve.display.names import DisplayNames

if TYPE_CHECKING:
    import pandas as pd
    from rich.text import Text

    from cfsolve.display.wording import Page


class Status(StrEnum):
    """What a result claims. Each equals its name in lower case, such as "optimal".

    Attributes
    ----------
    ALREADY_MET
        The row needs no change.
    OPTIMAL
        The plan is shown to be the best.
    FEASIBLE
        The plan is valid, but not shown to be the best.
    INFEASIBLE
        It is shown that no plan exists.
    UNKNOWN
        Nothing was found, and nothing shown.
    ERROR
        A bad row in a batch.
    """

    ALREADY_MET = "already_met"
    OPTIMAL = "optimal"
    FEASIBLE = "feasible"
    INFEASIBLE = "infeasible"
    UNKNOWN = "unknown"
    ERROR = "error"


@dataclass(frozen=True)
class Plan:
    """A change to one row, checked by the real model.

    Attributes
    ----------
    changes
        `{feature: (old, new)}`, knock-on effects included.
    knock_on
        The features that moved only because they follow others.
    cost
        The distance, plus what the spec's `sparsity` and `plausibility` add.
    distance
        The sum of the moves, each weighted and in its feature's scale.
    prediction
        The model's own, in the target's units.
    meets_target
        Whether the prediction meets the target, margin included.
    miss
        How far the prediction lies outside that.
    objective
        What the question minimizes: the cost, the miss, or miss² + penalty · cost.
    neighbor
        Under `plausibility`, the index of the nearest row of the data.
    or_more
        Whether it was shown to hold: going further also meets the target.
    up_to
        Under `or_more`, each feature that can go further, with the limit up to which that was
        tested.
    """

    changes: dict[Hashable, tuple[Any, Any]]
    knock_on: tuple[Hashable, ...]
    cost: float
    distance: float
    prediction: float
    meets_target: bool
    miss: float
    objective: float
    neighbor: Hashable | None
    build_row: Callable[[], pd.DataFrame] = field(repr=False, compare=False)
    or_more: bool = False
    up_to: dict[Hashable, Any] = field(default_factory=dict)

    @cached_property
    def row(self) -> pd.DataFrame:
        """The changed row, with the data's columns and dtypes, ready for the model."""
        return self.build_row()

    def __getstate__(self) -> dict[str, Any]:
        """The row is built again, since its dtypes may list other people's labels."""
        return {name: value for name, value in vars(self).items() if name != "row"}

    def to_dict(self) -> dict[str, Any]:
        """The plan in plain JSON types."""
        return {
            "changes": {
                str(name): [json_value(old), json_value(new)]
                for name, (old, new) in self.changes.items()
            },
            "knock_on": [str(name) for name in self.knock_on],
            "cost": self.cost,
            "distance": self.distance,
            "prediction": self.prediction,
            "meets_target": self.meets_target,
            "miss": self.miss,
            "objective": self.objective,
            "neighbor": json_value(self.neighbor),
            "or_more": self.or_more,
            "up_to": {str(name): json_value(limit) for name, limit in self.up_to.items()},
        }


class Displayed(ABC):
    """Shows itself when printed, and in a notebook."""

    @abstractmethod
    def _page(self) -> Page: ...

    def __rich__(self) -> Text:
        from cfsolve.display.terminal import page_text

        return page_text(self._page())

    def __str__(self) -> str:
        return self.__rich__().plain

    def _repr_html_(self) -> str:
        from cfsolve.display.html import page_html

        return page_html(self._page())


@dataclass(frozen=True)
class Result(Displayed):
    """The answer for one row.

    Attributes
    ----------
    status
        What is claimed.
    index
        The row's label in its table.
    target
        The target in words.
    quantity
        What a prediction is: "P(good)", "score(good)" or "prediction".
    method
        "search", "milp", "lime" or "enumeration".
    prediction
        For the row as it is.
    plans
        Best first.
    lower_bound
        No plan has a smaller objective. It is infinite if there is no plan.
    model_rows
        How many rows the real model was asked about.
    message
        What is wrong with a bad row, or what else the reader should know.
    or_more
        Whether only plans that hold were asked for.
    keep
        The features that were to stay, though the spec frees them.
    """

    status: Status
    index: Hashable
    target: str
    quantity: str
    method: str
    prediction: float | None = None
    plans: tuple[Plan, ...] = ()
    lower_bound: float | None = None
    budget: float | None = None
    penalty: float | None = None
    model_rows: int = 0
    message: str = ""
    or_more: bool = False
    keep: tuple[Hashable, ...] = ()
    names: DisplayNames = field(default_factory=DisplayNames, repr=False, compare=False)

    def _page(self) -> Page:
        from cfsolve.display.wording import describe

        return describe(self.to_dict(), self.names)

    @property
    def plan(self) -> Plan | None:
        """The best plan, if there is one."""
        return self.plans[0] if self.plans else None

    def to_dict(self) -> dict[str, Any]:
        """The result in plain JSON types. An infinite bound is None, and such a budget "inf"."""
        plans = [plan.to_dict() for plan in self.plans]
        return {
            "index": json_value(self.index),
            "status": self.status.value,
            "target": self.target,
            "quantity": self.quantity,
            "prediction": self.prediction,
            "plan": plans[0] if plans else None,
            "plans": plans,
            "lower_bound": json_value(self.lower_bound),
            "method": self.method,
            "budget": "inf" if self.budget == float("inf") else self.budget,
            "penalty": self.penalty,
            "or_more": self.or_more,
            "keep": [str(name) for name in self.keep],
            "model_rows": self.model_rows,
            "message": self.message,
        }


@dataclass(frozen=True)
class Loosening:
    """The smallest loosening of one limit that opens a plan.

    Attributes
    ----------
    feature
        None for `max_changes`, the margin and a rule.
    key
        The spec's key, such as "max_change", "rules" or "margin"; or "keep".
    allowed
        The limit in force.
    needed
        The value to write in its place. None means "remove it".
    text
        Such as "income would have to rise 14%; the spec allows 10%".
    plan
        A plan that this opens.
    smallest
        False if time ran out before any smaller loosening was ruled out.
    """

    feature: Hashable | None
    key: str
    allowed: Any
    needed: Any
    text: str
    plan: Plan
    smallest: bool

    def to_dict(self) -> dict[str, Any]:
        """The loosening in plain JSON types."""
        return {
            "feature": None if self.feature is None else str(self.feature),
            "key": self.key,
            "allowed": json_value(self.allowed),
            "needed": json_value(self.needed),
            "text": self.text,
            "plan": self.plan.to_dict(),
            "smallest": self.smallest,
        }


@dataclass(frozen=True)
class WhyNot(Displayed):
    """Why a row has no recourse.

    Attributes
    ----------
    result
        The plain answer. The rest is empty unless it has no plan.
    closest
        The plan whose prediction comes nearest to the target.
    loosenings
        Each would open a plan on its own.
    complete
        False unless `closest` is proved and every limit was decided.
    """

    result: Result
    closest: Plan | None = None
    loosenings: tuple[Loosening, ...] = ()
    complete: bool = True

    def _page(self) -> Page:
        from cfsolve.display.wording import describe

        return describe(self.to_dict(), self.result.names)

    def to_dict(self) -> dict[str, Any]:
        """The result's JSON, with the rest under "why_not"."""
        return {
            **self.result.to_dict(),
            "why_not": {
                "closest": self.closest and self.closest.to_dict(),
                "loosenings": [loosening.to_dict() for loosening in self.loosenings],
                "complete": self.complete,
            },
        }


def json_value(value: Any) -> Any:
    """A label or a number as JSON can hold it."""
    if hasattr(value, "item"):
        value = value.item()
    if value is None or isinstance(value, (int, str)):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return list(map(json_value, value)) if isinstance(value, (list, tuple)) else str(value)
