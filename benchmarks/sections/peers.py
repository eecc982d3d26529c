"""cfsolve beside treecf, OCEAN, DiCE and a plain Pyomo model, on five tables."""

from functools import partial

import pandas as pd
from scipy.stats import gmean

from benchmarks.bench import TITLES
from benchmarks.contest import CELL, Cell, Entry, agreement, paired, play
from benchmarks.markdown import check, duration, figure, share, table
from benchmarks.plot import plot_times

TUNED_ON = "heloc"
LIMIT, SOLVER_LIMIT = 3, 8  # seconds for a row; the second is for OCEAN and method="milp"
PEERS = ("treecf exact", "treecf genetic", "OCEAN", "DiCE", "plain Pyomo")

LINEAR = [Cell(name, "logistic") for name in TITLES]
LINEAR_FAR = [Cell(name, "logistic", "restrictive", "far") for name in TITLES]
_SIZES = ("XGBoost 100×4", "forest 100×5", "XGBoost 300×6")
TREES = [
    *(Cell(name, model) for name in TITLES for model in _SIZES),
    *(Cell(name, "XGBoost 300×6", spec="restrictive") for name in TITLES),
    *(Cell(name, "XGBoost 100×4", target="far") for name in TITLES),
]
LARGE = [
    *(Cell(name, "XGBoost 1000×8") for name in ("heloc", "taiwan", "adult")),
    *(Cell(name, "forest 300×8") for name in ("german", "hmeq")),
]
# OCEAN takes neither restrictions nor a probability, and proves little on larger models.
SMALL = [
    *(Cell(name, "XGBoost 100×4") for name in TITLES),
    *(Cell(name, "forest 100×5") for name in ("heloc", "adult")),
]
# For each tool: cells, rows in each, and the limit.
DESIGN = {
    "cfsolve": [(LINEAR + LINEAR_FAR, 60, LIMIT), (TREES, 30, LIMIT), (LARGE, 6, LIMIT)],
    "treecf genetic": [(TREES, 30, LIMIT), (LARGE, 6, LIMIT)],
    "treecf exact": [(TREES, 3, LIMIT), (LARGE, 2, LIMIT)],
    "plain Pyomo": [(LINEAR + LINEAR_FAR, 20, LIMIT)],
    "DiCE": [(LINEAR, 5, LIMIT)],
    "OCEAN": [(SMALL, 9, SOLVER_LIMIT)],
    "OCEAN MaxSAT": [(SMALL[2:5], 1, SOLVER_LIMIT)],
    "cfsolve milp": [(SMALL, 2, SOLVER_LIMIT)],
}
# A title, the peer, cfsolve's side, which pairs count, and the target.
TARGETS = [
    ("OCEAN", "OCEAN", "cfsolve", "free > 0", 1000),
    ("OCEAN's MaxSAT back end", "OCEAN MaxSAT", "cfsolve", "free > 0", None),
    ("treecf exact, 20 or more free features", "treecf exact", "cfsolve", "free >= 20", 300),
    ("treecf exact, 10 or fewer", "treecf exact", "cfsolve", "free <= 10", 5),
    ("treecf genetic, up to 300×6", "treecf genetic", "cfsolve", "model in @_SIZES", 2),
    ("treecf genetic, larger models", "treecf genetic", "cfsolve", "model not in @_SIZES", None),
    ('OCEAN, against `method="milp"`', "OCEAN", "cfsolve milp", "free > 0", 2),
    ("DiCE, linear", "DiCE", "cfsolve", "free > 0", 50),
    ("Plain Pyomo, linear", "plain Pyomo", "cfsolve", "free > 0", 5),
]


def measure(tool, bench):
    entries = [
        Entry(
            cell,
            min(rows, bench.count(rows, 1 if rows < 5 else 4)),
            min(limit, bench.count(limit, 1)),
        )
        for cells, rows, limit in DESIGN[tool]
        for cell in cells
        if not bench.quick or cell.table in (TUNED_ON, "german")
    ]
    return play(bench, tool, entries)


