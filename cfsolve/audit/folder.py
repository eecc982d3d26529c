"""The audit folder, version 1. Every later release must open it; docs/audits.md describes it."""

import json
import os
import platform
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, ValidationError

from cfsolve.errors import UsageError
from cfsolve.files import write_file
from cfsolve.proof.certificate import MAX_BYTES
from cfsolve.proof.verdict import Flaw

RESUME = "What is finished is kept: run the same audit again to resume it."
MANIFEST = "audit.json"
REGISTER = "rows.jsonl"
CERTIFICATES = "certificates"
RESULTS = "results.csv"
WHY_NOT = "why_not.json"
REPORT = "report.html"
SUMMARY = "summary.json"  # written last: with it, the audit is finished

MOST_BYTES = 2**26  # of any file that is read whole
_DRAFTS = ".*.part"
_LIBRARIES = (
    *("cfsolve", "numpy", "pandas", "numba", "highspy"),
    *("scikit-learn", "xgboost", "xgboost-cpu", "lightgbm", "catboost", "optbinning"),
)


class Run(BaseModel):
    """When an audit began, or went on with other software."""

    date: str
    versions: dict[str, str]

    @classmethod
    def now(cls) -> "Run":
        found = {name: installed(name) for name in _LIBRARIES}
        versions = {name: number for name, number in found.items() if number}
        versions["python"] = platform.python_version()
        return cls(date=datetime.now(UTC).date().isoformat(), versions=versions)


class Manifest(BaseModel):
    """What was asked. It is written before any answer."""

    format: Literal["cfsolve-audit"]
    version: Literal[1]
    fingerprints: dict[str, str]  # of the model, the data and the spec
    audited: Annotated[int, Field(ge=1)]  # rows
    whole_data: bool  # whether the rows were not given, and so are the data's
    register_sha256: str
    by: str | None
    options: dict[str, Any]
    runs: Annotated[list[Run], Field(min_length=1)]

    def identity(self) -> dict[str, Any]:
        """What must stay the same for an audit to be resumed, each under its name for people."""
        return {
            **self.fingerprints,
            **{f"`{name}`": value for name, value in self.options.items()},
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


def certificate_name(position: int) -> str:
    """A row's file. No label goes into the name, and no folder holds over 1,000 files."""
    return f"{CERTIFICATES}/{position // 1000:04d}/{position:07d}.json"


class Folder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)

    def claim(self, wanted: Manifest) -> Manifest:
        """Begin an audit here, or take up the same one. Anything else is left untouched."""
        cure = "Name a new or empty folder."
        if self.path.exists() and not self.path.is_dir():
            raise UsageError(f"{self.path} is a file. {cure}")
        manifest = wanted
        if any(not entry.match(_DRAFTS) for entry in self.path.glob("*")):
            try:
                manifest = self.manifest()
            except Flaw as flaw:
                raise UsageError(
                    f"{self.path} is not empty, and holds no audit to resume: {flaw} {cure}"
                ) from None
            was = manifest.identity()
            for name, value in wanted.identity().items():
                if was.get(name) != value:
                    raise UsageError(
                        f"{self.path} holds an audit with another {name}. To resume it, give the "
                        f"same model, data, spec, rows and options as before (see {MANIFEST}). "
                        "For a new audit, name another folder."
                    )
            if manifest.runs[-1].versions != wanted.runs[0].versions:
                manifest.runs += wanted.runs
        for draft in self.path.glob(_DRAFTS):  # left by a run that was killed
            draft.unlink()
        self.write_json(MANIFEST, manifest.model_dump())
        return manifest

    def manifest(self) -> Manifest:
        stored = self.read_json(MANIFEST)
        try:
            return Manifest.model_validate(stored)
        except ValidationError as error:
            place = error.errors()[0]["loc"]
        if place == ("version",):
            raise Flaw(f"{MANIFEST} is not of version 1. Open it with a newer cfsolve.")
        raise Flaw(f"{MANIFEST} has no valid `{'.'.join(map(str, place)) or 'format'}`.")

    def file(self, name: str) -> Path:
        """The path of a file that must be there. A pipe or a device could be read for ever."""
        if not (path := self.path / name).is_file():
            raise Flaw(f"{name} is missing.")
        return path

    def read(self, name: str, most: int = MOST_BYTES) -> bytes:
        if (path := self.file(name)).stat().st_size > most:
            raise Flaw(f"{name} is larger than {most:,} bytes.")
        return path.read_bytes()

    def read_json(self, name: str, most: int = MOST_BYTES) -> Any:
        try:
            return json.loads(self.read(name, most))
        except (ValueError, RecursionError):
            raise Flaw(f"{name} is not whole JSON.") from None

    def write_json(self, name: str, value: Any) -> None:
        write_file(self.path / name, json.dumps(value, indent=1, allow_nan=False) + "\n")

    def write_certificate(self, position: int, text: bytes) -> None:
        """Whole or not at all, but with no wait for the disk, which takes longer than a proof.

        A file that a power cut has damaged is made again when the audit is resumed.
        """
        path, draft = self.path / certificate_name(position), self.path / f".{os.getpid()}.part"
        draft.write_bytes(text)
        try:
            draft.replace(path)
        except FileNotFoundError:
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.replace(path)

    def left_certificates(self, positions: range) -> dict[int, bytes]:
        """What an earlier run left for some rows, by their place among those."""
        left = {}
        for place, position in enumerate(positions):
            with suppress(Flaw):
                left[place] = self.read(certificate_name(position), MAX_BYTES)
        return left

    def certificate_files(self) -> Iterator[str]:
        """The names of all that are there, but for the hidden files of a file manager."""
        for parent, _, names in os.walk(self.path / CERTIFICATES):
            inside = Path(parent).relative_to(self.path).as_posix()
            yield from (f"{inside}/{name}" for name in names if not name.startswith("."))
