"""The frontier as a picture."""

from __future__ import annotations  # or `inspect.signature` would look up the lazy imports

from typing import TYPE_CHECKING

from cfsolve.display.names import DisplayNames
from cfsolve.errors import UsageError

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_BLUE, _GREEN = "#2563a8", "#23824a"


def plot_frontier(frontier: pd.DataFrame) -> Figure:
    """The best prediction at each cost, from the DataFrame of `Explainer.frontier`."""
    if not {"cost", "prediction", "meets_target", "status"} <= set(
        getattr(frontier, "columns", ())
    ):
        raise UsageError("Give the DataFrame that `explainer.frontier(row)` returns.")
    from matplotlib.figure import Figure

    from cfsolve.display.fonts import lettering

    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.subplots()
    points = frontier.sort_values("cost")
    # Steps, because a plan's prediction holds until the next plan becomes affordable.
    axes.step(points["cost"], points["prediction"], where="post", color=_BLUE, linewidth=1.2)
    meets, proved = points["meets_target"].astype(bool), points["status"] != "feasible"
    for chosen, label, color, face in (
        (~meets & proved, "best plan at its cost", _BLUE, _BLUE),
        (meets & proved, "meets the target", _GREEN, _GREEN),
        (~meets & ~proved, "best plan found", _BLUE, "white"),
        (meets & ~proved, "meets the target, not shown cheapest", _GREEN, "white"),
    ):
        if chosen.any():
            x, y = points["cost"][chosen], points["prediction"][chosen]
            size = 60 if color == _GREEN else 16
            axes.scatter(x, y, size, facecolors=face, edgecolors=color, label=label, zorder=3)
    for number, edge in enumerate(frontier.attrs.get("edges", ())):
        label = "" if number else "edge of the target"
        axes.axhline(edge, color=_GREEN, linestyle="--", linewidth=1, label=label)

    names = DisplayNames.restored(frontier.attrs)
    quantity = names.target(frontier.attrs.get("quantity", "prediction"))
    target = names.target(frontier.attrs.get("target", "the target"))
    axes.set_title(f"The cost of getting closer to {target}", loc="left", **lettering(target))
    axes.set_xlabel("Cost")
    axes.set_ylabel(quantity, **lettering(quantity))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.2)
    if len(points):
        figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure
