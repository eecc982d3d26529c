"""Which level, class or column a written label stands for."""

import unicodedata
from collections.abc import Callable, Iterable
from decimal import Decimal, InvalidOperation
from typing import Any

_TRUTHS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(
    ("false", "no", "off", "0"), False
)


def find_label(label: Any, levels: Iterable[Any]) -> int | None:
    """The index of the level that the writer of `label` meant; None if none or several fit."""
    label, known = _plain(label), [_plain(level) for level in levels]
    for same in _LIKENESSES:
        found = [index for index, level in enumerate(known) if same(label, level)]
        if found:
            return found[0] if len(found) == 1 else None
    return None


def _plain(value: Any) -> Any:
    return value.item() if hasattr(value, "item") else value


def _text(value: Any) -> str:
    return " ".join(unicodedata.normalize("NFKC", str(value)).split())


def _same_number(label: Any, level: Any) -> bool:
    if isinstance(label, str) and isinstance(level, str):
        return False  # as text, the codes "1.10" and "1.1" differ
    try:
        return Decimal(_text(label)) == Decimal(_text(level))
    except InvalidOperation:
        return False


def _same_truth(label: Any, level: Any) -> bool:
    word = _text(label).casefold()
    if isinstance(level, int | float) and word in ("true", "false"):
        return level == _TRUTHS[word]
    if not isinstance(label, bool) and not isinstance(level, bool):
        return False
    return word in _TRUTHS and _TRUTHS[word] == _TRUTHS.get(_text(level).casefold())


# From the strictest to the loosest. The first that finds anything decides.
_LIKENESSES: tuple[Callable[[Any, Any], bool], ...] = (
    lambda label, level: (label == level) is True,
    lambda label, level: _text(label) == _text(level),
    lambda label, level: _text(label).casefold() == _text(level).casefold(),
    _same_number,
    _same_truth,
)
