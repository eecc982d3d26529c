"""Features, classes and values as people call them."""

import re
import unicodedata
from collections.abc import Hashable
from dataclasses import asdict, dataclass, field
from decimal import Decimal
from typing import Any

from cfsolve.display.escaping import printable

_PERIODS = ("hours", "days", "weeks", "months", "years")


@dataclass(frozen=True)
class DisplayNames:
    """The spec's `labels`, by the text of each column's or class's own name."""

    features: dict[str, str] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    classes: dict[str, str] = field(default_factory=dict)

    def stored(self) -> dict[str, Any]:
        """What a summary or a table's `attrs` gains; nothing without labels."""
        return {"labels": asdict(self)} if self.features or self.units or self.classes else {}

    @classmethod
    def restored(cls, holder: dict[Any, Any]) -> DisplayNames:
        return cls(**holder.get("labels", {}))

    def name(self, feature: Hashable) -> str:
        return printable(self.features.get(str(feature), feature))

    def value(self, feature: Hashable, value: Any, *, grouped: bool = False) -> str:
        """Such as "$7,500" or "24 months". A number with no unit is plain, unless `grouped`."""
        unit = self.units.get(str(feature), "")
        return with_unit(value, unit) if is_number(value) and (unit or grouped) else exact(value)

    def difference(self, feature: Hashable, size: Any, *, grouped: bool = False) -> str:
        """As `value`, for the size of a move. "By 2%" would read as a share of the old value."""
        if is_number(size) and self.units.get(str(feature)) == "%":
            return with_unit(size, "percentage point" + "s" * (size != 1))
        return self.value(feature, size, grouped=grouped)

    def change(
        self, feature: Hashable, old: Any, new: Any, is_knock_on: bool, *, grouped: bool = False
    ) -> str:
        move = ""
        if is_number(old) and is_number(new):
            size = Decimal(str(new)) - Decimal(str(old))
            size = Decimal(f"{size:.13g}") if is_knock_on else size  # a formula's last bits
            move = "+-"[size < 0] + self.difference(feature, abs(size).normalize(), grouped=grouped)
        return f"{move} (knock-on)" if is_knock_on else move

    def target(self, text: str) -> str:
        """A target or a quantity, such as "P(good) ≥ 0.6", with its class's display name."""
        for label in sorted(self.classes, key=len, reverse=True):
            if re.fullmatch(f"class {re.escape(str(label))}(, with a margin of .*)?", text):
                return printable(self.classes[label] + text.removeprefix(f"class {label}"))
            for head in (" P(", " score("):
                if (own := f"{head}{label})") in f" {text}":
                    shown = f" {text}".replace(own, f"{head}{self.classes[label]})", 1)
                    return printable(shown[1:])
        return printable(text)


def with_unit(number: float | Decimal, unit: str = "") -> str:
    """A number with every digit that it has, and its unit: "$7,500", "24 months", "28.3%".

    A currency sign goes in front. `{}` in the unit says where the number goes, as in "{} €".
    """
    size = Decimal(str(number))
    whole, _, decimals = f"{size.copy_abs():,f}".partition(".")
    decimals = decimals.rstrip("0")
    is_sign = [unicodedata.category(letter) == "Sc" for letter in unit]
    if decimals and any(is_sign):
        decimals = decimals.ljust(2, "0")
    digits = f"{whole}.{decimals}" if decimals else whole
    if "{}" in unit:
        text = unit.replace("{}", digits, 1)
    elif unit and is_sign[-1]:
        text = unit + digits
    elif unit in ("", "%", "‰", "°"):
        text = digits + unit
    else:
        text = f"{digits} {unit[:-1] if digits == '1' and unit in _PERIODS else unit}"
    return printable("-" * (size < 0) + text)


def is_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def exact(value: Any) -> str:
    """A label, or a number with every digit that it has."""
    if value is None:
        return "(missing)"
    if isinstance(value, Decimal):
        return f"{value:f}"
    return str(value).removesuffix(".0") if is_number(value) else printable(value)
