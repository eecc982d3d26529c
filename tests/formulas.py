"""Seeded random problems with formulas, and brute force on them. It shares no code with cfsolve."""

import itertools
from dataclasses import dataclass
from fractions import Fraction
from functools import cache

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, PowerTransformer, StandardScaler

from tests.oracle import verdicts

RAW = ["a", "b", "c", "d"]
FUNCTIONS = {
    name: getattr(np, name) for name in ["abs", "log", "log1p", "exp", "sqrt", "floor", "round"]
}
FUNCTIONS |= {"min": lambda *x: np.minimum.reduce(np.broadcast_arrays(*x))}
FUNCTIONS |= {"max": lambda *x: np.maximum.reduce(np.broadcast_arrays(*x))}
USUAL = [
    "{0} / {1}",
    "round(100 * {0} / {1}, 1)",
    "({0} + {1}) / {2}",
    "({0} - {1}) / {0}",
    "{0} * 0.01 / (1 - 1.01 ** -{1})",
    "old({0}) + floor(({1} - old({1})) / 3)",
    "min({0} / {1}, 2)",
    "log1p({0}) - log({1})",
    "{0} * {1}",
    "round({0} / 2, 0)",
]
MODELS = {
    "logistic": lambda: make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression()),
    "linear": lambda: make_pipeline(SimpleImputer(), LinearRegression()),
    "forest": lambda: RandomForestClassifier(6, max_depth=4, random_state=0),
    "boosting": lambda: HistGradientBoostingClassifier(max_iter=8, min_samples_leaf=4),
    "bins": lambda: make_pipeline(SimpleImputer(), KBinsDiscretizer(4), LogisticRegression()),
    "curves": lambda: make_pipeline(SimpleImputer(), PowerTransformer(), LogisticRegression()),
}


def evaluate(text, new, old):
    names = {name: np.asarray(new[name], dtype=float) for name in new}
    for name in dict(old):
        text = text.replace(f"old({name})", f"old_{name}")
        names[f"old_{name}"] = np.asarray(old[name], dtype=float)
    with np.errstate(all="ignore"):
        return eval(text, FUNCTIONS, names)


def arguments(text, names, old=False):
    text = text if old else "".join(part.partition(")")[2] for part in f"){text}".split("old("))
    words = "".join(x if x.isalnum() else " " for x in text).split()
    return [name for name in names if name in words]


def _expression(rng, names, depth):
    if depth == 0 or rng.random() < 0.15:
        return str(rng.choice(names)) if rng.random() < 0.85 else str(rng.choice([0.5, 2, 3]))
    x, y = (_expression(rng, names, depth - 1) for _ in range(2))
    return rng.choice(
        [
            *(f"({x} {op} {y})" for op in "+-*/+-*/"),
            *(f"{name}({x})" for name in ("abs", "log", "log1p", "sqrt", "floor", "-")),
            f"exp({x} / 8)",
            f"round({x}, {rng.integers(-1, 3)})",
            f"min({x}, {y})",
            f"max({x}, {y}, 1)",
            f"({x}) ** {rng.choice([2, 3, -1, 0.5, -2])}",
            f"({x}) ** ({y} / 4)",
            f"1.1 ** -({x})",
        ]
    )


@cache
def table(seed, kind, fine):
    """Four raw columns with zeros and gaps, and up to three formulas, each of those before it."""
    rng, count = np.random.default_rng(seed), 150
    data = pd.DataFrame(
        {
            "a": rng.integers(0, 400 if fine else 9, count),
            "b": rng.integers(1, 150 if fine else 8, count),
            "c": rng.integers(-3, 4, count) / 2,
            "d": rng.integers(0, 4, count).astype(float),
        }
    )
    data.loc[rng.random(count) < 0.05, "d"] = np.nan
    formulas = {}
    while len(formulas) < 1 + seed % 3:
        names = list(data)
        text = _expression(rng, names, rng.integers(1, 4))
        if rng.random() < 0.4:
            text = rng.choice(USUAL).format(*rng.permutation(names))
        if not arguments(text, names):
            continue
        values = evaluate(text, data, data)
        is_finite = np.isfinite(values)
        if is_finite.mean() > 0.6 and 0.01 < np.std(values[is_finite]) < 1e5:
            # As tables are kept: to a few decimals, and with a stand-in where there is no number.
            values = values.round(rng.choice([2, 20]))
            name = f"f{len(formulas)}"
            data[name] = np.where(is_finite, values, rng.choice([0, np.nan]))
            formulas[name] = str(text)
    ranks = data.rank(pct=True).fillna(0.5)
    merit = ranks @ (rng.normal(size=data.shape[1]) * [1 if n in RAW else 3 for n in data])
    merit += rng.normal(0, 0.2, count)
    labels = merit if kind == "linear" else (merit > merit.median()) * 1
    return data, formulas, MODELS[kind]().fit(data, labels)


