"""Turn a guess into a formula as a person would write it, and hold that against the table."""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from cfsolve.arrays import Bools, Floats
from cfsolve.expression import Expression
from cfsolve.problem.formulas import REPRODUCED, excess_error
from cfsolve.problem.relations.sample import (
    FEWEST_ROWS,
    MANY_VALUES,
    UNROUNDED,
    Guess,
    Sample,
    Target,
)
from cfsolve.spec.formula_parser import parse_formula
from cfsolve.spec.writing import formula_name

# Counts often agree in most rows without being tied, and so do two readings of one amount.
NEARLY_ALL = 0.995
_BASES = {1 / math.log(10): "log(10)", 1 / math.log(2): "log(2)"}

Weight = tuple[float, str, str]  # its value, and the text before and after a term


@dataclass(frozen=True)
class Relation:
    """A column, and a formula that gives it."""

    name: Hashable
    formula: str
    arguments: tuple[Hashable, ...]
    special: Mapping[Hashable, Sequence[float]]  # codes that the spec has yet to declare for it
    shape: str  # the formula without its names, weights and rounding
    share: float  # of the rows that tell something, those in which it holds


def confirm(sample: Sample, target: Target, guess: Guess) -> Relation | None:
    involved = (target.column, *guess.columns)
    values = np.where(sample.is_blank[[*involved]], np.nan, sample.values[[*involved]])
    uncapped = np.where(np.isin(values[0], [cap for _, cap in target.caps]), np.nan, values[0])
    if (text := _written(guess, uncapped, values[1:], target)) is None:
        return None
    text = _capped(text, values[0], values[1:], target)
    needed = NEARLY_ALL if text == "{0}" or len(target.distinct) < MANY_VALUES else REPRODUCED
    if _share(text, values[0], values[1:]) < needed - 0.03:
        return None
    whole = np.array([sample.whole(j) for j in involved])
    # Declare no code that the formula can do without.
    for coded in ((), involved[:1], involved):
        special = {j: codes for j in coded if (codes := sample.codes(j))}
        for place, j in enumerate(involved):
            whole[place, np.isin(whole[place], special.get(j, ()))] = np.nan
        share = _share(text, whole[0], whole[1:]) if special or not coded else 0.0
        if share >= needed:
            name, *arguments = (sample.names[j] for j in involved)
            formula = text.format(*map(formula_name, arguments))
            named = {sample.names[j]: codes for j, codes in special.items()}
            return Relation(name, formula, (*arguments,), named, " + ".join(guess.terms), share)
    return None


def _capped(text: str, y: Floats, x: Floats, target: Target) -> str:
    """With each cap that the formula goes past, in the rows that stand at it."""
    for name, cap in target.caps:
        beyond = (_value(text, x[:, y == cap]) - cap) * (1 if name == "min" else -1)
        if (np.isfinite(beyond) & (beyond > target.unit + 1e-5 * abs(cap))).any():
            text = f"{name}({text}, {cap:.12g})"
    return text


def _value(text: str, x: Floats) -> Floats:
    return _parsed(text, len(x))(x) + np.zeros(x.shape[1])


@lru_cache(maxsize=256)
def _parsed(text: str, count: int) -> Expression:
    return parse_formula(text.format(*(f"`{i}`" for i in range(count)))).expression.renamed(int)


def _share(text: str, y: Floats, x: Floats) -> float:
    """As a formula is checked, except that agreeing on the commonest value counts for nothing."""
    values = _value(text, x)
    applies = np.isfinite(values) & ~np.isnan(y) & ~np.isnan(x).any(axis=0)
    values, y = values[applies], y[applies]
    if len(y) < FEWEST_ROWS:
        return 0.0
    # Large numbers that lie close together, such as dates, agree to many digits by themselves.
    holds = (excess_error(values, y) <= 0) & (np.abs(values - y) <= 0.01 * y.std())
    distinct, counts = np.unique(y, return_counts=True)
    tells = ~holds | (y != distinct[counts.argmax()])
    return float(holds[tells].mean()) if tells.sum() >= FEWEST_ROWS else 0.0


