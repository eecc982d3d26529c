"""Threads, processes, time limits, Ctrl-C, and what a call leaves behind."""

import gc
import itertools
import multiprocessing
import os
import pickle
import random
import signal
import subprocess
import sys
import threading
import time
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import ExtraTreesRegressor, RandomForestClassifier
from sklearn.linear_model import LinearRegression

from cfsolve import Explainer, search
from cfsolve.clock import Clock
from cfsolve.problem.problem import Solution
from cfsolve.workers import packed, unpacked
from tests.effort import effort
from tests.models.battery import table

WATCHDOG = 120  # seconds; far more than any of these needs, even on a busy machine
METHODS = ["search", "milp", "lime"]


@pytest.fixture(scope="module")
def easy():
    """An explainer, and rows that its model rejects."""
    data, labels = table(0)
    model = RandomForestClassifier(3, max_depth=3, random_state=0).fit(data, labels)
    explainer = Explainer(model, data, {"target": {"class": 1}, "features": "all"})
    return explainer, data[model.predict(data) == 0][:50]


@pytest.fixture(scope="module")
def market_split():
    """Six equations in 50 bits, which branch and bound takes hours to solve. A plan exists.

    The three rows meet the target, are far from any plan, and cannot move.
    """
    generator = np.random.default_rng(0)
    names = [f"x{j}" for j in range(50)]
    planted = generator.integers(0, 2, 50)
    rules = [
        " + ".join(map("{} * {}".format, weights, names, strict=True)) + f" == {weights @ planted}"
        for weights in generator.integers(1, 100, (6, 50))
    ]
    data = pd.DataFrame([[1] * 50 + [0], [0] * 51, [0] * 50 + [-99]], columns=[*names, "fixed"])
    model = LinearRegression().fit(data, [0, 0, 0])
    model.coef_ = np.ones(51)
    spec = {"target": {"at_least": 1}, "features": dict.fromkeys(names, {}), "rules": rules}
    explainer = Explainer(model, data, spec)
    explainer.explain(data[1:2], time_limit=0.01)  # compiling is not what is tested here
    return explainer, data


def answers(explainer, rows, method, jobs=1):
    results = explainer.explain_many(rows, method=method, max_calls=100, jobs=jobs)
    return [result.to_dict() for result in results]


@pytest.mark.parametrize(
    ("method", "count"), [("search", 50), ("milp", effort(8, 50)), ("lime", effort(2, 8))]
)
def test_threads_share_an_explainer(easy, method, count, capfd):
    explainer, rows = easy[0], easy[1][:count]
    expected, filters = answers(explainer, rows, method), list(warnings.filters)
    fresh = pickle.loads(pickle.dumps(explainer))  # so that threads also race to fill its caches
    with ThreadPoolExecutor(4) as pool:
        futures = [pool.submit(answers, fresh, rows, method) for _ in range(4)]
        assert [future.result(WATCHDOG) for future in futures] == [expected] * 4
    assert answers(explainer, rows, method, jobs=3) == expected
    assert warnings.filters == filters and capfd.readouterr() == ("", "")


def test_other_processes_take_part_in_long_work_and_the_order_holds(tmp_path):
    def slow(rows):
        (tmp_path / str(os.getpid())).touch()
        time.sleep(0.1 if len(list(tmp_path.iterdir())) < 2 else 0)  # until another has joined
        return rows["x"]

    data = pd.DataFrame({"x": np.arange(300) % 10}, index=np.arange(300)[::-1])
    explainer = Explainer(slow, data, {"target": {"at_least": 9}, "features": "all"})
    results = explainer.explain_many(data, jobs=2)
    assert len(list(tmp_path.iterdir())) == 2
    assert [result.index for result in results] == data.index.tolist()
    assert [result.plan.row.x.item() for result in results] == [9] * 300


def test_a_model_travels_though_its_annotations_name_what_is_not_imported():
    def score(rows: Frame, factor=2, *, shift=1) -> Frame:  # noqa: F821
        return rows * factor + shift

    class Scorer:
        last: Frame  # noqa: F821

        def predict(self, rows: Frame):  # noqa: F821
            return score(rows)

    assert unpacked(packed(Scorer())).predict(3) == 7


def test_an_explainer_and_its_results_travel_to_another_process(easy):
    explainer, rows = easy[0], easy[1][:3]
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        for method in METHODS:
            options = {"method": method, "max_calls": 100}
            there = pool.apply_async(explainer.explain_many, [rows], options).get(WATCHDOG)
            here = explainer.explain_many(rows, **options)
            assert there == here and there[0].plan.row.equals(here[0].plan.row)


@pytest.mark.parametrize("method", ["search", "milp"])
def test_a_hard_row_times_out_alone_and_is_not_called_infeasible(market_split, method):
    explainer, rows = market_split
    results = explainer.explain_many(rows, method=method, time_limit=1)
    assert [result.status for result in results] == ["already_met", "unknown", "infeasible"]
    assert results[1].plan is None and 0 <= results[1].lower_bound < np.inf


