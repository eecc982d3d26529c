"""The benchmarks' plot: a line for each table and model, and a mark for each tool's time."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.stats import gmean

from benchmarks.bench import MODELS, TITLES
from benchmarks.markdown import duration

# Okabe and Ito's colors, with a shape for each as well.
STYLES = {
    "cfsolve": ("#0072B2", "o"),
    "treecf exact": ("#D55E00", "s"),
    "OCEAN": ("#CC79A7", "D"),
    "plain Pyomo": ("#009E73", "P"),
    "treecf genetic": ("#E69F00", "^"),
    "DiCE": ("#555555", "v"),
}
HEURISTICS = ("treecf genetic", "DiCE")


def plot_times(lines: pd.DataFrame, path: Path) -> None:
    lines = lines[(lines.spec == "free") & (lines.target == "near") & lines.tool.isin(STYLES)]
    figure = Figure(
        figsize=(8.5, 2 + 0.25 * lines.groupby(["table", "model"]).ngroups), layout="constrained"
    )
    tables = [(name, own) for name in TITLES if len(own := lines[lines.table == name])]
    heights = [own.model.nunique() for _, own in tables]
    panels = figure.subplots(len(tables), sharex=True, height_ratios=heights, squeeze=False)[:, 0]
    for axes, (name, own) in zip(panels, tables, strict=True):
        _panel(axes, own)
        axes.set_ylabel(f"{TITLES[name]}\n{own.free.max():g} features", fontweight="bold")
    panels[-1].xaxis.set_major_formatter(lambda seconds, _: duration(seconds))
    panels[-1].set_xlabel("Time for a rejected row (geometric mean, log scale); left is faster")
    marks = [_mark(tool, tool not in HEURISTICS, label=tool) for tool in STYLES]
    figure.legend(
        handles=marks,
        loc="outside upper center",
        ncols=len(marks),
        frameon=False,
        columnspacing=1,
        handletextpad=0,
        title="Filled: every row was proved. Hollow: a heuristic, or some rows ran out of time.",
    )
    figure.align_ylabels()
    figure.savefig(path, dpi=130)


def _panel(axes, lines: pd.DataFrame) -> None:
    models = [model for model in MODELS if model in set(lines.model)]
    for (tool, model), own in lines.groupby(["tool", "model"]):
        height = models.index(model) - 0.2 * (tool == "treecf genetic")  # often ties with the exact
        axes.add_line(_mark(tool, own.proved.all(), [gmean(own.seconds)], [height]))
    axes.set_xscale("log")
    axes.autoscale_view()
    axes.set_yticks(range(len(models)), models)
    axes.set_ylim(len(models) - 0.4, -0.6)
    axes.grid(color="0.9")
    axes.tick_params(which="both", length=0)
    axes.spines[:].set_color("0.8")


def _mark(tool: str, filled: bool, x=(), y=(), label=None) -> Line2D:
    color, marker = STYLES[tool]
    face = color if filled else "none"
    return Line2D(
        x, y, color=color, marker=marker, mfc=face, ms=7.5, mew=1.4, ls="", label=label, zorder=3
    )
