"""A margin, `min_change` and `values`, added at random to a small problem."""

import itertools
from dataclasses import replace

import numpy as np

from cfsolve.errors import SpecError
from cfsolve.problem.domain import Domain
from tests import formulas
from tests.oracle import verdicts
from tests.readings import model_once


def make_practical(small, seed, keys):
    """Changes the problem's spec in place, so it must come before its oracle is used."""
    rng = np.random.default_rng([seed, 1])
    inputs = model_once(small.estimator, small.data).schema.columns
    categories = {column.name for column in inputs if column.levels is not None}
    for name, entry in small.spec["features"].items():
        if name in categories or {"order", "transitions", "formula"} & set(entry):
            continue
        column = small.data[name].dropna()
        low, high = float(column.min()), float(column.max())
        if "values" in keys and "follows" not in entry and rng.random() < 0.6:
            entry.pop("step", None)
            # Some lie above the data. Below it, some transformers give no number.
            drawn = rng.uniform(low, high + 0.2 * (high - low), rng.integers(1, 6))
            digits = 0 if column.dtype.kind in "iu" else int(rng.integers(3))
            listed = {round(x, digits) for x in drawn.tolist()}
            entry["values"] = sorted(x for x in listed if x >= low) or [round(high, 3)]
        if "min_change" in keys and rng.random() < 0.6:
            is_share = rng.random() < 0.5
            if "max_change" in entry:  # of another kind, so that the spec is not refused
                is_share = not isinstance(entry["max_change"], str)
            amount = round((high - low) * rng.choice([0.15, 0.3, 0.5]), 1)
            entry["min_change"] = f"{rng.choice([10, 25, 50])}%" if is_share else float(amount)
    if "margin" in keys:
        _add_margin(small, rng)
    return small


def _add_margin(small, rng):
    target = small.spec["target"]
    spread = np.ptp(verdicts(small.estimator, target, small.data)["prediction"])
    target["margin"] = float(f"{spread * rng.choice([0.02, 0.1, 0.2]):.1g}")
    try:
        Domain.of(small.estimator, small.data, small.spec)
    except SpecError:  # it leaves nothing
        del target["margin"]


def keeping(small, names):
    """The problem whose brute force leaves out each row in which one of these features differs."""

    def oracle_for(spec):
        oracle = small.oracle_for(spec)
        stays = [
            not any(oracle._apart(n, oracle.old[n], row[n]) for n in names) for row in oracle.rows
        ]
        oracle.rows = list(itertools.compress(oracle.rows, stays))
        oracle.table = oracle._judge()
        return oracle

    return replace(small, oracle_for=oracle_for)


class _WithValues(formulas.Problem):
    def _grid(self, name, entry):
        grid = super()._grid(name, entry)
        old, least = grid[0], entry.get("min_change", 0)
        if np.isnan(old):
            return grid
        new = [x for x in entry.get("values", grid) if x != old and abs(x - old) >= least]
        return [old, *new]


def with_formulas(seed, parts):
    """A problem with formulas, whose arguments have `values` and `min_change`."""
    case, rng = (
        _WithValues(**vars(formulas.problem(seed, parts - {"fine"}))),
        np.random.default_rng(seed),
    )
    for name in (name for name in formulas.RAW if name in case.spec["features"]):
        listed = np.unique(rng.uniform(0, case.data[name].max() + 1, 4).round(1)).tolist()
        entry = {"values": listed} if rng.random() < 0.6 else {"step": 0.5 if name == "c" else 1}
        case.spec["features"][name] = entry | ({"min_change": 1.25} if rng.random() < 0.5 else {})
    case.spec["target"]["margin"] = 0.05
    return case
