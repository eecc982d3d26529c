"""Gives several tools the same model, rows and cost, and rescores their plans."""

import pickle
import sys
import tempfile
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import cfsolve
from benchmarks.bench import ALL_FREE, NAMES, Bench
from benchmarks.common import restrictive_spec
from benchmarks.processes import ROOT, peer_python, run
from benchmarks.tools import TOOLS, Task

FAR = 0.75  # a far target's probability; a near target is the class
MOST_ROWS = 200
CELL = ["table", "model", "spec", "target"]


@dataclass(frozen=True)
class Cell:
    table: str
    model: str
    spec: str = "free"
    target: str | float = "near"  # or "far", or a probability


@dataclass(frozen=True)
class Entry:
    """A tool's part in a cell. It gets the first `rows` of the cell's sample."""

    cell: Cell
    rows: int
    limit: float


@cache
def _scales_and_steps(bench: Bench, table: str) -> tuple[np.ndarray, np.ndarray]:
    """The scales are worked out here, from their definition. The grid is cfsolve's default."""
    fitted = bench.fitted(table, "logistic")
    deviations = (fitted.features - fitted.features.median()).abs()
    scales = deviations.median().where(deviations.median() > 0, deviations.mean())
    steps = cfsolve.Explainer(fitted.model, fitted.features, ALL_FREE).limits().step
    return scales.to_numpy(float), steps.to_numpy(float)


@cache
def task_of(bench: Bench, cell: Cell) -> Task:
    fitted = bench.fitted(cell.table, cell.model)
    features = fitted.features
    scales, steps = _scales_and_steps(bench, cell.table)
    # Of a lender's policy, the peers can express which features move and which way.
    entries = {name: {} for name in features}
    if cell.spec == "restrictive":
        entries = restrictive_spec(cell.table)["features"]
    ways = [
        entries[name].get("direction", "both")
        if name in entries and "follows" not in entries[name]
        else "none"
        for name in features
    ]
    return Task(
        title=f"{NAMES[cell.table]}, {cell.model}, {cell.spec}, {cell.target}",
        model_path=str(fitted.path),
        names=list(features),
        data=features.to_numpy(float),
        rows=fitted.rejected(MOST_ROWS).to_numpy(float),
        scales=scales,
        steps=steps,
        may_rise=np.isin(ways, ["up", "both"]),
        may_fall=np.isin(ways, ["down", "both"]),
        at_least={"far": FAR, "near": None}.get(cell.target, cell.target),
        limit=np.inf,
    )


def play(bench: Bench, tool: str, entries: list[Entry]) -> list[dict]:
    """One line for each row that the tool answers, and one for each cell in which it fails."""
    tasks = [task_of(bench, entry.cell) for entry in entries]
    tasks = [
        replace(task, rows=task.rows[: entry.rows], limit=entry.limit)
        for task, entry in zip(tasks, entries, strict=True)
    ]
    answers, megabytes = _ask(bench, tool, tasks)
    lines = []
    for entry, task, answer in zip(entries, tasks, answers, strict=True):
        free = int(np.sum(task.may_rise | task.may_fall))
        shared = {"tool": tool, **asdict(entry.cell), "free": free, "megabytes": megabytes}
        if isinstance(answer, str):
            lines.append({**shared, "part": f"{tool} on {task.title}", "failure": answer})
            continue
        scores = rescore(task, [each[2] for each in answer])
        for row, (seconds, proved, _, *bound) in enumerate(answer):
            # Only a peer is forgiven for running over.
            seconds = seconds if tool.startswith("cfsolve") else min(seconds, task.limit)
            figures = {"row": row, "seconds": seconds, "proved": proved, "limit": task.limit}
            figures["bound"] = bound[0] if bound else np.nan
            lines.append({**shared, **figures, **scores[row], "failure": None})
    return lines


