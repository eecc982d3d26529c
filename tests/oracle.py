"""Brute force through the real model, written from the spec's reference and nothing else.

It shares no code with cfsolve. Rules come with a Python function of their own.
"""

import itertools
import math
from decimal import Decimal
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit, softmax


def exact(value):
    return Decimal(str(value))


class Oracle:
    """Every allowed row, with its cost and the model's verdict, in `self.table`."""

    def __init__(self, estimator, data, spec, row, *, categories=(), rules=(), unknown=None):
        self.estimator, self.data, self.spec = estimator, data, spec
        self.old = {name: row[name].iloc[0] for name in data}
        self.entries = spec["features"]
        self.categories = {
            name
            for name in data
            if name in categories
            or data[name].dtype.kind not in "iuf"
            or {"order", "transitions"} & set(self.entries.get(name, {}))
        }
        self.unknown = unknown or {}
        self._numbers = cache(self._numbers)
        self.scales = {name: self._scale(name) for name in data if name not in self.categories}
        self.drivers = [
            name
            for name, entry in self.entries.items()
            if not entry.get("fixed") and "follows" not in entry
        ]
        rows = [
            self._follow(values) for values in itertools.product(*map(self._options, self.drivers))
        ]
        self.rows = [row for row in rows if row is not None and self._obeys(row, rules)]
        self.table = self._judge()

    def _blank(self, name, value):
        entry = self.entries.get(name, {})
        if pd.isna(value) or value in entry.get("special", ()):
            return True
        return "order" in entry and value not in entry["order"]

    def _numbers(self, name):
        return np.array(
            [float(str(v)) for v in self.data[name].dropna().to_numpy() if not self._blank(name, v)]
        )

    def _scale(self, name):
        if "scale" in self.entries.get(name, {}):
            return self.entries[name]["scale"]
        deviations = abs(self._numbers(name) - np.median(self._numbers(name)))
        return np.median(deviations) or deviations.mean() or 1.0

    def _step(self, name):
        if "step" in self.entries[name]:
            return exact(self.entries[name]["step"])
        values = [exact(value).normalize() for value in set(self._numbers(name).tolist())]
        decimals = max(0, *(-value.as_tuple().exponent for value in values))
        finest = math.floor(math.log10(self.scales[name] / 10_000))
        return Decimal(1) if decimals == 0 else Decimal(10) ** max(-decimals, finest)

    def _options(self, name):
        old, entry = self.old[name], self.entries[name]
        if self._blank(name, old):
            return [old]
        if name in self.categories:
            labels = [
                x for x in self.data[name].dropna().unique() if x not in self.unknown.get(name, ())
            ]
            return [old, *(x for x in labels if x != old and self._may_become(name, x))]
        if "values" in entry:
            listed = (new for new in map(exact, entry["values"]) if new != exact(old))
            return [exact(old), *(new for new in listed if self._may_reach(name, new))]
        old, step, values = exact(old), self._step(name), self._numbers(name)
        low = exact(entry["min"]) if "min" in entry else min(old, exact(values.min()))
        high = exact(entry["max"]) if "max" in entry else max(old, exact(values.max()))
        steps = range(math.ceil((low - old) / step), math.floor((high - old) / step) + 1)
        return [old, *(new for k in steps if k and self._may_reach(name, new := old + k * step))]

    def _may_become(self, name, new):
        old, entry = self.old[name], self.entries[name]
        if self._blank(name, new):
            return False
        if "transitions" in entry and new not in entry["transitions"].get(old, ()):
            return False
        if "order" not in entry:
            return True
        move = entry["order"].index(new) - entry["order"].index(old)
        wrong_way = entry.get("direction") == ("down" if move > 0 else "up")
        return not wrong_way and abs(move) <= entry.get("max_change", math.inf)

    def _may_reach(self, name, new):
        old, entry = exact(self.old[name]), self.entries[name]
        least, most = (
            abs(old) * exact(size[:-1]) / 100 if isinstance(size, str) else exact(size)
            for size in (entry.get("min_change", 0), entry.get("max_change", math.inf))
        )
        wrong_way = entry.get("direction") == ("down" if new > old else "up")
        within = exact(entry.get("min", -math.inf)) <= new <= exact(entry.get("max", math.inf))
        return (
            within
            and not wrong_way
            and least <= abs(new - old) <= most
            and not self._blank(name, float(new))
        )

    def _follow(self, values):
        row = {**self.old, **dict(zip(self.drivers, values, strict=True))}
        for name, entry in self.entries.items():
            if "follows" not in entry or self._blank(name, self.old[name]):
                continue
            move = sum(
                exact(rate) * (exact(row[driver]) - exact(self.old[driver]))
                for driver, rate in entry["follows"].items()
                if not self._blank(driver, self.old[driver])
            )
            row[name] = exact(self.old[name]) + move
            is_whole = (self._numbers(name) % 1 == 0).all()
            is_floored = "min" not in entry and (self._numbers(name) >= 0).all()
            if is_floored and row[name] < min(0, exact(self.old[name])):
                return None
            if move and (is_whole and move % 1 or not self._may_reach(name, row[name])):
                return None
        return row

    def _changed(self, row):
        return frozenset(
            name for name in self.drivers if self._apart(name, self.old[name], row[name])
        )

    def _obeys(self, row, rules):
        if len(self._changed(row)) > self.spec.get("max_changes", math.inf):
            return False
        return all(
            any(self._blank(name, self.old[name]) for name in names)
            or holds(
                *(row[name] if name in self.categories else exact(row[name]) for name in names)
            )
            for names, holds in rules
        )

    def _apart(self, name, one, other):
        if name not in self.categories:
            one, other = (np.nan if x is pd.NA else float(str(x)) for x in (one, other))
        if self._blank(name, one) or self._blank(name, other):
            return float(
                not (pd.isna(one) and pd.isna(other))
                and (pd.isna(one) or pd.isna(other) or one != other)
            )
        order = self.entries.get(name, {}).get("order")
        if order:
            return abs(order.index(one) - order.index(other))
        return (
            float(one != other) if name in self.categories else abs(one - other) / self.scales[name]
        )

    def frame(self, rows):
        columns = {}
        for name, dtype in self.data.dtypes.items():
            values = [row[name] for row in rows]
            if dtype.kind in "iuf" and name not in self.categories:
                values = [np.nan if pd.isna(value) else float(value) for value in values]
                dtype = float if dtype.kind != "f" and any(v % 1 > 0 for v in values) else dtype
            columns[name] = pd.Series(values, dtype=object).astype(dtype)
        return pd.DataFrame(columns)

    def _nearest(self):
        """For each allowed row, its distance to each row of the data that is not the old row."""

        def to_data(rows):
            total = 0
            for name in self.data:
                codes, labels = pd.factorize(self.data[name], use_na_sentinel=False)
                labels = labels.to_numpy()
                known = {}
                for row in rows:
                    if str(row[name]) not in known:
                        apart = [self._apart(name, row[name], label) for label in labels]
                        known[str(row[name])] = np.array(apart)[codes]
                total = total + np.array([known[str(row[name])] for row in rows])
            return total

        return np.where(to_data([self.old]) > 0, to_data(self.rows), np.inf)

    def _judge(self):
        table = pd.DataFrame({"changed": [self._changed(row) for row in self.rows]})
        table["distance"] = [
            sum(
                self.entries[n].get("weight", 1) * self._apart(n, self.old[n], row[n])
                for n in changed
            )
            for row, changed in zip(self.rows, table.changed, strict=True)
        ]
        table["cost"] = table.distance + self.spec.get("sparsity", 0) * np.array(
            [len(c) for c in table.changed]
        )
        if not self.rows:
            return table.assign(prediction=0.0, miss=0.0, met=False)
        if self.spec.get("plausibility"):
            self.to_data = self._nearest()
            table["cost"] += self.spec["plausibility"] * self.to_data.min(axis=1)
        return table.assign(**verdicts(self.estimator, self.spec["target"], self.frame(self.rows)))

    def line(self, plan):
        """The allowed row that a plan's printed changes lead to. Fails if there is none."""
        new = {**self.old, **{name: new for name, (_, new) in plan.changes.items()}}
        places = [
            i
            for i, row in enumerate(self.rows)
            if not any(self._apart(n, row[n], new[n]) for n in self.entries)
        ]
        assert len(places) == 1, f"the spec does not allow {plan.changes}"
        return self.table.iloc[places[0]]

    def choices(self, *, budget=None, penalty=None, earlier=()):
        """The rows that the question allows, with what it minimizes, best first."""
        table = self.table[
            np.array([not any(e <= c for e in earlier) for c in self.table.changed], bool)
        ]
        if penalty is not None:
            return table.assign(objective=table.miss**2 + penalty * table.cost).sort_values(
                "objective"
            )
        if budget is None:
            return table[table.met].assign(objective=table.cost).sort_values("objective").dropna()
        table = table[table.distance <= budget + 1e-9]
        return table.assign(objective=table.miss, unmet=~table.met).sort_values(
            ["unmet", "miss", "cost"]
        )


