"""Seeded random specs, small enough for brute force, over any model of the battery."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, cached_property

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from tests.models.battery import CASES, READINGS
from tests.oracle import Oracle, as_function, outputs, verdicts
from tests.readings import model_once


@dataclass
class Small:
    estimator: object
    data: pd.DataFrame
    spec: dict
    row: pd.DataFrame
    oracle_for: Callable  # brute force under some spec

    @cached_property
    def oracle(self):
        return self.oracle_for(self.spec)


@cache
def fitted(name):
    return (CASES | READINGS)[name](0)


def small_problem(estimator, data, seed, *, rules=False, plausibility=False):
    rng = np.random.default_rng(seed)
    model = model_once(estimator, data)
    data = data[list(model.schema.names)]
    categories = [column.name for column in model.schema.columns if column.levels is not None]
    unknown = {
        column.name: [label for label, ok in zip(column.levels, known, strict=True) if not ok]
        for column, known in zip(model.schema.columns, model.known, strict=True)
        if column.levels is not None
    }
    features = _features(rng, data, categories)
    spec = {"target": _target(rng, estimator, data), "features": features}
    if rng.random() < 0.4:
        spec["max_changes"] = int(rng.integers(1, 3))
    if rng.random() < 0.4:
        spec["sparsity"] = float(rng.choice([0.05, 0.5, 2]))
    if plausibility:
        spec["plausibility"] = float(rng.choice([0.1, 0.6, 1, 2.5]))
    checks = _rules(rng, data, features, categories) if rules else {}
    if rules:
        spec["rules"] = list(checks)
    rejected = np.flatnonzero(~verdicts(estimator, spec["target"], data)["met"])
    row = data.iloc[[rng.choice(rejected) if len(rejected) and rng.random() < 0.97 else 0]]

    def oracle_for(spec):
        rules = [checks[text] for text in spec.get("rules", ())]
        return Oracle(
            estimator, data, spec, row, categories=categories, rules=rules, unknown=unknown
        )

    return Small(estimator, data, spec, row, oracle_for)


def ask(small, seed, parts, plans):
    rng, question = np.random.default_rng(seed), {}
    if "budget" in parts:  # often exactly some plan's distance
        distances = [0.3, *small.oracle.table.distance]
        question["budget"] = float(rng.choice(distances) * rng.choice([1, 1, 0.4]))
    if "penalty" in parts:
        spread = np.ptp([0, *small.oracle.table.miss]) ** 2
        question["penalty"] = float(rng.choice([0, 0.01, 0.03, 0.1, 0.3, 1]) * spread)
    if "plans" in parts:
        question["plans"] = plans
    return question


def _target(rng, estimator, data):
    estimator = as_function(estimator)
    values, classes = outputs(estimator, data)
    target = {}
    if classes is not None:
        column = int(rng.integers(len(classes)))
        label, values = classes[column], values[:, column]
        target["class"] = label.item() if isinstance(label, np.generic) else label
        is_probability = callable(estimator) or hasattr(estimator, "predict_proba")
        if rng.random() < 0.5 or not is_probability or np.ptp([0, 1, *values]) > 1:
            return target
    # Edges that the model really attains make ties, which is where engines go wrong.
    low, high = (float(edge) for edge in np.sort(rng.choice(values, 2)))
    if _is_smooth(estimator) or rng.random() < 0.5:
        low, high = round(low, 2), round(high, 2)
    edges = [
        {"at_least": high},
        {"at_least": low},
        {"at_most": low},
        {"at_least": low, "at_most": high},
    ]
    return target | edges[rng.integers(4)]


def _is_smooth(estimator):
    """The last bits of such a model's output depend on the batch, so a tie has no one answer."""
    final = estimator[-1] if isinstance(estimator, Pipeline) else estimator
    return not type(final).__name__.startswith(
        ("Decision", "Random", "Extra", "XGB", "LGBM", "Gradient")
    )


