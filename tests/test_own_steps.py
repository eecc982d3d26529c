"""Users' own steps: against brute force through the real model, and what stays a black box.

`python -m tests.test_own_steps COUNT FIRST_SEED` tries more random steps than the suite does.
"""

import itertools
import math
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, VotingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import cfsolve
from benchmarks import own_steps as lenders
from benchmarks.common import load_table
from cfsolve.proof import Verifier
from tests import formulas
from tests.checks import close
from tests.effort import crossed
from tests.models.battery import xgb
from tests.test_formulas import check

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::UserWarning")

OPERATIONS = [
    *(f"({{0}} {op} {{1}})" for op in "+-*///"),
    "({0} / {1}.replace(0, np.nan))",
    "({0} / {1}).replace([np.inf, -np.inf], np.nan).fillna(-1)",
    "({0} / {1}).clip(-2, 3)",
    "{0}.fillna({1})",
    "{0}.round(1)",
    "{0}.clip(upper={1})",
    "{0}.where({0} > 1, {1})",
    "{0}.mask({1} >= {0}, 0)",
    "({0} <= {1}).astype(int)",
    "({0}.isna() | ({1} == 2)).astype(float)",
    "np.log({0})",
    "np.log1p({0})",
    "np.sqrt({0})",
    "np.log10({0}.abs() + 1)",
]
GRID = pd.DataFrame(itertools.product(range(6), range(5)), columns=["a", "b"])


def random_code(rng, names, depth):
    if not depth:
        return f"t.{rng.choice(names)}"
    parts = (random_code(rng, names, rng.integers(depth)) for _ in range(2))
    return rng.choice(OPERATIONS).format(*parts)


