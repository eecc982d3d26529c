"""What a portfolio pays: total time, hard rows included, beside release 0.1.0 and treecf."""

import math
from functools import partial

from benchmarks.bench import LARGE_TABLE, NAMES
from benchmarks.contest import CELL, Cell, Entry, agreement, paired, play
from benchmarks.markdown import check, duration, figure, share, table

OURS, FIRST, GENETIC = "cfsolve, one batch", "cfsolve 0.1.0", "treecf genetic"
ROWS, LIMIT = 60, 10
CELLS = [
    Cell("taiwan", "forest 120×6", target=0.65),
    Cell("taiwan", "XGBoost 300×6", target=0.9),
    Cell("heloc", "forest 100×5"),
    Cell("heloc", "forest 100×5", target="far"),
    Cell("heloc", "XGBoost 300×6"),
    Cell("heloc", "XGBoost 300×6", target=0.9),
    Cell("heloc", "grown forest of 100"),
    Cell(LARGE_TABLE, "forest 120×6", target=0.8),
    Cell(LARGE_TABLE, "XGBoost 300×6", target=0.9),
    Cell("german", "forest 300×8", target="far"),
]


def measure(tool, bench):
    return play(bench, tool, [Entry(cell, bench.count(ROWS, 4), LIMIT) for cell in CELLS])


PARTS = {tool: partial(measure, tool) for tool in (OURS, FIRST, GENETIC)}


def _ratio(pairs):
    return pairs.seconds.sum() / pairs.our_seconds.sum()


def _line(own, first, genetic):
    dearer = genetic.grid_cost / genetic.our_cost
    return {
        "cfsolve": duration(own.seconds.sum()),
        "Proved": share(own.proved),
        "0.1.0 takes": f"{figure(_ratio(first))}×",
        "0.1.0 proves": share(first.proved),
        "treecf genetic takes": f"{figure(_ratio(genetic))}×",
        "Its plans in whole steps": share(genetic.valid & genetic.on_grid),
        "Their cost on the grid, median": f"{dearer[dearer < math.inf].median():.2f}×",
    }


def report(lines, _folder):
    tables = lines[lines.tool == OURS], paired(lines, FIRST, OURS), paired(lines, GENETIC, OURS)
    rows = []
    for key, _ in tables[0].groupby(CELL, sort=False):
        own = [each[(each[CELL] == key).all(axis=1)] for each in tables]
        check(f"treecf genetic on {key}", _ratio(own[2]), "≥", 2)
        rows.append({"Table": NAMES[key[0]], "Model": key[1], "Target": key[3], **_line(*own)})
    check("Release 0.1.0, in all", _ratio(tables[1]), "≥", 3)
    both = tables[1][tables[1].proved & tables[1].our_proved & tables[1].found]
    agree = (both.cost - both.our_cost).abs() <= 2e-6 * both.cost.clip(lower=1)
    return [
        table([*rows, {"Table": "All", **_line(*tables)}]),
        f"Of the plans that both releases prove, {share(agree)} have the same cost. "
        f"treecf's plans that refute cfsolve: {agreement(tables[2])['Plans that refute cfsolve']}.",
    ]