def _features(rng, data, categories):
    names = [data.columns[i] for i in rng.permutation(data.shape[1])]
    features = {}
    for name in names[: rng.integers(2, 5)]:
        values = data[name].dropna()
        as_category = name in categories or (
            values.dtype.kind == "i" and values.nunique() < 6 and rng.random() < 0.15
        )
        entry = _category(rng, values, name in categories) if as_category else _number(rng, values)
        if rng.random() < 0.3:
            entry["weight"] = float(rng.choice([0, 0.5, 2, 3]))
        if rng.random() < 0.05:
            entry["fixed"] = True
        features[name] = entry
    numbers = [
        n
        for n in names
        if n not in categories and not {"order", "transitions"} & set(features.get(n, {}))
    ]
    drivers, spare = (
        [n for n in numbers if n in features],
        [n for n in numbers if n not in features],
    )
    if drivers and spare and rng.random() < 0.5 and (data[spare[0]].dropna() >= 0).all():
        rates = {name: float(rng.choice([1, 0.5, -1, 2])) for name in drivers[: rng.integers(1, 3)]}
        # Some transformers fail below the data's range, which a follower may leave.
        features[spare[0]] = {"follows": rates, "min": float(str(data[spare[0]].min()))}
    return features


def _number(rng, values):
    distinct = sorted({float(str(value)) for value in values.to_numpy()})
    span, entry = distinct[-1] - distinct[0], {}
    if any(value % 1 for value in distinct) or span > 9 or rng.random() < 0.1:
        rough = max(span, 0.1) / rng.integers(3, 9)
        entry["step"] = (
            float(f"{rough:.0e}") if values.dtype.kind == "f" or rough < 1 else math.ceil(rough)
        )
    if rng.random() < 0.3:
        entry["direction"] = str(rng.choice(["up", "down"]))
    if rng.random() < 0.3:
        entry["max_change"] = (
            f"{rng.choice([25, 50, 150])}%" if rng.random() < 0.5 else round(span / 2, 1)
        )
    if rng.random() < 0.2:
        entry[str(rng.choice(["min", "max"]))] = float(rng.choice(distinct))
    if rng.random() < 0.2 and len(distinct) > 3:
        entry["special"] = [float(rng.choice(distinct))]
    if rng.random() < 0.1:
        entry["scale"] = round(span / 3 + 0.1, 2)
    return entry


def _category(rng, values, may_be_plain):
    labels = values.unique().tolist()
    labels = [labels[i] for i in rng.permutation(len(labels))]
    entry = {}
    if len(labels) > 1 and (rng.random() < 0.4 or not may_be_plain):
        entry["order"] = labels
        if rng.random() < 0.4:
            entry["direction"] = str(rng.choice(["up", "down"]))
        if rng.random() < 0.4:
            entry["max_change"] = 1
    if rng.random() < 0.25:
        entry["transitions"] = {
            a: [b for b in labels if b != a and rng.random() < 0.6] for a in labels[1:]
        }
    return entry


def _rules(rng, data, features, categories):
    """Rules as text, and each again as (the names that it reads, a function of their values)."""
    checks = {}
    for _ in range(rng.integers(1, 3)):
        text, names, holds = _atom(rng, data, features, categories)
        if rng.random() < 0.5:
            other, more, then = _atom(rng, data, features, categories)
            text, names, holds = (
                f"if {text} then {other}",
                names + more,
                _implies(holds, len(names), then),
            )
        checks[text] = names, holds
    return checks


def _implies(premise, count, conclusion):
    return lambda *values: not premise(*values[:count]) or conclusion(*values[count:])


def _atom(rng, data, features, categories):
    name = list(features)[rng.integers(len(features))]
    entry = features[name]
    if name in categories or {"order", "transitions"} & set(entry):
        labels = data[name].dropna().unique().tolist()
        label = labels[rng.integers(len(labels))]
        if "order" in entry and rng.random() < 0.6:
            order = entry["order"]
            return f'`{name}` >= "{label}"', [name], lambda x: order.index(x) >= order.index(label)
        if rng.random() < 0.5:
            return f'`{name}` == "{label}"', [name], lambda x: x == label
        return f'`{name}` != "{label}"', [name], lambda x: x != label
    numbers = [
        n
        for n in data
        if n not in categories and not {"order", "transitions"} & set(features.get(n, {}))
    ]
    other = numbers[rng.integers(len(numbers))]
    rate = Decimal(0) if other == name else Decimal(str(rng.choice([-2, -0.5, 0.3, 1.5])))
    x, y = (Decimal(str(rng.choice(data[each].dropna().to_numpy()))) for each in (name, other))
    bound, op = x + rate * y, str(rng.choice(["<=", ">=", "<", ">", "!=", "<=", ">=", "=="]))
    compare = {"<=": "le", ">=": "ge", "<": "lt", ">": "gt", "!=": "ne", "==": "eq"}[op]
    text = f"`{name}` + {rate} * `{other}` {op} {bound}" if rate else f"`{name}` {op} {bound}"
    return text, [name, other], lambda a, b: getattr(a + rate * b, f"__{compare}__")(bound)