def with_random_step(seed, parts):
    """A problem with the spec's formulas, whose model begins with a step that reads them too."""
    rng, kind = np.random.default_rng(seed), list(formulas.MODELS)[seed // 4 % len(formulas.MODELS)]
    case = formulas.problem(seed, parts, kind)
    while True:
        code = random_code(rng, list(case.data), 3) + ".replace([np.inf, -np.inf], np.nan)"
        step = eval(f"lambda t: t.assign(own={code})")
        if (own := step(case.data).own).nunique() > 1:
            break
    merit = 2 * own.rank(pct=True).fillna(rng.random()) + case.model.predict(case.data)
    labels = merit - 1 if kind == "linear" else (merit > merit.mean()) * 1
    model = make_pipeline(FunctionTransformer(step), formulas.MODELS[kind]())
    return replace(case, model=model.fit(case.data, labels))


@pytest.mark.parametrize("seed", [0, 1, 3, 4, 8, 9, 12, 13, 16, 17])
@pytest.mark.usefixtures("read_once")
def test_random_steps_equal_brute_force(seed):
    assert not check(seed, ("search",), with_random_step)


def explainer_for(step, final, target, labels, data=GRID, **features):
    step = FunctionTransformer(step) if callable(step) else step
    model = make_pipeline(step, final).fit(data.copy(), labels)
    return cfsolve.Explainer(model, data, {"target": target, "features": features or "all"})


def verdict_on(explainer, certificate):
    domain = explainer.domain
    verifier = Verifier(domain.model.estimator, domain.table, domain.spec)
    return verifier.check_many([certificate.to_json().encode()])[0]


@pytest.mark.parametrize(
    "ratio",
    [
        lambda t: (t.a / t.b).replace(np.inf, np.nan).fillna(-7),
        lambda t: t.a / t.b.replace(0, np.nan),
        lambda t: (t.a / t.b).clip(upper=50),
        lambda t: np.where(t.b > 0, t.a / t.b, 99),
    ],
)
def test_a_divisor_of_zero_is_a_plan(ratio):
    final = HistGradientBoostingClassifier(min_samples_leaf=1, max_iter=20)
    step = FunctionTransformer(lambda t: np.c_[ratio(t)])
    explainer = explainer_for(step, final, {"class": True}, GRID.b == 0, b={})
    certificate = explainer.certify({"a": 3, "b": 2})
    assert certificate.result.status == "optimal"
    assert certificate.result.plan.changes == {"b": (2, 0)}
    assert verdict_on(explainer, certificate).proved


def test_a_value_that_the_model_rejects_is_no_plan():
    data, free = GRID[GRID.b > 0], {"b": {"min": 0}}
    step = FunctionTransformer(lambda t: (t.a / t.b).to_frame("ratio"))
    explainer = explainer_for(
        step, LinearRegression(), {"at_least": 4}, data.a / data.b, data, **free
    )
    certificate = explainer.certify({"a": 3, "b": 2})
    assert certificate.result.status == "infeasible"
    assert verdict_on(explainer, certificate).proved


def test_the_gap_of_a_logarithm_below_the_data_is_a_plan():
    data = pd.DataFrame({"a": [1, 2, 3, np.nan] * 3})
    given = lambda t: np.log(t), DecisionTreeRegressor(), {"at_least": 1}, data.a.isna(), data
    assert explainer_for(*given, a={}).explain({"a": 3}).status == "infeasible"
    result = explainer_for(*given, a={"min": -1}).explain({"a": 3})
    assert (result.status, result.plan.changes) == ("optimal", {"a": (3, -1)})


def test_a_row_that_can_overflow_is_answered_as_by_a_black_box():
    step, far = (lambda t: t.assign(both=t.a * t.b)), {"max": 10**10, "step": 10**9}
    explainer = explainer_for(step, LinearRegression(), {"at_least": 9}, GRID.a, a=far, b=far)
    certificate = explainer.certify({"a": 1, "b": 1})
    assert certificate.result.method == "lime" and "overflow" in certificate.result.message
    assert verdict_on(explainer, certificate).ok


def test_an_average_of_members_behind_a_step():
    members = [("a", LogisticRegression()), ("b", xgb())]
    final, good = VotingClassifier(members, voting="soft"), GRID.a > GRID.b + 1
    explainer = explainer_for(Ratio(), final, {"class": True, "at_least": 0.8}, good, a={})
    certificate = explainer.certify({"a": 0, "b": 1})
    line = GRID[GRID.b == 1]
    least = line.a[explainer.model.estimator.predict_proba(line)[:, 1] >= 0.8].min()
    assert certificate.result.plan.changes == {"a": (0, least)}
    assert verdict_on(explainer, certificate).proved


def test_a_step_may_write_into_its_argument():
    def doubled(table):
        table["a"] = 2 * table["a"] + table["b"]
        return table

    explainer = explainer_for(doubled, LogisticRegression(), {"class": True}, GRID.a > 2, a={})
    result = explainer.explain({"a": 0, "b": 1})
    assert (result.status, result.plan.changes) == ("optimal", {"a": (0, 3)})


class Ratio(TransformerMixin, BaseEstimator):
    def __init__(self, counts=False):
        self.counts, self.calls = counts, 0

    def fit(self, table, labels=None):
        return self

    def transform(self, table):
        self.calls += self.counts
        return table.assign(ratio=table.a / (table.b + 1))


def test_a_step_without_names_hands_on_columns_in_any_order():
    columns = make_column_transformer((StandardScaler(), ["ratio", "b"]))
    model = make_pipeline(Ratio(), columns, LinearRegression()).fit(GRID, GRID.a / (GRID.b + 1))
    data, spec = GRID.assign(other=1)[["other", "b", "a"]], {"features": {"a": {}}}
    explainer = cfsolve.Explainer(model, data, spec | {"target": {"at_least": 1.9}})
    result = explainer.explain({"a": 0, "b": 1, "other": 1}, method="search")
    assert (result.status, result.plan.changes) == ("optimal", {"a": (0, 4)})


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        (lambda t: t - t.mean(), "calls `mean` across rows"),
        (lambda t: t.assign(c=t.a.rank()), "calls `rank`"),
        (lambda t: np.sin(t), "calls `sin`"),
        (lambda t: t.to_numpy()[::-1], "looks across rows"),
        (lambda t: t.assign(c=t.a + np.random.default_rng().random(len(t))), "at random"),
        (lambda t: t + np.random.default_rng().random(), "another result on each call"),
        (lambda t: t / len(t), "other values than its traced arithmetic"),
        (lambda t: t.assign(c=t.a.apply(math.sqrt)), "needs the values"),
        (lambda t: t.assign(c=t.a.apply(lambda a: min(9 / (a + 1), 2))), "divisor of 0"),
        (lambda t: t.assign(c=pd.cut(t.a, 3, labels=False)), "without fixed edges"),
        (lambda t: t.assign(c=[x > 2 for x in t.a]), "needs the values"),
        (lambda t: t.assign(c=np.interp(t.a, [0, 5], [1, 2])), "calls `interp`"),
        (lambda t: t.astype("float32") / 3, "converts int64 to float32"),
        (Ratio(counts=True), "keeps state"),
    ],
)
def test_a_step_that_cannot_be_traced_is_named(step, reason):
    explainer = explainer_for(step, LinearRegression(), {"at_least": 3}, GRID.a)
    with pytest.raises(cfsolve.ModelError, match=reason):
        explainer.explain({"a": 0, "b": 1}, method="search")


