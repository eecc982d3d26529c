import multiprocessing
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC

from cfsolve.errors import DataError, ModelError, UsageError
from cfsolve.lime import LimeWarning, TabularExplainer

pytestmark = pytest.mark.filterwarnings("error::cfsolve.lime.LimeWarning")


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "income": np.arange(1, 401) * 24,
            "debt": rng.normal(size=400),
            "housing": rng.choice(["own", "rent", "free"], 400),
            "phone": rng.random(400) < 0.5,
        }
    )


@pytest.fixture(scope="module")
def pipeline(data):
    encoder = make_column_transformer((OneHotEncoder(), ["housing"]), ("passthrough", ["debt"]))
    labels = np.where(data.debt + (data.housing == "rent") > 0.3, "bad", "good")
    return make_pipeline(encoder, LogisticRegression()).fit(data, labels)


def scorecard(rows):
    return 1 + 5.0 * (rows.income <= 2400) - 3.0 * (rows.housing == "rent") + 0.5 * rows.phone


def total(rows):
    return rows.to_numpy().sum(axis=1)


def test_a_linear_black_box_is_recovered(data):
    """Also marcotcr/lime#500: the terms add up, and the gap to the model is stated."""
    row = {"income": 100, "debt": 0.0, "housing": "rent", "phone": True}
    found = TabularExplainer(scorecard, data).explain(row)
    assert found.weights.index.tolist() == ["income", "housing", "phone", "debt"]
    assert found.weights.tolist() == pytest.approx([5, -3, 0.5, 0])
    assert found.conditions.tolist()[:3] == ["income ≤ 2,400", "housing = rent", "phone = True"]
    assert (found.intercept, found.fidelity, found.gap) == pytest.approx((1, 1, 0))
    assert found.prediction == 3.5


def test_a_weight_is_the_mean_inside_the_bin_less_the_mean_outside(data):
    numbers = data[["income", "debt"]]
    model = LinearRegression().fit(numbers, numbers.income / 1000 - 2 * numbers.debt)
    row = numbers.loc[[numbers.debt.idxmax()]].assign(income=1)
    found = TabularExplainer(model, numbers).explain(row)
    debts = np.sort(data.debt)
    expected = {"income": -4.8, "debt": -2 * (debts[300:].mean() - debts[:300].mean())}
    assert found.weights.to_dict() == pytest.approx(expected, rel=0.02)
    assert found.label is None


def test_text_categories_in_a_pipeline_that_selects_by_name():
    """marcotcr/lime#346."""
    table = pd.DataFrame({"size": [1, 2, 3, 4], "color": ["red", "blue", "red", "blue"]})
    encoder = make_column_transformer((OneHotEncoder(), ["color"]), ("passthrough", ["size"]))
    model = make_pipeline(encoder, LogisticRegression()).fit(table, ["y", "n", "y", "n"])
    found = TabularExplainer(model, table).explain(table.iloc[0])
    assert (found.label, found.conditions.iloc[0]) == ("y", "color = red")
    assert found.weights["color"] > 0.1


@pytest.mark.parametrize("dtype", [int, bool])
def test_whole_numbers_and_one_hot_groups_stay_valid(dtype):
    """marcotcr/lime#434."""
    rng = np.random.default_rng(1)
    shades = rng.choice(list("rgbx"), 500, p=[0.4, 0.3, 0.29, 0.01])
    colors = pd.get_dummies(shades, prefix="color", dtype=dtype)
    sizes = pd.get_dummies(
        rng.choice(list("lms"), 500), prefix="size", drop_first=True, dtype=dtype
    )
    table = colors.join(sizes)
    table.insert(2, "week", rng.integers(1, 53, 500))

    def model(rows):
        assert rows.dtypes.equals(table.dtypes) and rows.week.between(1, 52).all()
        assert (rows[colors.columns].sum(axis=1) == 1).all()
        assert (rows[sizes.columns].sum(axis=1) <= 1).all()
        return 2.0 * rows.color_x + 1.0 * rows.size_m

    row = table[(shades == "x")].iloc[[0]]
    assert TabularExplainer(model, table).explain(row).weights["color_x"] == pytest.approx(2)