PARTS = {tool: partial(measure, tool) for tool in DESIGN}


def report(lines, folder):
    plot_times(lines, folder / "benchmarks.png")
    pairs = {peer: each for peer in PEERS if len(each := paired(lines, peer))}
    return [
        "![Time for a row, for each tool, table and model](benchmarks.png)",
        "### Times as fast",
        table([_against(lines, *target) for target in TARGETS]),
        "### Where a peer wins",
        _wins(lines),
        "### The plans",
        table(
            [_plans(tool, own, pairs.get(tool)) for tool, own in lines.groupby("tool", sort=False)]
        ),
        table([{"Peer": peer, **agreement(each)} for peer, each in pairs.items()]),
        "### Each cell",
        "cfsolve's time for a row, and how many times as long each peer takes on its rows. "
        "A `+` means that the peer's limit cut some rows short.",
        table([_cell(own, pairs) for _, own in lines[lines.tool == "cfsolve"].groupby(CELL)]),
    ]


def _typical(pairs: pd.DataFrame) -> float:
    return gmean(pairs.ratio)


def _in_total(pairs: pd.DataFrame) -> float:
    return pairs.seconds.sum() / pairs.our_seconds.sum()


def _ratio(pairs: pd.DataFrame, mean=_typical) -> str:
    if pairs.empty:
        return ""
    return f"{figure(mean(pairs))}×" + "+" * bool((pairs.seconds >= pairs.limit).any())


def _against(lines, title, peer, ours, which, target):
    pairs = paired(lines, peer, ours).query(which)
    tuned = pairs.table == TUNED_ON
    if target and len(pairs):
        check(title, gmean(pairs.ratio), "≥", target)
    return {
        "Against": title,
        "HELOC": _ratio(pairs[tuned]),
        "The other tables": _ratio(pairs[~tuned]),
        "All": _ratio(pairs),
        "All, in total time": _ratio(pairs, _in_total),
        "Rows": len(pairs),
    }


def _title(line) -> dict:
    return {
        "Table": TITLES[line.table],
        "Model": line.model,
        "Free features": f"{line.free:g}" + ", restricted" * (line.spec == "restrictive"),
        "Target": line.target,
    }


def _wins(lines) -> str:
    rows = []
    for peer, ours in [*((peer, "cfsolve") for peer in PEERS), ("OCEAN", "cfsolve milp")]:
        for _, pairs in paired(lines, peer, ours).groupby(CELL):
            proves_more = (pairs.proved & ~pairs.our_proved).sum()
            if gmean(pairs.ratio) < 1 or proves_more:
                rows.append(
                    {
                        "Peer": peer if ours == "cfsolve" else f"{peer}, against milp",
                        **_title(pairs.iloc[0]),
                        "Times as fast": f"{figure(1 / gmean(pairs.ratio))}×",
                        "Rows that only it proves": proves_more,
                    }
                )
    return (
        table(rows)
        or "In no cell is a peer faster, and no peer proves a row that cfsolve does not."
    )


def _plans(tool, own, pairs):
    line = {"Tool": tool, "Rows": len(own)}
    for title, flag in (
        ("Proved", "proved"),
        ("Plans", "found"),
        ("Valid", "valid"),
        ("On the grid", "on_grid"),
    ):
        line[title] = int(own[flag].sum())
    if pairs is not None:
        pairs = pairs[pairs.our_proved & pairs.our_found]
        line["Missed a plan"] = int((~pairs.valid).sum())
        ratios = (pairs.cost / pairs.our_cost)[pairs.valid]
        line["Cost over the optimum: median, worst"] = (
            f"{ratios.median():.2f}×, {figure(ratios.max())}×"
        )
    return line


def _cell(own, pairs):
    first = own.iloc[0]
    line = {**_title(first), "cfsolve": duration(gmean(own.seconds)), "Proved": share(own.proved)}
    return line | {
        peer: _ratio(each[(each[CELL] == first[CELL]).all(axis=1)]) for peer, each in pairs.items()
    }
