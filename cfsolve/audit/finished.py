"""What `Explainer.audit` returns."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from cfsolve.audit import folder as files
from cfsolve.audit.folder import certificate_name
from cfsolve.audit.groups import as_columns
from cfsolve.report import summary_text
from cfsolve.report.wording import group_values


@dataclass(frozen=True)
class Audit:
    """A finished audit.

    Attributes
    ----------
    folder
        Where its files are.
    summary
        Every figure of the report, as in summary.json.
    """

    folder: Path
    summary: dict[str, Any] = field(repr=False)

    @property
    def report(self) -> Path:
        """The path of report.html."""
        return self.folder / files.REPORT

    def certificate(self, position: int) -> Path:
        """The certificate of a row, counted from 0 among those audited."""
        return self.folder / certificate_name(position)

    @cached_property
    def results(self) -> pd.DataFrame:
        """results.csv by position, with the indexes and groups as they were given."""
        table = pd.read_csv(
            self.folder / files.RESULTS,
            index_col="position",
            keep_default_na=False,
            na_values=[""],
            low_memory=False,
        )
        with (self.folder / files.REGISTER).open("rb") as register:
            labels, groups, _ = zip(*map(json.loads, register), strict=True)
        table["index"] = pd.Series(labels)
        for place in range(len(as_columns(self.summary["by"]))):
            table[table.columns[1 + place]] = pd.Series([group_values(g)[place] for g in groups])
        return table

    def __str__(self) -> str:
        return summary_text(self.summary)
