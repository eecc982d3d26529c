"""The kinds of value that a spec's keys take, from YAML text or from Python objects.

YAML scalars arrive as their text, so `010` is ten where a number is due and "010" where a label is.
"""

import re
import unicodedata
from collections.abc import Hashable, Iterable, Mapping, Set
from dataclasses import dataclass
from decimal import Context, Decimal, InvalidOperation
from typing import Any

from cfsolve.errors import suggest
from cfsolve.labels import find_label
from cfsolve.spec import limits

_WIDE = Context(prec=2 * limits.DIGITS)


class Fault(ValueError):
    """What is wrong with a value, or with the part of it at the path `at`."""

    def __init__(self, message: str, *at: Hashable) -> None:
        super().__init__(message)
        self.at = at


@dataclass(frozen=True)
class Amount:
    """An amount in a feature's units or, with `percent`, in hundredths of its old value."""

    size: Decimal
    percent: bool = False

    def of(self, old: Decimal) -> Decimal:
        """In the feature's units, for a row with this value."""
        if not self.percent:
            return self.size
        return _WIDE.scaleb(_WIDE.multiply(self.size, old.copy_abs()), -2)

    def __str__(self) -> str:
        return decimal_text(self.size) + "%" * self.percent


def decimal_text(value: Decimal) -> str:
    """A number without an exponent or trailing zeros."""
    text = f"{value:f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def described(value: Any) -> str:
    if value is None:
        return "nothing"
    if isinstance(value, Mapping):
        return "a mapping"
    if getattr(value, "ndim", 0) > 1:
        return "a table"
    return "a list" if isinstance(value, list | tuple) else f"{value!r:.80}"


def number(value: Any) -> Decimal:
    text = str(value) if isinstance(value, Hashable) else ""
    text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    try:
        parsed = Decimal(text)
    except InvalidOperation:
        grouped = re.search(r"\d[,' ]\d", text)
        cure = " Use a point for decimals, and no thousands separator." if grouped else ""
        raise Fault(f"Expected a number, not {described(value)}.{cure}") from None
    if not parsed.is_finite():
        raise Fault(f"Expected a finite number, not {described(value)}.")
    if max(len(text), abs(parsed.adjusted())) > limits.DIGITS:
        raise Fault(f"{described(value)} has more than {limits.DIGITS} digits. Round it.")
    return parsed


def positive(value: Any) -> Decimal:
    if (parsed := number(value)) <= 0:
        raise Fault(f"Expected a number above 0, not {parsed}.")
    return parsed


def not_negative(value: Any) -> Decimal:
    if (parsed := number(value)) < 0:
        raise Fault(f"Expected 0 or more, not {parsed}.")
    return abs(parsed)


def count(value: Any) -> int:
    if (parsed := not_negative(value)) != int(parsed):
        raise Fault(f"Expected a whole number, not {parsed}.")
    return int(parsed)


def split_percent(value: Any) -> tuple[Any, bool]:
    if isinstance(value, str) and value.rstrip().endswith(("%", "\N{FULLWIDTH PERCENT SIGN}")):
        return value.rstrip()[:-1], True
    return value, False


def amount(value: Any) -> Amount:
    if isinstance(value, Amount):
        return value
    size, percent = split_percent(value)
    return Amount(not_negative(size), percent)


def ratio(value: Any) -> Decimal:
    """A number, where 60% is 0.6."""
    size, percent = split_percent(value)
    return number(size) / 100 if percent else number(size)


def flag(value: Any) -> bool:
    index = find_label(label(value), (False, True))
    if index is None:
        raise Fault(f"Expected true or false, not {described(value)}.")
    return bool(index)


def word(value: Any, choices: tuple[str, ...]) -> str:
    index = find_label(label(value), choices)
    if index is None:
        raise Fault(f"{described(value)} is not allowed here. {suggest(value, choices)}")
    return choices[index]


def label(value: Any) -> Hashable:
    if value is None or not isinstance(value, Hashable):
        raise Fault(f"Expected one name or label, not {described(value)}.")
    return value.item() if hasattr(value, "item") else value


def listed(value: Any) -> list[Any]:
    """A list. A lone value is a list of one."""
    if isinstance(value, Mapping):
        raise Fault("Expected a list such as [a, b], not a mapping.")
    if isinstance(value, Set):
        raise Fault("Expected a list, not a set, which has no order.")
    if isinstance(value, str) or not isinstance(value, Iterable):
        return [] if value is None else [value]
    return list(value)


def numbers(value: Any) -> tuple[Decimal, ...]:
    """A list of different numbers, ascending."""
    items, found = listed(value), dict[float, Decimal]()
    if not 0 < len(items) <= limits.VALUES:
        raise Fault(f"List 1 to {limits.VALUES:,} numbers, as in [36, 60]; not {len(items):,}.")
    for index, item in enumerate(items):
        if re.fullmatch(r"0\d\d", str(item)) and index:  # [5,000] has the item 000
            raise Fault("A comma ends a value. Write numbers as 20000 or 0.5.", index)
        if float(parsed := number(item)) in found:
            raise Fault(f"{described(item)} is listed twice. Keep one.", index)
        found[float(parsed)] = parsed
    return tuple(sorted(found.values()))


def labels(value: Any) -> tuple[Hashable, ...]:
    found: dict[Hashable, None] = {}
    for index, item in enumerate(listed(value)):
        if label(item) in found:
            raise Fault(f"{described(item)} is listed twice. Keep one.", index)
        found[label(item)] = None
    return tuple(found)
