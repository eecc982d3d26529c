"""The ways to show an explanation or a pick. What draws them loads only when it is asked for."""

import io
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cfsolve.errors import UsageError
from cfsolve.files import write_file

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def picture_format(path: str | PathLike[str]) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in (".html", ".png"):
        raise UsageError(f"Cannot save a picture as {path}. End the name in .html or .png.")
    return suffix


class Picture:
    """Shows itself as text, in a notebook, as a page and as a figure."""

    def __repr__(self: Any) -> str:
        from cfsolve.lime.summary import as_text

        return as_text(self)

    def _repr_html_(self: Any) -> str:
        from cfsolve.lime.pages import fragment

        return fragment(self)

    def to_html(self: Any) -> str:
        """A whole page that needs no scripts and no other files."""
        from cfsolve.lime.pages import page

        return page(self)

    def figure(self: Any) -> "Figure":
        from cfsolve.lime.figures import draw

        return draw(self)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a .html or a .png file."""
        buffer = io.BytesIO()
        if picture_format(path) == ".html":
            buffer.write(self.to_html().encode(errors="backslashreplace"))
        else:
            self.figure().savefig(buffer, format="png", dpi=150)
        write_file(path, buffer.getvalue())
