"""`cfsolve audit`, `cfsolve verify` and `cfsolve report`."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from cfsolve.cli import options
from cfsolve.cli.explain import Budget, OrMore, Penalty, Plans
from cfsolve.cli.inputs import open_all, open_explainer, require_free
from cfsolve.cli.output import NOT_VERIFIED, UNANSWERED, progress, show, show_json
from cfsolve.display import printable

Out = Annotated[
    Path, Option(metavar="FOLDER", help="A new or empty folder, or this audit's own to resume it.")
]
Rows = Annotated[
    Path | None, Option(metavar="TABLE", help="The rows to audit.  [default: the data]")
]
By = Annotated[
    list[str] | None,
    Option(metavar="COLUMN", help="Compare the groups in this column. Repeat it to cross columns."),
]
Against = Annotated[
    list[str] | None,
    Option(metavar="GROUP", help="The group to compare with.  [default: the largest]"),
]
Title = Annotated[str | None, Option(metavar="TEXT", help="The report's title.")]
ModelCaption = Annotated[
    str | None, Option(metavar="TEXT", help="The model's name in the report.  [default: its class]")
]
Jobs = Annotated[int, Option(metavar="N", help="How many processes work at once.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Work on the Dask cluster with this scheduler.")
]
SummaryAsJson = Annotated[bool, Option("--json", help="Print the summary as one JSON object.")]
Checked = Annotated[Path, Argument(metavar="PATH", help="A certificate, or an audit's folder.")]
Audited = Annotated[
    Path | None,
    Option(
        metavar="TABLE", help="The audited rows, to check the folder's rows and groups against."
    ),
]
VerdictAsJson = Annotated[bool, Option("--json", help="Print the verdict as one JSON object.")]


def audit(
    model: options.ModelName,
    data: options.DataPath,
    spec: options.SpecPath,
    out: Out,
    rows: Rows = None,
    by: By = None,
    against: Against = None,
    title: Title = None,
    model_name: ModelCaption = None,
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
    as_json: SummaryAsJson = False,
    plans: Plans = 1,
    budget: Budget = None,
    penalty: Penalty = None,
    or_more: OrMore = False,
    keep: options.Keep = None,
    method: options.Method = options.MethodName.AUTO,
    time_limit: options.TimeLimit = 60,
    seed: options.Seed = 0,
    max_calls: options.MaxCalls = 20_000,
    trust_pickle: options.TrustPickle = False,
    missing: options.Missing = None,
) -> None:
    """Answer and certify every row, and write a report."""
    explainer, _ = open_explainer(model, data, spec, trust_pickle, missing)
    require_free(explainer.spec)
    asked: Any = {"plans": plans, "budget": budget, "penalty": penalty, "method": method.value}
    asked |= {"time_limit": time_limit, "seed": seed, "max_calls": max_calls, "or_more": or_more}
    asked["keep"] = keep
    asked |= {"against": against or None, "title": title, "model_name": model_name}
    with _stages("Reading the rows", "Certifying", "Finishing the report") as advance:
        done = explainer.audit(
            rows, by=by, out=out, jobs=jobs, scheduler=scheduler, progress=advance, **asked
        )
    if as_json:
        show_json(done.summary)
    else:
        show(f"{done}\n\nThe report is {printable(done.report)}")
    if done.summary["statuses"]["unknown"] or done.summary["statuses"]["error"]:
        raise Exit(UNANSWERED)


def verify(
    path: Checked,
    model: options.ModelName,
    data: options.DataPath,
    spec: options.SpecPath,
    rows: Audited = None,
    as_json: VerdictAsJson = False,
    trust_pickle: options.TrustPickle = False,
    missing: options.Missing = None,
) -> None:
    """Check a certificate or an audit, without searching again."""
    from cfsolve.verification import verify as check

    opened = open_all(model, data, spec, trust_pickle, missing)
    with _stages("Reading", "Verifying", "Checking the summary") as advance:
        verdict = check(path, *opened, rows=rows, progress=advance)
    if as_json:
        parts: tuple[str, ...] = (
            "ok",
            "proved",
            "proved_rows",
            "rows",
            "confirmed",
            "unproved",
            "unchecked",
        )
        parts += ("doubts_report", "failure", "result", "row")
        show_json({name: getattr(verdict, name) for name in parts})
    else:
        show(str(verdict))
    if not verdict.ok:
        raise Exit(NOT_VERIFIED)
    if not verdict.proved or verdict.doubts_report:
        raise Exit(UNANSWERED)


def report(folder: Annotated[Path, Argument(metavar="FOLDER", help="An audit's folder.")]) -> None:
    """Draw an audit's report again, from its summary."""
    from cfsolve.audit.folder import Folder

    drawn = Folder(folder).redraw_report()
    show(f"The report is {printable(drawn)}. `cfsolve verify` checks its figures.")


@contextmanager
def _stages(before: str, during: str, after: str) -> Iterator[Callable[[int, int], None]]:
    """One bar at a time: until the rows are counted, while they are done, and for what is left."""
    with ExitStack() as stack:
        advance, stage, shown = stack.enter_context(progress(before)), before, 0

        def update(done: int, total: int) -> None:
            nonlocal advance, stage, shown
            if (now := during if done < total else after) != stage:
                stack.close()
                advance = stack.enter_context(progress(now, total if done < total else None))
            advance(done - shown)
            stage, shown = now, done

        yield update