@pytest.mark.parametrize("method", ["search", "milp"])
def test_no_time_at_all_claims_nothing_false(easy, method):
    explainer, rows = easy
    hurried = explainer.explain_many(rows, method=method, time_limit=0)
    for result, best in zip(hurried, explainer.explain_many(rows), strict=True):
        assert result.status != "infeasible" and result.lower_bound <= best.plan.cost + 1e-6
        assert result.status != "optimal" or result.plan.cost == pytest.approx(best.plan.cost)


def test_a_search_that_is_cut_short_gives_its_plan_and_its_bound():
    generator = np.random.default_rng(0)
    data = pd.DataFrame(generator.integers(0, 100, (400, 30)))
    model = ExtraTreesRegressor(60, random_state=0).fit(data, generator.normal(size=400))
    explainer = Explainer(model, data, {"target": {"at_least": 1}, "features": "all"})
    row = data.iloc[[model.predict(data).argmin()]]
    results = (explainer.explain(row, time_limit=seconds) for seconds in (0.5, 2, 8))
    result = next(each for each in results if each.status != "unknown")  # on a slow machine, later
    assert result.status == "feasible" and 0 < result.lower_bound < result.plan.cost
    assert model.predict(result.plan.row) >= 1


@pytest.fixture
def ctrl_c(monkeypatch):
    """Press it once, just after compiled code has started on a long job."""
    main, supervise = threading.main_thread().ident, Clock.supervise
    timer, first = (
        threading.Timer(0.2, signal.pthread_kill, [main, signal.SIGINT]),
        threading.Lock(),
    )

    def pressing(*arguments, **options):
        if first.acquire(blocking=False):
            timer.start()
        return supervise(*arguments, **options)

    monkeypatch.setattr(Clock, "supervise", pressing)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    timer.cancel()
    signal.signal(signal.SIGINT, handler)


@pytest.mark.skipif(sys.platform == "win32", reason="it has no pthread_kill")
@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize("method", ["search", "milp"])
def test_ctrl_c_reaches_the_caller_and_leaves_nothing_running(
    market_split, ctrl_c, monkeypatch, method, jobs
):
    explainer, rows = market_split
    if method == "milp":  # straight to HiGHS, without a first plan from the search
        monkeypatch.setattr(search, "solve", lambda *_: Solution(None, 0.0, False))
    started = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        explainer.explain_many(rows.iloc[[1] * 20], method=method, time_limit=WATCHDOG, jobs=jobs)
    assert time.monotonic() - started < WATCHDOG / 4
    assert not [each for each in threading.enumerate() if each.name.startswith("ThreadPool")]
    assert explainer.explain(rows[2:], method=method).status == "infeasible"


def test_ctrl_c_just_as_compiled_code_returns_is_still_ctrl_c(easy, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    explainer, rows = easy
    explainer.explain(rows[:1])
    # numba calls this to make an array for Python, and so it is where a waiting signal is seen.
    monkeypatch.setattr("numba.core.serialize._unpickled_memo", Mock(__getitem__=interrupted))
    with pytest.raises(KeyboardInterrupt):
        explainer.explain(rows[:1])


@pytest.mark.parametrize(
    ("method", "warm_up", "nudge"), [("search", 300, 1e-6), ("milp", 5, 0), ("lime", 5, 0)]
)
def test_repeated_calls_keep_nothing(easy, method, warm_up, nudge):
    """With a nudge each row is new, and the warm-up fills the caches, which must be bounded."""
    explainer, first = easy[0], easy[1].iloc[0].to_dict()
    rows = ({**first, "debt": first["debt"] + i * nudge} for i in itertools.count())

    def objects_after(calls):
        for row in itertools.islice(rows, calls):
            assert explainer.explain(row, method=method, max_calls=30).status != "already_met"
        gc.collect()
        # pandas drops its dead weak references only every few hundred.
        return sum(type(each) is not weakref.ref for each in gc.get_objects())

    before = objects_after(warm_up)
    assert objects_after(30) - before < 30


def test_no_global_random_state_is_read_or_moved(easy):
    explainer, rows = easy
    found = []
    for seed in (1, 2):
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        fresh = pickle.loads(pickle.dumps(explainer))
        found.append([answers(fresh, rows[:2], method) for method in METHODS])
        fresh.frontier(rows[:1]), fresh.why_not(rows[:1]), fresh.certify(rows[:1])
        assert random.random() == random.Random(seed).random()
        assert np.random.random() == np.random.RandomState(seed).random()  # noqa: NPY002
    assert found[0] == found[1]


def test_importing_loads_nothing_heavy():
    code = "import sys, cfsolve; cfsolve.Status; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    loaded = set(done.stdout.split())
    assert "cfsolve" in loaded and not loaded & {"sklearn", "numba", "pyomo", "highspy", "pandas"}
