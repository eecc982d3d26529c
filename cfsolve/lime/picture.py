"""The ways to show an explanation or a pick. What draws them loads only when it is asked for."""

from __future__ import annotations  # or `inspect.signature` would look up the lazy imports

import io
from abc import ABC, abstractmethod
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from cfsolve.errors import UsageError
from cfsolve.files import write_file
from cfsolve.lime.pages import render
from cfsolve.lime.summary import BarChart, WeightTable

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def picture_format(path: str | PathLike[str]) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in (".html", ".png"):
        raise UsageError(f"Cannot save a picture as {path}. End the name in .html or .png.")
    return suffix


class Picture(ABC):
    """Shows itself as text, in a notebook, as a page and as a figure."""

    @abstractmethod
    def _summary(self) -> BarChart | WeightTable: ...

    def __repr__(self) -> str:
        return str(self._summary())

    def _repr_html_(self) -> str:
        return render(self._summary(), whole=False)

    def to_html(self) -> str:
        """A whole page that needs no scripts and no other files."""
        return render(self._summary(), whole=True)

    def figure(self) -> Figure:
        from cfsolve.lime.figures import draw_explanation
        from cfsolve.lime.pick_figure import draw_pick

        shown = self._summary()
        return draw_pick(shown) if isinstance(shown, WeightTable) else draw_explanation(shown)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a .html or a .png file."""
        buffer = io.BytesIO()
        if picture_format(path) == ".html":
            buffer.write(self.to_html().encode(errors="backslashreplace"))
        else:
            self.figure().savefig(buffer, format="png", dpi=150)
        write_file(path, buffer.getvalue())
