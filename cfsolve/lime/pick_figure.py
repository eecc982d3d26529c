"""A pick as a matplotlib figure: one row a feature, since those have the longer names."""

import textwrap
import unicodedata
from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from cfsolve.arrays import Floats
from cfsolve.display.fonts import lettering
from cfsolve.lime import summary
from cfsolve.lime.figures import WIDTH, blank_figure, shortened
from cfsolve.lime.summary import WeightTable

LETTER, LINE = 0.075, 0.14  # inches, at 8 points
HEAD_LETTERS, CELL_LETTERS = 14, 22  # in one line


def draw_pick(picked: WeightTable) -> Figure:
    names = [shortened(name) for name in picked.matrix.columns]
    heads = [_wrapped(shortened(each.name), HEAD_LETTERS) for each in picked.instances]
    cells = _cells(picked)
    if picked.quantity:
        names = [shortened(picked.quantity), *names]
        cells = [[each.prediction for each in picked.instances], *cells]
    texts = [*heads, *(cell for row in cells for cell in row)]
    column, margin = max(0.75, LETTER * _widest(texts) + 0.15), 1.2 * LETTER * _widest(names)
    width = max(WIDTH, margin + column * len(heads) + 1.5)
    title = _wrapped(picked.title, int(width / LETTER / 1.5))
    remarks = [f"{each.name}: {each.excerpt}" for each in picked.instances if each.passages]
    caption = "\n".join(_wrapped(each, int(width / LETTER) - 4) for each in remarks + picked.notes)
    heights = np.array([LINE * (2 + max(cell.count("\n") for cell in row)) for row in cells])
    middles = heights.cumsum() - heights / 2
    breaks = title.count("\n") + caption.count("\n") + max(head.count("\n") for head in heads)
    figure = blank_figure(width, heights.sum() + 1.4 + 0.18 * breaks)
    figure.suptitle(title, **lettering(title))
    figure.supxlabel(caption, x=0.01, ha="left", fontsize=8.5, color="0.25", **lettering(caption))
    axes, side = figure.subplots(1, 2, sharey=True, width_ratios=[column * len(heads), 1])
    _fill(axes, picked, cells, middles, heights)
    axes.set(xlim=(-0.5, len(heads) - 0.5), ylim=(heights.sum() or 1, 0))
    axes.xaxis.tick_top()
    axes.set_xticks(range(len(heads)), heads, fontsize=8, **lettering("".join(heads)))
    axes.set_yticks(middles, names, fontsize=9, **lettering("".join(names)))
    side.barh(middles[bool(picked.quantity) :], picked.importance, 1.5 * LINE, color="0.65")
    side.set_title("importance", fontsize=10)
    for each in (axes, side):
        each.tick_params(left=False, top=False)
        each.spines[:].set_visible(False)
    return figure


def _cells(picked: WeightTable) -> list[list[str]]:
    """For each feature and instance, the instance's own value above its weight."""

    def cell(value: str, weight: float) -> str:
        value, number = _wrapped(shortened(value), CELL_LETTERS), summary.brief(weight)
        if not weight:
            return value
        return f"{value}\n({number})" if value else number

    return [
        [cell(each.values.get(name, ""), w) for each, w in zip(picked.instances, row, strict=True)]
        for name, row in picked.matrix.items()
    ]


def _fill(
    axes: Axes, picked: WeightTable, cells: list[list[str]], middles: Floats, heights: Floats
) -> None:
    weights = picked.matrix.to_numpy().T
    if picked.quantity:  # the first row holds the predictions
        weights = np.vstack([np.zeros(len(picked.instances)), weights])
        axes.axhline(heights[0], color="0.4", linewidth=0.8)
    largest = np.abs(weights).max(initial=0)
    style = lettering("".join(map("".join, cells)))
    for (j, i), weight in np.ndenumerate(weights):
        middle, height = float(middles[j]), float(heights[j])
        if weight:
            tint = summary.color(weight), summary.strength(weight, largest)
            corner = i - 0.48, middle - height / 2 + 0.02
            axes.add_patch(Rectangle(corner, 0.96, height - 0.04, facecolor=tint))
        if cells[j][i]:
            axes.text(i, middle, cells[j][i], ha="center", va="center", fontsize=8, **style)


def _widest(texts: Iterable[str]) -> int:
    """The longest line, in Latin letters. A Chinese one takes the room of two."""
    lines = (line for text in texts for line in text.split("\n"))
    return max(
        (sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in line) for line in lines),
        default=0,
    )


def _wrapped(text: str, letters: int) -> str:
    """The text in the longest lines that fit the room of so many Latin letters."""
    tries = (textwrap.fill(text, count) for count in range(letters, 0, -1))
    return next(lines for lines in tries if _widest([lines]) <= letters)
