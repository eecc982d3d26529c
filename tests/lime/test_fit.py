import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, lars_path
from sklearn.metrics import r2_score

from cfsolve.errors import UsageError
from cfsolve.lime.fit import fit_surrogate, kernel
from cfsolve.lime.sampling import LEVELS, sobol


def correlated(rng, count=80, width=12):
    design = rng.normal(size=(count, 4)) @ rng.normal(size=(4, width))
    design += 0.4 * rng.normal(size=design.shape)
    outputs = design @ rng.normal(size=width) + 0.05 * rng.normal(size=count)
    return design, outputs, rng.uniform(0.1, 1, count)


def test_selection_follows_scikit_learns_lasso_path():
    rng, paths_with_drops = np.random.default_rng(0), 0
    for _ in range(100):
        design, outputs, weights = correlated(rng)
        table = np.column_stack([design, outputs])
        table = (table - np.average(table, axis=0, weights=weights)) * np.sqrt(weights)[:, None]
        table /= np.linalg.norm(table, axis=0)
        path = lars_path(table[:, :-1], table[:, -1], method="lasso")[2]
        in_use = np.abs(path[:, 1:] + path[:, :-1]).T > 1e-12  # between each two knots
        limit = int(rng.integers(1, 11))
        sizes = in_use.sum(axis=1)
        last = np.argmax(sizes > limit) - 1
        paths_with_drops += (np.diff(sizes[: last + 1]) < 0).any()
        chosen = fit_surrogate(design, outputs, weights, limit).columns
        assert sorted(chosen) == np.flatnonzero(in_use[last]).tolist()
    assert paths_with_drops > 10


@pytest.mark.parametrize("width", [12, 300])
def test_weights_and_fidelity_are_those_of_weighted_least_squares(width):
    design, outputs, weights = correlated(np.random.default_rng(1), 400, width)
    fit = fit_surrogate(design, outputs, weights, 3)
    plain = LinearRegression().fit(design[:, fit.columns], outputs, weights)
    assert fit.coefficients == pytest.approx(plain.coef_)
    assert fit.intercept == pytest.approx(plain.intercept_)
    early = fit_surrogate(design[:300], outputs[:300], weights[:300], 3)
    late = r2_score(outputs[300:], early.predict(design[300:]), sample_weight=weights[300:])
    assert fit.fidelity == pytest.approx(late)


def test_fidelity_is_not_flattered_by_selection():
    rng = np.random.default_rng(2)
    assert fit_surrogate(rng.random((200, 1000)), rng.random(200), np.ones(200), 30).fidelity < 0


def test_raw_units_of_any_size():
    rng = np.random.default_rng(3)
    design = rng.normal(size=(500, 4)) * [1e6, 1e-6, 1, 1] + [1e9, 0, 1e7, 0]
    fit = fit_surrogate(design, design @ [1e-6, 3e6, -2, 0.01], np.ones(500), 3)
    found = dict(zip(fit.columns, fit.coefficients, strict=True))
    assert found == pytest.approx({0: 1e-6, 1: 3e6, 2: -2}, rel=0.01)


def test_constant_and_repeated_columns_are_left_out():
    rng = np.random.default_rng(4)
    a, b = rng.random((2, 100))
    design = np.column_stack([np.full(100, 0.1), a, a, b, a + b])
    outputs = 2 * a - b + 0.01 * rng.normal(size=100)
    fit = fit_surrogate(design, outputs, rng.random(100))
    assert len(fit.columns) == 2 and 0 not in fit.columns
    assert fit.predict(design) == pytest.approx(outputs, abs=0.05)


def test_constant_outputs_give_no_weights():
    rng = np.random.default_rng(5)
    fit = fit_surrogate(rng.random((100, 3)), np.full(100, 0.3), rng.random(100))
    assert (len(fit.columns), fit.intercept, fit.fidelity) == (0, pytest.approx(0.3), 1)


def test_errors_match_the_spread_over_independent_samples():
    rng, fits = np.random.default_rng(6), []
    for _ in range(200):
        design = rng.random((300, 1))
        outputs = design[:, 0] * (3 + rng.normal(size=300))
        fits.append(fit_surrogate(design, outputs, kernel(design[:, 0] ** 2, 0.7)))
    spread = np.std([fit.coefficients[0] for fit in fits])
    assert np.mean([fit.errors[0] for fit in fits]) == pytest.approx(spread, rel=0.15)


def test_sobol_points_are_even_and_distinct_in_every_dimension():
    """With few bits, SciPy's engine fills only some 480 dimensions, and raises nothing."""
    halves = sobol(1024, 1000, seed=0) < LEVELS // 2
    assert (halves.sum(axis=1) == 512).all()
    overlaps = np.abs(np.tril(np.corrcoef(halves), -1))
    assert overlaps[:256].max() < 1e-9 and overlaps.max() < 0.2


def test_the_kernel_is_the_papers():
    assert kernel(np.array([0.0, 4, 9]), 2) == pytest.approx(np.exp([0, -1, -9 / 4]))


@pytest.mark.parametrize("outputs, weights", [([1, np.nan], [1, 1]), ([1, 2], [0, 0]), ([1], [1])])
def test_bad_arrays(outputs, weights):
    with pytest.raises(UsageError):
        fit_surrogate(np.eye(2), np.array(outputs), np.array(weights))
