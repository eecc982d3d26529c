"""The options of one call, checked."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any

from cfsolve.checks import check_count
from cfsolve.errors import UsageError, suggest

METHODS = ("auto", "search", "milp", "lime")


@dataclass(frozen=True)
class Request:
    method: str = "auto"
    time_limit: float = 60
    plans: int = 1
    budget: float | None = None
    penalty: float | None = None
    seed: int = 0
    max_calls: int = 20_000

    @classmethod
    def plain(cls, options: Mapping[str, Any]) -> "Request":
        """For a call that poses its own question."""
        return cls.of(options, without=("plans", "budget", "penalty"))

    @classmethod
    def of(cls, options: Mapping[str, Any], without: tuple[str, ...] = ()) -> "Request":
        known = [field.name for field in fields(cls) if field.name not in without]
        for name in options.keys() - known:
            raise UsageError(f"Unknown option {name!r}. {suggest(name, known)}")
        return cls(**options)

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise UsageError(f"Unknown method {self.method!r}. {suggest(self.method, METHODS)}")
        if self.time_limit is None:
            object.__setattr__(self, "time_limit", math.inf)
        for name in ("time_limit", "budget", "penalty"):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Real) and value >= 0):  # type: ignore[operator]
                raise UsageError(f"`{name}` must be a number that is 0 or more, not {value!r}.")
            object.__setattr__(self, name, value if value is None else float(value))
        if self.penalty == math.inf:
            raise UsageError("`penalty` must be finite.")
        if self.budget is not None and self.penalty is not None:
            raise UsageError("`budget` and `penalty` are different questions. Give one of them.")
        for name, least in (("plans", 1), ("seed", 0), ("max_calls", 1)):
            check_count(name, getattr(self, name), least)
