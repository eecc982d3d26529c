"""Every reader against the real model, on the whole grid, gaps, and both sides of each cut."""

import itertools

import numpy as np
import pytest

from cfsolve.errors import ModelError
from cfsolve.models import Model, read
from cfsolve.models.check import disagrees
from tests.models.battery import CASES, READINGS
from tests.problems import fitted


def grid(model, data):
    """Every combination of the data's values and gaps."""
    rows, _ = model.schema.encode(data)
    return np.array(list(itertools.product(*(np.unique(values) for values in rows.T))))


def boundaries(model, score, rows):
    random, probes = np.random.default_rng(0), [rows[:0]]
    for j, column in enumerate(model.schema.columns):
        if column.levels is None and str(column.dtype) not in ("int8", "int16"):
            sides = np.concatenate([score.cuts[j], np.nextafter(score.cuts[j], np.inf)])
            sides = np.repeat(sides[np.abs(sides) < 100], 8)
            probes.append(rows[random.integers(len(rows), size=len(sides))])
            probes[-1][:, j] = sides
    return np.vstack(probes)


def assert_reads(model, score, rows):
    frame = model.schema.frame(rows)
    outputs, scores = model.outputs(frame), score(rows)
    np.testing.assert_allclose(score.link.outputs(scores), outputs, rtol=3e-5, atol=3e-5)
    decisions = None if model.classes is None else model.decide(frame)
    assert not disagrees(score, rows, outputs, decisions).any()
    if score.counts_votes:
        whole = (score.trees.value == np.rint(score.trees.value)).all(axis=1)
        pure = whole[score.trees.leaves(score.cells(rows), np.isnan(score.extended(rows)))].all(
            axis=1
        )
        assert (score.link.outputs(scores) == outputs)[pure].all()
        assert decisions is None or (score.link.decide(scores) == decisions)[pure].all()


def assert_well_formed(model, score):
    trees, scores = score.trees, len(score.constant)
    splits = np.flatnonzero(trees.feature >= 0)
    assert (np.minimum(trees.left, trees.right)[splits] > splits).all()
    assert sorted([*trees.roots, *trees.left[splits], *trees.right[splits]]) == [
        *range(len(trees.feature))
    ]
    assert all(np.isfinite(cuts).all() and (np.diff(cuts) > 0).all() for cuts in score.cuts)
    assert score.tables.shape == (scores, score.first_cell[-1])
    assert np.isfinite(score.tables).all()
    if score.link.kind != "mean":
        assert scores == (len(model.classes) if len(model.classes or ()) > 2 else 1)
    assert score.rounding < 1e-4 and score.term_rounding < 1e-5
    for curve in score.curves:
        ends = np.unique(np.clip([-5, *curve.turns, 15], -5, 15))
        values = np.linspace(ends[:-1], ends[1:], 9).T
        parts = curve.parts(values.ravel()).reshape(*values.shape, -1)
        steps = np.diff(parts, axis=1)
        assert ((steps >= -1e-12).all(axis=1) | (steps <= 1e-12).all(axis=1)).all()
    far = np.array([-1e300, -1e30, -800, -1, 0, 0.3, 1, 800, 1e30, 1e300])
    outputs = score.link.outputs(far[:, None] * np.eye(scores)[0])
    assert np.isfinite(outputs).all()
    if score.link.kind == "monotone":
        steps = np.diff(outputs, axis=0)
        assert ((steps >= 0).all(axis=0) | (steps <= 0).all(axis=0)).all()


@pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
@pytest.mark.parametrize("name", CASES | READINGS)
def test_reading_equals_the_model(name, capfd):
    estimator, data = fitted(name)
    capfd.readouterr()
    model = Model(estimator, data)
    score = read(model, data)
    rows = grid(model, data)
    assert_reads(model, score, rows)
    if len(probes := boundaries(model, score, rows)):
        assert_reads(model, score, probes)
    assert_well_formed(model, score)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    "name", ["forest", "xgboost", "lightgbm-sigmoid", "catboost-multiclass", "standard-linear"]
)
def test_a_gap_that_the_data_never_had(name):
    estimator, data = CASES[name](1)
    model = Model(estimator, data)
    rows, _ = model.schema.encode(data)
    rows[:, 0] = np.nan
    assert_reads(model, read(model, data), rows)


def test_rows_that_the_model_rejects_do_not_break_the_reading():
    estimator, data = CASES["one-hot-dropped-linear"](0)
    data.loc[:3, "home"] = "boat"
    model = Model(estimator, data)
    score = read(model, data)
    rows, _ = model.schema.encode(data)
    assert_reads(model, score, rows[4:])
    with pytest.raises(ModelError, match="unknown categories"):
        model.outputs(model.schema.frame(rows[:1]))

    estimator, data = CASES["logistic"](0)
    data.loc[::2, "debt"] = np.nan
    assert not read(Model(estimator, data), data).tables.any()