def _ask(bench: Bench, tool: str, tasks: list[Task]) -> tuple[list, float]:
    """For each task, the answers or what went wrong; and the process's peak memory."""
    peer, failure, megabytes = TOOLS[tool][0], "no answer", np.nan
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{i:03}.answer") for i in range(len(tasks))]
        for path, task in zip(paths, tasks, strict=True):
            path.with_suffix(".task").write_bytes(pickle.dumps(asdict(task)))
        try:
            command = [sys.executable, "-m", "benchmarks.tools"]
            if peer:  # isolated, so that it does not import this checkout
                command = [peer_python(peer, bench.cache), "-I", ROOT / "benchmarks/tools.py"]
            megabytes = run(*command, tool, folder, timeout=1800, echo=True).megabytes
        except RuntimeError as error:
            print(f"  {tool} FAILED: {error}", flush=True)
            failure = str(error)
        answers = [pickle.loads(path.read_bytes()) if path.exists() else failure for path in paths]
    return answers, megabytes


def rescore(task: Task, plans: list) -> list[dict]:
    """Judge the new rows by the real model and the cost's definition, without cfsolve.

    `grid_cost` is the cost once each move is lengthened to a whole number of steps, and infinite if
    that plan is not valid. `slack` is the cost of one step in each feature off the grid.
    """
    found = np.array([plan is not None for plan in plans])
    old = task.rows
    new = np.array([row if plan is None else plan for row, plan in zip(old, plans, strict=True)])
    moves = (new - old) / task.steps
    noise = 1e-12 * np.maximum(1, np.abs(new / task.steps))
    whole = np.where(np.abs(moves - moves.round()) < noise, moves.round(), moves)
    lengthened = np.sign(whole) * np.ceil(np.abs(whole))
    snapped = (old + lengthened * task.steps).round(10)
    in_range = (task.data.min(axis=0) <= snapped) & (snapped <= task.data.max(axis=0))
    model, prices = task.model(), task.steps / task.scales
    snaps = (
        found
        & (in_range | (lengthened == 0)).all(axis=1)
        & _is_valid(task, model, snapped, lengthened)
    )
    scores = {
        "found": found,
        "valid": found & _is_valid(task, model, new, whole),
        "on_grid": found & (whole == lengthened).all(axis=1),
        "cost": np.where(found, np.abs(moves) @ prices, np.inf),
        "grid_cost": np.where(snaps, np.abs(lengthened) @ prices, np.inf),
        "slack": (whole != lengthened) @ prices,
    }
    return pd.DataFrame(scores).to_dict("records")


def _is_valid(task: Task, model, new: np.ndarray, moves: np.ndarray) -> np.ndarray:
    allowed = ((moves <= 0) | task.may_rise) & ((moves >= 0) | task.may_fall)
    if task.at_least:
        return allowed.all(axis=1) & (model.predict_proba(task.frame(new))[:, 1] >= task.at_least)
    return allowed.all(axis=1) & (model.predict(task.frame(new)) == 1)


def paired(lines: pd.DataFrame, tool: str, ours: str = "cfsolve") -> pd.DataFrame:
    """The rows that both answered. cfsolve's columns start with `our_`."""
    lines, keys = lines[lines.failure.isna()], [*CELL, "row"]
    lines = lines.astype(dict.fromkeys(["proved", "found", "valid", "on_grid"], bool))
    own = lines[lines.tool == ours].set_index(keys).add_prefix("our_").reset_index()
    pairs = lines[lines.tool == tool].merge(own, on=keys)
    return pairs.assign(ratio=pairs.seconds / pairs.our_seconds)


def agreement(pairs: pd.DataFrame) -> dict[str, int]:
    """How the peer's answers bear on the rows that cfsolve proved."""
    pairs = pairs[pairs.our_proved]
    tolerance = 1e-6 * np.maximum(1, pairs.our_cost.replace(np.inf, 1))
    refutes = pairs.grid_cost < pairs.our_cost - tolerance
    both = pairs.proved & ~refutes
    rejected = both & pairs.found & ~pairs.valid
    # OCEAN rounds its costs, and the plain Pyomo model keeps a margin from the cut-off.
    dearer = both & ~rejected & (pairs.cost > pairs.our_cost + 100 * tolerance)
    between = both & ~rejected & (pairs.cost + pairs.slack < pairs.our_cost - tolerance)
    return {
        "Both proved": pairs.proved.sum(),
        "Agree": (both & ~rejected & ~dearer & ~between).sum(),
        "Cheaper only off the grid": between.sum(),
        "Its optimum is dearer": dearer.sum(),
        "Its optimum is invalid": rejected.sum(),
        "Plans that refute cfsolve": refutes.sum(),
    }
