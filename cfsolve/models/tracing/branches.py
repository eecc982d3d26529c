"""Python's own `if`, `min` and `max` on one row, by calling a function once for each path."""

from collections.abc import Callable
from typing import Any

from cfsolve.models.tracing.values import (
    CHOOSER,
    UntraceableError,
    Value,
    value_of,
    where,
)

MOST_TESTS = 24


def on_every_path(function: Callable[..., Any], *args: Any) -> Value:
    """The function's result, with a `where` for each test that it makes."""
    tests: list[Value] = []

    def follow(outcomes: list[bool]) -> Value:
        """These are the outcomes of its first tests. The next one is followed both ways."""
        left = iter(outcomes)

        def choose(test: Value) -> bool:
            if (outcome := next(left, None)) is None:
                tests.append(test)
                raise _OpenTest
            return outcome

        token = CHOOSER.set(choose)
        try:
            return value_of(function(*args))
        except _OpenTest:
            test = tests[-1]
        finally:
            CHOOSER.reset(token)
        if len(tests) > MOST_TESTS:
            raise UntraceableError(f"makes over {MOST_TESTS} tests for one value")
        return where(test, follow([*outcomes, True]), follow([*outcomes, False]))

    return follow([])


class _OpenTest(BaseException):
    """Not an Exception, which the user's function might catch."""
