import itertools
import json
import math
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from cfsolve.errors import DataError, UsageError
from cfsolve.lime import ImageExplainer, TabularExplainer, pick

# Greedy takes "wide" first, and then cannot cover both e and f.
TRAP = {
    "wide": dict.fromkeys("abcd", 1.0),
    "left": dict.fromkeys("abe", -1.0),
    "right": dict.fromkeys("cdf", 1.0),
}


def coverage(matrix, ids):
    return np.sqrt(np.abs(matrix).sum(axis=0))[matrix[list(ids)].any(axis=0)].sum()


def test_exact_equals_brute_force_and_greedy_keeps_its_guarantee():
    rng, beaten = np.random.default_rng(0), 0
    for _ in range(40):
        matrix = rng.normal(size=(10, 14)) * (rng.random((10, 14)) < 0.3)
        matrix *= 10.0 ** rng.integers(-12, 6)
        best = max(coverage(matrix, ids) for ids in itertools.combinations(range(10), 3))
        greedy, exact = pick(pd.DataFrame(matrix), 3), pick(pd.DataFrame(matrix), 3, exact=True)
        for picked in (greedy, exact):
            assert len(set(picked.chosen)) == 3
            assert picked.coverage == pytest.approx(coverage(matrix, picked.chosen), rel=1e-9)
            assert picked.bound >= best * (1 - 1e-9)
            assert not picked.optimal or picked.coverage / best == pytest.approx(1)
        assert exact.optimal and exact.greedy_coverage == greedy.coverage
        assert greedy.coverage >= (1 - 1 / math.e) * best
        beaten += exact.coverage > greedy.coverage
    assert beaten > 2


def test_exact_shows_how_far_greedy_was():
    exact = pick(TRAP, budget=2, exact=True)
    assert sorted(exact.chosen) == ["left", "right"]
    assert (exact.coverage, exact.share) == pytest.approx((4 * math.sqrt(2) + 2, 1))
    assert exact.greedy_coverage == pytest.approx(exact.coverage - 1)
    assert "13.06% less" in str(exact)
    assert json.loads(json.dumps(exact.to_dict()))["optimal"]


def test_a_time_out_keeps_the_greedy_pick_and_claims_nothing():
    rng = np.random.default_rng(1)
    matrix = pd.DataFrame(rng.random((300, 200)) < 0.05)
    hurried = pick(matrix, 10, exact=True, time_limit=1e-6)
    assert not hurried.optimal and hurried.chosen == pick(matrix, 10).chosen
    assert hurried.coverage < hurried.bound < math.inf


def test_plain_weights_in_any_form():
    series = {key: pd.Series(weights) for key, weights in TRAP.items()}
    frame = pd.DataFrame(series).T  # with gaps
    before = frame.copy()
    assert pick(TRAP, 2).to_dict() == pick(series, 2).to_dict() == pick(frame, 2).to_dict()
    assert frame.equals(before)


def test_a_budget_beyond_the_candidates_and_weights_of_zero():
    assert sorted(pick(TRAP, 9, exact=True).chosen) == sorted(TRAP)
    nothing = pick({"a": {"x": 0.0}, "b": {}}, 1, exact=True)
    assert (nothing.chosen, nothing.coverage) == (["a"], 0)


def test_three_classes_are_not_mixed():
    """marcotcr/lime#311: the pick read class 1, whatever was predicted."""
    data = pd.DataFrame(np.random.default_rng(2).normal(size=(300, 3)), columns=list("abc"))
    model = LogisticRegression().fit(data, data.to_numpy().argmax(axis=1))
    rows = pd.DataFrame([[3.0, 0, 0], [0, 0, 3.0]], columns=data.columns)
    explanations = TabularExplainer(model, data).explain_many(rows, features=1, samples=512)
    assert [each.label for each in explanations] == [0, 2]
    with pytest.raises(UsageError, match=r"P\(0\), P\(2\).*label="):
        pick(explanations, 2)
    for each, feature in zip(explanations, "ac", strict=True):
        picked = pick([each])
        assert (picked.label, picked.matrix.columns.tolist()) == (each.label, [feature])


def test_ids_locate_the_explained_rows():
    """marcotcr/lime#232: positions referred to a shuffled sample that was not kept."""
    data = pd.DataFrame(np.random.default_rng(3).random((10, 6)), index=range(100, 110))
    explainer = TabularExplainer(lambda rows: rows.sum(axis=1), data)
    sample = data.sample(5, random_state=0)
    picked = pick(explainer.explain_many(sample, features=2, samples=256), budget=2)
    assert len(picked.chosen) == 2 and set(picked.chosen) <= set(sample.index)
    for key in picked.chosen:
        weights = explainer.explain(data.loc[key], features=2, samples=256).weights
        assert picked.matrix.loc[key, weights.index].tolist() == weights.tolist()


def test_images_are_refused_with_the_reason():
    """marcotcr/lime#553: an attribute error."""
    explainer = ImageExplainer(lambda batch: batch.mean(axis=(1, 2)))
    images = np.random.default_rng(4).random((2, 16, 16))
    with pytest.raises(UsageError, match="segment 3 of one image"):
        pick(explainer.explain_many(images, features=2, samples=256), budget=1)


def test_memory_grows_with_the_weights_not_with_the_matrix():
    weights = {i: {i: 1.0, i + 1: 2.0} for i in range(10_000)}  # 800 MB if it were dense
    pick(TRAP)  # imports
    tracemalloc.start()
    pick(weights)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10e6


@pytest.mark.parametrize(
    "weights, message",
    [
        ({}, "no explanations"),
        ({"a": "text"}, "'a' is a str"),
        ({"a": {"x": math.inf}}, "infinite"),
        (pd.DataFrame({"x": ["much"]}), "DataFrame of numbers"),
        (pd.DataFrame({"x": [1, 2]}, index=[7, 7]), "the id 7"),
    ],
)
def test_bad_weights(weights, message):
    with pytest.raises(DataError, match=message):
        pick(weights)


@pytest.mark.parametrize("budget", [0, 1.5, True])
def test_bad_budget(budget):
    with pytest.raises(UsageError, match="budget"):
        pick(TRAP, budget)
