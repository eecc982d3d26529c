"""Explanations as matplotlib figures."""

import re
import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Rectangle
from numpy.typing import NDArray

from cfsolve.arrays import Floats
from cfsolve.display import printable
from cfsolve.display.fonts import lettering
from cfsolve.lime import summary
from cfsolve.lime.summary import BarChart

WIDTH, ROW = 8.0, 0.28  # inches
LONGEST_NAME = 60  # characters
MOST_LINES = 40  # of a text; the page holds all of it


def blank_figure(width: float, height: float) -> Figure:
    figure = Figure((width, height), layout="constrained", facecolor="white")
    FigureCanvasAgg(figure)
    return figure


def shortened(name: object) -> str:
    """The name, less its middle if it is long: a condition ends in its number."""
    text, half = printable(str(name)), LONGEST_NAME // 2
    return text if len(text) <= LONGEST_NAME else f"{text[:half]}…{text[-half:]}"


def draw_explanation(chart: BarChart) -> Figure:
    bars = [line for line in chart.lines if line.weight]
    sums = "; ".join(f"{line.name} {line.value}" for line in chart.lines if not line.weight)
    remarks = [f"I{sums[1:]}.", *chart.notes, *chart.warnings]
    caption = "\n".join(textwrap.fill(remark, 115) for remark in remarks)
    title = textwrap.fill(chart.title, 70)
    figure = blank_figure(WIDTH, 1)
    heights = [ROW * len(bars) + 0.2]
    if chart.passages:
        style = lettering("".join(piece for piece, _ in chart.passages))
        placed = _typeset(figure, chart, style)
        heights.append(ROW * (placed[-1][1] + 1 if placed else 1))
    elif chart.image:
        heights.append(min(5.0, WIDTH * chart.image[0].shape[0] / chart.image[0].shape[1]))
    figure.set_figheight(sum(heights) + 1.1 + 0.16 * caption.count("\n"))
    figure.suptitle(title, **lettering(title))
    figure.supxlabel(caption, fontsize=8.5, color="0.25")
    if len(heights) == 1:
        _bars(figure.subplots(), bars)
        return figure
    grid = figure.add_gridspec(2, height_ratios=[heights[0] + 0.4, heights[1]])
    top, bottom = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
    _bars(top.subplots(), bars)
    if chart.image:
        _overlay(bottom.subplots(), *chart.image, chart)
    else:
        _highlight(bottom.subplots(), placed, style)
    return figure


def _bars(axes: Axes, lines: list[summary.Line]) -> None:
    names = [shortened(line.name) for line in lines]
    weights = [line.weight for line in lines]
    bars = axes.barh(
        range(len(lines)),
        weights,
        xerr=[line.whisker for line in lines],
        color=[summary.color(weight) for weight in weights],
        ecolor="0.2",
    )
    if lines:
        axes.bar_label(bars, [line.value for line in lines], padding=3, fontsize=9)
    axes.set_yticks(range(len(lines)), names, **lettering("".join(names)))
    axes.axvline(0, color="0.4", linewidth=0.8)
    axes.use_sticky_edges = False
    axes.margins(x=0.2, y=0.02)
    axes.invert_yaxis()
    axes.tick_params(left=False)
    axes.spines[["top", "right", "left"]].set_visible(False)


Placed = tuple[float, int, float, str, Any]  # left, line, width, piece, its color or None


def _typeset(figure: Any, chart: BarChart, style: dict[str, Any]) -> list[Placed]:
    """Break the text into lines. Places are fractions of a line."""
    renderer, font = (
        figure.canvas.get_renderer(),
        FontProperties(family=style["fontfamily"], size=10),
    )

    def measure(piece: str) -> float:
        pixels = renderer.get_text_width_height_descent(f"|{piece}|", font, False)[0]
        return pixels / (figure.dpi * (WIDTH - 0.2))

    placed: list[Placed] = []
    left, line, bars = 0.0, 0, measure("")
    for passage, weight in chart.passages or ():
        tint = (summary.color(weight), summary.strength(weight, chart.largest)) if weight else None
        for piece in re.findall(r"\S{1,20}| ", printable(re.sub(r"\s+", " ", passage))):
            width = measure(piece) - bars
            if left + width > 1 and piece != " ":
                left, line = 0.0, line + 1
            if line == MOST_LINES:
                return [*placed, (0.0, line, 0.0, "…", None)]
            placed.append((left, line, width, piece, tint))
            left += width
    return placed


def _highlight(axes: Axes, placed: list[Placed], style: dict[str, Any]) -> None:
    for left, line, width, piece, tint in placed:
        if tint:
            axes.add_patch(Rectangle((left, line - 0.6), width, 0.85, facecolor=tint))
        if piece != " ":
            axes.text(left, line, piece, fontsize=10, in_layout=False, **style)
    axes.set(xlim=(0, 1), ylim=((placed[-1][1] if placed else 0) + 0.3, -0.7))
    axes.axis("off")


def overlay_figure(image: NDArray[Any], segments: NDArray[Any], chart: BarChart) -> Figure:
    height, width = segments.shape
    scale = 4 / max(height, width)
    figure = Figure((max(width * scale, 0.2), max(height * scale, 0.2)))
    _overlay(figure.add_axes((0, 0, 1, 1)), image, segments, chart)
    return figure


def _overlay(axes: Axes, image: NDArray[Any], segments: NDArray[Any], chart: BarChart) -> None:
    """The image in gray, so that its own colors are not taken for evidence, under the weights."""
    gray = np.atleast_3d(image)[..., :3].mean(axis=2, dtype=float)
    axes.imshow(gray, cmap="gray", vmin=min(gray.min(), 0), vmax=gray.max() or 1)
    tints = np.zeros((*gray.shape, 4))
    for segment, weight in chart.weights.items():
        inside = segments == segment
        color = summary.color(weight)
        tints[inside] = to_rgba(color, summary.strength(weight, chart.largest))
        across, down = np.arange(-1, gray.shape[1] + 1), np.arange(-1, gray.shape[0] + 1)
        axes.contour(across, down, np.pad(inside, 1), [0.5], colors=color, linewidths=1)
        y, x = _middle(np.argwhere(inside))
        box = {"boxstyle": "round,pad=0.15", "color": "white", "alpha": 0.8, "linewidth": 0}
        axes.text(x, y, str(segment), ha="center", va="center", fontsize=7, bbox=box)
    axes.imshow(tints)
    axes.axis("off")


def _middle(pixels: Any) -> Floats:
    """The pixel nearest to the centroid, which itself may lie outside a bent segment."""
    return pixels[((pixels - pixels.mean(axis=0)) ** 2).sum(axis=1).argmin()]
