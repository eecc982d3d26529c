"""`cfsolve explain`."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from cfsolve.cli import options
from cfsolve.cli.inputs import open_explainer, open_rows, require_free, row_of
from cfsolve.cli.output import UNANSWERED, progress, show, show_json, show_table
from cfsolve.errors import UsageError

if TYPE_CHECKING:
    import pandas as pd

    from cfsolve.explainer import Explainer
    from cfsolve.result import Result, WhyNot

Plans = Annotated[int, Option(metavar="K", help="How many different plans to give.")]
Budget = Annotated[
    float | None, Option(metavar="DISTANCE", help="Get as close as this distance allows.")
]
Penalty = Annotated[float | None, Option(metavar="WEIGHT", help="Minimize miss² + WEIGHT · cost.")]
OrMore = Annotated[
    bool, Option("--or-more", help="Give only plans that still work if their changes go further.")
]
Frontier = Annotated[bool, Option("--frontier", help="List the best prediction at each cost.")]
Plot = Annotated[
    Path | None, Option(metavar="FILE", help="Also draw the frontier, as .png, .svg or .pdf.")
]
Limits = Annotated[bool, Option("--limits", help="List the scales, steps and bounds in force.")]
WhyNotFlag = Annotated[
    bool | None,
    Option(
        "--why-not/--no-why-not",
        help="Say what stands in the way of a row with no recourse.  [default: unless --json]",
        show_default=False,
    ),
]

_PLOT_FORMATS = ("png", "svg", "pdf")


def explain(
    model: options.ModelName,
    data: options.DataPath,
    spec: options.SpecPath,
    row: options.RowNumber = None,
    rows: options.RowsPath = None,
    as_json: options.AsJson = False,
    plans: Plans = 1,
    budget: Budget = None,
    penalty: Penalty = None,
    or_more: OrMore = False,
    keep: options.Keep = None,
    why_not: WhyNotFlag = None,
    frontier: Frontier = False,
    plot: Plot = None,
    limits: Limits = False,
    method: options.Method = options.MethodName.AUTO,
    time_limit: options.TimeLimit = 60,
    seed: options.Seed = 0,
    max_calls: options.MaxCalls = 20_000,
    jobs: options.Jobs = 1,
    trust_pickle: options.TrustPickle = False,
    missing: options.Missing = None,
) -> None:
    """Find the cheapest plan, or show that none exists."""
    frontier = frontier or plot is not None
    is_plain = plans == 1 and budget is None and penalty is None and not or_more
    _check_usage(row, rows, frontier, plot, limits, is_plain)
    explainer, table = open_explainer(model, data, spec, trust_pickle, missing)
    require_free(explainer.spec)
    one = None if row is None else row_of(table, row)
    engine: dict[str, Any] = {"method": method.value, "time_limit": time_limit}
    engine |= {"seed": seed, "max_calls": max_calls, "keep": keep}
    if limits:
        show_table(explainer.limits(one, keep=keep or ()).reset_index(), as_json)
    elif frontier:
        _frontier(explainer, one, engine, plot, as_json)
    else:
        engine["or_more"] = or_more
        asked = {"plans": plans, "budget": budget, "penalty": penalty, **engine}
        if rows is None:
            with progress("Solving"):
                answers: Iterable[Any] = [(one, _solve_row(explainer, one, jobs, asked, as_json))]
        else:
            answers = _solve_file(explainer, rows, table, jobs, asked)
        if why_not is None:
            why_not = not as_json
        _print_answers(explainer, answers, engine if why_not else None, as_json)


def _check_usage(
    row: int | None,
    rows: Path | None,
    frontier: bool,
    plot: Path | None,
    limits: bool,
    is_plain: bool,
) -> None:
    if row is not None and rows is not None:
        raise UsageError("Give --row or --rows, not both.")
    if row is None and rows is None and not limits:
        raise UsageError("Say what to explain: --row N for a row of the data, or --rows FILE.")
    if (frontier or limits) and (rows is not None or not is_plain or (frontier and limits)):
        raise UsageError(
            "--frontier and --limits each go with --row alone. Leave out the other, and --rows, "
            "--plans, --budget, --penalty and --or-more."
        )
    if plot is not None and plot.suffix[1:].lower() not in _PLOT_FORMATS:
        raise UsageError(f"Cannot draw {plot}. End its name in .png, .svg or .pdf.")


def _solve_row(
    explainer: Explainer, row: Any, jobs: int, asked: dict[str, Any], as_json: bool
) -> Result:
    """A reader is told if the plan does not hold."""
    from cfsolve.recourse.request import Request
    from cfsolve.recourse.spikes import answer_and_warn

    if as_json:
        return explainer.explain(row, jobs=jobs, **asked)
    return explainer._one(answer_and_warn, Request(jobs=jobs, **asked), row)


def _solve_file(
    explainer: Explainer, path: Path, table: pd.DataFrame, jobs: int, asked: dict[str, Any]
) -> Iterator[tuple[pd.DataFrame | None, Result]]:
    """Each result, with its row if it has no recourse."""
    from cfsolve.recourse.answer import answer
    from cfsolve.recourse.batches import answer_tables
    from cfsolve.recourse.request import Request
    from cfsolve.tables.files import count_rows

    total = count_rows(path, list(table.columns)) if sys.stderr.isatty() else None
    chunks = open_rows(path, explainer, table)
    with progress("Solving", total) as advance:
        request, domain = Request.of(asked), explainer.domain
        for batch, results in answer_tables(answer, request, chunks, domain, jobs, gradual=True):
            advance(len(batch))
            for i, result in enumerate(results):
                yield (batch.iloc[[i]] if result.status == "infeasible" else None), result


def _print_answers(
    explainer: Explainer,
    answers: Iterable[tuple[Any, Result]],
    why_not: dict[str, Any] | None,
    as_json: bool,
) -> None:
    all_answered = True
    for number, (row, result) in enumerate(answers):
        all_answered &= result.status not in ("unknown", "error")
        answer: Result | WhyNot = result
        is_plain = result.budget is None and result.penalty is None
        if why_not and is_plain and result.status == "infeasible":
            with progress("No recourse. Finding out why"):
                answer = replace(explainer.why_not(row, **why_not), result=result)
        if as_json:
            show_json(answer.to_dict())
            continue
        if number:
            print()
        show(answer)
    if not all_answered:
        raise Exit(UNANSWERED)


def _frontier(
    explainer: Explainer, row: Any, engine: dict[str, Any], plot: Path | None, as_json: bool
) -> None:
    from cfsolve.display.plots import plot_frontier
    from cfsolve.files import replacing

    with progress("Tracing the frontier"):
        frontier = explainer.frontier(row, **engine)
    show_table(frontier, as_json)
    if plot is not None:
        with replacing(plot) as draft:
            plot_frontier(frontier).savefig(draft, format=plot.suffix[1:].lower(), dpi=150)
