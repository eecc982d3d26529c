"""HTML without scripts, in the page's own colors, so that it suits light and dark alike."""

from functools import cache
from typing import TYPE_CHECKING

from cfsolve.display.wording import Page

if TYPE_CHECKING:
    from jinja2 import Environment


@cache
def templates(package: str) -> Environment:
    """The templates in a package's `templates` folder. Every value is escaped."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    return Environment(
        loader=PackageLoader(package),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def page_html(page: Page) -> str:
    """An answer, for a notebook."""
    return templates("cfsolve.display").get_template("answer.html").render(page=page)
