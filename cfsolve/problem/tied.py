"""Refuse a spec that would move a column and leave behind one that the data ties to it."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator
from itertools import chain
from weakref import WeakKeyDictionary

from cfsolve.errors import SpecError
from cfsolve.problem.binding import Path, find_column
from cfsolve.problem.domain import Domain
from cfsolve.problem.features import Category, Number
from cfsolve.problem.relations import Relation, Sample, find_relations
from cfsolve.problem.relations.choice import Reads, reached
from cfsolve.spec import Comparison, Spec
from cfsolve.spec.writing import feature_line, yaml_text

MOST_SHOWN = 30
_KNOWN: WeakKeyDictionary[Domain, list[Relation]] = WeakKeyDictionary()


def refuse_tied(domain: Domain) -> None:
    if tied := tied_columns(domain):
        raise _refusal(domain, tied[:MOST_SHOWN], len(tied))


def tied_columns(domain: Domain) -> list[Relation]:
    """The relations that a plan would break. This needs the whole table, so no worker asks."""
    if domain not in _KNOWN:
        _KNOWN[domain] = _tied(domain)
    return _KNOWN[domain]


def _tied(domain: Domain) -> list[Relation]:
    features, spec = domain.features, domain.spec
    independent = _columns(
        domain, [(("independent", i), n) for i, n in enumerate(spec.independent)]
    )
    numbers = [feature for feature in features if isinstance(feature, Number)]
    declared = {f.name: [features[j].name for j in _reads(f)] for f in numbers if _reads(f)}
    free = {f.name for f in features if f.free and f.name not in declared}
    if not free:
        return []
    # A category takes no formula, and a formula without `old` is known to give its column.
    skipped = {f.name for f in features if isinstance(f, Category)}
    skipped |= {f.name for f in numbers if f.formula and not f.formula.columns("old")}
    sample = Sample(domain.table, {f.name: f.special for f in numbers})
    settled = independent | declared.keys() | _columns(domain, _in_equations(spec))
    found = find_relations(sample, declared, independent, skipped)
    found = [each for each in found if each.name not in settled]
    reads = declared | {each.name: each.arguments for each in found}
    moving = reached(free, _readers(reads))
    read = reached(_judged(domain), reads)
    return [each for each in found if each.name in moving and each.name in read]


def _judged(domain: Domain) -> list[Hashable]:
    """The columns whose value decides on a plan: for the model, a rule or a knock-on's bounds."""
    places = chain(range(domain.inputs), *(rule.reads for rule in domain.rules))
    knock_on = (f.name for f in domain.features if isinstance(f, Number) and _reads(f))
    return [*(domain.features[j].name for j in places), *knock_on]


def _readers(reads: Reads) -> Reads:
    readers = defaultdict(list)
    for name, arguments in reads.items():
        for argument in arguments:
            readers[argument].append(name)
    return readers


def _reads(feature: Number) -> Collection[int]:
    return feature.formula.columns("column") if feature.formula else feature.follows


def _columns(domain: Domain, given: Iterable[tuple[Path, Hashable]]) -> set[Hashable]:
    names = list(dict.fromkeys(domain.table.columns))
    return {names[find_column(domain.spec, path, name, names)] for path, name in given}


def _in_equations(spec: Spec) -> Iterator[tuple[Path, Hashable]]:
    for i, rule in enumerate(spec.rules):
        # An equation under `if` or `or` leaves plans that need not meet it.
        for atom in (clause[0] for clause in rule.clauses if len(clause) == 1):
            if isinstance(atom, Comparison) and atom.op == "==" and len(atom.terms) > 1:
                yield from ((("rules", i), name) for name in atom.terms)


def needed_entries(relations: list[Relation]) -> dict[Hashable, tuple[str, set[float]]]:
    """For each column that needs an entry: its formula, if any, and the codes to declare."""
    entries = {each.name: (each.formula, set[float]()) for each in relations}
    for each in relations:
        for name, special in each.special.items():
            entries.setdefault(name, ("", set()))[1].update(special)
    return entries


def _refusal(domain: Domain, tied: list[Relation], count: int) -> SpecError:
    entries = {f.name: f for f in domain.features if isinstance(f, Number)}
    names = [each.name for each in tied]
    lines, notes = [], []
    for name, (formula, special) in needed_entries(tied).items():
        entry = entries.get(name)
        special |= entry.special if entry else set()
        if formula or not (entry and entry.free):
            lines.append(feature_line(name, formula, special, fixed=not formula))
        else:
            listed = ", ".join(f"{code:.15g}" for code in sorted(special))
            notes.append(f"Give {name!r} the key `special: [{listed}]` too.")
    if count > len(tied):
        notes.append(f"There are {count - len(tied):,} more; `cfsolve init` writes them all.")
    if domain.spec.features == "all":
        notes.append("In place of `all`, list the features that may change, as `income: {}`.")
    is_one = count == 1
    opening = (
        f"In the data, {', '.join(map(repr, names))} {'is' if is_one else 'are'} worked out from "
        "other columns, but this spec would move one side and not the other. Put "
        f"{'this' if len(lines) == 1 else 'these'} under `features`, in place of any entry of the "
        "same name:"
    )
    notes.append(
        f"If {'it really moves on its' if is_one else 'they really move on their'} own, write "
        f"`independent: [{', '.join(map(yaml_text, names))}]`."
    )
    message = "\n".join([opening, *(f"  {line}" for line in lines), " ".join(notes)])
    return domain.spec.error(("features",), message)
