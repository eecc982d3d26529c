"""`cfsolve reasons`."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from cfsolve.cli import options
from cfsolve.cli.inputs import open_explainer, open_rows, row_of
from cfsolve.cli.output import UNANSWERED, progress, show, show_json, warn
from cfsolve.errors import UsageError

if TYPE_CHECKING:
    import pandas as pd

    from cfsolve.explainer import Explainer
    from cfsolve.reasons.answers import Reasons

Top = Annotated[int, Option("--top", metavar="K", help="The most principal reasons to give.")]
ReferenceName = Annotated[
    str,
    Option(
        "--reference",
        metavar="cutoff|all|TABLE",
        help="Compare with the accepted rows nearest the cut-off, all the data, or these rows.",
    ),
]
Out = Annotated[
    Path | None, Option(metavar="FILE", help="Save as a table: .csv, .parquet or .jsonl.")
]


def reasons(
    model: options.ModelName,
    data: options.DataPath,
    spec: options.SpecPath,
    row: options.RowNumber = None,
    rows: options.RowsPath = None,
    top: Top = 4,
    reference: ReferenceName = "cutoff",
    as_json: options.AsJson = False,
    out: Out = None,
    seed: options.Seed = 0,
    max_calls: options.MaxCalls = 20_000,
    jobs: options.Jobs = 1,
    trust_pickle: options.TrustPickle = False,
    missing: options.Missing = None,
) -> None:
    """Give the principal reasons for a decision."""
    if (row is None) == (rows is None):
        raise UsageError("Give either --row N for a row of the data, or --rows FILE.")
    if out is not None:
        from cfsolve.reasons.answers import table_format

        table_format(out)
        spare_inputs(out, [Path(model), data, spec, Path(reference), *([rows] if rows else [])])
    explainer, table = open_explainer(model, data, spec, trust_pickle, missing)
    group = open_reference(reference, explainer, table)
    answers: Iterable[Reasons]
    if rows is not None:
        answers = _each_row(explainer, rows, table, group, top, seed, max_calls, jobs)
    else:
        one = row_of(table, row or 0)
        answers = [explainer.reasons(one, top=top, reference=group, seed=seed, max_calls=max_calls)]
    _deliver(answers, as_json, out)


def open_reference(name: str, explainer: Explainer, table: pd.DataFrame) -> Any:
    """What `--reference` names, as `Explainer.reasons` takes it."""
    import pandas as pd

    if name in ("cutoff", "all"):
        return name
    if not Path(name).exists():
        raise UsageError(f"--reference is {name!r}. Give cutoff, all, or the path of a table.")
    return pd.concat([*open_rows(Path(name), explainer, table)] or [table.iloc[:0]])


def spare_inputs(out: Path, inputs: list[Path]) -> None:
    if out.exists() and any(path.exists() and out.samefile(path) for path in inputs):
        raise UsageError(f"--out would overwrite {out}, which is an input. Choose another name.")


def _each_row(
    explainer: Explainer,
    path: Path,
    table: pd.DataFrame,
    reference: Any,
    top: int,
    seed: int,
    max_calls: int,
    jobs: int,
) -> Iterator[Reasons]:
    from cfsolve.reasons.sampled import Sampling
    from cfsolve.tables.files import count_rows

    total = count_rows(path, list(table.columns)) if sys.stderr.isatty() else None
    sampling, chunks = Sampling(seed, max_calls), open_rows(path, explainer, table)
    with progress("Finding reasons", total) as advance:
        for batch in explainer.reasoner.against(reference).many(chunks, top, sampling, jobs):
            advance(len(batch))
            yield from batch


def _deliver(answers: Iterable[Reasons], as_json: bool, out: Path | None) -> None:
    from cfsolve.reasons.answers import ReasonsBatch

    kept, errors = ReasonsBatch(), 0
    for number, answer in enumerate(answers):
        errors += answer.method == "error"
        if out is not None:
            kept.append(answer)
        if as_json:
            show_json(answer.to_dict())
        elif out is None:
            if number:
                print()
            show(answer)
    if out is not None:
        kept.save(out)
        warn(f"Saved {out}. Rows: {len(kept):,}. Unusable: {errors:,}.")
    if errors:
        raise Exit(UNANSWERED)
