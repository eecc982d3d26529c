"""Which level, class or column a written label stands for."""

import unicodedata
from collections.abc import Hashable, Iterable, Iterator, Sequence
from decimal import Decimal, InvalidOperation
from typing import Any

from cfsolve.errors import UsageError, suggest

# What files write for a gap, in lower case. A model may know one of them as a label.
GAP_WORDS = frozenset({"", "na", "n/a", "nan", "null", "none", "<na>"})

_TRUTHS = {"true": True, "yes": True, "on": True, "1": True}
_TRUTHS |= {"false": False, "no": False, "off": False, "0": False}

Key = tuple[str, Hashable]


def find_label(label: Any, levels: Iterable[Any]) -> int | None:
    """The index of the level that the writer of `label` meant; None if none or several fit."""
    return LabelIndex(levels).find(label)


def find_class(label: Any, classes: Sequence[Any]) -> int:
    """The place of the class that the writer of `label` meant, or an error that lists them."""
    place = find_label(label, classes) if isinstance(label, Hashable) else None
    if place is None:
        raise UsageError(f"The model has no class {label!r}. {suggest(label, classes)}")
    return place


class LabelIndex:
    """Levels, filed under every way of writing them."""

    def __init__(self, levels: Iterable[Any]) -> None:
        self._places: dict[Key, list[int]] = {}
        for place, level in enumerate(levels):
            for key in _spellings(_plain(level)):
                self._places.setdefault(key, []).append(place)

    def find(self, label: Any) -> int | None:
        for key in _readings(_plain(label)):
            if found := self._places.get(key):
                return found[0] if len(found) == 1 else None
        return None


def _plain(value: Any) -> Any:
    return value.item() if hasattr(value, "item") else value


def _text(value: Any) -> str:
    return " ".join(unicodedata.normalize("NFKC", str(value)).split())


def _number(text: str) -> Decimal | None:
    try:
        number = Decimal(text.replace("\N{MINUS SIGN}", "-"))
    except InvalidOperation:
        return None
    return number if number.is_finite() else None


def _spellings(level: Any) -> Iterator[Key]:
    text = _text(level)
    yield from (("exact", level), ("text", text), ("any case", text.casefold()))
    if (number := _number(text)) is not None:
        yield "digits" if isinstance(level, str) else "number", number
    if text.casefold() in _TRUTHS:
        yield "bool" if isinstance(level, bool) else "truth", _TRUTHS[text.casefold()]


def _readings(label: Any) -> Iterator[Key]:
    """From the strictest reading to the loosest. The first that finds anything decides."""
    yield "exact", label
    text = _text(label)
    word = text.casefold()
    yield from (("text", text), ("any case", word), ("number", _number(text)))
    if not isinstance(label, str):  # between texts, the codes "1.10" and "1.1" differ
        yield "digits", _number(text)
    yield "bool", _TRUTHS.get(word)
    if isinstance(label, bool):
        yield "truth", label
    if word in ("true", "false"):
        yield "number", _TRUTHS[word]
