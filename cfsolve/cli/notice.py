"""`cfsolve notice`."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from cfsolve.cli import options
from cfsolve.cli.inputs import open_explainer, open_rows, require_free, row_of
from cfsolve.cli.output import UNANSWERED, progress, show, show_json, warn
from cfsolve.cli.reasons import ReferenceName, Top, open_reference, spare_inputs
from cfsolve.errors import UsageError

if TYPE_CHECKING:
    from cfsolve.notice.answers import NoNotice, Notice

Out = Annotated[
    Path | None,
    Option(metavar="PATH", help="A .html, .txt or .json file; for --rows, a new or empty folder."),
]
Format = Annotated[
    str | None,
    Option("--format", metavar="html|txt|json", help="The files in that folder.  [default: html]"),
]
Template = Annotated[Path | None, Option(metavar="FILE", help="Your own Jinja template.")]
Plans = Annotated[int, Option(metavar="K", help="The most plans to give, up to 3.")]


def notice(
    model: options.ModelName,
    data: options.DataPath,
    spec: options.SpecPath,
    row: options.RowNumber = None,
    rows: options.RowsPath = None,
    out: Out = None,
    kind: Format = None,
    template: Template = None,
    as_json: options.AsJson = False,
    top: Top = 4,
    reference: ReferenceName = "cutoff",
    plans: Plans = 3,
    keep: options.Keep = None,
    method: options.Method = options.MethodName.AUTO,
    time_limit: options.TimeLimit = 60,
    seed: options.Seed = 0,
    max_calls: options.MaxCalls = 20_000,
    jobs: options.Jobs = 1,
    trust_pickle: options.TrustPickle = False,
    missing: options.Missing = None,
) -> None:
    """Write what a declined applicant is told."""
    if (row is None) == (rows is None):
        raise UsageError("Give either --row N for a row of the data, or --rows FILE.")
    kind = _checked_format(out, kind, template, is_batch=rows is not None)
    if out is not None:
        spare_inputs(out, [Path(model), data, spec, Path(reference)])
    explainer, table = open_explainer(model, data, spec, trust_pickle, missing)
    require_free(explainer.spec)

    from cfsolve.notice.answers import save_notices
    from cfsolve.notice.composing import Composer
    from cfsolve.tables.files import count_rows

    asked: dict[str, Any] = {"method": method.value, "time_limit": time_limit, "keep": keep}
    asked |= {"seed": seed, "max_calls": max_calls}
    group = open_reference(reference, explainer, table)
    composer = Composer(explainer.reasoner, top, group, plans, template, asked)
    if rows is None:
        with progress("Solving"):
            made = composer.one(row_of(table, row or 0))
        if made.message:
            warn(made.message)
        outcomes = Counter(each.outcome for each in _shown([made], as_json, out, None))
        if out is not None:
            made.save(out)
            warn(f"Saved {out}.")
    else:
        total = count_rows(rows, list(table.columns)) if sys.stderr.isatty() else None
        each_row = _shown(
            composer.many(open_rows(rows, explainer, table), jobs), as_json, out, total
        )
        if out is None:
            outcomes = Counter(each.outcome for each in each_row)
        else:
            outcomes = Counter(save_notices(each_row, out, kind)["outcome"])
    _conclude(outcomes, out if rows else None)


def _checked_format(
    out: Path | None, kind: str | None, template: Path | None, *, is_batch: bool
) -> str:
    """Whatever is wrong with the output is said before any work."""
    from cfsolve.notice.answers import check_folder, check_template, format_of

    if out is not None and is_batch:
        check_folder(out, kind := (kind or "html").lower())
    elif kind is not None and (out is None or kind.lower() != format_of(out)):
        raise UsageError("--format goes with --rows and --out. One notice takes its file's ending.")
    else:
        kind = "txt" if out is None else format_of(out)
    check_template(template, kind)
    return kind


def _shown(
    notices: Iterable[Notice | NoNotice], as_json: bool, out: Path | None, total: int | None
) -> Iterator[Notice | NoNotice]:
    with progress("Writing notices", total) as advance:
        for number, each in enumerate(notices):
            if as_json:
                show_json(each.to_dict())
            elif out is None:
                show("\n" * bool(number) + str(each))
            advance(1)
            yield each


def _conclude(outcomes: Counter[str], folder: Path | None) -> None:
    from cfsolve.notice.answers import LISTING

    if folder is not None:
        written = outcomes.total() - outcomes["accepted"] - outcomes["error"]
        warn(
            f"Notices: {written:,}. Accepted, with none: {outcomes['accepted']:,}. "
            f"Failed: {outcomes['error']:,}. {folder / LISTING} lists each row's file."
        )
    if outcomes["undecided"]:
        warn(
            f"For {outcomes['undecided']:,} of the notices, no plan was shown to hold and none was "
            "ruled out. A longer --time-limit may settle it; for a black box, only trying every "
            "change within --max-calls can."
        )
    if outcomes["undecided"] or outcomes["error"]:
        raise Exit(UNANSWERED)
