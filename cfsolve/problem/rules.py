"""Rules and followers as linear tests in exact arithmetic, and as clauses on a row's grid."""

import itertools
import math
import operator
from collections.abc import Container, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from functools import cached_property

import numpy as np

from cfsolve.arrays import Floats, Ints
from cfsolve.problem.binding import Path, find_column, find_level
from cfsolve.problem.cells import Cells
from cfsolve.problem.features import Axis, Category, Feature, Number
from cfsolve.problem.problem import Term
from cfsolve.spec import Atom, CategoryTest, Spec, find_label

Rational = int | Fraction
_COMPARE = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_COMPARE |= {"==": operator.eq, "!=": operator.ne}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}


@dataclass(frozen=True)
class Test:
    """Σ parts ≥ bound, or > if strict. A number's part is a rate; a category's, a value a level."""

    parts: Mapping[int, Fraction | tuple[Fraction, ...]]
    bound: Fraction
    strict: bool = False

    def total(self, row: Floats) -> Fraction:
        """Σ parts for an encoded row, if all are numbers."""
        parts = (
            rate * _exact(row[j]) for j, rate in self.parts.items() if isinstance(rate, Fraction)
        )
        return sum(parts, Fraction(0))

    def opposite(self) -> Test:
        parts = {
            j: tuple(-each for each in part) if isinstance(part, tuple) else -part
            for j, part in self.parts.items()
        }
        return Test(parts, -self.bound, not self.strict)


@dataclass(frozen=True)
class BoundRule:
    text: str
    reads: tuple[int, ...]
    clauses: tuple[tuple[Test, ...], ...]

    def applies(self, features: Sequence[Feature], row: Floats) -> bool:
        """A rule that reads a missing or special value does not apply."""
        return not any(features[j].is_blank(row[j]) for j in self.reads)


@dataclass(frozen=True)
class GridTest:
    """Σ over axes of rate · position, or of table[position - low], + Σ rate · formula ≥ bound.

    Without formulas, all of these are whole numbers and it is never strict.
    """

    rates: Mapping[int, Rational]
    tables: Mapping[int, Sequence[Rational]]
    bound: Rational
    formulas: Mapping[int, Fraction] = field(default_factory=dict)  # by feature
    strict: bool = False

    def holds(self, axes: Sequence[Axis], point: Ints, row: Floats) -> bool:
        """`row` is the point, decoded."""
        total = sum(rate * int(point[a]) for a, rate in self.rates.items())
        total += sum(table[point[a] - axes[a].low] for a, table in self.tables.items())
        if not all(math.isfinite(row[j]) for j in self.formulas):
            return False
        total += sum(rate * _exact(row[j]) for j, rate in self.formulas.items())
        return total > self.bound if self.strict else total >= self.bound

    def edge(self) -> tuple[int, float, int, bool] | None:
        """For a bound on one formula: its feature, the value, the good side, and if it passes."""
        if len(self.formulas) != 1 or self.rates or self.tables:
            return None
        ((j, rate),) = self.formulas.items()
        value = float(self.bound / rate)
        room = rate * _exact(value) - self.bound
        return j, value, 1 if rate > 0 else -1, room > 0 or not (room or self.strict)

    def term(self, cells: Cells) -> Term:
        """Its formulas are left out."""
        table, slope = np.zeros(len(cells)), np.zeros(len(cells))
        for a, rate in self.rates.items():
            slope[cells.of(a)] = rate
        for a, values in self.tables.items():
            table[cells.of(a)] = values
        return Term(table, slope, -float(self.bound))


@dataclass(frozen=True)
class GridRule:
    name: str
    clauses: tuple[tuple[GridTest, ...], ...]

    @cached_property
    def formulas(self) -> set[int]:
        return {j for tests in self.clauses for test in tests for j in test.formulas}

    def holds(self, axes: Sequence[Axis], point: Ints, row: Floats) -> bool:
        return all(any(test.holds(axes, point, row) for test in each) for each in self.clauses)


# A rule is kept beside its form on a grid, so that no other rule can take its id.
KnownRules = dict[Hashable, tuple[BoundRule, GridRule]]


def _exact(value: float) -> Fraction:
    """A value as it prints."""
    is_whole = abs(value) < 1e15 and value == int(value)
    return Fraction(int(value) if is_whole else Decimal(repr(float(value))))


