"""feature-engine, category_encoders, imbalanced-learn and statsmodels, as lenders use them."""

import pickle
from types import SimpleNamespace

import numpy as np
import pytest
import skops.io
import statsmodels.api as sm
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from statsmodels.formula import api as smf

import cfsolve
from benchmarks.common import load_table
from benchmarks.setups import SETUPS
from cfsolve.errors import ModelError, UnreadableModelError
from cfsolve.models import Model, read
from cfsolve.proof import Verifier
from tests.checks import check_result
from tests.effort import crossed
from tests.models.battery import CASES, FILLS, encoded, engineered, forest, logistic, table
from tests.models.test_battery import assert_reads, boundaries, grid
from tests.oracle import Oracle, verdicts

pytestmark = pytest.mark.filterwarnings("ignore")
UP = {"target": {"class": 1}, "features": {"income": {"direction": "up"}}}


def assert_exact(estimator, data):
    model = Model(estimator, data)
    score, rows = read(model, data), grid(model, data)
    assert_reads(model, score, rows)
    if len(probes := boundaries(model, score, rows)):
        assert_reads(model, score, probes)


@pytest.mark.parametrize(
    "step",
    [
        "imputation.EndTailImputer",
        ("outliers.ArbitraryOutlierCapper", {"max_capping_dict": {"income": 6.5}}),
        "encoding.OrdinalEncoder",
        "encoding.CountFrequencyEncoder",
        ("encoding.DecisionTreeEncoder", {"regression": False, "param_grid": {"max_depth": [2]}}),
        ("encoding.OneHotEncoder", {"top_categories": 2}),
        "discretisation.EqualWidthDiscretiser",
        "discretisation.GeometricWidthDiscretiser",
        ("discretisation.ArbitraryDiscretiser", {"binning_dict": {"income": [1, 3, 7, 9]}}),
        ("discretisation.DecisionTreeDiscretiser", {"regression": False, "scoring": "roc_auc"}),
        ("transformation.LogCpTransformer", {"variables": ["years"]}),
        ("transformation.BoxCoxTransformer", {"variables": ["income"]}),
        ("transformation.PowerTransformer", {"exp": 2}),
        ("transformation.ArcsinTransformer", {"variables": ["debt"]}),
        ("transformation.LogTransformer", {"variables": ["income"]}),
        ("transformation.YeoJohnsonTransformer", {"variables": ["years"]}),
        "transformation.ArcSinhTransformer",
        "scaling.MeanNormalizationScaler",
        ("selection.DropCorrelatedFeatures", {"threshold": 0.01}),
        ("wrappers.SklearnTransformerWrapper", {"transformer": StandardScaler()}),
        (
            "wrappers.SklearnTransformerWrapper",
            {"transformer": OneHotEncoder(sparse_output=False), "variables": ["home"]},
        ),
    ],
    ids=str,
)
def test_feature_engine(step):
    data, labels = table(0, text="str")
    encodes = "Encoder" in str(step)
    final = forest if "transformation" in str(step) else logistic  # trees test a curve's turns
    steps = [step] if encodes else [step, "encoding.MeanEncoder"]
    assert_exact(engineered(final, *steps).fit(data, labels), data)


@pytest.mark.parametrize(
    "step", ["imputation.RandomSampleImputer", ("transformation.PowerTransformer", {"exp": -1})]
)
def test_a_step_that_draws_or_has_a_pole_is_refused(step):
    data, labels = table(0)
    data += 3
    with pytest.raises(UnreadableModelError, match="Imputer|Transformer"):
        read(Model(engineered(logistic, step).fit(data, labels), data), data)


def test_a_plan_may_move_to_a_category_that_an_encoder_lumps():
    data, labels = table(0, text="str")
    lumped = ("encoding.OneHotEncoder", {"top_categories": 2})
    assert Model(engineered(logistic, *FILLS, lumped).fit(data, labels), data).known[3].all()


ENCODERS = (
    "BackwardDifference BaseN Binary CatBoost Count CountTarget GLMM Gray Hashing Helmert Sum "
    "JamesStein LeaveOneOut MEstimate MultiHot OneHot Target Polynomial Quantile RankHot Summary"
)


@pytest.mark.parametrize("name", ENCODERS.split())
def test_category_encoders(name):
    data, labels = table(0, text="str", gaps=True, rows=60)
    assert_exact(encoded(name, logistic).fit(data, labels), data)


@pytest.mark.parametrize("name", ["engine-capped", "engine-binned", "resampled"])
def test_skops_files_load(name, tmp_path):
    estimator, data = CASES[name](0)
    skops.io.dump(estimator, tmp_path / "model.skops")
    loaded = cfsolve.load_model(tmp_path / "model.skops")
    assert (loaded.predict_proba(data) == estimator.predict_proba(data)).all()


