"""What `notice` and `notice_many` answer, and their files."""

import csv
import io
import json
import logging
import os
from collections.abc import Hashable, Iterable
from copy import deepcopy
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd

from cfsolve.display import csv_cell, printable
from cfsolve.errors import UsageError
from cfsolve.files import write_file
from cfsolve.notice.pages import OwnTemplate, TemplatePath, our_page
from cfsolve.result import json_value

FORMATS = ("html", "txt", "json")
LISTING = "notices.csv"
_COLUMNS = ["position", "index", "outcome", "file", "message"]


@dataclass(frozen=True, eq=False)
class Notice:
    """What one declined applicant is told. It holds no score and no cost.

    Attributes
    ----------
    index
        The row's label in its table.
    outcome
        "plans"; "none", if it is shown that no plan holds; or "undecided", if neither is shown.
    reasons
        Worst first, each with `code`, `text` and `features`.
    plans
        Those that were shown to hold, best first, each with its `steps`.
    row
        The applicant's cells, for a lender's template alone.
    message
        For the lender, and not on the notice: a label that may be a typing error, for instance.
    """

    index: Hashable
    outcome: str
    reasons: list[dict[str, Any]]
    plans: list[dict[str, Any]]
    row: dict[str, Any] = field(repr=False)
    template: OwnTemplate | None = field(default=None, repr=False)
    message: str = ""

    def to_dict(self) -> dict[str, Any]:
        """The notice in plain JSON types."""
        parts = deepcopy({"reasons": self.reasons, "plans": self.plans})
        return {"index": json_value(self.index), "outcome": self.outcome, **parts}

    def to_html(self, *, template: TemplatePath | None = None) -> str:
        """One page with no scripts or outside files."""
        return self.written("html", _read(template, "html"))

    def to_text(self, *, template: TemplatePath | None = None) -> str:
        """The notice as plain text."""
        return self.written("txt", _read(template, "txt"))

    def save(self, path: str | os.PathLike[str], *, template: TemplatePath | None = None) -> None:
        """Write .html, .txt or .json. `template` is the path of the lender's own, in Jinja."""
        kind = format_of(path)
        own = _read(template, kind) or self.template
        if own is not None and own.path == Path(path).resolve():
            raise UsageError(f"Saving as {path} would overwrite the template. Choose another name.")
        write_file(path, self.written(kind, own))

    def written(self, kind: str, template: OwnTemplate | None = None) -> str:
        """The text of a file in one of the `FORMATS`."""
        data = self.to_dict()
        if kind == "json":
            return json.dumps(data, indent=1) + "\n"
        data["index"] = printable(self.index)
        if own := template or self.template:
            return own.render({**data, "row": self.row}, as_html=kind == "html")
        return our_page(data, kind)

    def __str__(self) -> str:
        return self.to_text().rstrip()

    def _repr_html_(self) -> str:
        """In a frame, so that the page's styles stay out of the notebook's."""
        style = "width: 100%; height: 42em; border: 1px solid #ccc; background: #fff"
        return f'<iframe sandbox="" style="{style}" srcdoc="{escape(self.to_html())}"></iframe>'


@dataclass(frozen=True)
class NoNotice:
    """A row of a batch that gets no notice. It is false in an `if`.

    Attributes
    ----------
    index
        The row's label in its table.
    outcome
        "accepted" or "error".
    message
        What is wrong with the row.
    """

    index: Hashable
    outcome: str
    message: str = ""

    def __bool__(self) -> bool:
        return False

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "index": json_value(self.index)}

    def __str__(self) -> str:
        why = self.message or "It meets the target."
        return printable(f"Row {self.index} gets no notice. {why}")


class NoticeBatch(list[Notice | NoNotice]):
    """Each row's Notice or NoNotice, in order."""

    def save(
        self,
        folder: str | os.PathLike[str],
        *,
        format: str = "html",
        template: TemplatePath | None = None,
    ) -> pd.DataFrame:
        """Write a file for each notice into a new or empty folder, and list every row."""
        return save_notices(self, folder, format, _read(template, format))


def save_notices(
    notices: Iterable[Notice | NoNotice],
    folder: str | os.PathLike[str],
    kind: str,
    template: OwnTemplate | None = None,
) -> pd.DataFrame:
    """Files are named by position, so no text of a user's goes into a path."""
    check_folder(folder, kind)
    lines, fault = [], None
    for position, notice in enumerate(notices):
        if isinstance(notice, NoNotice):
            lines.append((position, notice.index, notice.outcome, "", notice.message))
            continue
        try:
            page = notice.written(kind, template)
        except UsageError as error:
            lines.append((position, notice.index, "error", "", str(fault := error)))
        else:
            name = f"notice-{position:06d}.{kind}"
            write_file(Path(folder, name), page)
            lines.append((position, notice.index, notice.outcome, name, notice.message))
    listing = pd.DataFrame(lines, columns=_COLUMNS).set_index("position")
    if fault is not None and not (listing["file"] != "").any():
        raise fault  # the template is wrong for every row, and the folder is still empty
    text = io.StringIO()
    csv.writer(text).writerows([_COLUMNS, *([*map(csv_cell, line)] for line in lines)])
    write_file(Path(folder, LISTING), text.getvalue().encode("utf-8-sig"))  # Excel needs the mark
    if failed := int((listing["outcome"] == "error").sum()):
        logging.getLogger("cfsolve").warning(
            f"No notice could be written for {failed:,} of the rows. {LISTING} says why."
        )
    return listing


def check_folder(folder: str | os.PathLike[str], kind: str) -> None:
    """An earlier batch's notice must not be lost, or be sent as one of this batch."""
    if kind not in FORMATS:
        raise UsageError(f"`format` is {kind!r}. Give html, txt or json.")
    if not isinstance(folder, str | os.PathLike) or folder == "":
        raise UsageError(f"Give the path of a folder, not {folder!r}.")
    path, cure = Path(folder), "A batch has a file for each notice: name a new or empty folder."
    if path.is_dir():
        if any(not entry.name.startswith(".") for entry in path.iterdir()):
            raise UsageError(f"{folder} is not empty. {cure}")
    elif path.exists() or path.suffix[1:].lower() in (*FORMATS, "jsonl", "csv"):
        raise UsageError(f"{folder} names a file. {cure}")


def format_of(path: str | os.PathLike[str]) -> str:
    kind = Path(path).suffix[1:].lower() if isinstance(path, str | os.PathLike) else ""
    if (kind := {"htm": "html"}.get(kind, kind)) not in FORMATS:
        raise UsageError(f"Cannot save a notice as {path}. End its name in .html, .txt or .json.")
    return kind


def check_template(template: TemplatePath | None, kind: str) -> None:
    if template is not None and kind == "json":
        raise UsageError(
            "A template writes HTML or text, not JSON. Leave it out, or save as those."
        )


def _read(template: TemplatePath | None, kind: str) -> OwnTemplate | None:
    check_template(template, kind)
    return None if template is None else OwnTemplate.read(template)
