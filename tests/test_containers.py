"""Models, containers and dtypes, crossed at random and held to brute force on the user's table.

`python -m tests.test_containers COUNT FIRST_SEED` runs COUNT cases. A case is one row under one
spec. The brute force shares no code with the package.
"""

import itertools
import sys
import tempfile
import warnings
from collections import Counter, defaultdict
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn import ensemble, preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import cfsolve
from cfsolve.models.expected import Expected
from cfsolve.tables.files import read_table

SIZE, ROWS, SPECS = 160, 20, 2
NUMBERS = ["a", "b", "c"]
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = ["float16", "float32", "float32", "float32", "float64", "float64"]
CONTAINERS = ["pandas", "pandas", "pandas", "polars", "arrow", "csv", "parquet"]
FOREIGN = ("polars", "arrow")
MODELS = {
    "linear": lambda: LogisticRegression(max_iter=200),
    "tree": lambda: DecisionTreeClassifier(max_depth=6, random_state=0),
    "forest": lambda: ensemble.RandomForestClassifier(5, max_depth=4, random_state=0),
    "hgb": lambda: ensemble.HistGradientBoostingClassifier(max_iter=6, learning_rate=0.4),
    "xgboost": lambda: XGBClassifier(n_estimators=8, max_depth=3, n_jobs=1),
    "lightgbm": lambda: LGBMClassifier(n_estimators=8, learning_rate=0.4, n_jobs=1, verbose=-1),
    "catboost": lambda: CatBoostClassifier(
        8, 0.5, 3, verbose=0, thread_count=1, allow_writing_files=False
    ),
}
STEPS = {
    "none": list,
    "standard": lambda: [preprocessing.StandardScaler()],
    "min-max": lambda: [preprocessing.MinMaxScaler()],
    "log1p": lambda: [preprocessing.FunctionTransformer(np.log1p)],
    "log1p, robust": lambda: [*STEPS["log1p"](), preprocessing.RobustScaler()],
    "imputer, standard": lambda: [SimpleImputer(), *STEPS["standard"]()],
}


def pick(random, choices):
    return list(choices)[random.integers(len(choices))]


