"""A rule's text as clauses. Nothing is evaluated as Python.

    rule        = "if" disjunction [","] "then" rule | disjunction
    disjunction = conjunction {"or" conjunction}
    conjunction = negation {"and" negation}
    negation    = "not" negation | comparison
    comparison  = sum ["not"] "in" list | sum {relation sum}
    sum         = product {("+" | "-") product}
    product     = factor {("*" | "/") factor}
    factor      = ("+" | "-") factor | number | name | label | "(" rule ")"

A parenthesis may hold a sum or a condition, so each step returns either and its caller checks.
"""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

from cfsolve.spec import limits
from cfsolve.spec.rules import Atom, CategoryTest, Clauses, Comparison, Rule
from cfsolve.spec.tokens import Cursor, Token, evenly_spaced, fault_at
from cfsolve.spec.values import Fault

_MIRRORED = {"<=": ">=", "<": ">", ">=": "<=", ">": "<", "==": "==", "!=": "!="}
_MEMBERSHIP = {"==": "in", "!=": "not in"}


@dataclass(frozen=True)
class _Sum:
    """Σ coefficient · feature + constant."""

    terms: dict[str, Fraction]
    constant: Fraction = Fraction(0)

    def times(self, factor: Fraction) -> _Sum:
        return _Sum({name: c * factor for name, c in self.terms.items()}, self.constant * factor)

    def plus(self, other: _Sum, sign: int) -> _Sum:
        changed = {name: self.terms.get(name, 0) + sign * c for name, c in other.terms.items()}
        return _Sum(self.terms | changed, self.constant + sign * other.constant)

    @property
    def lone_name(self) -> str | None:
        alone = not self.constant and list(self.terms.values()) == [1]
        return next(iter(self.terms)) if alone else None


@dataclass(frozen=True)
class _Join:
    """An "and" or an "or" of conditions."""

    needs_all: bool
    parts: tuple[_Join | Atom, ...]

    def negated(self) -> _Join:
        return _Join(not self.needs_all, tuple(part.negated() for part in self.parts))


_Condition = _Join | Atom
_Value = _Condition | _Sum | str  # text is a label


def parse_rule(text: str) -> Rule:
    parser = _RuleParser(text)
    condition = parser.condition(parser.rule(), alone=True)
    if parser.next.kind != "end":
        raise parser.unexpected("the end of the rule")
    return Rule(evenly_spaced(text, parser.tokens), _clauses(condition))


def _clauses(condition: _Condition) -> Clauses:
    if not isinstance(condition, _Join):
        return ((condition,),)
    clauses: Clauses = () if condition.needs_all else ((),)
    for part in map(_clauses, condition.parts):
        size = len(clauses) + len(part) if condition.needs_all else len(clauses) * len(part)
        if size > limits.RULE_CLAUSES:
            raise Fault(f"This rule unfolds to over {limits.RULE_CLAUSES} clauses. Simplify it.")
        # (a and b) or (c and d) = (a or c) and (a or d) and (b or c) and (b or d)
        clauses = (
            clauses + part if condition.needs_all else tuple(a + b for a in clauses for b in part)
        )
    return clauses


