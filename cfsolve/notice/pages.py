"""A notice's plain data as a page: through our templates, or a lender's own in a sandbox."""

import math
import os
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cfsolve.display.html import templates
from cfsolve.errors import UsageError

if TYPE_CHECKING:
    from jinja2 import Template

TemplatePath = str | os.PathLike[str]

MOST_BYTES = 5_000_000  # of a template, and letters of its page; room for a logo as a data URL
# In points: what both A4 and Letter leave inside the margins of notice.css.
SHEET_WIDTH, SHEET_HEIGHT = 490, 700
NOTE_SIZE = 0.87  # of the type


def our_page(data: dict[str, Any], kind: str) -> str:
    page = templates("cfsolve.notice").get_template(f"notice.{kind}")
    return page.render(data, points=_print_size(data))


def _print_size(data: dict[str, Any]) -> int:
    """The largest type, in points, in which the notice should fit on one sheet."""
    from rich.cells import cell_len

    items = [(reason["text"], reason["code"]) for reason in data["reasons"]]
    items += [(x["text"], x["detail"]) for plan in data["plans"] for x in plan["steps"]]
    widths = [cell_len(text) + 2 + NOTE_SIZE * cell_len(note) for text, note in items]
    fixed = 19 + 3 * len(data["plans"])  # lines of headings, set sentences and space
    for points in range(11, 7, -1):
        letters = SHEET_WIDTH / (0.6 * points)
        lines = fixed + sum(0.2 + math.ceil(width / letters) for width in widths)
        if lines * 1.4 * points <= SHEET_HEIGHT:
            return points
    return 7


@dataclass(frozen=True)
class OwnTemplate:
    """A lender's Jinja template. It reads no file, and reaches only the data it is given."""

    path: Path
    source: str

    @classmethod
    def read(cls, path: TemplatePath) -> OwnTemplate:
        from jinja2 import TemplateSyntaxError

        if not isinstance(path, str | os.PathLike) or not os.path.isfile(path):  # noqa: PTH113
            raise UsageError(f"There is no template {path!s:.200}. Give the path of a Jinja file.")
        if Path(path).stat().st_size > MOST_BYTES:
            raise UsageError(f"The template {path} is over {MOST_BYTES:,} bytes. Shorten it.")
        try:
            source = Path(path).read_text("utf-8-sig")
            _compiled(source, True)
        except UnicodeDecodeError:
            raise UsageError(f"The template {path} is not UTF-8. Save it as UTF-8.") from None
        except OSError as error:
            raise UsageError(f"Cannot read the template {path}: {error.strerror}.") from None
        except TemplateSyntaxError as error:
            raise UsageError(f"The template {path}, line {error.lineno}: {error.message}") from None
        return cls(Path(path).resolve(), source)

    def render(self, data: dict[str, Any], *, as_html: bool) -> str:
        """What is written in HTML is escaped, whatever its page is saved as."""
        escaped = as_html or bool({".html", ".htm"} & {*map(str.lower, self.path.suffixes)})
        parts, size = [], 0
        try:
            for part in _compiled(self.source, escaped).generate(data):
                parts.append(part)
                if (size := size + len(part)) > MOST_BYTES:
                    raise OverflowError(f"its page is over {MOST_BYTES:,} letters")
        except Exception as error:  # an expression can raise anything
            raise UsageError(
                f"The template {self.path} fails: {error}. It can use {', '.join(data)}, "
                "and no other file."
            ) from None
        return "".join(parts)


@lru_cache(maxsize=8)
def _compiled(source: str, escaped: bool) -> Template:
    from jinja2 import StrictUndefined
    from jinja2.sandbox import ImmutableSandboxedEnvironment
    from markupsafe import escape

    def finished(value: Any) -> Any:
        """Escaping here holds inside `autoescape false` too."""
        return "" if value is None else escape(value) if escaped else value

    sandbox = ImmutableSandboxedEnvironment(
        autoescape=escaped,
        undefined=StrictUndefined,
        finalize=finished,
        keep_trailing_newline=True,
    )
    sandbox.filters["safe"] = lambda value: value  # an applicant's text never becomes markup
    return sandbox.from_string(source)