def test_every_dtype_reaches_the_model_intact():
    table = pd.DataFrame(
        {
            "small": pd.array([1, None, 3, 4], dtype="Int8"),
            "single": np.float32([0.1, 0.2, np.nan, 0.4]),
            "kind": pd.Categorical([3, 1, None, 3], categories=[3, 2, 1]),
            "name": pd.Series(["a", None, "b", "a"], dtype=object),
        }
    )

    def model(rows):
        assert rows.dtypes.equals(table.dtypes)
        return rows.isna().to_numpy() @ [4.0, 3, 2, 1]

    found = TabularExplainer(model, table).explain(table.iloc[[1]])
    assert found.weights[["small", "name"]].tolist() == pytest.approx([4, 1], abs=0.05)


@pytest.mark.parametrize("share", [0.3, 0.001, 0])
def test_gaps_have_a_bin_of_their_own(share):
    """marcotcr/lime#342, and a gap that the data hardly has or lacks."""
    table = pd.DataFrame(np.random.default_rng(2).random((1000, 2)), columns=["a", "b"])
    table.loc[table.index < 1000 * share, "a"] = np.nan
    explainer = TabularExplainer(lambda rows: 2.0 * rows.a.isna(), table)
    found = explainer.explain({"a": None, "b": 0.5})
    assert (found.conditions["a"], found.weights["a"]) == ("a is missing", pytest.approx(2))


@pytest.mark.parametrize("value", [1.5, None])
def test_a_row_that_the_datas_integers_cannot_hold_is_not_rounded(value):
    explainer = TabularExplainer(lambda rows: rows.x.fillna(1.5), pd.DataFrame({"x": range(9)}))
    assert explainer.explain({"x": value}).prediction == 1.5


def test_a_column_that_is_mostly_at_its_largest_value_still_counts():
    table = pd.DataFrame({"paid": np.minimum(np.arange(1000), 100)})
    found = TabularExplainer(lambda rows: 1.0 * (rows.paid == 100), table).explain({"paid": 100})
    assert (found.conditions["paid"], found.weights["paid"]) == ("paid > 99", pytest.approx(1))


@pytest.mark.parametrize("scale, offset", [(1, 0), (1e-7, 0), (1e-3, 2000), (1e7, 0)])
def test_the_printed_condition_is_the_one_tested(scale, offset):
    table = pd.DataFrame({"x": np.random.default_rng(3).normal(size=999) * scale + offset})
    row = {"x": table.x.quantile(0.4)}
    words = TabularExplainer(total, table).explain(row).conditions["x"].replace(",", "").split()
    low, high = float(words[0]), float(words[-1])
    assert table.x.between(low, high).mean() == pytest.approx(0.25, abs=0.012)
    inside = TabularExplainer(lambda rows: 1.0 * ((low < rows.x) & (rows.x <= high)), table)
    assert inside.explain(row).weights["x"] == pytest.approx(1, abs=1e-9)


def test_a_narrow_kernel_warns_and_the_fit_is_held_out():
    """marcotcr/lime#222."""
    rng = np.random.default_rng(4)
    table = pd.DataFrame(rng.random((200, 50)))
    with pytest.warns(LimeWarning, match="effective samples.*Widen the kernel"):
        narrow = TabularExplainer(total, table, kernel_width=0.01).explain(table.iloc[0])
    assert narrow.effective_samples < 10 and narrow.fidelity <= 0
    assert np.isfinite(narrow.weights).all() and "Too few effective samples" in str(narrow)
    table = pd.DataFrame(rng.random((200, 1000)))
    with pytest.warns(LimeWarning, match="Raise the number of samples"):
        wide = TabularExplainer(total, table).explain(table.iloc[0], samples=512)
    assert wide.fidelity < 0.05


def test_the_label_is_the_models_own_decision(data, pipeline):
    row = data.iloc[[0]].assign(debt=-0.3, housing="own")
    good = TabularExplainer(pipeline, data).explain(row)
    bad = TabularExplainer(pipeline, data).explain(row, label="bad")
    assert (good.quantity, good.prediction) == ("P(good)", pytest.approx(1 - bad.prediction))
    assert good.weights.tolist() == pytest.approx((-bad.weights).tolist())
    strict = FixedThresholdClassifier(pipeline, threshold=0.9999)
    strict.fit(data, pipeline.predict(data))
    assert TabularExplainer(strict, data).explain(row).label == "bad"


def test_a_classifier_without_probabilities_and_arrays():
    table = np.random.default_rng(5).normal(size=(100, 2))
    model = LinearSVC().fit(table, table[:, 0] > 0)
    found = TabularExplainer(model, table).explain(np.array([-2.0, 0]))
    assert (found.quantity, found.weights.index[0]) == ("score(False)", 0)
    assert found.prediction == pytest.approx(-model.decision_function([[-2.0, 0]])[0])
    assert found.weights[0] > 0


