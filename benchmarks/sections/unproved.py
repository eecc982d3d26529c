"""Rows that outlast the time limit: how far the plan's cost is from its lower bound."""

from functools import partial

from benchmarks.bench import LARGE_TABLE, NAMES
from benchmarks.contest import Cell, Entry, paired, play
from benchmarks.markdown import share, table
from benchmarks.sections.totals import FIRST, LIMIT, OURS

ROWS = 12
CELLS = [Cell(name, "grown forest of 100", target=0.9) for name in ("taiwan", LARGE_TABLE, "heloc")]


def measure(tool, bench):
    entries = [Entry(cell, bench.count(ROWS), bench.count(LIMIT, 1)) for cell in CELLS]
    return play(bench, tool, entries)


PARTS = {tool: partial(measure, tool) for tool in (OURS, FIRST)}


def _spread(ratios):
    if ratios.empty:
        return ""
    return f"{ratios.median():.2f}×, {ratios.max():.2f}×".replace("inf×", "no plan")


def report(lines, _folder):
    rows = []
    for name, own in paired(lines, FIRST, OURS).groupby("table", sort=False):
        rest = own[~own.proved]
        rows.append(
            {
                "Table": NAMES[name],
                "Unproved by 0.1.0": share(~own.proved),
                "Of those, now proved": share(rest.our_proved),
                "Cost ÷ bound in 0.1.0: median, worst": _spread(rest.cost / rest.bound),
                "Now": _spread(rest.our_cost / rest.our_bound),
            }
        )
    return [table(rows)]