@dataclass
class Problem:
    model: object
    data: pd.DataFrame
    spec: dict
    row: pd.DataFrame
    tests: dict  # for each rule, its terms, its operator and its bound

    def plans(self, spec=None):
        """Every allowed row, with its cost and the model's prediction."""
        spec, data = spec or self.spec, self.data
        entries, old = spec["features"], self.row.iloc[0]
        free = [name for name in RAW if name in entries]
        grids = [self._grid(name, entries[name]) for name in free]
        rows = pd.DataFrame(itertools.product(*grids), columns=free)
        rows = rows.assign(**{name: old[name] for name in data if name not in free})[list(data)]
        moved = (rows != old) & old.notna()
        allowed = moved[free].sum(axis=1) <= spec.get("max_changes", 9)
        for name in (name for name in data if name not in RAW):
            entry = entries[name]
            if old[[name, *arguments(entry["formula"], data, old=True)]].isna().any():
                continue
            is_set_off = moved[arguments(entry["formula"], data)].any(axis=1)
            values = evaluate(entry["formula"], rows, old) + 0.0  # a plan holds no -0.0
            rows[name] = np.where(is_set_off, values, old[name])
            moved[name] = rows[name] != old[name]
            floor = min(0, old[name]) if data[name].min() >= 0 else -1e30
            within = rows[name].between(entry.get("min", floor), entry.get("max", 1e30))
            allowed &= within | ~moved[name]
        rows, moved = rows[allowed], moved[allowed]
        for terms, op, bound in (self.tests[text] for text in spec.get("rules", ())):
            if old[list(terms)].notna().all() and len(rows):
                total = sum(rows[n].map(lambda x: Fraction(repr(x))) * k for n, k in terms.items())
                holds = getattr(total, op)(bound)
                rows, moved = rows[holds], moved[holds]
        deviations = (data - data.median()).abs()
        scales = deviations.median().where(deviations.median() > 0, deviations.mean())
        found = rows.assign(distance=((rows - old).abs() / scales)[free].sum(axis=1))
        found["changed"] = [frozenset(itertools.compress(free, m)) for m in moved[free].to_numpy()]
        found["cost"] = found.distance + spec.get("sparsity", 0) * moved[free].sum(axis=1)
        if not len(rows):
            return found.assign(prediction=0.0, miss=0.0, met=False)
        if spec.get("plausibility"):
            others = data[~((data == old) | (data.isna() & old.isna())).all(axis=1)].to_numpy()
            new = rows.to_numpy()[:, None]
            apart = np.abs(new - others) / scales.to_numpy()
            apart = np.where(np.isnan(apart), np.isnan(new) != np.isnan(others), apart)
            found["cost"] += spec["plausibility"] * apart.sum(axis=2).min(axis=1)
        return found.assign(**verdicts(self.model, spec["target"], rows))

    def _grid(self, name, entry):
        old, step = float(self.row[name].iloc[0]), 0.5 if name == "c" else 1
        if np.isnan(old):
            return [old]
        low, high = entry.get("min", self.data[name].min()), entry.get("max", self.data[name].max())
        values = np.arange(low, high + step / 2, step)
        way = {"up": values > old, "down": values < old}.get(entry.get("direction"), values != old)
        return [old, *values[way].tolist()]


def problem(seed, parts=frozenset(), kind=None):
    rng = np.random.default_rng(seed)
    kind = kind or list(MODELS)[seed // 4 % len(MODELS)]
    data, formulas, model = table(seed // 4, kind, "fine" in parts)
    free = ["a", "b"] if "fine" in parts else rng.permutation(RAW)[: rng.integers(2, 5)].tolist()
    features = {name: {"step": 0.5 if name == "c" else 1} for name in free}
    for entry in features.values():
        if rng.random() < 0.2:
            entry["direction"] = str(rng.choice(["up", "down"]))
        if rng.random() < 0.2:
            entry["min"] = -1
    for name, text in formulas.items():
        features[name] = {"formula": text}
        if rng.random() < 0.3:
            features[name][str(rng.choice(["min", "max"]))] = float(rng.choice(data[name].dropna()))
    if kind == "linear":
        target = {"at_least": round(float(rng.choice(model.predict(data))), 3)}
    else:
        target = {"class": int(rng.integers(2))} | [{}, {"at_least": 0.7}][rng.integers(2)]
    spec = {"target": target, "features": features, "independent": RAW}
    if rng.random() < 0.3:
        spec["max_changes"] = int(rng.integers(1, 3))
    if rng.random() < 0.3:
        spec["sparsity"] = 0.3
    if "plausibility" in parts:
        spec["plausibility"] = float(rng.choice([0.2, 1]))
    tests = {}
    for _ in range(rng.integers(1, 3) if "rules" in parts else 0):
        terms = {str(rng.choice(list(formulas))): Fraction(1)}
        if rng.random() < 0.5:
            terms.setdefault(str(rng.choice(list(data))), Fraction(str(rng.choice([-0.5, 2]))))
        some = data.dropna().sample(1, random_state=rng).iloc[0]
        bound = float(sum(Fraction(repr(float(some[name]))) * k for name, k in terms.items()))
        op, sign = [
            ("le", "<="),
            ("ge", ">="),
            ("lt", "<"),
            ("gt", ">"),
            ("ne", "!="),
            ("eq", "=="),
        ][rng.choice(6, p=[0.3, 0.3, 0.15, 0.15, 0.05, 0.05])]
        text = " + ".join(f"{float(k)} * {name}" for name, k in terms.items())
        tests[f"{text} {sign} {bound!r}"] = terms, op, Fraction(repr(bound))
    if tests:
        spec["rules"] = list(tests)
    rejected = np.flatnonzero(~verdicts(model, target, data)["met"])
    return Problem(model, data, spec, data.iloc[[rng.choice([*rejected, 0])]], tests)
