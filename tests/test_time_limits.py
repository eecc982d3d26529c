"""What keeps large inputs within their time limit changes no answer. No test reads the time."""

import itertools
import math
import threading
import time

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from cfsolve import Explainer, verify
from cfsolve.clock import Clock
from cfsolve.problem.actions import ActionSet

GRID = pd.DataFrame(itertools.product(range(8), repeat=3), columns=["a", "b", "c"])
ROW = GRID.iloc[[0]]
MODEL = LogisticRegression().fit(GRID, GRID @ [3, 2, 1] > 20)
SPEC = {"target": {"class": True}, "features": "all"}


def loose_rules(count):
    random = np.random.default_rng(0)
    rates = random.integers(1, 9, (count, 3))
    bounds = rates @ [3, 4, 5] + random.integers(0, 20, count)
    return [
        f"{i} * a + {j} * b + {k} * c <= {bound}"
        for (i, j, k), bound in zip(rates, bounds, strict=True)
    ]


def obeying(rules):
    return np.array([GRID.eval(rule, engine="python") for rule in rules])


@pytest.fixture(scope="module")
def ruled():
    rules = [*loose_rules(300), "a <= 2 or b >= 4"]
    allowed = GRID[obeying(rules).all(axis=0) & MODEL.predict(GRID)]
    # All three features have a scale of 2.
    return SPEC | {"rules": rules}, allowed.sum(axis=1).min() / 2


@pytest.mark.parametrize("method", ["search", "milp"])
def test_hundreds_of_rules_give_the_brute_force_optimum(ruled, method, tmp_path):
    spec, cost = ruled
    certificate = Explainer(MODEL, GRID, spec).certify(ROW, method=method)
    assert cost > Explainer(MODEL, GRID, SPEC).explain(ROW).plan.cost
    assert certificate.result.plan.cost == pytest.approx(cost)
    certificate.save(tmp_path / "row.json")
    assert verify(tmp_path / "row.json", MODEL, GRID, spec).proved


def test_why_not_finds_each_rule_in_the_way_among_many():
    rules = loose_rules(40)
    rules[7:7], rules[30:30] = ["a + b <= 5"], ["c <= 1"]
    holds, accepted = obeying(rules), MODEL.predict(GRID)
    opening = {
        rule for i, rule in enumerate(rules) if (np.delete(holds, i, 0).all(0) & accepted).any()
    }
    found = Explainer(MODEL, GRID, SPEC | {"rules": rules}).why_not(ROW)
    assert found.result.status == "infeasible" and found.complete and opening
    assert {each.allowed for each in found.loosenings if each.key == "rules"} == opening


@pytest.mark.parametrize("call", ["explain", "certify", "why_not"])
def test_a_time_out_at_any_moment_claims_nothing_false(call, monkeypatch):
    rules = ["a + b <= 5", "c <= 1"] if call == "why_not" else ["a <= 4"]
    explainer = Explainer(MODEL, GRID, SPEC | {"rules": rules})
    whole, best = explainer.why_not(ROW), explainer.explain(ROW)
    monkeypatch.setattr(time, "perf_counter", itertools.count().__next__)
    statuses = set()
    for ticks in (0, 3, 6, 10, 15, 25, 40, 70, 120, 10_000):
        found = getattr(explainer, call)(ROW, time_limit=ticks)
        result = getattr(found, "result", found)
        statuses.add(result.status)
        assert result.status in ("unknown", "feasible", best.status)
        assert result.status != "optimal" or result.plan.cost == best.plan.cost
        if call == "why_not" and found.complete:
            assert found.loosenings == whole.loosenings
    assert {"unknown", best.status} <= statuses


def test_overtime_is_granted_once(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    clock = Clock(10)
    for _ in range(3):
        with clock.running():
            now[0] += clock.left
        with clock.running(), clock.overtime(2):
            now[0] += clock.left
    assert now[0] == 11
    with (endless := Clock(math.inf)).overtime(2):
        assert endless.left == 2
    assert endless.left == math.inf


def test_work_that_will_not_halt_can_be_left_behind():
    released, clock = threading.Event(), Clock(0)
    with pytest.raises(TimeoutError):
        clock.supervise(lambda: released.wait(30), lambda: None, may_abandon=True)
    released.set()


@pytest.mark.parametrize("entry", [{}, {"order": list("uvwxyz"), "direction": "up"}])
def test_a_category_s_bound_on_plausibility_is_the_least_over_its_levels(entry):
    data = pd.DataFrame({"place": [*"zwuvxywuz", None]})
    spec = {"target": {"at_least": 1}, "features": {"place": entry}, "plausibility": 1}
    domain = Explainer(lambda table: 1.0 * (table.place == "z"), data, spec).domain
    actions, neighbors = ActionSet(domain, domain.data[1]), domain.neighbors
    (axis,), rows = actions.axes, np.arange(len(data))
    totals = [
        0.3 * actions.distance(np.array([k])) + 0.1 * (k != 0) + neighbors.apart(0, axis.value(k))
        for k in axis.open_levels()
    ]
    assert neighbors.least_total(axis, 0.3, 0.1, 1, rows) == pytest.approx(np.min(totals, axis=0))


def test_a_wide_black_box_is_asked_in_batches_of_bounded_size(monkeypatch):
    monkeypatch.setattr("cfsolve.recourse.blackbox.screen.MOST_POSITIONS", 100 * 60)
    data, sizes = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 60)).round(1)), []

    def total(table):
        sizes.append(len(table))
        return table.sum(axis=1)

    explainer = Explainer(total, data, {"target": {"at_least": 20}, "features": "all"})
    sizes.clear()
    assert explainer.explain(data.iloc[[0]], max_calls=2000).plan.row.sum(axis=1).item() >= 20
    assert max(sizes) < 600  # without the bound, a third of the calls go at once
