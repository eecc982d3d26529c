"""audit.json: what was asked. The report shows it, so only the two captions are free text.

To add a field to this version, give it a default that means what a folder without it has meant.
"""

import platform
from datetime import UTC, datetime
from importlib.metadata import PackageNotFoundError, version
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from cfsolve.proof.certificate import Fingerprints, Size

_LIBRARIES = (
    *("cfsolve", "numpy", "pandas", "numba", "highspy"),
    *("scikit-learn", "xgboost", "xgboost-cpu", "lightgbm", "catboost", "optbinning"),
    *("feature-engine", "category-encoders", "imbalanced-learn", "statsmodels", "patsy"),
)


Library = Annotated[str, Field(pattern=r"^[a-z][a-z-]{0,19}$")]
Release = Annotated[str, Field(pattern=r"^[0-9][0-9A-Za-z.+!_-]{0,59}$")]
LONGEST_CAPTION = 200
Caption = Annotated[str, Field(max_length=LONGEST_CAPTION)]


class _Fields(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, protected_namespaces=())


class Run(_Fields):
    """When an audit began, or went on with other software."""

    date: Annotated[str, Field(pattern=r"^[0-9]{4}-[0-9]{2}-[0-9]{2}$")]
    versions: dict[Library, Release]

    @classmethod
    def now(cls) -> Run:
        found = {name: installed(name) for name in _LIBRARIES}
        versions = {name: number for name, number in found.items() if number}
        versions["python"] = platform.python_version()
        return cls(date=datetime.now(UTC).date().isoformat(), versions=versions)


class StoredOptions(_Fields):
    """Those of `explain`."""

    method: Literal["auto", "search", "milp", "lime"]
    time_limit: Size | Literal["inf"]
    plans: int
    budget: Size | Literal["inf"] | None
    penalty: Size | None
    seed: int
    max_calls: int
    or_more: bool = False
    keep: list[str] = []  # each certificate must name the same, which must be features


class Manifest(_Fields):
    """It is written before any answer."""

    format: Literal["cfsolve-audit"]
    version: Literal[1, 2]
    fingerprints: Fingerprints
    audited: Annotated[int, Field(ge=1)]  # rows
    whole_data: bool  # whether the rows were not given, and so are the data's
    register_sha256: str
    by: str | Annotated[list[str], Field(min_length=2)] | None
    options: StoredOptions
    runs: Annotated[list[Run], Field(min_length=1)]
    # Whether the summary has approval rates, moves and reasons. Without them, the reference group
    # is the one with the most rows in need.
    extended: bool = False
    against: str | None = None  # the reference group's key, if it was chosen
    title: Caption | None = None
    model_name: Caption | None = None

    @property
    def columns(self) -> list[str]:
        return [self.by] if isinstance(self.by, str) else self.by or []

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(exclude_defaults=True)

    def identity(self) -> dict[str, Any]:
        """What must stay the same for an audit to be resumed, each under its name for people."""
        return {
            **dict(self.fingerprints),
            **{f"`{name}`": value for name, value in self.options},
            "group column": self.by,
            "set of rows": self.register_sha256,
        }


def installed(library: str) -> str | None:
    try:
        return version(library)
    except PackageNotFoundError:
        return None


def stored_option(value: Any) -> Any:
    """An option as JSON can hold it."""
    return "inf" if value == float("inf") else value.item() if hasattr(value, "item") else value
