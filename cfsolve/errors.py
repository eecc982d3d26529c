"""Exceptions mean bad input or failure. "No recourse" and "out of time" are statuses."""

import difflib
from collections.abc import Iterable


class CfsolveError(Exception):
    """The root of every error that cfsolve raises."""


class SpecError(CfsolveError):
    """The spec is malformed, or does not fit the model or the data."""


class DataError(CfsolveError):
    """A table or a row cannot be used."""


class ModelError(CfsolveError):
    """The model cannot be loaded or called."""


class ScoringError(ModelError):
    """The model raised an exception. That may be the fault of one row, or an outage."""


class UnreadableModelError(ModelError):
    """The model can be called, but not read exactly. The message names the step and the reason."""


class MisreadError(ModelError):
    """The real model contradicts its exact reading, so nothing can be proved for this row."""


class UsageError(CfsolveError):
    """An argument is out of range, or conflicts with another."""


class SolverError(CfsolveError):
    """HiGHS refused the program or failed on it."""


def suggest(name: object, known: Iterable[object]) -> str:
    """A sentence that gives the known name nearest to a wrong one."""
    names = {str(each).casefold(): str(each) for each in known}
    nearest = difflib.get_close_matches(str(name).casefold(), names, n=1, cutoff=0)
    if not nearest:
        return "There is none to choose from."
    listing = f" Known: {', '.join(map(repr, names.values()))}." if 1 < len(names) <= 12 else ""
    return f"Did you mean {names[nearest[0]]!r}?{listing}"
