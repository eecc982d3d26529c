"""Plans keep one-hot columns a valid group, held against every level through the real model."""

import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import LinearRegression

import cfsolve
from cfsolve.proof import Verifier
from cfsolve.tables.column import Column
from cfsolve.tables.groups import one_hot_groups

RNG = np.random.default_rng(0)
LEVELS = RNG.choice(4, 300, p=[0.4, 0.3, 0.28, 0.02])
PEOPLE = pd.DataFrame({"income": RNG.integers(0, 40, 300), "town": np.array([*"abcd"])[LEVELS]})
WORTH = PEOPLE.income + np.array([0, -8, 25, 12])[LEVELS]


def cheapest(explainer, model, data, row, free):
    """Over the data's own patterns of flags, and every income."""
    flags = data.filter(like="town_").drop_duplicates().to_numpy().tolist()
    rows = [[income, *each] for income, each in itertools.product(range(40), flags)]
    rows = pd.DataFrame(rows, columns=data.columns).astype(data.dtypes)
    moves = (rows.astype(float) - row.astype(float).iloc[0]).abs()
    costs = (moves / explainer.limits().scale.astype(float).fillna(1)).sum(axis=1)
    return costs[(model.predict(rows) >= 41) & (moves.drop(columns=free) == 0).all(axis=1)].min()


@pytest.mark.parametrize("drop_first", [False, True])
@pytest.mark.parametrize("dtype", [bool, "uint8", float])
@pytest.mark.parametrize("fixed", [[], ["town_b"]])
def test_plans_equal_brute_force(dtype, drop_first, fixed):
    data = pd.get_dummies(PEOPLE, dtype=dtype, drop_first=drop_first)
    model = GradientBoostingRegressor(n_estimators=12, learning_rate=0.5, random_state=0)
    model.fit(data, WORTH)
    free = [name for name in data if name not in fixed]
    spec = {"target": {"at_least": 41}, "features": {name: {} for name in free}}
    explainer, verifier = cfsolve.Explainer(model, data, spec), Verifier(model, data, spec)
    for level in (0, 1):
        row = data[level == LEVELS].iloc[[0]]
        best, certificate = cheapest(explainer, model, data, row, free), explainer.certify(row)
        for result in (certificate.result, explainer.explain(row, method="milp")):
            assert result.status == ("infeasible" if np.isnan(best) else "optimal")
            assert result.plan is None or result.plan.cost == pytest.approx(best)
        assert verifier.check_many([certificate.to_json().encode()])[0].proved


@pytest.mark.parametrize("drop_first", [False, True])
def test_a_black_box_switches_level(drop_first):
    data = pd.get_dummies(PEOPLE, drop_first=drop_first).assign(
        pay=RNG.random(300), tax=RNG.random(300)
    )
    fitted = LinearRegression().fit(data, WORTH + data.pay)
    spec = {"target": {"at_least": 55}, "features": "all"}
    rows = data[LEVELS < 2].head(4)
    exact = cfsolve.Explainer(fitted, data, spec).explain_many(rows)
    found = cfsolve.Explainer(fitted.predict, data, spec).explain_many(rows, method="lime")
    for result, best in zip(found, exact, strict=True):
        assert result.plan.row.filter(like="town_").iloc[0].loc[lambda on: on].index == ["town_c"]
        assert result.plan.cost <= 1.05 * best.plan.cost


def test_a_group_is_no_limit_to_loosen_but_can_be_freed():
    data = pd.get_dummies(PEOPLE)
    model = LinearRegression().fit(data, WORTH)
    spec = {"target": {"at_least": 20}, "features": {"town_c": {}}}
    row = data[(LEVELS == 0) & (data.income < 10)].iloc[[0]]
    why_not = cfsolve.Explainer(model, data, spec).why_not(row)
    assert why_not.result.status == "infeasible" and not why_not.loosenings
    freed = cfsolve.Explainer(model, data, spec | {"independent": ["town_c"]})
    assert freed.explain(row).plan.changes == {"town_c": (False, True)}


def test_a_row_with_an_unseen_level_need_not_take_one():
    data = pd.get_dummies(PEOPLE, dtype=int)
    spec = {"target": {"at_least": 10.5}, "features": "all"}
    explainer = cfsolve.Explainer(LinearRegression().fit(data, data.income), data, spec)
    assert explainer.explain(dict.fromkeys(data, 0)).plan.changes == {"income": (0, 11)}


def groups(table):
    columns = [Column.of(values) for _, values in table.items()]
    return one_hot_groups(columns, table.to_numpy(dtype=float))


def test_rare_flags_that_never_meet_are_no_group():
    rows = np.arange(300)
    flags = pd.DataFrame({"has_lien": rows < 20, "has_fraud": rows >= 270, "ill": rows == 99})
    assert groups(flags) == []
    towns = pd.get_dummies(PEOPLE.town, prefix="town", drop_first=True)
    assert groups(towns.assign(ill=(LEVELS == 0) & (rows < 9))) == [[0, 1, 2]]
    assert groups(towns.assign(age=rows, town_e=False)) == [[0, 1, 2, 4]]
    assert groups(pd.get_dummies(LEVELS % 3, drop_first=True)) == [[0, 1]]


def test_a_level_that_the_model_does_not_read_moves_with_its_group():
    data = pd.get_dummies(pd.DataFrame({"town": list("abc") * 10}), dtype=int)
    spec = {"target": {"at_least": 1}, "features": {name: {} for name in data}}
    explainer = cfsolve.Explainer(lambda t: t.town_c * 1.0, data, spec | {"inputs": ["town_c"]})
    assert explainer.explain(data.iloc[0]).plan.changes == {"town_a": (1, 0), "town_c": (0, 1)}


@pytest.mark.parametrize("gap", [0, 29])
def test_a_row_of_gaps_does_not_hide_a_group(gap):
    data = pd.get_dummies(pd.DataFrame({"town": list("abc") * 10}), dtype=float)
    data.loc[gap] = np.nan
    for wanted in (lambda t: t.town_c.fillna(0), lambda t: 1 - t.town_b.fillna(0)):
        explainer = cfsolve.Explainer(wanted, data, {"target": {"at_least": 1}, "features": "all"})
        plan = explainer.explain(data.iloc[1]).plan
        assert (len(plan.changes), plan.row.sum(axis=1).item()) == (2, 1)