class _RuleParser(Cursor):
    noun = "rule"
    cures = {
        "name": ' Put a name with spaces in `backticks`, and a label in "quotes".',
        ",": " Write numbers as 20000 or 0.5, and join conditions with `and`.",
        "(": " Rules are linear and have no functions.",
    }

    def condition(self, value: _Value, alone: bool = False) -> _Condition:
        if isinstance(value, _Sum) and value.lone_name and not alone:
            return CategoryTest(value.lone_name, "in", ("true",))  # if has_phone then ...
        if isinstance(value, _Sum | str):
            raise self.unexpected("a comparison such as <=, == or in")
        return value

    def number(self, value: _Value, operator: Token) -> _Sum:
        if not isinstance(value, _Sum):
            raise self.fault(operator, f"`{operator.kind}` takes numbers and numeric features.")
        return value

    def rule(self) -> _Value:
        if not self.take("if"):
            return self.disjunction()
        premise = self.condition(self.disjunction())
        self.take(",")
        self.expect("then")
        return _Join(False, (premise.negated(), self.condition(self.nested(self.rule))))

    def disjunction(self) -> _Value:
        return self.joined("or", lambda: self.joined("and", self.negation))

    def joined(self, word: str, step: Callable[[], _Value]) -> _Value:
        first = step()
        if self.next.kind != word:
            return first
        parts = [self.condition(first)]
        while self.take(word):
            parts.append(self.condition(step()))
        return _Join(word == "and", tuple(parts))

    def negation(self) -> _Value:
        if self.take("not"):
            return self.condition(self.nested(self.negation)).negated()
        return self.comparison()

    def comparison(self) -> _Value:
        left = self.sum()
        if operator := self.take("in", "not"):
            if operator.kind == "not":
                self.expect("in")
            op = "in" if operator.kind == "in" else "not in"
            return CategoryTest(self.tested(left, operator), op, self.labels())
        atoms = []
        while operator := self.take(*_MIRRORED):
            right = self.sum()
            atoms.append(self.atom(left, operator, right))
            left = right
        return _Join(True, tuple(atoms)) if atoms else left

    def atom(self, left: _Value, operator: Token, right: _Value) -> Atom:
        op = operator.kind
        if isinstance(left, str):
            left, op, right = right, _MIRRORED[op], left
        if isinstance(right, str):
            return CategoryTest(self.tested(left, operator), _MEMBERSHIP.get(op, op), (right,))
        difference = self.number(left, operator).plus(self.number(right, operator), -1)
        terms = {name: c for name, c in difference.terms.items() if c}
        if not terms:
            raise self.fault(operator, "This comparison depends on no feature. Name one.")
        largest = 10**limits.DIGITS
        if any(
            c and not 1 / largest <= abs(c) <= largest
            for c in (*terms.values(), difference.constant)
        ):
            raise self.fault(operator, f"A number here has over {limits.DIGITS} digits. Round it.")
        return Comparison(terms, op, -difference.constant)

    def tested(self, value: _Value, operator: Token) -> str:
        if isinstance(value, _Sum) and value.lone_name:
            return value.lone_name
        message = 'Compare a "label" with one feature. Put a name with spaces in `backticks`.'
        raise self.fault(operator, message)

    def labels(self) -> tuple[str, ...]:
        opening = self.take("[", "(")
        if not opening:
            raise self.fault(self.next, 'Expected a list such as ["own", "rent"] here.')
        closing = "]" if opening.kind == "[" else ")"
        labels = [self.label()]
        while self.take(",") and self.next.kind != closing:
            labels.append(self.label())
        self.expect(closing)
        return tuple(labels)

    def label(self) -> str:
        sign = "-" if self.take("-") else ""
        token = (
            self.take("number") if sign else self.take("label", "name", "number", "true", "false")
        )
        if not token:
            raise self.unexpected("a label")
        return sign + token.value

    def sum(self) -> _Value:
        value = self.product()
        while operator := self.take("+", "-"):
            left, right = self.number(value, operator), self.number(self.product(), operator)
            value = left.plus(right, 1 if operator.kind == "+" else -1)
        return value

    def product(self) -> _Value:
        value = self.factor()
        while operator := self.take("*", "/"):
            left, right = self.number(value, operator), self.number(self.factor(), operator)
            if operator.kind == "*":
                if left.terms and right.terms:
                    raise self.fault(operator, "A product of features is not linear.")
                value = right.times(left.constant) if right.terms else left.times(right.constant)
            elif right.terms:
                message = "Division by a feature is not linear. Write a / b <= 3 as a <= 3 * b."
                raise self.fault(operator, message)
            elif not right.constant:
                raise self.fault(operator, "This divides by zero.")
            else:
                value = left.times(1 / right.constant)
        if self.next.kind == "**":
            raise fault_at(self.text, self.next.start + 1, "A power is not linear.")
        return value

    def factor(self) -> _Value:
        if sign := self.take("+", "-"):
            value = self.number(self.nested(self.factor), sign)
            return value.times(Fraction(-1)) if sign.kind == "-" else value
        if self.take("("):
            inner = self.nested(self.rule)
            self.expect(")")
            return inner
        if token := self.take("label", "true", "false"):
            return token.value
        if token := self.take("name"):
            return _Sum({token.value: Fraction(1)})
        if token := self.take("number"):
            return _Sum({}, Fraction(self.decimal(token)))
        raise self.unexpected("a feature, a number or a label")
