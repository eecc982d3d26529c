"""Answers go to stdout; errors, announcements and progress go to stderr."""

import json
import logging
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from cfsolve.display import printable

if TYPE_CHECKING:
    import pandas as pd

# Exit codes. "No recourse" is an answer, and ends with 0.
NOT_VERIFIED = 1
BAD_INPUT = 2
UNANSWERED = 3


def show(*things: Any) -> None:
    """Print text, or anything that rich can draw, with no markup and no folded lines."""
    from rich.console import Console

    console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
    with console.capture() as capture:
        console.print(*things)
    print(capture.get(), end="", flush=True)


def show_json(value: Any) -> None:
    print(json.dumps(value), flush=True)


def show_table(table: pd.DataFrame, as_json: bool) -> None:
    from cfsolve.display.terminal import records_text
    from cfsolve.result import json_value

    def plain(cell: Any) -> Any:
        if isinstance(cell, dict):
            return {str(name): json_value(value) for name, value in cell.items()}
        return json_value(cell)

    records = [
        {str(key): plain(cell) for key, cell in record.items()}
        for record in table.to_dict("records")
    ]
    if as_json:
        for record in records:
            show_json(record)
    else:
        show(records_text(list(table.columns), records, table.attrs))


def warn(message: str) -> None:
    print(*map(printable, message.split("\n")), sep="\n", file=sys.stderr, flush=True)


class _Announcer(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warn(record.getMessage())


@contextmanager
def announcements() -> Iterator[None]:
    """Show what the library announces, and warnings without their source lines."""
    logger, handler = logging.getLogger("cfsolve"), _Announcer()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: warn(f"Warning: {message}")
            yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


@contextmanager
def progress(task: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """A bar, on a terminal only, and a function that adds to its count."""
    # While a bar is up, rich stands in for stderr. One bar is enough.
    if not sys.stderr.isatty() or hasattr(sys.stderr, "rich_proxied_file"):
        yield lambda done: None
        return
    from rich import progress as bars
    from rich.console import Console

    count = bars.TextColumn(f"{{task.completed:,.0f}} of {total:,}" if total else "")
    columns = [bars.TextColumn(task), bars.BarColumn(), count, bars.TimeElapsedColumn()]
    console = Console(stderr=True, soft_wrap=True)
    # Answers that go to the same terminal are printed above the bar.
    with bars.Progress(
        *columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty()
    ) as bar:
        counted = bar.add_task(task, total=total)
        yield lambda done: bar.advance(counted, done)
