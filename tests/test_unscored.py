"""Rows that a model cannot score, and outputs that are not arrays."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LogisticRegression
from sklearn.svm import OneClassSVM

from cfsolve import Explainer, ModelError
from cfsolve.lime import TabularExplainer, TextExplainer

DATA = pd.DataFrame({"income": np.arange(10, 90), "debt": np.arange(80) % 9})
SPEC = {"target": {"class": 1}, "features": {"income": {"step": 1}}}
ROW = DATA[10:11]


def chance(rows):
    return 1 / (1 + np.exp((49.5 - rows.income.to_numpy()) / 9))


def failing(how, where):
    def model(rows):
        model.rows += len(rows)
        bad = where(rows.income.to_numpy())
        if how == "raises" and bad.any():
            raise ValueError("out of range")
        return np.where(bad.any() if how == "spoils the batch" else bad, np.nan, chance(rows))

    model.rows = 0
    return model


@pytest.mark.parametrize(
    ("how", "status"),
    [("nan", "optimal"), ("raises", "feasible"), ("spoils the batch", "feasible")],
)
def test_a_probe_without_a_score_counts_as_rejected(how, status):
    result = Explainer(failing(how, lambda x: (x > 44) & (x < 53)), DATA, SPEC).explain(ROW)
    assert (result.status, result.plan.changes) == (status, {"income": (20, 53)})
    assert "no score for 8" in result.message


def test_failures_prove_no_infeasibility_and_keep_to_the_limit_on_calls():
    model = failing("raises", lambda x: x > 40)
    explainer = Explainer(model, DATA, SPEC)
    for most in (30, 1000):
        model.rows = 0
        assert explainer.explain(ROW, max_calls=most).status == "unknown"
        assert model.rows <= most
    with pytest.raises(ModelError, match="out of range"):
        explainer.explain(DATA[35:36])


@pytest.mark.parametrize("how", ["nan", "raises"])
def test_an_outage_is_the_rows_error(how):
    model = failing(how, lambda x: np.full(len(x), model.rows > 81))
    explainer = Explainer(model, DATA, SPEC)
    (result,) = explainer.explain_many(ROW)
    assert result.status == "error" and model.rows < 400


def test_the_guards_probes_do_not_end_a_row():
    explainer = Explainer(LogisticRegression().fit(DATA, DATA.income > 49), DATA, SPEC)
    respond, check = explainer.model._respond, failing("raises", lambda x: x == 50)
    explainer.model._respond = lambda rows: (check(rows), respond(rows))[1]
    result = explainer.explain(ROW)
    assert (result.status, result.plan.changes) == ("optimal", {"income": (20, 51)})


class Tensor:
    def __init__(self, values, has_gradient=True):
        self.values, self.has_gradient = values, has_gradient

    def detach(self):
        return Tensor(self.values, has_gradient=False)

    def __array__(self, *_, **__):
        if self.has_gradient:
            raise RuntimeError("Can't call numpy() on Tensor that requires grad.")
        return np.asarray(self.values)


def ranked(chances, top_k=None):
    rows = [[{"label": "good", "score": p}, {"label": "bad", "score": 1 - p}] for p in chances]
    rows = [sorted(row, key=lambda each: -each["score"]) for row in rows]
    return rows if top_k != 1 else [row[0] for row in rows]


@pytest.mark.parametrize(
    ("wrap", "label"), [(Tensor, 1), (lambda p: list(map(Tensor, p)), 1), (ranked, "good")]
)
def test_tensors_and_labeled_scores_are_understood(wrap, label):
    def model(rows):
        return wrap(chance(rows))

    result = Explainer(model, DATA, SPEC | {"target": {"class": label}}).explain(ROW)
    assert (result.status, result.plan.changes) == ("optimal", {"income": (20, 50)})
    explanation = TabularExplainer(model, DATA).explain(ROW, label=label)
    assert explanation.prediction == pytest.approx(chance(ROW)[0])


def test_a_transformers_pipeline_is_asked_for_every_label():
    class Pipeline:
        model = SimpleNamespace(config=SimpleNamespace(id2label={0: "good", 1: "bad"}))

        def __call__(self, texts, top_k=1):
            return ranked([0.1 + 0.7 * ("fine" in text) for text in texts], top_k)

        predict = __call__

    def likeliest(texts):
        return Pipeline()(texts)

    for explainer in TextExplainer(Pipeline()), TextExplainer(likeliest, classes=["bad", "good"]):
        explanation = explainer.explain("a fine day")
        assert (explanation.label, explanation.terms[0].feature) == ("good", "fine")
        assert explanation.terms[0].weight == pytest.approx(0.7, abs=0.02)


@pytest.mark.parametrize(
    ("wrap", "words"),
    [
        (lambda p: None, "returned None"),
        (lambda p: {"logits": p}, "dict of 'logits'"),
        (lambda p: ["good"] * len(p), "not labels"),
        (lambda p: [{"p": each} for each in p], "dict values"),
        (lambda p: (each for each in p), "generator"),
        (lambda p: p + 1j, "complex"),
        (lambda p: [p, p[:0]], "different lengths"),
        (lambda p: ranked(p, top_k=1), "top_k=None"),
        (ranked, "names: 'bad', 'good'"),
    ],
)
def test_other_outputs_get_an_error_that_fits(wrap, words):
    with pytest.raises(ModelError, match=words):
        Explainer(lambda rows: wrap(chance(rows)), DATA, SPEC).explain(ROW)


@pytest.mark.parametrize("model", [IsolationForest(n_estimators=9, random_state=0), OneClassSVM()])
def test_an_outlier_detector_is_a_classifier(model):
    row = DATA[4:5]
    tried = DATA.assign(debt=4)
    inliers = tried.income[model.fit(DATA).predict(tried) == 1]
    assert model.predict(row) == [-1]
    result = Explainer(model, DATA, SPEC).explain(row)
    assert (result.status, result.plan.changes) == ("optimal", {"income": (14, inliers.min())})
    assert TabularExplainer(model, DATA).explain(row).label == -1
