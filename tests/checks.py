"""What it means for a result to agree with brute force."""

import numpy as np
import pandas as pd
from pytest import approx

from tests.oracle import needs_no_plan, verdicts


def close(expected):
    return approx(expected, rel=1e-6, abs=1e-6)


def _once(small, judge, row):
    """Engines mostly agree, so the real model would be asked twice about the same row."""
    target, known = small.spec["target"], vars(small).setdefault("judged", {})
    key = judge, repr([target, row.to_numpy(object).tolist(), row.dtypes.tolist()])
    if key not in known:
        known[key] = judge(small.estimator, target, row)
    return known[key]


def check_plan(small, plan):
    """The plan as printed is allowed, and its figures are the real model's. Returns its line."""
    line = small.oracle.line(plan)
    assert plan.cost == close(line.cost)
    assert plan.distance == close(line.distance)
    real = _once(small, verdicts, plan.row)
    assert plan.prediction == close(real["prediction"][0]) == line.prediction
    assert plan.meets_target == real["met"][0]
    assert plan.miss == close(real["miss"][0])
    if plan.neighbor is not None:
        distances = small.oracle.to_data[line.name]
        assert distances[small.data.index.get_loc(plan.neighbor)] == close(distances.min())
    if "step" not in str(small.spec) and "follows" not in str(small.spec):
        pd.testing.assert_series_equal(plan.row.dtypes, small.data.dtypes)
    return line


def check_result(small, result, *, plans=1, budget=None, penalty=None):
    if _once(small, needs_no_plan, small.row):
        assert result.status == "already_met"
        assert result.plan.changes == {}
        return
    earlier = []
    for plan in result.plans:
        choices = small.oracle.choices(budget=budget, penalty=penalty, earlier=earlier)
        line, best = check_plan(small, plan), choices.iloc[0]
        assert line.name in choices.index
        assert plan.objective == close(best.objective)
        if budget is not None:
            assert plan.meets_target == best.met
            as_close = choices[(choices.miss <= line.miss) & (choices.met >= line.met)]
            assert plan.cost <= as_close.cost.min() + 1e-6 * max(1, plan.cost)
        earlier.append(line.changed)
    if len(result.plans) < plans:
        assert small.oracle.choices(budget=budget, penalty=penalty, earlier=earlier).empty
    assert result.status == ("optimal" if result.plans else "infeasible")
    assert result.lower_bound == (close(result.plan.objective) if result.plans else np.inf)