def as_function(estimator):
    """A bare booster as a function to class probabilities; any other model as it is."""
    library, kind = type(estimator).__module__.split(".")[0], type(estimator).__name__
    if library == "statsmodels":
        return statsmodels_function(estimator)
    if kind != "Booster":
        return estimator

    def probabilities(frame):
        frame = frame.astype({name: "category" for name in frame if frame[name].dtype.kind == "O"})
        if library == "lightgbm":
            values = estimator.predict(frame)
            return np.column_stack([1 - values, values])
        margins = estimator.inplace_predict(frame, predict_type="margin").astype(float)
        if margins.ndim > 1:
            return softmax(margins, axis=1)
        values = estimator.inplace_predict(frame).astype(float)
        return np.column_stack([1 - values, values])

    return probabilities


def statsmodels_function(results):
    model = results.model
    kinds = {type(each).__name__ for each in (model, getattr(model, "family", None))}

    def predict(frame):
        frame = frame.reset_index(drop=True)
        if not hasattr(model, "formula"):
            frame = frame.assign(const=1.0)[model.exog_names].astype(float)
        values = np.asarray(results.predict(frame))
        is_binary = kinds & {"Logit", "Probit", "Binomial"}
        return np.column_stack([1 - values, values]) if is_binary else values

    return predict


