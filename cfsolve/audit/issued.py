"""The best plans of some results, or of an audit's folder. Their proofs are not looked at."""

import json
import os
from collections.abc import Iterable, Iterator
from typing import Any

from cfsolve.audit.finished import Audit
from cfsolve.audit.folder import REGISTER, Folder, certificate_name
from cfsolve.errors import DataError, UsageError
from cfsolve.proof.certificate import MAX_BYTES, parse
from cfsolve.proof.verdict import Flaw
from cfsolve.proof.writer import Certificate
from cfsolve.recourse.recheck import Issued
from cfsolve.result import Result


def issued_plans(source: Any) -> Iterator[Issued]:
    source = source.folder if isinstance(source, Audit) else source
    if isinstance(source, str | os.PathLike):
        yield from _in_folder(Folder(source))
        return
    for each in source if isinstance(source, Iterable) else [source]:
        result = each.result if isinstance(each, Certificate) else each
        if not isinstance(result, Result):
            raise UsageError(
                "`recheck` takes results, certificates, an audit or the path of its folder, "
                f"not a {type(each).__name__}."
            )
        if (plan := result.plan) is not None:
            cells = zip(plan.row.columns, plan.row.to_numpy(dtype=object)[0], strict=True)
            row = {str(name): cell for name, cell in cells}
            changes = {str(name): pair for name, pair in plan.changes.items()}
            yield Issued(result.index, result.status.value, row, changes, (*map(str, result.keep),))


def _in_folder(folder: Folder) -> Iterator[Issued]:
    try:
        count = folder.manifest().audited
        with folder.file(REGISTER).open("rb") as lines:
            labels = [json.loads(line)[0] for line in lines]
    except Flaw as flaw:
        raise DataError(f"{folder.path} holds no audit: {flaw} Name an audit's folder.") from None
    except ValueError, LookupError, TypeError:
        labels = []
    if len(labels) != count:
        raise DataError(f"{folder.path / REGISTER} is damaged. Run the audit again to mend it.")
    for position, stored in enumerate(labels):
        label = tuple(stored) if isinstance(stored, list) else stored
        try:
            document = parse(folder.read(certificate_name(position), MAX_BYTES))
        except Flaw as flaw:
            yield Issued(label, fault=str(flaw))
            continue
        if (result := document.result).plan is not None:
            row = document.row or {}
            yield Issued(label, result.status, row, result.plan.changes, tuple(result.keep))
