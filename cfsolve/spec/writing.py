"""Names and lines to put in a spec, written so that they are read back as they were meant."""

import json
import re
from collections.abc import Hashable, Iterable
from typing import Any

from cfsolve.display import printable
from cfsolve.spec.tokens import KEYWORDS


def yaml_text(value: Any) -> str:
    """A name or a label that YAML reads back as the same text."""
    text = str(value)
    is_plain = re.fullmatch(r"\w(?:[\w ./-]*\w)?", text) and text.lower() != "null"
    return text if is_plain else _quoted(text)


def formula_name(name: Hashable) -> str:
    text = str(name)
    return text if text.isidentifier() and text.lower() not in KEYWORDS else f"`{text}`"


def feature_line(
    name: Hashable, formula: str = "", special: Iterable[float] = (), fixed: bool = False
) -> str:
    keys = [f"formula: {_quoted(formula)}"] * bool(formula) + ["fixed: true"] * fixed
    if codes := ", ".join(f"{code:.15g}" for code in sorted(special)):
        keys.append(f"special: [{codes}]")
    return f"{yaml_text(name)}: {{{', '.join(keys)}}}"


def _quoted(text: str) -> str:
    return printable(json.dumps(text, ensure_ascii=not text.isprintable()))