def bind_rules(spec: Spec, features: Sequence[Feature]) -> tuple[BoundRule, ...]:
    names = [feature.name for feature in features]
    rules = []
    for number, rule in enumerate(spec.rules):
        path = ("rules", number)
        read = {name: features[find_column(spec, path, name, names)] for name in rule.names}
        clauses: list[tuple[Test, ...]] = []
        for atoms in rule.clauses:
            # (a and b) or c = (a or c) and (b or c)
            forms = [_bind_atom(spec, path, atom, read) for atom in atoms]
            if math.prod(map(len, forms)) > 1000:
                raise spec.error(path, "This rule has too many cases. Split it into several.")
            clauses += [sum(choice, ()) for choice in itertools.product(*forms)]
        rules.append(BoundRule(rule.text, tuple(f.index for f in read.values()), tuple(clauses)))
    return tuple(rules)


def _bind_atom(
    spec: Spec, path: Path, atom: Atom, read: Mapping[str, Feature]
) -> list[tuple[Test, ...]]:
    """An atom as clauses of tests."""
    if isinstance(atom, CategoryTest):
        feature = read[atom.name]
        if isinstance(feature, Category):
            return [(_category_test(spec, path, atom, feature),)]
        return _listed_numbers(spec, path, atom, feature)
    if len(atom.terms) == 1:
        ((name, rate),) = atom.terms.items()
        feature = read[name]
        if isinstance(feature, Category) and rate:  # `grade >= 2` may name a level
            op, label = atom.op if rate > 0 else _MIRRORED[atom.op], float(atom.bound / rate)
            is_level = find_label(label, feature.labels) is not None
            if is_level and (feature.rank is not None or op in ("==", "!=")):
                test = CategoryTest(name, {"==": "in", "!=": "not in"}.get(op, op), (str(label),))
                return [(_category_test(spec, path, test, feature, label),)]
    parts = {read[name].index: _part(spec, path, read[name], k) for name, k in atom.terms.items()}
    return _compared(parts, atom.op, atom.bound)


def _compared(
    parts: Mapping[int, Fraction | tuple[Fraction, ...]], op: str, bound: Fraction
) -> list[tuple[Test, ...]]:
    at_least, above = Test(parts, bound), Test(parts, bound, strict=True)
    forms: dict[str, list[tuple[Test, ...]]] = {
        ">=": [(at_least,)],
        ">": [(above,)],
        "<=": [(above.opposite(),)],
        "<": [(at_least.opposite(),)],
        "==": [(at_least,), (above.opposite(),)],
        "!=": [(above, at_least.opposite())],
    }
    return forms[op]


def _part(
    spec: Spec, path: Path, feature: Feature, rate: Fraction
) -> Fraction | tuple[Fraction, ...]:
    if isinstance(feature, Number):
        return rate
    if any(isinstance(label, str) for label in feature.labels):
        raise spec.error(
            path,
            f"{feature.name!r} is a category, not a number. Compare it with a label in quotes, "
            f'as in {feature.name} == "{feature.labels[0]}".',
        )
    return tuple(rate * Fraction(str(label + 0)) for label in feature.labels)


def _category_test(
    spec: Spec, path: Path, atom: CategoryTest, feature: Category, number: float | None = None
) -> Test:
    labels = atom.labels if number is None else (number,)
    # The `order` may list levels that the data lacks.
    lacking = [x for x in labels if find_label(x, feature.labels) is None]
    places = [find_label(label, feature.order) for label in lacking]
    listed = [x for x, place in zip(lacking, places, strict=True) if place is not None]
    levels = [find_level(spec, path, x, feature.labels) for x in labels if x not in listed]
    if atom.op in ("in", "not in"):
        holds = np.isin(np.arange(len(feature.labels)), levels) == (atom.op == "in")
    elif feature.rank is None or (levels and np.isnan(feature.rank[levels[0]])):
        raise spec.error(
            path,
            f"`{atom.op}` needs an `order` for {feature.name!r} that lists {labels[0]!r}. Give one "
            "under `features`, with `fixed: true` if it may not change.",
        )
    else:  # a level that has no place in the order breaks no comparison by it
        place = feature.rank[levels[0]] if levels else places[0] or 0
        holds = _COMPARE[atom.op](feature.rank, place) | np.isnan(feature.rank)
    return Test({feature.index: tuple(Fraction(int(each)) for each in holds)}, Fraction(1))


