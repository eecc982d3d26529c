"""Guess ratios, products and logarithms: y = k · T / S, k · S / T or k · T · S.

T is a term of up to two columns, and S is 1, a column, or a column plus 1. Between two rows k drops
out: y = k · T / S gives T₁ / T₂ = (y₁ · S₁) / (y₂ · S₂). So the terms are sorted by T₁ / T₂, and
each S looks up those that fit within the rounding of y. No triples are listed.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np

from cfsolve.arrays import Floats, Ints
from cfsolve.problem.relations.sample import MANY_VALUES, UNROUNDED, Guess, Sample, Target

PROBES = 12  # rows that a guess is tried on, of which a quarter may be exceptions
TRIES = 2  # pairs of rows to look up by, in case one holds an exception
MOST_GUESSES = 100
SCREENED = 60  # further rows for the guesses that are left
PRECISION = 2e-5  # of a number that has been through a file or a float32

_SINGLES = ("{a}", "({a} + 1)", "log({a})", "log1p({a})", "sqrt({a})", "({a} * {a})")
_PAIRS = ("({a} + {b})", "({a} - {b})", "({a} * {b})", "log({a} / {b})")
_FORMS = ("{T} / {S}", "{S} / {T}", "{T} * {S}")


def guess_products(sample: Sample, target: Target) -> Iterator[Guess]:
    """The simplest first."""
    rows, count = _probe_rows(sample, target), len(target.partners)
    y, terms = sample.values[target.column, rows], _terms(sample, target, rows)
    simple = terms[:, : 1 + 2 * count]
    # For each form and S, what T must be a multiple of.
    wanted = np.hstack([y[:, None] * simple, simple / y[:, None], y[:, None] / simple])
    doubt = target.unit / np.abs(y) + PRECISION
    pairs = [(i, i + 1) for i in range(0, min(2 * TRIES, len(rows) - 1), 2)]
    t, w = np.hstack([_matches(terms, wanted, doubt, *pair) for pair in pairs])
    if not len(t):
        return
    form, s = np.divmod(w, simple.shape[1])
    sizes = _layout(count)[3]
    simplest = np.argsort(sizes[t] + sizes[s] + form / 4, kind="stable")[:MOST_GUESSES]
    form, t, s = form[simplest], t[simplest], s[simplest]
    factors = _factors(sample, target, np.append(rows, target.rows[:SCREENED]), form, t, s)
    for i in np.flatnonzero(np.isfinite(factors)).tolist():
        if guess := _guess(target.partners, form[i], t[i], s[i], float(factors[i])):
            yield guess


def _factors(sample: Sample, target: Target, rows: Ints, form: Ints, t: Ints, s: Ints) -> Floats:
    """Each guess's k; NaN if it gives too few of these rows, whether rounded or cut off."""
    y, terms = sample.values[target.column, rows, None], _terms(sample, target, rows)
    above, below = terms[:, t], terms[:, s]
    values = np.choose(form, [above / below, below / above, above * below])
    is_known, slack = np.isfinite(values), PRECISION * np.abs(y)
    rough = np.sort((y / values)[:PROBES], axis=0)[PROBES // 2 - 1]
    near = np.where(np.abs(rough * values - y) <= 2 * target.unit + slack, values, 0.0)
    found = np.full(len(t), np.nan)
    share = 0.85 if len(target.distinct) >= MANY_VALUES else 0.96
    for shift in (target.unit / 2, 0.0) if 0 <= target.decimals < UNROUNDED else (0.0,):
        factors = (near * (y + shift)).sum(axis=0) / (near * near).sum(axis=0)
        fits = np.abs(factors * values - y - shift) <= 0.65 * target.unit + slack
        found = np.where(fits.sum(axis=0) >= share * is_known.sum(axis=0), factors, found)
    return found


def _probe_rows(sample: Sample, target: Target) -> Ints:
    """Rows with few gaps, and large values, which rounding blurs least. The top may be a cap."""
    rows = target.distinct
    if len(rows) > 2 * PROBES:
        rows = rows[len(rows) // 3 : -1 - len(rows) // 20]
    gaps = sample.is_blank[target.partners, rows[:, None]].sum(axis=1)
    rows = rows[np.lexsort((rows, gaps))[:PROBES]]
    spare = target.rows[sample.values[target.column, target.rows] != 0]
    return np.append(rows, spare[::-1][: PROBES - len(rows)])


def _terms(sample: Sample, target: Target, rows: Ints) -> Floats:
    """One column for each term, in the order of `_layout`."""
    x = sample.values[target.partners, rows[:, None]]
    first, second = _pairs(x.shape[1])
    a, b, logs = x[:, first], x[:, second], np.log(x)
    singles = [np.ones((len(x), 1)), x, x + 1, logs, np.log1p(x), np.sqrt(x), x * x]
    return np.hstack([*singles, a + b, a - b, a * b, logs[:, first] - logs[:, second]])


@cache
def _pairs(count: int) -> tuple[Ints, ...]:
    return np.triu_indices(count, 1)


@cache
def _layout(count: int) -> tuple[list[str], Ints, Ints, Floats]:
    """For each term: its text, its two columns, and how involved it is."""
    each, (first, second) = np.arange(count), _pairs(count)
    texts = ["1", *(text for text in _SINGLES for _ in each), *(t for t in _PAIRS for _ in first)]
    a = np.concatenate([[0], *[each] * len(_SINGLES), *[first] * len(_PAIRS)])
    b = np.concatenate([[0], *[each] * len(_SINGLES), *[second] * len(_PAIRS)])
    return texts, a, b, np.array([3 * text.count("{") + ("(" in text) for text in texts])


def _matches(terms: Floats, wanted: Floats, doubt: Floats, i: int, j: int) -> Ints:
    """The (term, wanted) that are in proportion in rows i and j, and in most of the others."""
    ratios, goals = terms[i] / terms[j], wanted[i] / wanted[j]
    usable = np.flatnonzero(np.isfinite(ratios) & (ratios != 0))
    order = usable[np.argsort(ratios[usable])]
    ratios, slack = ratios[order], np.abs(goals) * min(doubt[i] + doubt[j], 0.1)
    starts = ratios.searchsorted(goals - slack)
    counts = (ratios.searchsorted(goals + slack, side="right") - starts) * np.isfinite(goals)
    w = np.repeat(np.arange(len(goals)), counts)
    t = order[np.arange(len(w)) + (starts - np.cumsum(counts) + counts)[w]]
    factors = wanted[i, w] / terms[i, t]
    # One more row removes nearly all, at little cost.
    third = (j + 3) % len(doubt)
    fits = np.abs(factors * terms[third, t] / wanted[third, w] - 1) <= doubt[i] + doubt[third]
    t, w, factors = t[fits], w[fits], factors[fits]
    errors = np.abs(factors * terms[:, t] / wanted[:, w] - 1)
    fits = (errors <= doubt[i] + doubt[:, None]).sum(axis=0) >= 0.75 * len(doubt)
    return np.array([t[fits], w[fits]])


def _guess(partners: Ints, form: int, t: int, s: int, factor: float) -> Guess | None:
    texts, first, second, _ = _layout(len(partners))
    a, b, c = partners[[first[t], second[t], first[s]]].tolist()
    if factor < 0 and texts[t] in ("({a} - {b})", "log({a} / {b})"):
        a, b, factor = b, a, -factor
    columns = tuple(dict.fromkeys([a, b] * bool(t) + [c] * bool(s)))
    if not columns:
        return None
    slot = {j: f"{{{place}}}" for place, j in enumerate(columns)}
    term = texts[t].format(a=slot.get(a), b=slot.get(b))
    if s or form == 1:
        term = _FORMS[form].format(T=term, S=texts[s].format(a=slot.get(c)))
    return Guess((term.removeprefix("1 * "),), (factor,), columns)
