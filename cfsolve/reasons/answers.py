"""What `reasons` and `reasons_many` answer."""

from __future__ import annotations  # or `inspect.signature` would look up the lazy imports

import json
import os
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cfsolve.arrays import Floats
from cfsolve.display import csv_cell
from cfsolve.display.names import DisplayNames
from cfsolve.errors import UsageError
from cfsolve.files import replacing
from cfsolve.result import Displayed, json_value

if TYPE_CHECKING:
    from cfsolve.display.wording import Page

TABLE_FORMATS = (".csv", ".jsonl", ".parquet")


@dataclass(frozen=True)
class Reason:
    """One of the spec's `reasons`, or a factor that none of them names.

    Attributes
    ----------
    code
        The lender's code, or else the column's name.
    text
        What the applicant reads.
    features
        The columns that it covers.
    contribution
        The sum of their contributions.
    error
        The standard error of a sampled contribution.
    """

    code: str
    text: str
    features: tuple[Hashable, ...]
    contribution: float
    error: float | None = None

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "features": [str(name) for name in self.features]}


@dataclass(frozen=True, eq=False)
class Reasons(Displayed):
    """What counts for and against one row.

    Attributes
    ----------
    index
        The row's label in its table.
    method
        "exact" or "sampled"; "error" for a bad row in a batch.
    quantity
        What a prediction is, such as "P(good)".
    reference
        "cutoff", "all" or "given".
    reference_rows
        How many rows it was compared with. The rows themselves are not kept.
    factors
        The columns that the model reads.
    prediction
        The real model's.
    meets_target
        An accepted row has contributions too.
    unit
        Of a contribution: "log-odds", "probability", "points", "prediction" or "score".
    principal
        The principal reasons, worst first.
    message
        What is wrong with a bad row, or why contributions were sampled.
    values
        The row's own, for each factor.
    """

    index: Hashable
    method: str
    target: str
    quantity: str
    reference: str
    reference_rows: int
    factors: tuple[Hashable, ...] = field(repr=False)
    names: DisplayNames = field(repr=False)
    prediction: float | None = None
    meets_target: bool | None = None
    unit: str = ""
    principal: tuple[Reason, ...] = ()
    message: str = ""
    values: tuple[Any, ...] = field(default=(), repr=False)
    _contributions: Floats | None = field(default=None, repr=False)
    _errors: Floats | None = field(default=None, repr=False)

    @cached_property
    def contributions(self) -> pd.Series:
        """Each factor's Shapley value. Below 0 counts against the target."""
        return self._by_factor(self._contributions, "contribution")

    @cached_property
    def errors(self) -> pd.Series | None:
        """The standard errors of sampled contributions; None for exact ones."""
        return None if self._errors is None else self._by_factor(self._errors, "error")

    def _by_factor(self, figures: Floats | None, name: str) -> pd.Series:
        factors = pd.Index(self.factors, name="factor", tupleize_cols=False)
        return pd.Series(np.nan if figures is None else figures.copy(), factors, name=name)

    def to_dict(self) -> dict[str, Any]:
        """The reasons in plain JSON types."""

        def by_factor(figures: Any) -> dict[str, Any]:
            return dict(zip(map(str, self.factors), map(json_value, figures), strict=False))

        plain = ("method", "target", "quantity", "prediction", "meets_target", "unit")
        return {
            "index": json_value(self.index),
            **{key: getattr(self, key) for key in (*plain, "reference", "reference_rows")},
            "principal": [reason.to_dict() for reason in self.principal],
            "contributions": by_factor(() if self._contributions is None else self._contributions),
            "errors": None if self._errors is None else by_factor(self._errors),
            "values": by_factor(self.values),
            "message": self.message,
        }

    def _page(self) -> Page:
        from cfsolve.display.reasons import describe_reasons

        return describe_reasons(self.to_dict(), self.names)


class ReasonsBatch(Displayed, list[Reasons]):
    """A list of each row's Reasons, in order, which is also a table."""

    def to_frame(self) -> pd.DataFrame:
        """A line for each row: its principal reasons, then each factor's contribution."""
        columns: dict[str, Any] = {
            key: [getattr(each, key) for each in self]
            for key in ("method", "prediction", "meets_target", "unit")
        }
        for place in range(max((len(each.principal) for each in self), default=0)):
            found = [each.principal[place : place + 1] for each in self]
            for key in ("code", "text", "contribution"):
                cells = [getattr(own[0], key) if own else None for own in found]
                columns[f"reason_{place + 1}_{key}"] = cells
        columns["message"] = [each.message for each in self]
        factors = self[0].factors if self else ()
        blank = np.full(len(factors), np.nan)
        for kind in ("contribution", "error"):
            figures = [getattr(each, f"_{kind}s") for each in self]
            if kind == "contribution" or any(own is not None for own in figures):
                block = np.array([blank if own is None else own for own in figures]).T
                columns |= {f"{kind}:{f}": own for f, own in zip(factors, block, strict=True)}
        index = pd.Index([each.index for each in self], name="index", tupleize_cols=False)
        return pd.DataFrame(columns, index=index)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the table as .csv or .parquet, or each row's `to_dict()` as .jsonl."""
        with replacing(path) as draft:
            suffix = table_format(path)
            if suffix == ".jsonl":
                with draft.open("w", encoding="utf-8") as file:
                    file.writelines(json.dumps(each.to_dict()) + "\n" for each in self)
            elif suffix == ".parquet":
                table = self.to_frame()
                table.index = table.index.map(str) if table.index.dtype == object else table.index
                table.to_parquet(draft)
            else:
                table = self.to_frame().reset_index().rename(columns=csv_cell)
                for name in table.select_dtypes(exclude=["number", "bool"]):
                    table[name] = table[name].map(csv_cell, na_action="ignore")
                table.to_csv(draft, index=False, encoding="utf-8-sig")  # Excel needs the mark

    def _page(self) -> Page:
        from cfsolve.display.reasons import MOST_ROWS, describe_batch

        return describe_batch([each.to_dict() for each in self[:MOST_ROWS]], len(self))


def table_format(path: str | os.PathLike[str]) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in TABLE_FORMATS:
        raise UsageError(
            f"Cannot save reasons as {path}. End its name in .csv, .jsonl or .parquet."
        )
    if suffix == ".parquet" and not find_spec("pyarrow"):
        raise UsageError(f"Saving {path} needs pyarrow. Install it, or save as .csv.")
    return suffix
