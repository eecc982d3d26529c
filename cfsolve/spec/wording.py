"""The `labels` and `reasons` keys: the lender's own words for features, classes and reasons."""

from collections.abc import Hashable, Mapping
from typing import Any, TypedDict

from cfsolve.errors import suggest
from cfsolve.spec import values
from cfsolve.spec.values import Fault, described

# By column or class: a display name, or a mapping with `name`, `unit` or both.
LabelEntries = dict[Hashable, Any]


class ReasonEntry(TypedDict):
    code: str
    text: str
    features: tuple[Hashable, ...]


_REASON = "{code: R1, text: Debts are high, features: [debt]}"


def label_entries(given: Any) -> LabelEntries | None:
    if not isinstance(given, Mapping):
        raise Fault(
            "Expected lines such as `income: {name: Yearly income, unit: $}` or `good: Approved`, "
            f"not {described(given)}."
        )
    return {values.label(key): _label(entry, key) for key, entry in given.items()} or None


def _label(entry: Any, key: Hashable) -> str | dict[str, str]:
    if not isinstance(entry, Mapping):
        return _words(entry, key)
    _check_keys(entry, ("name", "unit"), key)
    if not entry:
        raise Fault("Give a `name`, a `unit` or both.", key)
    return {part: _words(text, key, part) for part, text in entry.items()}


def reason_entries(given: Any) -> tuple[ReasonEntry, ...]:
    if not isinstance(given, list | tuple):
        raise Fault(f"Expected a list of lines such as `- {_REASON}`, not {described(given)}.")
    entries: dict[str, ReasonEntry] = {}
    for number, each in enumerate(given):
        entry = _reason(each, number)
        if entries.setdefault(entry["code"], entry) is not entry:
            message = f"Two reasons have the code {entry['code']!r}. Join them, or change one."
            raise Fault(message, number, "code")
    return tuple(entries.values())


def _reason(entry: Any, number: int) -> ReasonEntry:
    if not isinstance(entry, Mapping):
        raise Fault(f"Expected a reason such as {_REASON}, not {described(entry)}.", number)
    _check_keys(entry, ("code", "text", "features"), number)
    try:
        features = values.labels(entry.get("features"))
    except Fault as fault:
        raise Fault(str(fault), number, "features", *fault.at) from None
    if not features:
        raise Fault("List the columns behind this reason, as in [debt].", number, "features")
    code, text = (_words(entry.get(key), number, key) for key in ("code", "text"))
    return {"code": code, "text": text, "features": features}


def _check_keys(entry: Mapping[Any, Any], keys: tuple[str, ...], at: Hashable) -> None:
    for key, value in entry.items():
        if key not in keys:  # {text: High, rising debts} has the key "rising debts"
            cure = "Put text that holds a comma in quotes." if value is None else suggest(key, keys)
            raise Fault(f"Unknown key {described(key)}. {cure}", at, key)


def _words(given: Any, *at: Hashable) -> str:
    if given is None or not str(given).strip():
        raise Fault("This is missing or empty. Give some text.", *at)
    if isinstance(given, tuple) or not isinstance(given, Hashable):
        raise Fault(f"Expected text, not {described(given)}. Put it in quotes.", *at)
    return " ".join(str(given).split())
