"""Each tool's answer to a task. It runs in the tool's own environment, so imports are local.

    python benchmarks/tools.py TOOL FOLDER

FOLDER holds the tasks that benchmarks.contest has just pickled, and gets an answer file for each.
A tool yields (seconds, proved, new row or None) for each row, and may add its lower bound.
Reading the model is not timed.
"""

import pickle
import sys
import time
import warnings
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Task:
    """One model and its rows, in types that every environment can unpickle."""

    title: str
    model_path: str
    names: list[str]
    data: np.ndarray
    rows: np.ndarray
    scales: np.ndarray
    steps: np.ndarray
    may_rise: np.ndarray
    may_fall: np.ndarray
    at_least: float | None  # the probability of class 1 to reach; None asks for the class
    limit: float  # seconds for a row

    def model(self):
        return pickle.loads(Path(self.model_path).read_bytes())

    def frame(self, values: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(np.atleast_2d(values), columns=self.names)

    def whole(self) -> list[str]:
        """The features that move by whole numbers."""
        return [name for name, step in zip(self.names, self.steps, strict=True) if step == 1]

    def spec(self) -> dict:
        ways = {(1, 1): {}, (1, 0): {"direction": "up"}, (0, 1): {"direction": "down"}}
        moves = zip(self.names, self.may_rise, self.may_fall, strict=True)
        return {
            "target": {"class": 1} | ({"at_least": self.at_least} if self.at_least else {}),
            "features": {name: ways[up, down] for name, up, down in moves if up or down},
        }


def timed(call, *arguments, **keywords):
    start = time.perf_counter()
    result = call(*arguments, **keywords)
    return time.perf_counter() - start, result


def by_cfsolve(task: Task, method: str, *, batch: bool):
    """A batch's time is shared among its rows in proportion to what each takes alone."""
    import cfsolve

    explainer = cfsolve.Explainer(task.model(), task.frame(task.data), task.spec())
    options = {"method": method, "time_limit": task.limit}
    # A row outside the sample pays for imports and for what is built on first use.
    explainer.explain(_warm_up_row(task), method=method, time_limit=0.5)
    alone = [timed(explainer.explain, task.frame(row), **options) for row in task.rows]
    seconds, results = np.array([each for each, _ in alone]), [result for _, result in alone]
    if batch:
        total, results = timed(explainer.explain_many, task.frame(task.rows), **options)
        seconds *= total / seconds.sum()
    for each, result in zip(seconds, results, strict=True):
        if result.status == "error":
            raise RuntimeError(result.message)
        new = result.plan and result.plan.row.to_numpy(float)[0]
        yield each, result.status in ("optimal", "infeasible"), new


def in_one_batch(task: Task):
    """The time is shared evenly, so only its total means anything."""
    import cfsolve

    explainer = cfsolve.Explainer(task.model(), task.frame(task.data), task.spec())
    explainer.explain(_warm_up_row(task), time_limit=0.5)
    seconds, results = timed(explainer.explain_many, task.frame(task.rows), time_limit=task.limit)
    for result in results:
        new = result.plan and result.plan.row.to_numpy(float)[0]
        proved = result.status in ("optimal", "infeasible")
        yield seconds / len(results), proved, new, result.lower_bound


def _warm_up_row(task: Task) -> pd.DataFrame:
    data = task.frame(task.data[-1_000:])
    return data[task.model().predict(data) == 0].tail(1)


def _treecf(task: Task):
    from treecf import Explainer, Freeze, Monotone, Target

    constraints = [
        Monotone(name, "increase" if up else "decrease") if up or down else Freeze(name)
        for name, up, down in zip(task.names, task.may_rise, task.may_fall, strict=True)
        if not (up and down)
    ]
    model = task.model()
    grid = dict.fromkeys(task.whole(), "integer")
    explainer = Explainer(
        model, normalizers=task.scales, constraints=constraints, value_policy=grid
    )
    kind = Target.probability if hasattr(model, "get_booster") else Target.raw
    target = kind(op=">=", value=task.at_least or 0.500001)
    explainer.explain(_warm_up_row(task).to_numpy()[0], target, time_budget_s=0.05, seed=0)
    return explainer, target


def by_treecf_exact(task: Task):
    explainer, target = _treecf(task)
    options = {"backend": "exact", "seed": 0, "node_budget": 10**9, "time_budget_s": task.limit}
    for row in task.rows:
        seconds, found = timed(explainer.explain, row, target, **options)
        yield seconds, found.proof in ("optimal", "certified"), getattr(found, "x_cf", None)


def by_treecf_genetic(task: Task):
    explainer, target = _treecf(task)
    seconds, batch = timed(explainer.explain_batch, task.rows, target, time_budget_s=task.limit)
    for record in batch.records:
        yield seconds / len(task.rows), False, record.x_cf if record.feasible else None


def _ocean_cp(task: Task):
    from ocean import ConstraintProgrammingExplainer

    class Weighted(ConstraintProgrammingExplainer):
        """OCEAN has no weights, so each feature's integer costs are divided by its scale."""

        def Lp(self, x, v, code=None, *, norm=1):
            position = [each is v for each in self.mapper.values()].index(True)
            self._obj_scale = round(type(self)._obj_scale / task.scales[position])
            return super().Lp(x, v, code, norm=norm)

    return Weighted


def _ocean_maxsat(task: Task):
    from ocean import MaxSATExplainer

    class Weighted(MaxSATExplainer):
        """Each numeric feature's soft clauses are divided by its scale."""

        scale = 1.0

        def _add_soft_l1_threshold_numeric(self, x_val, v):
            self.scale = task.scales[[each is v for each in self.mapper.values()].index(True)]
            super()._add_soft_l1_threshold_numeric(x_val, v)
            self.scale = 1.0

        def _add_soft_l1_discrete_maxorc(self, x_val, v):
            self.scale = task.scales[[each is v for each in self.mapper.values()].index(True)]
            super()._add_soft_l1_discrete_maxorc(x_val, v)
            self.scale = 1.0

        def add_soft(self, lits, weight=1):
            super().add_soft(lits, weight=weight / self.scale)

    return Weighted


def by_ocean(task: Task, back_end):
    from ocean.feature import parse_features

    _, mapper = parse_features(task.frame(task.data), discretes=tuple(task.whole()), scale=False)
    explainer = back_end(task)(task.model(), mapper=mapper)
    options = {"y": 1, "norm": 1, "max_time": task.limit, "num_workers": 2}
    for row in task.rows:
        seconds, found = timed(explainer.explain, row, **options)
        proved = explainer.get_solving_status() in ("OPTIMAL", "INFEASIBLE")
        new = None if found is None else np.array(found.x, dtype=float)
        yield seconds if proved else task.limit, proved, new  # CP-SAT may give up a little early


def by_dice(task: Task):
    import dice_ml

    model, table = task.model(), task.frame(task.data)
    table["label"] = model.predict(table)
    data = dice_ml.Data(dataframe=table, continuous_features=task.names, outcome_name="label")
    explainer = dice_ml.Dice(data, dice_ml.Model(model=model, backend="sklearn"), method="random")
    explain = partial(
        explainer.generate_counterfactuals, total_CFs=1, desired_class=1, random_seed=0
    )
    explain(_warm_up_row(task))
    for row in task.rows:
        seconds, found = timed(explain, task.frame(row))
        yield (
            seconds,
            False,
            found.cf_examples_list[0].final_cfs_df_sparse[task.names].to_numpy(float)[0],
        )


def by_pyomo(task: Task):
    """What an analyst would write for a logistic regression: a new program for each row."""
    import pyomo.environ as pyo

    scaler, regression = task.model()
    weights = regression.coef_[0] / scaler.scale_
    cut = np.log(task.at_least / (1 - task.at_least)) if task.at_least else 0.0
    needed = cut + 1e-6 - regression.intercept_[0] + weights @ scaler.mean_
    low, high, columns = task.data.min(axis=0), task.data.max(axis=0), range(len(weights))
    gains, prices = weights * task.steps, task.steps / task.scales

    def solve(row):
        room = {
            1: np.floor(task.may_rise * (high - row) / task.steps + 1e-9),
            -1: np.floor(task.may_fall * (row - low) / task.steps + 1e-9),
        }
        m = pyo.ConcreteModel()
        m.steps = pyo.Var(
            [1, -1], columns, within=pyo.Integers, bounds=lambda _, way, j: (0, room[way][j])
        )
        m.cost = pyo.Objective(expr=sum(prices[j] * k for (_, j), k in m.steps.items()))
        gain = sum(way * gains[j] * k for (way, j), k in m.steps.items())
        m.target = pyo.Constraint(expr=gain >= needed - weights @ row)
        options = {"time_limit": task.limit, "mip_rel_gap": 1e-6, "threads": 1}
        outcome = pyo.SolverFactory("highs").solve(m, load_solutions=False, options=options)
        proved = str(outcome.solver.termination_condition) in ("optimal", "infeasible")
        if not len(outcome.solution):
            return proved, None
        m.solutions.load_from(outcome)
        moves = [round(m.steps[1, j].value - m.steps[-1, j].value) for j in columns]
        return proved, row + task.steps * moves

    solve(_warm_up_row(task).to_numpy()[0])
    for row in task.rows:
        seconds, (proved, new) = timed(solve, row)
        yield seconds, proved, new


# The environment that a tool runs in (None is cfsolve's own), and its function.
TOOLS = {
    "cfsolve": (None, partial(by_cfsolve, method="auto", batch=True)),
    "cfsolve, row by row": (None, partial(by_cfsolve, method="auto", batch=False)),
    "cfsolve, one batch": (None, in_one_batch),
    "cfsolve 0.1.0": ("first", in_one_batch),
    "cfsolve milp": (None, partial(by_cfsolve, method="milp", batch=False)),
    "treecf exact": ("treecf", by_treecf_exact),
    "treecf genetic": ("treecf", by_treecf_genetic),
    "OCEAN": ("ocean", partial(by_ocean, back_end=_ocean_cp)),
    "OCEAN MaxSAT": ("ocean", partial(by_ocean, back_end=_ocean_maxsat)),
    "DiCE": ("dice", by_dice),
    "plain Pyomo": (None, by_pyomo),
}


def main(tool: str, folder: str) -> None:
    warnings.simplefilter("ignore")  # the peers warn of each time-out
    for path in sorted(Path(folder).glob("*.task")):
        task = Task(**pickle.loads(path.read_bytes()))
        try:
            answers = list(TOOLS[tool][1](task))
            note = f"{sum(answer[0] for answer in answers):.2f} s for {len(answers)} rows"
        except Exception as error:
            answers, note = repr(error), f"FAILED: {error!r}"
        path.with_suffix(".answer").write_bytes(pickle.dumps(answers))
        print(f"  {tool}: {task.title}: {note}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