class World:
    """A table in some container, with the model that its owner fitted on it."""

    def __init__(self, seed):
        self.random = random = np.random.default_rng(seed)
        self.container, self.final = pick(random, CONTAINERS), pick(random, MODELS)
        self.steps, self.has_text = pick(random, STEPS), random.random() < 0.4
        self.types, self.storage, self.cells = {}, {}, {}
        may_lack = self.final != "linear" or "imputer" in self.steps
        for name in NUMBERS:
            self._add_number(name, may_lack and random.random() < 0.25)
        signal = sum(np.array(self.cells[name], dtype=float) * w for name, w in self._weights())
        if self.has_text:
            labels = ["x", " y", "Z z", *[None] * (random.random() < 0.5)]
            codes = random.integers(len(labels), size=SIZE)
            self.cells["job"] = [labels[code] for code in codes]
            self.storage["job"] = pick(random, ["object", "category", "arrow"])
            signal = signal + 0.4 * codes
        signal = np.nan_to_num(signal, nan=np.nanmedian(signal)) + random.normal(0, 0.1, SIZE)
        self.table = self.build(self.cells, set())
        self.model = self._model().fit(self.table, (signal > np.median(signal)) * 1)

    def __str__(self):
        return f"{self.container} {self.types} {self.storage}, {self.steps} into {self.final}"

    def _add_number(self, name, has_gaps):
        random, is_csv = self.random, self.container == "csv"
        kind = pick(random, ["int64", "float64"] if is_csv else [*INTEGERS, *FLOATS])
        storage = "numpy" if is_csv else pick(random, ["numpy", "numpy", "nullable", "arrow"])
        if kind == "float16" and storage == "nullable":
            storage = "numpy"
        if kind == "float16" and self.final == "lightgbm" and self.container in FOREIGN:
            kind = "float32"  # LightGBM would abort the process
        units = random.integers(1, 25, SIZE).tolist()
        if "int" in kind:
            start = pick(random, [0, 0, 0, np.iinfo(kind).max - 26 if "8" in kind else 100])
            cells = [Decimal(start + unit) for unit in units]
            has_gaps &= storage != "numpy" or self.container in FOREIGN
        else:
            cells = [Decimal(unit) / 10 for unit in units]
        self.cells[name] = [None if has_gaps and random.random() < 0.1 else x for x in cells]
        self.types[name], self.storage[name] = kind, storage

    def _weights(self):
        for name in NUMBERS:
            yield name, pick(self.random, [-1, 1]) * (0.1 if "int" in self.types[name] else 1)

    def _model(self):
        steps, final = STEPS[self.steps](), MODELS[self.final]()
        if not self.has_text:
            return make_pipeline(*steps, final) if steps else final
        encoder = pick(self.random, [preprocessing.OneHotEncoder, preprocessing.OrdinalEncoder])
        encoder = make_pipeline(encoder(), SimpleImputer())
        numbers = make_pipeline(*steps or [SimpleImputer()])
        branches = [("numbers", numbers, NUMBERS), ("text", encoder, ["job"])]
        return make_pipeline(ColumnTransformer(branches, sparse_threshold=0), final)

    def widened(self, row):
        """The columns whose type cannot hold the row's value. They become float64."""
        return frozenset(
            name
            for name, kind in self.types.items()
            if "int" in kind and (x := row[name]) is not None
            if x != int(x) or not np.iinfo(kind).min <= x <= np.iinfo(kind).max
        )

    def build(self, cells, widened):
        columns = {name: self._column(name, cells[name], name in widened) for name in cells}
        if self.container == "arrow":
            return pa.table(columns)
        return (pl if self.container == "polars" else pd).DataFrame(columns)

    def _column(self, name, cells, is_widened):
        storage, is_foreign = self.storage[name], self.container in FOREIGN
        if name == "job":
            array = pa.array(cells, pa.string())
            if is_foreign and storage == "category":  # with the whole table's dictionary
                labels = [label for label in dict.fromkeys(self.cells[name]) if label is not None]
                return pa.array(pd.Categorical(cells, labels))
            if is_foreign:
                return array
            if storage == "arrow" and None not in self.cells[name]:  # encoders reject pd.NA
                return pd.arrays.ArrowExtensionArray(array)
            return pd.Series(cells, dtype="category" if storage == "category" else object)
        kind = "float64" if is_widened else self.types[name]
        gaps = np.array([x is None for x in cells])
        values = np.array([float(x or 0) for x in cells]).astype(kind)
        if is_foreign:
            return pa.array(values, mask=gaps)
        if storage == "numpy" or is_widened:
            return pd.Series(values).mask(gaps) if gaps.any() else values
        if storage == "arrow":
            return pd.arrays.ArrowExtensionArray(pa.array(values, mask=gaps))
        return (pd.arrays.IntegerArray if "int" in kind else pd.arrays.FloatingArray)(values, gaps)

    def chances(self, rows):
        """The model's answer for each row, as if that row were the whole table."""
        alike, chances = defaultdict(list), np.empty(len(rows))
        for i, row in enumerate(rows):
            alike[self.widened(row), tuple(row[name] is None for name in NUMBERS)].append(i)
        for (widened, _), places in alike.items():
            cells = {name: [rows[i][name] for i in places] for name in self.cells}
            chances[places] = self.model.predict_proba(self.build(cells, widened))[:, 1]
        return chances

    def given(self, folder):
        """The table as cfsolve gets it."""
        if self.container not in ("csv", "parquet"):
            return self.table
        path = Path(folder, f"data.{self.container}")
        getattr(self.table, f"to_{self.container}")(path, index=False)
        return read_table(path, Expected(self.model))

    def spec(self):
        random, features = self.random, {}
        for name in random.permutation(NUMBERS)[:2].tolist():
            steps = [1] * 7 + [2, 2, 0.5] if "int" in self.types[name] else [0.1, 0.1, 0.05, 0.2]
            step, values = pick(random, steps), [x for x in self.cells[name] if x is not None]
            features[name] = {
                "step": step,
                "scale": step * pick(random, [1, 2, 5]),
                "max_change": float(Decimal(str(step)) * int(random.integers(2, 6))),
                "min": float(min(values)),
                "max": float(max(values)) + pick(random, [0, 0, 0, 5]),
            }
        if self.has_text and random.random() < 0.5:
            features["job"] = {}
        target = {"class": 1, "at_least": pick(random, [0.4567, 0.6123, 0.7891])}
        return {"target": target, "features": features, "sparsity": 0}

    def moves(self, row, name, limits):
        """Each value that a feature may take, with its cost."""
        old = row[name]
        yield old, 0.0
        if old is not None and name == "job":
            yield from ((label, 1.0) for label in set(self.cells[name]) - {None, old})
        elif old is not None:
            step, reach, low, high = (
                Decimal(str(limits[key])) for key in ("step", "max_change", "min", "max")
            )
            for k in range(-int(reach / step), int(reach / step) + 1):
                if k and low <= old + k * step <= high:
                    yield old + k * step, float(abs(k) * step) / limits["scale"]

    def candidates(self, row, features):
        for moves in itertools.product(*(self.moves(row, *each) for each in features.items())):
            values, costs = zip(*moves, strict=True)
            yield row | dict(zip(features, values, strict=True)), sum(costs)


