"""The audit folder. Every later release must open it; docs/audits.md describes it."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from jinja2 import TemplateError
from pydantic import ValidationError

from cfsolve.audit.manifest import Manifest
from cfsolve.errors import DataError, UsageError
from cfsolve.files import write_file
from cfsolve.problem.domain import Domain
from cfsolve.proof.certificate import MAX_BYTES
from cfsolve.proof.fingerprints import fingerprints
from cfsolve.proof.migration import MALFORMED, migrated_summary
from cfsolve.proof.verdict import Flaw
from cfsolve.report import report_html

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
_LOCK = ".lock"


def certificate_name(position: int) -> str:
    """A row's file. No label goes into the name, and no folder holds over 1,000 files."""
    return f"{CERTIFICATES}/{position // 1000:04d}/{position:07d}.json"


class Folder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)

    @contextmanager
    def claimed(self, wanted: Manifest, domain: Domain) -> Iterator[Manifest]:
        """Begin an audit here, or take up the same one, and keep other runs out meanwhile."""
        self._continued(wanted, domain)  # a folder that is refused is left untouched
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            # The system holds this lock for the process, so a run that is killed leaves none.
            lock = FileLock(self.path / _LOCK).acquire(timeout=0)
        except Timeout:
            raise UsageError(
                f"Another audit is running in {self.path}. Let it finish, or name another folder."
            ) from None
        with lock:
            try:
                manifest = self._continued(wanted, domain)
                for draft in self.path.glob(_DRAFTS):  # left by a run that was killed
                    draft.unlink()
                if (self.path / SUMMARY).exists() and manifest != self.manifest():
                    (self.path / SUMMARY).unlink()  # until it is made again, as now asked
                self.write_json(MANIFEST, manifest.to_dict())
                yield manifest
            finally:
                with suppress(OSError):
                    (self.path / _LOCK).unlink()

    def _continued(self, wanted: Manifest, domain: Domain) -> Manifest:
        """The manifest with which to go on. Raises if the folder holds anything else."""
        cure = "Name a new or empty folder."
        if self.path.exists() and not self.path.is_dir():
            raise UsageError(f"{self.path} is a file. {cure}")
        if all(entry.match(_DRAFTS) or entry.name == _LOCK for entry in self.path.glob("*")):
            return wanted
        try:
            stored = self.manifest()
        except Flaw as flaw:
            raise UsageError(
                f"{self.path} is not empty, and holds no audit to resume: {flaw} {cure}"
            ) from None
        was = stored.identity()
        for name, value in (wanted.identity() | fingerprints(domain, stored.version)).items():
            if was.get(name) != value:
                raise UsageError(
                    f"{self.path} holds an audit with another {name}. To resume it, give the "
                    f"same model, data, spec, rows and options as before (see {MANIFEST}). "
                    "For a new audit, name another folder."
                )
        is_new = stored.runs[-1].versions != wanted.runs[0].versions
        runs = stored.runs + wanted.runs * is_new
        return wanted.model_copy(update={"runs": runs, "whole_data": stored.whole_data})

    def manifest(self) -> Manifest:
        stored = self.read_json(MANIFEST)
        try:
            return Manifest.model_validate(stored)
        except ValidationError as error:
            place = error.errors()[0]["loc"]
        if place == ("version",):
            raise Flaw(f"{MANIFEST} is of a later version. Open it with a newer cfsolve.")
        raise Flaw(f"{MANIFEST} has no valid `{place[0] if place else 'format'!s:.40}`.")

    def summary(self) -> Any:
        """summary.json, in the shape of the present version."""
        version = self.manifest().version
        if not (self.path / SUMMARY).exists():
            raise Flaw(f"The audit is unfinished: it has no {SUMMARY}. Run it again to resume.")
        stored = self.read_json(SUMMARY)
        return migrated_summary(stored) if version == 1 else stored

    def redraw_report(self) -> Path:
        try:
            page = report_html(self.summary())
        except Flaw as flaw:
            raise DataError(f"{self.path} holds no finished audit: {flaw}") from None
        except (*MALFORMED, ArithmeticError, ValueError, StopIteration, TemplateError):
            raise DataError(
                f"{self.path / SUMMARY} is damaged. Run the audit again to mend it."
            ) from None
        write_file(self.path / REPORT, page)
        return self.path / REPORT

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
        except ValueError, RecursionError:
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
