"""A formula's text as an Expression. Nothing is evaluated as Python.

sum     = product {("+" | "-") product}
product = signed {("*" | "/") signed}
signed  = ("+" | "-") signed | power
power   = factor ["**" signed]
factor  = number | name | name "(" sum {"," sum} ")" | "(" sum ")"
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from cfsolve.errors import suggest
from cfsolve.expression import EXTREMES, FUNCTIONS, Expression, column, number
from cfsolve.spec.tokens import Cursor, Token, fault_at

_NAMES = (*EXTREMES, *FUNCTIONS, "round", "old")
_MOST_DIGITS = 15
_INSTEAD = {
    "ln": "log(x)",
    "log10": "log(x) / log(10)",
    "log2": "log(x) / log(2)",
    "sum": "a + b",
    "pow": "a ** b",
    "power": "a ** b",
    "ceil": "-floor(-x)",
    "int": "floor(x)",
    "clip": "min(max(x, low), high)",
}


@dataclass(frozen=True)
class Formula:
    text: str
    expression: Expression = field(repr=False, compare=False)
    spots: dict[str, int] = field(repr=False, compare=False)  # where each column first stands

    def pointing_at(self, name: str, message: str) -> str:
        return str(fault_at(self.text, self.spots[name], message))

    def __str__(self) -> str:
        return self.text


def parse_formula(text: str) -> Formula:
    parser = _FormulaParser(text)
    expression = parser.sum()
    if parser.next.kind != "end":
        raise parser.unexpected("an operator, or the end of the formula")
    if not expression.columns("column"):
        cure = "Name a column outside old()." if expression.columns() else "Name a column in it."
        raise parser.fault(parser.tokens[0], f"This formula could never change. {cure}")
    return Formula(text.strip(), expression, parser.spots)


class _FormulaParser(Cursor):
    noun = "formula"
    cures = {
        "name": " Put a name with spaces in `backticks`, and write a product as 12 * income.",
        "number": " Write a product as income * 12.",
        ",": " Write numbers as 20000 or 0.5.",
        "label": " Put a name with spaces in `backticks`, not in quotes.",
        "==": " Give only the right-hand side.",
        "/": " Write a // b as floor(a / b).",
        "[": " Give a column by its name alone, in `backticks` if need be.",
        ")": " Check the parentheses.",
    } | dict.fromkeys(("if", "<", "<=", ">", ">="), " A formula has no conditions; try min or max.")

    def __init__(self, text: str) -> None:
        super().__init__(text.strip())
        self.spots: dict[str, int] = {}

    def sum(self) -> Expression:
        return self.chain("sum", "+", "-", lambda: self.chain("product", "*", "/", self.signed))

    def chain(
        self, op: str, plain: str, inverse: str, step: Callable[[], Expression]
    ) -> Expression:
        args, signs = [step()], [plain]
        while sign := self.take(plain, inverse):
            args.append(step())
            signs.append(sign.kind)
        return Expression(op, tuple(args), tuple(signs)) if len(args) > 1 else args[0]

    def signed(self) -> Expression:
        if sign := self.take("+", "-"):
            return Expression("sum", (self.nested(self.signed),), (sign.kind,))
        base = self.factor()
        return Expression("**", (base, self.nested(self.signed))) if self.take("**") else base

    def factor(self) -> Expression:
        if opening := self.take("("):
            inner = self.nested(self.sum)
            self.close(opening)
            return inner
        if token := self.take("number"):
            return number(float(self.decimal(token)))
        if not (token := self.take("name")):
            raise self.unexpected("a column or a number")
        if opening := self.take("("):
            return self.call(token, opening)
        self.spots.setdefault(token.value, token.start)
        return column(token.value)

    def close(self, opening: Token) -> None:
        if self.next.kind == "end":
            raise self.fault(opening, "This parenthesis is not closed. Add its `)`.")
        self.expect(")")

    def call(self, function: Token, opening: Token) -> Expression:
        name = function.value.lower()
        if name not in _NAMES:
            cure = f"Write {_INSTEAD[name]}." if name in _INSTEAD else suggest(name, _NAMES)
            raise self.fault(function, f"There is no function {function.value!r}. {cure}")
        args = [self.nested(self.sum)]
        while self.take(","):
            args.append(self.nested(self.sum))
        self.close(opening)
        if name in EXTREMES:
            if len(args) < 2:
                raise self.fault(function, f"`{name}` takes two or more values: {name}(a, b).")
            return Expression(name, tuple(args))
        if name == "round":
            digits = args[1]({}) if len(args) == 2 and not args[1].columns() else 0.5
            if len(args) > 1 and digits not in range(-_MOST_DIGITS, _MOST_DIGITS + 1):
                cure = f"Write round(x, 2), with whole digits up to {_MOST_DIGITS}."
                raise self.fault(function, cure)
            return Expression(name, (args[0],), int(digits))
        if name == "old" and (len(args) > 1 or args[0].op != "column"):
            raise self.fault(function, "`old` takes the name of one column: old(age).")
        if len(args) > 1:
            raise self.fault(function, f"`{name}` takes one value.")
        return (
            Expression("old", (), args[0].detail) if name == "old" else Expression(name, (*args,))
        )