def test_samples_and_batch_size_limit_the_rows_and_many_rows_share_them(data):
    sizes = []

    def model(rows):
        sizes.append(len(rows))
        return scorecard(rows)

    explainer = TabularExplainer(model, data, batch_size=64)
    explainer.explain(data.iloc[0], samples=500)
    assert max(sizes) == 64 and 490 < sum(sizes) <= 500
    sizes.clear()
    explainer.explain_many(data[:100], samples=500)
    assert max(sizes) == 64 and sum(sizes) <= 700


def test_the_seed_alone_decides(data, pipeline):
    explainer, before = TabularExplainer(pipeline, data), data.copy()
    state = pickle.dumps(np.random.get_state())  # noqa: NPY002
    many = explainer.explain_many(data[5:9], seed=3)
    assert [each.id for each in many] == [5, 6, 7, 8]
    assert many[2].weights.equals(explainer.explain(data.loc[7], seed=3).weights)
    assert not many[2].weights.equals(explainer.explain(data.loc[7], seed=4).weights)
    assert state == pickle.dumps(np.random.get_state())  # noqa: NPY002
    assert data.equals(before)
    assert explainer.explain_many(data[:0]) == []


def test_a_model_may_write_into_its_frame(data):
    def spoiler(rows):
        outputs = scorecard(rows)
        rows.loc[:, ["income", "debt", "housing"]] = [0, 0.0, "boat"]
        return outputs

    expected = TabularExplainer(scorecard, data).explain(data[:1]).weights
    explainer = TabularExplainer(spoiler, data)
    explainer.explain(data[1:2].assign(debt=np.nan))  # a rare value, with samples of its own
    assert explainer.explain(data[:1]).weights.equals(expected)


def test_other_processes_give_the_same_answer(data, pipeline):
    """marcotcr/lime#546: the explainer could not be pickled."""
    explainer = TabularExplainer(pipeline, data)
    here = explainer.explain_many(data[:3])
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(explainer.explain, [data[:1]]).weights.equals(here[0].weights)
    for ours, theirs in zip(here, explainer.explain_many(data[:3], jobs=2), strict=True):
        assert ours.id == theirs.id and ours.weights.equals(theirs.weights)


def test_top_features_agree_with_the_lime_package():
    peer = pytest.importorskip("lime.lime_tabular")
    table = np.random.default_rng(6).normal(size=(2000, 10))
    forest = RandomForestClassifier(20, max_depth=6, random_state=0)
    forest.fit(table, table @ 0.7 ** np.arange(10) > 0)
    theirs = peer.LimeTabularExplainer(table, feature_selection="lasso_path", random_state=0)
    for row in (np.full(10, 1.0), np.tile([-1.0, 1.0], 5)):
        expected = dict(
            theirs.explain_instance(row, forest.predict_proba, num_features=3).as_map()[1]
        )
        found = TabularExplainer(forest, table).explain(row, features=3, label=1)
        assert found.weights.to_dict() == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize(
    "keywords, message",
    [
        ({"features": 0}, "`features` is 0"),
        ({"samples": 1e3}, "`samples` is 1000.0"),
        ({"seed": None}, "`seed` is None"),
        ({"label": "god"}, "Did you mean 'good'"),
    ],
)
def test_bad_keywords(data, pipeline, keywords, message):
    with pytest.raises(UsageError, match=message):
        TabularExplainer(pipeline, data).explain(data[:1], **keywords)


def test_bad_rows_and_outputs(data, pipeline):
    explainer = TabularExplainer(pipeline, data)
    with pytest.raises(DataError, match="Row 3.*'housing'.*'boat'"):
        explainer.explain(data.loc[[3]].assign(housing="boat"))
    with pytest.raises(DataError, match="explain_many"):
        explainer.explain(data[:2])
    with pytest.raises(DataError, match="no rows"):
        TabularExplainer(pipeline, data[:0])
    with pytest.raises(ModelError):
        TabularExplainer(lambda rows: rows.debt.where(rows.debt > 0), data).explain(data[:1])


def test_importing_loads_nothing_heavy():
    heavy = {"sklearn", "scipy", "matplotlib", "pyomo", "numba", "skimage", "jinja2"}
    code = f"import sys, cfsolve.lime; print(*{heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []
