"""The words and signs of a rule or a formula, and errors that point at one."""

import re
from collections.abc import Callable
from decimal import Decimal
from typing import NamedTuple

from cfsolve.spec import limits, values
from cfsolve.spec.values import Fault

KEYWORDS = {"if", "then", "and", "or", "not", "in", "true", "false"}
_SPELLINGS = {
    "=": "==", "≤": "<=", "≥": ">=", "≠": "!=", "<>": "!=", "−": "-", "–": "-", "×": "*", "·": "*",
}  # fmt: skip
# Anything but ASCII punctuation and our own signs, because \w lacks the marks of many scripts.
_LETTER = r"(?:[A-Za-z0-9_.]|[^\x00-\x7f\s≤≥≠−–×·“”„‘’])"
_TOKEN = re.compile(
    rf"""
      (?P<number> (?:[0-9][0-9_]*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?:\s*%|(?!{_LETTER})) )
    | (?P<label>  "[^"]*" | '[^']*' | [“„][^“”]*[“”] | ‘[^’]*’ )
    | (?P<quoted> `[^`]+` )
    | (?P<name>   (?![0-9]){_LETTER}+ )
    | (?P<sign>   \*\* | <= | >= | == | != | <> | [-+*/()\[\],<>=≤≥≠−–×·] )
    | (?P<stray>  \S )
    """,
    re.VERBOSE,
)


class Token(NamedTuple):
    kind: str  # "number", "label", "name", "end", or the keyword or sign itself
    value: str  # without quotes
    start: int
    end: int


class Cursor:
    """A place in the tokens, for a parser to build on."""

    noun: str  # what the text is
    cures: dict[str, str]  # by the kind of token that was not expected

    def __init__(self, text: str) -> None:
        if len(text) > limits.RULE_LENGTH:
            most = limits.RULE_LENGTH
            raise Fault(f"A {self.noun} holds at most {most:,} characters. Split this one.")
        self.text, self.tokens = text, _tokenize(text, self.noun)
        self.position = self.depth = 0

    @property
    def next(self) -> Token:
        return self.tokens[self.position]

    def take(self, *kinds: str) -> Token | None:
        token = self.next
        if token.kind not in kinds:
            return None
        self.position += 1
        return token

    def expect(self, kind: str) -> None:
        if not self.take(kind):
            raise self.unexpected(f"`{kind}`")

    def fault(self, token: Token, message: str) -> Fault:
        return fault_at(self.text, token.start, message)

    def unexpected(self, wanted: str) -> Fault:
        return self.fault(self.next, f"Expected {wanted} here.{self.cures.get(self.next.kind, '')}")

    def nested[T](self, step: Callable[[], T]) -> T:
        self.depth += 1
        if self.depth > limits.NESTING:
            raise self.fault(self.next, f"This nests over {limits.NESTING} deep. Simplify it.")
        value = step()
        self.depth -= 1
        return value

    def decimal(self, token: Token) -> Decimal:
        try:
            return values.ratio(token.value)
        except Fault as fault:
            raise self.fault(token, str(fault)) from None


def _tokenize(text: str, noun: str) -> list[Token]:
    tokens = []
    for match in _TOKEN.finditer(text):
        kind, value = str(match.lastgroup), match.group()
        if kind == "stray":
            raise fault_at(text, match.start(), _stray(value, noun))
        if kind in ("label", "quoted"):
            kind, value = "label" if kind == "label" else "name", value[1:-1]
        elif kind == "sign":
            kind = value = _SPELLINGS.get(value, value)
        elif value.lower() in KEYWORDS:
            kind = value.lower()
        tokens.append(Token(kind, value, match.start(), match.end()))
    return [*tokens, Token("end", "", len(text), len(text))]


def _stray(character: str, noun: str) -> str:
    if character in "\"'`“„‘":
        return "This quote is not closed."
    if character.isdigit():
        return "Write a product as 12 * income, and a name that starts with a digit in `backticks`."
    if character == ";" and noun == "formula":
        return "Put a comma between a function's values, as in round(x, 2)."
    cure = "Join conditions with and, or, not" if noun == "rule" else "Write a power as a ** 2"
    return (
        f"{character!r} has no meaning in a {noun}. {cure}; "
        "put a name with spaces or punctuation in `backticks`."
    )


def evenly_spaced(text: str, tokens: list[Token]) -> str:
    """The rule as written, apart from its layout."""
    words, gap, after_operand = [], "", False
    for token in tokens[:-1]:
        words.append("" if token.kind in (")", "]", ",") else gap)
        words.append(text[token.start : token.end])
        opens = token.kind in ("(", "[") or (token.kind in ("-", "+") and not after_operand)
        gap = "" if opens else " "
        after_operand = token.kind in ("number", "name", ")")
    return "".join(words)


def fault_at(text: str, position: int, message: str) -> Fault:
    """A fault that shows the text with a caret under the spot."""
    from rich.cells import cell_len

    line = re.sub(r"\s", " ", text)
    before = ("…" if position > 50 else "") + line[max(0, position - 50) : position]
    after = line[position : position + 25] + ("…" if len(line) > position + 25 else "")
    return Fault(f"{message}\n    {before}{after}\n    {' ' * cell_len(before)}^")