def outputs(estimator, frame):
    """Probabilities or decision values by class, or a regressor's predictions; and the classes."""
    if callable(estimator):
        values = np.asarray(estimator(frame), dtype=float)
        return values, None if values.ndim == 1 else [*range(values.shape[1])]
    classes = getattr(getattr(estimator, "estimator_", None), "classes_", None)
    classes = getattr(estimator, "classes_", classes)
    if hasattr(estimator, "predict_proba"):
        return np.asarray(estimator.predict_proba(frame), dtype=float), list(classes)
    if hasattr(estimator, "decision_function"):
        values = estimator.decision_function(frame).astype(float)
        return (np.column_stack([-values, values]) if values.ndim == 1 else values), list(classes)
    return np.asarray(estimator.predict(frame), dtype=float).ravel(), None


def cutoff(estimator):
    """Where a binary model's decision flips, in its output for the second class."""
    if not callable(estimator) and not hasattr(estimator, "predict_proba"):
        return 0.0
    if hasattr(estimator, "get_probability_threshold"):
        return estimator.get_probability_threshold()
    threshold = getattr(estimator, "best_threshold_", getattr(estimator, "threshold", "auto"))
    if getattr(estimator, "response_method", None) == "decision_function":
        threshold = expit(threshold)
    if threshold == "auto":
        return 0.5
    is_first = getattr(estimator, "pos_label", None) == estimator.classes_[0]
    return 1 - threshold if is_first else threshold


def verdicts(estimator, target, frame):
    """For plans, which must clear the margin. `needs_no_plan` is for a row as it is."""
    estimator, target = as_function(estimator), dict(target)
    margin = target.pop("margin", 0)

    def moved(edge, side):
        return float(exact(edge) + side * exact(margin)) if margin else edge

    values, classes = outputs(estimator, frame)
    if "class" in target:
        column = classes.index(target["class"])
    prediction = values[:, column] if "class" in target else values
    if len(target) > 1 or "class" not in target:
        low, high = (
            moved(target.get("at_least", -np.inf), 1),
            moved(target.get("at_most", np.inf), -1),
        )
        miss = np.maximum(low - prediction, prediction - high)
        return {"prediction": prediction, "miss": np.maximum(miss, 0), "met": miss <= 0}
    decided = values.argmax(axis=1) if callable(estimator) else np.ravel(estimator.predict(frame))
    met = decided == target["class"]
    if len(classes) > 2:
        miss = np.delete(values, column, axis=1).max(axis=1) - prediction + margin
    else:
        side = 1 if column else -1
        miss = (moved(cutoff(estimator), side) - values[:, 1]) * side
    met = met & (miss <= 0) if margin else met
    return {"prediction": prediction, "miss": np.where(met, 0, np.maximum(miss, 0)), "met": met}


def needs_no_plan(estimator, target, row):
    return verdicts(estimator, {k: v for k, v in target.items() if k != "margin"}, row)["met"][0]
