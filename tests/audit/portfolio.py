"""A small portfolio whose right answers come from trying every allowed change on the real model."""

import hashlib
import itertools
import json

import numpy as np
import pandas as pd
from sklearn.ensemble import GradientBoostingClassifier

INPUTS = ["income", "debt", "late"]
SPEC = {
    "target": {"class": "1", "at_least": 0.6},
    "features": {
        "income": {"direction": "up", "max_change": 3, "scale": 2},
        "debt": {"direction": "down", "max_change": 2, "scale": 1},
    },
}


def applicants(count=120):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.integers(0, [12, 8, 4], (count, 3)), columns=INPUTS)
    table["sex"] = random.choice(["f", "m"], count, p=[0.4, 0.6])
    table["name"] = [f"PRIVATE{i}" for i in range(count)]
    return table


def fitted(table, trees=12):
    good = table["income"] - table["debt"] - 2 * table["late"] > 0
    model = GradientBoostingClassifier(n_estimators=trees, learning_rate=0.4, random_state=0)
    return model.fit(table[INPUTS], good.astype(int))


def least_costs(model, table):
    """By brute force: 0 for a row that meets the target, and inf for one that cannot."""
    best = np.full(len(table), np.inf)
    for up, down in itertools.product(range(4), range(3)):
        moved = table[INPUTS] + [up, -down, 0]
        allowed = (moved["income"] <= table["income"].max()) & (moved["debt"] >= 0)
        met = allowed & (model.predict_proba(moved)[:, 1] >= 0.6)
        best = np.where(met, np.minimum(best, up / 2 + down), best)
    return best


def contents(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def edit_json(path, change):
    value = json.loads(path.read_text())
    change(value)
    path.write_text(json.dumps(value))


def reseal(folder):
    """Do as a forger would after editing the register."""
    text = (folder / "rows.jsonl").read_bytes()
    seal = {"register_sha256": hashlib.sha256(text).hexdigest(), "audited": text.count(b"\n")}
    edit_json(folder / "audit.json", lambda manifest: manifest.update(seal))