def _listed_numbers(
    spec: Spec, path: Path, atom: CategoryTest, feature: Number
) -> list[tuple[Test, ...]]:
    try:
        numbers = sorted(
            {Fraction({"true": 1, "false": 0}.get(str(x).lower(), x)) for x in atom.labels}
        )  # type: ignore[arg-type]
    except ValueError, ZeroDivisionError:
        message = f"{feature.name!r} is a number. Compare it with a number, not with text."
        raise spec.error(path, message) from None

    def clauses(op: str, number: Fraction) -> list[tuple[Test, ...]]:
        return _compared({feature.index: Fraction(1)}, op, number)

    if atom.op == "not in":
        return [clause for number in numbers for clause in clauses("!=", number)]
    if atom.op != "in":
        return clauses(atom.op, numbers[0])
    holes = [clauses("<=", a)[0] + clauses(">=", b)[0] for a, b in itertools.pairwise(numbers)]
    return [*clauses(">=", numbers[0]), *holes, *clauses("<=", numbers[-1])]


def grid_rules(
    rules: Iterable[BoundRule],
    features: Sequence[Feature],
    row: Floats,
    axes: Sequence[Axis],
    live: Container[int],
    known: KnownRules | None = None,
) -> list[GridRule]:
    """The rules that apply to a row, and an equation for each of its followers.

    `live` has the features whose formula a plan can set off. `known` keeps this row's rules from
    one grid to the next.
    """
    places = {axis.feature.index: a for a, axis in enumerate(axes)}

    def on_grid(name: str, clauses: Iterable[tuple[Test, ...]]) -> GridRule:
        return GridRule(name, tuple(tuple(map(whole, tests)) for tests in clauses))

    def whole(test: Test) -> GridTest:
        bound, rates, tables, formulas = test.bound, {}, {}, {}
        for j, part in test.parts.items():
            feature, a = features[j], places.get(j)
            if isinstance(part, Fraction) and j in live:
                formulas[j] = part
            elif isinstance(part, Fraction):
                bound -= part * _exact(row[j])
                if a is not None and isinstance(axes[a].feature, Category):  # it has `values`
                    moves = map(axes[a].move, range(axes[a].low, axes[a].high + 1))
                    tables[a] = [part * Fraction(move) for move in moves]
                elif a is not None:
                    rates[a] = part * Fraction(axes[a].feature.step)
            elif isinstance(feature, Category) and (own := feature.level(row[j])) is not None:
                bound -= part[own]
                if a is not None:
                    levels = part[own + axes[a].low : own + axes[a].high + 1]
                    tables[a] = [each - part[own] for each in levels]
        if formulas:
            return GridTest(rates, tables, bound, formulas, test.strict)
        return _in_whole_numbers(rates, tables, bound, test.strict)

    def equation(follower: Number) -> GridRule:
        """new - old = Σ rate · (driver's new - driver's old)"""
        parts = {j: -rate for j, rate in follower.follows.items() if j in places}
        parts[follower.index] = Fraction(1)
        now = sum((rate * _exact(row[j]) for j, rate in parts.items()), Fraction(0))
        return on_grid(f"{follower.name} follows", _compared(parts, "==", now))

    def once(rule: BoundRule) -> GridRule:
        key = id(rule), *((grids.get(j), j in live) for j in rule.reads)
        if key not in seen:
            seen[key] = rule, on_grid(rule.text, rule.clauses)
        return seen[key][1]

    seen = {} if known is None else known
    grids = {
        x.feature.index: (a, x.feature.step if isinstance(x.feature, Number) else x.feature)
        for a, x in enumerate(axes)
    }
    applying = [once(rule) for rule in rules if rule.applies(features, row)]
    for follower in features:
        if isinstance(follower, Number) and follower.follows:
            if follower.is_blank(row[follower.index]):
                continue
            joined = [axes[places[j]] for j in (follower.index, *follower.follows) if j in places]
            if all(isinstance(x.feature, Number) and x.feature.own_step is None for x in joined):
                key = tuple(
                    (places[x.feature.index], x.feature.index, x.feature.step) for x in joined
                )
                kept = follower.equations
                applying.append(kept.get(key) or kept.setdefault(key, equation(follower)))
            else:  # with `values`, the steps go by the row
                applying.append(equation(follower))
    return applying


def _in_whole_numbers(
    rates: dict[int, Fraction], tables: dict[int, list[Fraction]], bound: Fraction, strict: bool
) -> GridTest:
    """Divide by the coefficients' common divisor. Rounding the bound then loses no solution."""
    numbers = [*rates.values(), *itertools.chain(*tables.values())]
    denominator = math.lcm(*(number.denominator for number in numbers))
    unit = Fraction(math.gcd(*(int(number * denominator) for number in numbers)) or 1, denominator)
    return GridTest(
        rates={a: int(rate / unit) for a, rate in rates.items()},
        tables={a: [int(each / unit) for each in table] for a, table in tables.items()},
        bound=math.floor(bound / unit) + 1 if strict else math.ceil(bound / unit),
    )
