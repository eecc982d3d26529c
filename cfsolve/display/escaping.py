"""Users' text stays text in a terminal and in a spreadsheet."""

import re
from typing import Any

# Control characters, line separators, lone surrogates, and marks that reorder what follows.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_FORMULA = re.compile(r"\s*[-+=@＝＋－＠]")


def printable(value: Any) -> str:
    """One line of text with control characters spelled out.

    Give it to rich as a `Text`, or to a console without markup, so that `[bold]` stays as it is.
    """
    return _CONTROLS.sub(lambda match: ascii(match.group())[1:-1], str(value))


def csv_cell(value: Any) -> Any:
    """Printable text that no spreadsheet runs as a formula. Numbers pass as they are."""
    if isinstance(value, int | float):
        return value
    return f"'{text}" if _FORMULA.match(text := printable(value)) else text
