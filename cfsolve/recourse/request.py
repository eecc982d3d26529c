"""The options of one call, checked."""

import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, TypedDict, get_args

from cfsolve.checks import check_count
from cfsolve.errors import UsageError, suggest

Method = Literal["auto", "search", "milp", "lime"]
METHODS = get_args(Method)


class EngineOptions(TypedDict, total=False):
    """`Explainer.explain` describes these, and all other options."""

    method: Method
    time_limit: float
    seed: int
    max_calls: int


class PlainOptions(EngineOptions, total=False):
    """The options of a call that poses its own question."""

    keep: Iterable[Hashable] | str


class WhyNotOptions(PlainOptions, total=False):
    or_more: bool


class Options(WhyNotOptions, total=False):
    plans: int
    budget: float | None
    penalty: float | None


@dataclass(frozen=True)
class Request:
    method: str = "auto"
    time_limit: float = 60
    plans: int = 1
    budget: float | None = None
    penalty: float | None = None
    seed: int = 0
    max_calls: int = 20_000
    or_more: bool = False
    keep: Any = ()  # names of features, made a tuple
    jobs: int = 1  # a hard row's search takes this many threads

    @classmethod
    def plain(cls, options: Mapping[str, Any]) -> Request:
        return cls.of(options, PlainOptions)

    @classmethod
    def of(cls, options: Mapping[str, Any], kind: type = Options) -> Request:
        known = kind.__annotations__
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
        if self.or_more not in (True, False):
            raise UsageError(f"`or_more` must be True or False, not {self.or_more!r}.")
        object.__setattr__(self, "or_more", bool(self.or_more))
        if self.or_more and (self.budget is not None or self.penalty is not None):
            raise UsageError(
                "`or_more` asks for a plan that meets the target, and under `budget` or `penalty` "
                "a plan need not. Give one of them."
            )
        object.__setattr__(self, "keep", _names(self.keep))
        for name, least in (("plans", 1), ("seed", 0), ("max_calls", 1), ("jobs", 1)):
            check_count(name, getattr(self, name), least)


def _names(given: Any) -> tuple[Hashable, ...]:
    """A lone name is a list of one."""
    is_list = isinstance(given, Iterable) and not isinstance(given, str)
    names = tuple(given) if is_list else () if given is None else (given,)
    if isinstance(given, Mapping) or not all(isinstance(name, Hashable) for name in names):
        raise UsageError(f"`keep` must list the names of features, not {given!r:.80}.")
    return names
