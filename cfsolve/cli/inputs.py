"""Opens the model, the table, the spec and the rows that the options name."""

import importlib
import re
import sys
from collections.abc import Hashable, Iterator, Sequence
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cfsolve.errors import ModelError, UsageError, suggest

if TYPE_CHECKING:
    import pandas as pd

    from cfsolve.explainer import Explainer
    from cfsolve.spec import Spec

_FUNCTION = re.compile(r"(?P<module>\w[\w.]*?)(\.py)?:(?P<name>\w[\w.]*)")


def open_model(name: str, trust_pickle: bool, missing: float | None) -> Any:
    """The model in a file, or the object that `package.module:function` names."""
    from cfsolve.models import load_model
    from cfsolve.models.libraries.xgboost import with_missing

    named = None if Path(name).exists() else _FUNCTION.fullmatch(name)
    # Both can run the user's code, which `python -m cfsolve` would find in the current folder.
    if (named or trust_pickle) and (here := str(Path.cwd())) not in sys.path:
        sys.path.insert(0, here)
    if named:
        return with_missing(_imported(named), missing)
    return load_model(name, trust_pickle=trust_pickle, missing=missing)


def _imported(named: re.Match[str]) -> Any:
    try:
        module = importlib.import_module(named["module"])
    except Exception as error:
        raise ModelError(
            f"Cannot import {named['module']} ({type(error).__name__}: {error}). "
            "It must import from the current folder."
        ) from error
    try:
        return reduce(getattr, named["name"].split("."), module)
    except AttributeError:
        public = [each for each in vars(module) if not each.startswith("_")]
        hint = suggest(named["name"], public)
        raise ModelError(f"{named['module']} has no {named['name']!r}. {hint}") from None


def open_data(path: Path, model: Any, inputs: Sequence[Hashable] | None = None) -> pd.DataFrame:
    """The table, with the names and labels that the model knows."""
    from cfsolve.models.expected import Expected
    from cfsolve.tables.files import read_table

    return read_table(path, Expected(model, inputs))


def open_all(
    model: str, data: Path, spec: Path, trust_pickle: bool, missing: float | None
) -> tuple[Any, pd.DataFrame, Spec]:
    from cfsolve.spec import load_spec

    wanted = load_spec(spec)  # first, because it is the quickest to find fault with
    estimator = open_model(model, trust_pickle, missing)
    return estimator, open_data(data, estimator, wanted.inputs), wanted


def open_explainer(
    model: str, data: Path, spec: Path, trust_pickle: bool, missing: float | None
) -> tuple[Explainer, pd.DataFrame]:
    estimator, table, wanted = open_all(model, data, spec, trust_pickle, missing)

    from cfsolve.explainer import Explainer
    from cfsolve.tables.files import blamed_on

    with blamed_on(data):
        return Explainer(estimator, table, wanted), table


def require_free(spec: Spec) -> None:
    """As `cfsolve init` writes it, a spec may have formulas and yet let nothing change."""
    entries = [] if spec.features == "all" else spec.features.values()
    if any(e.formula for e in entries) and all(e.formula or e.fixed for e in entries):
        message = "Formulas alone change nothing. List or uncomment the features that may change."
        raise spec.error(("features",), message)


def row_of(table: pd.DataFrame, number: int) -> pd.DataFrame:
    if not 0 <= number < len(table):
        raise UsageError(f"There is no row {number}. --row runs from 0 to {len(table) - 1}.")
    return table.iloc[[number]]


def open_rows(path: Path, explainer: Explainer, table: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """The rows of a file in chunks, converted as the data was."""
    from cfsolve.models.expected import rows_for

    return rows_for(explainer.model.estimator, explainer.model.schema, path, table)
