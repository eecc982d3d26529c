"""`cfsolve.verify`. For one certificate it loads the checker and nothing of an audit."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cfsolve.errors import DataError, UsageError
from cfsolve.proof import Verdict, Verifier


def verify(
    path: str | os.PathLike[str],
    model: Any,
    data: Any,
    spec: Any,
    *,
    rows: Any = None,
    progress: Callable[[int, int], object] | None = None,
) -> Verdict:
    """Check a certificate file or an audit folder against the real model, data and spec.

    Parameters
    ----------
    rows
        For a folder: the rows that were to be audited, in any form that `audit` takes. Without
        them, the rows and their groups are looked for in the data.
    progress
        For a folder: called with the rows checked and the rows in all.
    """
    if not isinstance(path, str | os.PathLike):
        raise UsageError("Give the path of an audit's folder, or of a certificate that was saved.")
    if not Path(path).exists():
        raise DataError(f"There is no {path}. Name a certificate, or an audit's folder.")
    if not Path(path).is_dir():
        if rows is not None:
            raise UsageError("`rows` goes with an audit's folder. Leave it out for a certificate.")
        return Verifier(model, data, spec).check_file(path)
    from cfsolve.audit.checker import check_audit

    return check_audit(path, Verifier(model, data, spec).domain, rows, progress)