def fault_in(result, row, candidates, chances, edge, precision):
    """What is false in a result, if anything. The first candidate is the row itself."""
    if result.status == "error":
        return result.message
    if abs(result.prediction - chances[0]) > precision:
        return f"the row's prediction is {chances[0]}"
    if (result.status == "already_met") != (chances[0] >= edge):
        return "already met" if abs(chances[0] - edge) > precision else None
    costs = np.array([cost for _, cost in candidates])
    least = costs[chances >= edge + precision].min(initial=np.inf)
    if result.plan is None:
        return f"a plan costs {least}" if result.status == "infeasible" and least < np.inf else None
    changes = result.plan.changes.items()
    new = row | {name: x if name == "job" else Decimal(str(x)) for name, (_, x) in changes}
    places = [i for i, (candidate, _) in enumerate(candidates) if candidate == new]
    if not places or abs(costs[places[0]] - result.plan.cost) > 1e-9:
        return "the spec does not allow the plan at that cost"
    chance = chances[places[0]]
    if abs(result.plan.prediction - chance) > precision or chance < edge - precision:
        return f"the plan's prediction is {chance}"
    if result.status == "optimal" and least < result.plan.cost - 1e-9:
        return f"a plan costs only {least}"
    return None


def run(seed, counts):
    """Put one world's cases to cfsolve. Returns the false answers."""
    try:
        world = World(seed)
        rows = [{name: cells[i] for name, cells in world.cells.items()} for i in range(ROWS)]
        world.chances(rows)
    except Exception:  # the library itself does not take such a table
        return []
    with tempfile.TemporaryDirectory() as folder:
        data = world.given(folder)
    # A batch changes a linear model's last bits, and no tree's.
    precision, faults = 1e-5 if world.final == "linear" else 1e-7, []
    for spec in (world.spec() for _ in range(SPECS)):
        grids = [list(world.candidates(row, spec["features"])) for row in rows]
        try:
            chances = world.chances([candidate for grid in grids for candidate, _ in grid])
        except Exception:  # nor does it take every widened one
            continue
        ends = np.cumsum([len(grid) for grid in grids])[:-1]
        explainer = cfsolve.Explainer(world.model, data, spec)
        results = explainer.explain_many(data[:ROWS])
        batched = results[seed % ROWS]
        alone = batched if batched.status == "error" else explainer.explain(data[seed % ROWS :][:1])
        if alone.status != batched.status or alone.lower_bound != pytest.approx(
            batched.lower_bound
        ):
            faults.append(f"seed {seed} ({world}): a row alone gets another answer")
        for i, each in enumerate(zip(results, rows, grids, np.split(chances, ends), strict=True)):
            counts["cases"] += 1
            counts[str(each[0].status)] += 1
            counts["black box"] += each[0].method in ("lime", "enumeration")
            if fault := fault_in(*each, spec["target"]["at_least"], precision):
                faults.append(f"seed {seed} row {i} ({world}): {each[0].status}, but {fault}")
    return faults


def run_many(count, first_seed):
    counts, faults, seeds = Counter(), [], itertools.count(first_seed)
    with warnings.catch_warnings(action="ignore"):
        while counts["cases"] < count:
            faults += run(next(seeds), counts)
    return counts, faults


def test_no_container_or_dtype_gives_a_false_answer():
    counts, faults = run_many(800, 0)
    assert not faults
    assert counts["optimal"] > 100 and counts["infeasible"] > 50
    assert counts["feasible"] + counts["unknown"] <= 0.02 * counts["cases"]
    assert counts["black box"] <= 0.15 * counts["cases"]


if __name__ == "__main__":
    counts, faults = run_many(int(sys.argv[1]), int(sys.argv[2]))
    print(*faults, f"{len(faults)} false answers; {dict(counts)}", sep="\n")
    sys.exit(bool(faults))
