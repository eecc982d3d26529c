"""Text for a terminal. Lines are never cut or folded, so every value can be copied whole."""

from collections.abc import Sequence
from typing import Any

from rich.cells import cell_len
from rich.text import Text

from cfsolve.display.names import DisplayNames, exact
from cfsolve.display.wording import Page, prediction_text

_COLORS = {"good": "green", "open": "yellow", "bad": "red"}


def page_text(page: Page) -> Text:
    lines = [Text(page.title, f"bold {_COLORS[page.tone]}"), *map(Text, page.lines)]
    for section in page.sections:
        body = table_lines(section.headings, section.rows) if section.rows else []
        body += map(Text, section.lines)
        lines += [Text(), Text(section.title, "bold"), *(Text("  ") + line for line in body)]
    return Text("\n").join(lines)


def records_text(
    keys: Sequence[str], records: Sequence[dict[str, Any]], attrs: dict[Any, Any]
) -> Text:
    """The rows of a frontier, or of the limits in force, with their table's `attrs`."""
    target, names = attrs.get("target", ""), DisplayNames.restored(attrs)

    def cell(key: str, value: Any, feature: Any) -> str:
        if key == "feature":
            return names.name(value)
        if key in ("min", "max") and value is not None:
            return names.value(feature, value)
        if isinstance(value, dict):
            return ", ".join(
                f"{names.name(name)} {names.value(name, old)} → {names.value(name, new)}"
                for name, (old, new) in value.items()
            )
        if isinstance(value, list):
            return ", ".join(map(exact, value))
        if isinstance(value, float) and key == "prediction":
            return prediction_text(value, target)
        if isinstance(value, float) and key in ("cost", "distance", "miss", "scale"):
            return exact(float(f"{value:.4g}"))
        return "" if value is None else exact(value)

    ordered = sorted(keys, key=lambda key: key == "changes")  # the widest last
    rows = [
        [cell(key, record[key], record.get("feature")) for key in ordered] for record in records
    ]
    return Text("\n").join(table_lines(ordered, rows))


def table_lines(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> list[Text]:
    """Printable cells in columns, under their headings."""
    widths = [max(map(cell_len, column)) for column in zip(headings, *rows, strict=True)]

    def line(cells: Sequence[str]) -> str:
        pairs = zip(cells, widths, strict=True)
        return "   ".join(cell + " " * (width - cell_len(cell)) for cell, width in pairs).rstrip()

    return [Text.assemble((line(headings), "dim")), *(Text(line(row)) for row in rows)]