def test_statsmodels_finds_columns_by_name_and_supplies_the_constant():
    data, labels = table(0)
    named = sm.Logit(labels, sm.add_constant(data, prepend=False)).fit(disp=0)
    unnamed = sm.Logit(labels, sm.add_constant(data.to_numpy())).fit(disp=0)
    for results, given in (named, data.iloc[:, ::-1].assign(other="x")), (unnamed, data):
        model = Model(pickle.loads(pickle.dumps(Model(results, given).estimator)), given)
        assert model.classes == (0, 1)
        assert model.outputs(data)[:, 1] == pytest.approx(results.predict())


@pytest.mark.parametrize(
    ("term", "reason"),
    [
        ("income:debt", "income:debt mixes columns"),
        ("I(debt / income)", "mixes columns"),
        ("np.sin(income)", r"np.sin\(income\) turns"),
        ("log(income)", r"log\(income\) turns"),
    ],
)
def test_a_term_that_is_not_read_leaves_a_black_box_that_is_called_rightly(term, reason):
    log = np.cos  # noqa: F841 (the formula reads it)
    data, labels = table(0)
    results = smf.logit(f"y ~ income + {term}", data.assign(y=labels)).fit(disp=0)
    with pytest.raises(UnreadableModelError, match=reason):
        read(Model(results, data), data)
    plan = cfsolve.Explainer(results, data, UP).explain(data[data.income == 1].iloc[[0]]).plan
    assert 0.5 < plan.prediction == pytest.approx(results.predict(plan.row).iloc[0])


@pytest.mark.parametrize(
    "terms",
    [
        "np.log(3 + years) + np.sqrt(1 - debt) + np.abs(income - 4)",
        "standardize(income) + np.minimum(debt, 0.4) + I(-years / 3)",
        "Q('income') + C(home, Treatment('rent')) + I(home == 'own') + C(years >= 1)",
    ],
)
def test_terms_of_one_column(terms):
    data, labels = table(0, "regression", text="str")
    results = smf.ols(f"y ~ {terms}", data.assign(y=labels)).fit()
    assert_exact(results, data)
    results.remove_data()
    assert_exact(results, data)


def test_a_binomial_glm_of_a_text_outcome_has_its_labels_as_classes():
    data, labels = table(0, "labels")
    results = smf.glm("y ~ income", data.assign(y=labels), family=sm.families.Binomial()).fit()
    spec = UP | {"target": {"class": "good"}}
    result = cfsolve.Explainer(results, data, spec).explain(data[data.income == 1].iloc[[0]])
    assert result.status == "optimal" and results.predict(result.plan.row).iloc[0] <= 0.5


def test_what_statsmodels_does_not_keep_is_refused():
    data, labels = table(0)
    with pytest.raises(ModelError, match="not fitted"):
        Model(sm.Logit(labels, data), data)
    with pytest.raises(ModelError, match="offset"):
        Model(sm.GLM(labels, data, offset=data.debt).fit(), data)


POLICIES = {
    "hmeq": {
        "loan_amount": {"step": 2000, "max_change": 6000},
        "debt_to_income": {"direction": "down", "step": 3, "max_change": 15},
        "delinquent_lines": {"direction": "down"},
        "recent_inquiries": {"direction": "down", "max_change": 2},
    },
    "german": {
        "credit_amount": {"direction": "down", "step": 500, "max_change": 2500},
        "duration_months": {"step": 6, "max_change": 18},
        "savings": {},
    },
}
LIBRARIES = ("feature-engine", "category_encoders", "imbalanced-learn", "statsmodels", "optbinning")


@pytest.mark.usefixtures("read_once")
@pytest.mark.parametrize(
    ("name", "source"), crossed([name for name in SETUPS if name.startswith(LIBRARIES)], POLICIES)
)
def test_public_tables_against_brute_force(shared, name, source):
    if name.startswith("imbalanced-learn"):
        pytest.importorskip("imblearn")
    data, labels = load_table(source, shared / "data")
    fitted = SETUPS[name](data, labels)
    model, target = fitted if isinstance(fitted, tuple) else (fitted, {"class": 1})
    check_public_table(model, target, data, source)


def check_public_table(model, target, data, source):
    real = model.score if type(model).__name__ == "Scorecard" else model
    names = list(Model(model, data).schema.names)
    features = {key: entry for key, entry in POLICIES[source].items() if key in names}
    spec = {"target": target, "features": features}
    whole = data.dropna(subset=list(features))
    rows = whole[~verdicts(real, target, whole)["met"]].iloc[:2]
    certificates = cfsolve.Explainer(model, data, spec).certify_many(rows)
    for i, certificate in enumerate(certificates):
        row = rows.iloc[[i]]
        oracle = Oracle(real, data, spec, row)
        small = SimpleNamespace(estimator=real, data=data, spec=spec, row=row, oracle=oracle)
        check_result(small, certificate.result)
    checked = Verifier(model, data, spec).check_many([c.to_json().encode() for c in certificates])
    assert [verdict.proved for verdict in checked] == [True] * 2