def _written(guess: Guess, y: Floats, x: Floats, target: Target) -> str | None:
    """The formula with the plainest weights that fit the sample, and with the column's rounding."""
    terms = np.array([np.ones(len(y)) if t == "1" else _value(t, x) for t in guess.terms])
    applies = np.isfinite(terms).all(axis=0) & ~np.isnan(y)
    terms, y, x = terms[:, applies], y[applies], x[:, applies]
    if len(y) < FEWEST_ROWS:
        return None
    slack = 1e-5 * np.abs(y) + 1e-9 * np.abs(y).mean()
    weights = np.array(guess.weights)
    near = np.abs(weights @ terms - y) <= 2 * target.unit + slack
    if near.mean() < (0.9 if len(target.distinct) >= MANY_VALUES else 0.98):
        return None
    if len(terms) == 1:  # the guess rests on a few rows
        weights = terms[:, near] @ y[near] / (terms[0, near] @ terms[0, near])

    best, most, fitted = None, 0.9 * len(y), weights @ terms
    for plain in _plain_weights(weights.tolist()):
        values = np.array([value for value, _, _ in plain]) @ terms
        for wrapper, fits in _roundings(values, y, slack, target.decimals):
            if fits.sum() > most:
                best, most = (wrapper, plain), fits.sum() + 0.01 * len(y)
        if most >= len(y) or (np.abs(values - fitted) <= 0.02 * target.unit).mean() > 0.9:
            break
    if best is None:
        return None
    text = _sum(guess.terms, best[1])
    if not best[0] and 0 < target.decimals < UNROUNDED:  # 0.1 + 0.2 is not 0.3
        values = _value(text, x)
        if (np.round(values, target.decimals) == y).sum() > max((values == y).sum(), 0.9 * len(y)):
            return f"round({text}, {target.decimals})"
    return best[0].format(text) if best[0] else text


def _roundings(
    values: Floats, y: Floats, slack: Floats, decimals: int
) -> Iterator[tuple[str, Bools]]:
    errors = np.abs(values - y)
    yield "", errors <= np.minimum(slack, 0.01 * 10.0**-decimals if decimals <= 2 else np.inf)
    if decimals < UNROUNDED:
        yield f"round({{}}, {decimals})", errors <= 0.5 * 10.0**-decimals + 0.01 * slack
    if decimals == 0:
        yield "floor({})", np.floor(values + 1e-9) == y
    elif 0 < decimals < UNROUNDED:
        times = 10**decimals
        is_cut = np.floor(times * values + 1e-9) == np.rint(times * y)
        yield f"floor({times} * ({{}})) / {times}", is_cut


def _plain_weights(weights: list[float]) -> Iterator[list[Weight]]:
    """Ever longer ways to write them. A sum with long weights is a score, and not a total."""
    if len(weights) == 1:
        for value, base in _BASES.items():
            if math.isclose(weights[0], value, rel_tol=0.01):
                yield [(value, "", f" / {base}")]
    for digits in range(1, 9 if len(weights) == 1 else 5):
        options = [sorted(_ways(weight, digits)) for weight in weights]
        yield [ways[0][1] for ways in options]
        if len(weights) == 1:
            yield from ([way] for _, way in options[0][1:])


def _ways(weight: float, digits: int) -> Iterator[tuple[float, Weight]]:
    """As a factor and as a divisor, each with how far off that is."""
    factor = float(f"{weight:.{digits}g}")
    before = "" if abs(factor) == 1 else f"{abs(factor):.12g} * "
    yield round(abs(factor - weight), 12), (factor, before, "")
    if 0 < abs(weight) < 0.7:
        divisor = float(f"{1 / weight:.{digits}g}")
        yield round(abs(1 / divisor - weight), 12), (1 / divisor, "", f" / {abs(divisor):.12g}")


def _sum(terms: Sequence[str], weights: Sequence[Weight]) -> str:
    parts = []
    for term, (value, before, after) in sorted(
        zip(terms, weights, strict=True), key=lambda pair: pair[1][0] < 0
    ):
        text = f"{before}{term}{after}"
        if term == "1" or term.startswith("1 / "):
            text = f"{abs(value):.12g}{term[1:]}"
        elif text[0] + text[-1] == "()" and text.count("(") == 1:
            text = text[1:-1] if value > 0 else text
        parts.append(f"{'-' if value < 0 else '+'} {text}")
    return " ".join(parts).removeprefix("+ ")
