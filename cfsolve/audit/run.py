"""Run an audit. The certificates on the disk are all its state, so resuming is running it again."""

import csv
import math
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import asdict
from functools import partial
from itertools import tee
from typing import Any

import pandas as pd

from cfsolve.audit import folder as files
from cfsolve.audit.answers import Answer, table_header, table_line
from cfsolve.audit.blocked import Blocked, read_blocked
from cfsolve.audit.certifying import certify_batch
from cfsolve.audit.finished import Audit
from cfsolve.audit.folder import RESUME, Folder
from cfsolve.audit.groups import as_columns
from cfsolve.audit.manifest import LONGEST_CAPTION, Manifest, Run, StoredOptions, stored_option
from cfsolve.audit.register import Entry, chunks
from cfsolve.audit.spool import Spool
from cfsolve.audit.summary import Tally
from cfsolve.checks import check_count
from cfsolve.display import printable
from cfsolve.errors import CfsolveError, UsageError
from cfsolve.files import replacing, write_file
from cfsolve.problem.domain import Domain
from cfsolve.proof.certificate import Fingerprints
from cfsolve.proof.fingerprints import fingerprints
from cfsolve.proof.verdict import Flaw
from cfsolve.recourse.batches import answer_batch, most_rows
from cfsolve.recourse.request import Request
from cfsolve.recourse.why_not import as_why_not, why_not
from cfsolve.report import report_html
from cfsolve.workers import Workers, local_workers

WHY_NOT_BATCH = 2
WHY_NOT_SECONDS = 5  # for each sampled row, unless the audit's own limit is shorter


def run_audit(
    domain: Domain,
    request: Request,
    rows: Any,
    out: str | os.PathLike[str],
    by: Any,
    jobs: int,
    scheduler: Any,
    progress: Callable[[int, int], object] | None,
    *,
    against: Any = None,
    title: str | None = None,
    model_name: str | None = None,
) -> Audit:
    """`Explainer.audit` describes the arguments."""
    _check_usage(out, jobs, scheduler, progress)
    by, model_name = as_columns(by), _kind(domain) if model_name is None else model_name
    captions = {"title": _caption("title", title), "model_name": _caption("model_name", model_name)}
    domain.for_method(request.method)  # refuses a method that this model does not allow
    kept = [str(name) for name in domain.keeping(request.keep).kept]
    options, folder = asdict(request) | {"keep": kept}, Folder(out)
    del options["jobs"]  # no answer depends on it
    try:
        with _workers(domain, jobs, scheduler) as workers, tempfile.TemporaryFile() as file:
            spool = Spool(file, chunks(rows, domain, by), domain.schema, by)
            key = None if against is None else spool.groups.named(against, spool.by)
            wanted = _manifest(domain, spool, options, rows is None, against=key, **captions)
            with folder.claimed(wanted, domain) as asked:
                tally = Tally(asked, domain)
                answers = _answers(folder, spool, workers, options | {"jobs": jobs}, progress)
                _write_rows(folder, spool, answers, tally)
                blocked = _why_not(folder, spool, workers, options, tally.sampled())
                summary = tally.summary(domain, blocked, folder)
                write_file(folder.path / files.REPORT, report_html(summary))
                folder.write_json(files.SUMMARY, summary)
    except (OSError, Flaw) as error:
        raise CfsolveError(f"The audit in {out} cannot go on: {error}. {RESUME}") from error
    return Audit(folder.path, summary)


def _check_usage(out: Any, jobs: int, scheduler: Any, progress: Any) -> None:
    check_count("jobs", jobs)
    if not isinstance(out, str | os.PathLike) or out == "":
        raise UsageError(f"`out` must name a folder, not {out!r}.")
    if scheduler is not None and jobs > 1:
        raise UsageError(
            "A scheduler uses all of its workers. Give `jobs` or `scheduler`, not both."
        )
    if progress is not None and not callable(progress):
        raise UsageError("`progress` must be a function of the rows done and the rows in all.")


def _caption(option: str, text: Any) -> str | None:
    if text is None:
        return None
    if (
        not isinstance(text, str)
        or len(line := printable(" ".join(text.split()))) > LONGEST_CAPTION
    ):
        raise UsageError(f"`{option}` must be text of at most {LONGEST_CAPTION} characters.")
    return line or None


