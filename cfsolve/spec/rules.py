"""Rules between features, in conjunctive normal form."""

from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Self

_OPPOSITE = {"<=": ">", "<": ">=", "==": "!=", "in": "not in"}
_OPPOSITE |= {opposite: op for op, opposite in _OPPOSITE.items()}


@dataclass(frozen=True)
class Comparison:
    """Σ coefficient · feature `op` bound, where `op` is <=, <, >=, >, == or !=."""

    terms: dict[str, Fraction]
    op: str
    bound: Fraction

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.terms)

    def negated(self) -> Self:
        return replace(self, op=_OPPOSITE[self.op])


@dataclass(frozen=True)
class CategoryTest:
    """A feature is `in` or `not in` the labels, or is <=, <, >= or > the one label."""

    name: str
    op: str
    labels: tuple[str, ...]

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name,)

    def negated(self) -> Self:
        return replace(self, op=_OPPOSITE[self.op])


Atom = Comparison | CategoryTest
Clauses = tuple[tuple[Atom, ...], ...]


@dataclass(frozen=True)
class Rule:
    """A rule holds when each clause has an atom that holds. `text` is evenly spaced."""

    text: str
    clauses: Clauses = field(repr=False, hash=False)

    @property
    def names(self) -> tuple[str, ...]:
        """The features that the rule reads."""
        atoms = (atom for clause in self.clauses for atom in clause)
        return tuple(dict.fromkeys(name for atom in atoms for name in atom.names))

    def __str__(self) -> str:
        return self.text
