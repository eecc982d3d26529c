"""Choose which column of a relation is the derived one: a = b / c is also b = a · c."""

import math
import re
from collections.abc import Collection, Hashable, Iterable, Mapping

import numpy as np

from cfsolve.problem.relations.confirming import Relation, confirm
from cfsolve.problem.relations.products import guess_products
from cfsolve.problem.relations.sample import FEWEST_ROWS, UNROUNDED, Sample, Target
from cfsolve.problem.relations.sums import guess_sums

MOST_TRIED = 24  # guesses for one column
# Words in the name of a column that has such a sign in its formula.
_HINTS = {
    "/": {"ratio", "share", "pct", "percent", "per", "to", "dti", "ltv", "pti", "burden"}
    | {"util", "utilization", "utilisation"},
    "+": {"total", "tot", "sum", "net", "avg", "average", "mean", "diff", "difference"},
    "-": {"net", "diff", "difference", "gap", "left", "remaining", "available", "disposable"},
    "log": {"log", "ln"},
}

Reads = Mapping[Hashable, Collection[Hashable]]


def find_relations(
    sample: Sample,
    declared: Reads | None = None,
    preferred: Collection[Hashable] = (),
    skipped: Collection[Hashable] = (),
) -> list[Relation]:
    """At most one for each column that is not `skipped`, with no cycle among them.

    `declared` has what each column is already known to read. Where the data leaves open which
    column is the derived one, it is one of `preferred`.
    """
    reads = dict(declared or {})
    if sample.values.shape[1] < FEWEST_ROWS or len(sample.names) < 2:
        return []
    with np.errstate(all="ignore"):
        targets = {sample.names[each.column]: each for each in sample.targets()}
        found = {n: _relations(sample, target) for n, target in targets.items() if n not in skipped}
    # A follower may be worked out from its drivers and from columns that the spec leaves out.
    # If that is a total, it is the derived one. A ratio must show it like any other column.
    totals = set()
    for name in found.keys() & reads.keys():
        found[name] = [each for each in found[name] if set(each.arguments) & set(reads[name])]
        if sums := [each for each in found[name] if not re.search("[*/]|log", each.shape)]:
            found[name] = sums
            totals.add(name)
    digits = {name: _digits(sample, targets[name]) for name in found if found[name]}

    def seems_derived(name: Hashable) -> tuple[int, ...]:
        # A coarse column can be rounded back out of a finer one that was derived from it.
        is_recovered = all(
            re.match(r"(min\(|max\()*(round|floor)\(", each.formula)
            and any(digits.get(other, 0) > digits[name] + 0.5 for other in each.arguments)
            for each in found[name]
        )
        target, is_named = targets[name], any(map(_is_named_so, found[name]))
        signs = target.decimals == UNROUNDED, is_named, not is_recovered
        return name in totals, *signs, name in preferred, target.column

    chosen = []
    for name in sorted(digits, key=seems_derived, reverse=True):
        for relation in found[name]:
            if name not in reached(relation.arguments, reads):
                reads[name] = (*reads.get(name, ()), *relation.arguments)
                chosen.append(relation)
                break
    return sorted(chosen, key=lambda relation: targets[relation.name].column)


def reached(names: Iterable[Hashable], reads: Reads) -> set[Hashable]:
    """These columns, and all that they read, directly or not."""
    found, left = set[Hashable](), list(names)
    while left:
        if (name := left.pop()) not in found:
            found.add(name)
            left += reads.get(name, ())
    return found


def _relations(sample: Sample, target: Target) -> list[Relation]:
    """The formulas that give a column: those that hold most often first, and then the shortest."""
    found: list[Relation] = []
    if not len(target.partners):
        return found
    tried, perfect = set[object](), list[set[int]]()
    for guesses in (guess_products(sample, target), guess_sums(sample, target)):
        most = len(tried) + MOST_TRIED
        for guess in guesses:
            key = guess.terms, guess.columns
            if key in tried or any(each <= set(guess.columns) for each in perfect):
                continue
            tried.add(key)
            if relation := confirm(sample, target, guess):
                found.append(relation)
                perfect += [set(guess.columns)] * (relation.share > 0.999)
            if len(tried) >= most:
                break
    return sorted(found, key=lambda each: (-round(each.share, 2), len(each.arguments)))


def _digits(sample: Sample, target: Target) -> float:
    values = sample.values[target.column, target.rows]
    return math.log10(np.abs(values).mean() / target.unit)


def _is_named_so(relation: Relation) -> bool:
    words = {word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+", str(relation.name))}
    return any(sign in relation.shape and words & hints for sign, hints in _HINTS.items())
