"""What the explainer answers."""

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
    ALREADY_MET = "already_met"
    OPTIMAL = "optimal"  # shown to be the best
    FEASIBLE = "feasible"  # valid, but not shown to be the best
    INFEASIBLE = "infeasible"  # shown to be impossible
    UNKNOWN = "unknown"  # nothing found, nothing shown
    ERROR = "error"  # a bad row in a batch


@dataclass(frozen=True)
class Plan:
    """A change to one row, checked by the real model."""

    changes: dict[Hashable, tuple[Any, Any]]  # feature: (old, new), knock-on effects included
    knock_on: tuple[Hashable, ...]  # the features that moved only because they follow another
    cost: float
    distance: float
    prediction: float  # the model's own, in the target's units
    meets_target: bool
    miss: float  # how far the prediction lies outside the target
    objective: float  # what the question minimizes: the cost, the miss or miss² + λ · cost
    neighbor: Hashable | None  # under `plausibility`, the index of the nearest row of the data
    build_row: "Callable[[], pd.DataFrame]" = field(repr=False, compare=False)
    or_more: bool = False  # whether it was shown to hold: going further also meets the target
    # Under `or_more`, each feature that can go further, with the limit up to which that was tested.
    up_to: dict[Hashable, Any] = field(default_factory=dict)

    @cached_property
    def row(self) -> "pd.DataFrame":
        """The changed row, with the data's columns and dtypes, ready for the model."""
        return self.build_row()

    def __getstate__(self) -> dict[str, Any]:
        """The row is built again, since its dtypes may list other people's labels."""
        return {name: value for name, value in vars(self).items() if name != "row"}

    def to_dict(self) -> dict[str, Any]:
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
    def _page(self) -> "Page": ...

    def __rich__(self) -> "Text":
        from cfsolve.display.terminal import page_text

        return page_text(self._page())

    def __str__(self) -> str:
        return self.__rich__().plain

    def _repr_html_(self) -> str:
        from cfsolve.display.html import page_html

        return page_html(self._page())


@dataclass(frozen=True)
class Result(Displayed):
    """The answer for one row."""

    status: Status
    index: Hashable  # the row's label in its table
    target: str  # the target in words
    quantity: str  # what a prediction is: "P(good)", "score(good)" or "prediction"
    method: str  # "search", "milp", "lime" or "enumeration"
    prediction: float | None = None  # for the row as it is
    plans: tuple[Plan, ...] = ()  # best first
    lower_bound: float | None = None  # no plan has a smaller objective; inf if there is no plan
    budget: float | None = None
    penalty: float | None = None
    model_rows: int = 0  # how many rows the real model was asked about
    message: str = ""  # what is wrong with a bad row, or what else the reader should know
    or_more: bool = False  # whether only plans that hold were asked for
    keep: tuple[Hashable, ...] = ()  # the features that were to stay, though the spec frees them
    names: DisplayNames = field(default_factory=DisplayNames, repr=False, compare=False)

    def _page(self) -> "Page":
        from cfsolve.display.wording import describe

        return describe(self.to_dict(), self.names)

    @property
    def plan(self) -> Plan | None:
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
    """The smallest loosening of one limit that opens a plan."""

    feature: Hashable | None  # None for `max_changes`, the margin and a rule
    key: str  # the spec's key, such as "max_change", "rules" or "margin"; or "keep"
    allowed: Any  # the limit in force
    needed: Any  # the value to write in its place; None means "remove it"
    text: str  # "income would have to rise 14%; the spec allows 10%"
    plan: Plan  # a plan that this opens
    smallest: bool  # False if time ran out before any smaller loosening was ruled out

    def to_dict(self) -> dict[str, Any]:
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
    """Why a row has no recourse."""

    result: Result  # the plain answer; the rest is empty unless it holds no plan
    closest: Plan | None = None  # the plan whose prediction comes nearest to the target
    loosenings: tuple[Loosening, ...] = ()
    complete: bool = True  # False unless `closest` is proved and every limit was decided

    def _page(self) -> "Page":
        from cfsolve.display.wording import describe

        return describe(self.to_dict(), self.result.names)

    def to_dict(self) -> dict[str, Any]:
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
    if isinstance(value, float):
        return value if abs(value) < float("inf") else None
    if isinstance(value, list | tuple):
        return [json_value(each) for each in value]
    return value if value is None or isinstance(value, str | int) else str(value)
