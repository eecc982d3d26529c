"""HELOC with all 23 features free and a 100-tree forest, against treecf's exact search."""

from functools import partial

from scipy.stats import gmean

from benchmarks.contest import Cell, Entry, agreement, paired, play
from benchmarks.markdown import check, duration, figure, share, table

TOOLS = ("cfsolve", "cfsolve, row by row", "treecf exact")


def measure(tool, bench):
    entry = Entry(Cell("heloc", "forest 100×5"), bench.count(50, 3), limit=bench.count(2, 1))
    return play(bench, tool, [entry])


PARTS = {tool: partial(measure, tool) for tool in TOOLS}


def report(lines, _folder):
    rows = []
    for tool, own in lines.groupby("tool", sort=False):
        rows.append(
            {
                "Tool": tool,
                "Proved": share(own.proved),
                "Valid": share(own.valid),
                "A row": duration(gmean(own.seconds)),
                "Slowest row": duration(own.seconds.max()),
                "Peak memory": f"{figure(own.megabytes.max())} MB",
            }
        )
    pairs = paired(lines, "treecf exact")
    if pairs.empty:
        return [table(rows)]
    ratio, peak = gmean(pairs.ratio), pairs.our_megabytes.max()
    check("Against treecf exact", ratio, "≥", 100)
    check("Peak memory", peak, "≤", 1000, " MB")
    summary = (
        f"cfsolve is **{figure(ratio)}×** as fast as treecf's exact search with a limit of "
        f"{pairs.limit.max():g} s."
    )
    return [table(rows), summary, table([agreement(pairs)])]