def test_a_certificate_is_about_the_arithmetic_too():
    first, second = (
        explainer_for(step, LinearRegression(), {"at_least": 3}, GRID.a)
        for step in [lambda t, cap=cap: t.assign(c=(t.a * t.b).clip(upper=cap)) for cap in (50, 60)]
    )
    assert "another model" in verdict_on(second, first.certify({"a": 0, "b": 1})).failure


def test_reasons_are_sampled_over_the_raw_columns():
    explainer = explainer_for(Ratio(), LinearRegression(), {"at_least": 3}, GRID.a / (GRID.b + 1))
    reasons = explainer.reasons({"a": 0, "b": 4})
    assert reasons.method == "sampled" and "derive columns" in reasons.message
    assert {name for reason in reasons.principal for name in reason.features} == {"a", "b"}


POLICIES = {
    "hmeq": {"loan_amount": (500, 10), "property_value": (4000, 6), "credit_lines": (1, 12)},
    "german": {"credit_amount": (100, 25), "duration_months": (1, 18)},
}
PIPELINES = [
    (lenders.with_function, lambda: xgb(n_estimators=20)),
    (lenders.with_class, LogisticRegression),
    (lenders.with_feature_engine, LogisticRegression),
    (lenders.with_lambda, lambda: xgb(n_estimators=20)),
]


@pytest.mark.parametrize(
    ("build", "final", "source"), [(*each, x) for each, x in crossed(PIPELINES, POLICIES)]
)
@pytest.mark.usefixtures("read_once")
def test_public_tables_equal_brute_force(shared, source, build, final):
    data, labels = load_table(source, shared / "data")
    model, policy = build(final(), data).fit(data, labels), POLICIES[source]
    features = {name: {"step": step, "max_change": step * n} for name, (step, n) in policy.items()}
    explainer = cfsolve.Explainer(model, data, {"target": {"class": 1}, "features": features})
    complete = data.dropna(subset=list(policy))
    rows = complete[np.abs(model.predict_proba(complete)[:, 1] - 0.42) < 0.08].iloc[:3]
    scales = (data[list(policy)] - data[list(policy)].median()).abs().median()
    certificates = explainer.certify_many(rows)
    for (label, row), certificate in zip(rows.iterrows(), certificates, strict=True):
        axes = [row[name] + step * np.arange(-n, n + 1) for name, (step, n) in policy.items()]
        grid = pd.DataFrame(itertools.product(*axes), columns=list(policy))
        grid = grid[
            ((grid >= data[list(policy)].min()) & (grid <= data[list(policy)].max())).all(axis=1)
        ]
        plans = data.loc[[label] * len(grid)].assign(
            **{name: grid[name].to_numpy() for name in grid}
        )
        costs = ((grid - row[list(policy)]).abs() / scales).sum(axis=1)[model.predict(plans) == 1]
        assert certificate.result.status == ("optimal" if len(costs) else "infeasible")
        assert not len(costs) or certificate.result.plan.cost == close(costs.min())
    verdicts = Verifier(model, data, explainer.domain.spec).check_many(
        [each.to_json().encode() for each in certificates]
    )
    assert [each.proved for each in verdicts] == [True] * 3


if __name__ == "__main__":
    count, first = map(int, sys.argv[1:3])
    for seed in range(first, first + count):
        try:
            if check(seed, sys.argv[3:] or ("search",), with_random_step):
                print(seed, "is not proved")
        except Exception as error:
            print(seed, "FAILS", repr(error)[:200])