def _kind(domain: Domain) -> str:
    """A function's name, or the class of a model or of a Pipeline's last step."""
    model = domain.model.estimator
    while isinstance(steps := getattr(model, "steps", None), list) and steps:
        model = steps[-1][-1]
    return str(getattr(model, "__name__", type(model).__name__))[:LONGEST_CAPTION]


def _workers(domain: Domain, jobs: int, scheduler: Any) -> AbstractContextManager[Workers]:
    if scheduler is None:
        return local_workers(domain, jobs, RESUME)
    from cfsolve.cluster import cluster_workers

    return cluster_workers(domain, scheduler, RESUME)


def _manifest(
    domain: Domain, spool: Spool, options: dict[str, Any], whole_data: bool, **shown: str | None
) -> Manifest:
    return Manifest(
        format="cfsolve-audit",
        version=2,
        fingerprints=Fingerprints(**fingerprints(domain)),
        audited=spool.rows,
        whole_data=whole_data,
        register_sha256=spool.sha256,
        by=spool.by if len(spool.by) > 1 else next(iter(spool.by), None),
        options=StoredOptions(**{name: stored_option(value) for name, value in options.items()}),
        runs=[Run.now()],
        extended=True,
        **shown,
    )


def _write_rows(
    folder: Folder, spool: Spool, answers: Iterator[tuple[Entry, Answer]], tally: Tally
) -> None:
    with replacing(folder.path / files.REGISTER) as draft, draft.open("wb") as register:
        register.writelines(entry.line() for _, _, lines in spool for entry in lines)
    # Excel reads UTF-8 only after a byte-order mark.
    with (
        replacing(folder.path / files.RESULTS) as draft,
        draft.open("w", encoding="utf-8-sig", newline="") as file,
    ):
        table = csv.writer(file)
        table.writerow(table_header(spool.by))
        for position, (entry, answer) in enumerate(answers):
            table.writerow(table_line(position, entry, answer, spool.by))
            tally.add(position, entry, answer)


def _answers(
    folder: Folder,
    spool: Spool,
    workers: Workers,
    options: dict[str, Any],
    progress: Callable[[int, int], object] | None,
) -> Iterator[tuple[Entry, Answer]]:
    """Every row's answer, in order. Its certificate is written as it comes."""
    tell, position = progress or (lambda done, total: None), 0
    tell(0, spool.rows)
    domain = workers.shared.for_method(options["method"])
    kept, sent = tee(_batches(folder, spool, domain))
    done = workers.map(partial(certify_batch, *batch, options) for batch in sent)
    for made, (_, entries, _) in zip(done, kept, strict=True):
        for entry, (text, answer) in zip(entries, made, strict=True):
            if text is not None:
                folder.write_certificate(position, text)
            position += 1
            yield entry, answer
        tell(position, spool.rows)


def _batches(
    folder: Folder, spool: Spool, domain: Domain
) -> Iterator[tuple[pd.DataFrame, list[Entry], dict[int, bytes]]]:
    """Each batch's rows and entries, and the certificates that an earlier run left of it."""
    # A model's last bits depend on the batch, so its size must not depend on speed or on `jobs`.
    size = min(math.isqrt(spool.rows), most_rows(domain))
    for first, table, lines in spool:
        for begin in range(0, len(table), size):
            batch = lines[begin : begin + size]
            left = folder.left_certificates(range(first + begin, first + begin + len(batch)))
            yield table.iloc[begin : begin + size], batch, left


def _why_not(
    folder: Folder, spool: Spool, workers: Workers, options: dict[str, Any], positions: list[int]
) -> list[Blocked]:
    with suppress(Flaw):
        return read_blocked(folder, positions, workers.shared)
    table = spool.take(positions) if positions else pd.DataFrame()
    seconds = min(options["time_limit"], WHY_NOT_SECONDS)
    request = Request(time_limit=seconds, or_more=options["or_more"], keep=options["keep"])
    parts = (slice(i, i + WHY_NOT_BATCH) for i in range(0, len(positions), WHY_NOT_BATCH))
    done = workers.map(partial(_examine, table.iloc[p], positions[p], request) for p in parts)
    found = [each for batch in done for each in batch]
    folder.write_json(files.WHY_NOT, [each.model_dump() for each in found])
    return found


def _examine(
    table: pd.DataFrame, positions: list[int], request: Request, domain: Domain
) -> list[Blocked]:
    answers, _ = answer_batch(why_not, request, table, domain)
    return [
        Blocked.model_validate({"position": position, **as_why_not(answer).to_dict()["why_not"]})
        for position, answer in zip(positions, answers, strict=True)
    ]
