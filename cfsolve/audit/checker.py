"""Check a whole audit folder. Nothing here loads a solver."""

import csv
import hashlib
import json
import math
import os
from collections.abc import Callable, Iterator
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

from cfsolve.audit import folder as files
from cfsolve.audit.answers import (
    Answer,
    accepted_answer,
    is_black_box,
    table_header,
    table_line,
)
from cfsolve.audit.blocked import read_blocked
from cfsolve.audit.folder import Folder, certificate_name
from cfsolve.audit.manifest import installed
from cfsolve.audit.provenance import Provenance, retest_refused
from cfsolve.audit.register import Entry
from cfsolve.audit.summary import Tally
from cfsolve.errors import DataError
from cfsolve.problem.domain import Domain
from cfsolve.proof import MAX_BYTES, Verdict
from cfsolve.proof.fingerprints import as_made, fingerprints, spec_fingerprint
from cfsolve.proof.migration import migrated_summary
from cfsolve.proof.verdict import Flaw
from cfsolve.proof.verifier import Finding, check_certificates
from cfsolve.proof.version_1 import as_in_version, with_tied_columns
from cfsolve.report import report_html

BATCH = 128  # certificates that share each call to the model
_LONGEST_LINE = 2**20

Progress = Callable[[int, int], object]


def check_audit(
    path: str | os.PathLike[str], domain: Domain, rows: Any, progress: Progress | None
) -> Verdict:
    check = _Check(Folder(path), domain, progress or (lambda *_: None))
    try:
        # The rows are read again if some are said to be unusable.
        return check.run(list(rows) if isinstance(rows, Iterator) else rows)
    except Flaw as flaw:
        return Verdict(False, confirmed=tuple(check.confirmed), failure=str(flaw))
    except RecursionError:
        return Verdict(False, failure="A file of the audit is nested too deeply.")
    except OSError as error:
        raise DataError(f"Cannot read the audit {path}: {error}.") from None


class _Check:
    def __init__(self, folder: Folder, domain: Domain, progress: Progress) -> None:
        self.folder, self.domain, self.progress = folder, domain, progress
        self.confirmed: list[str] = []
        self.unproved: list[str] = []
        self.unchecked = ["the record's dates, versions and limits on time and calls"]
        self.refused: dict[str, int] = {}  # by digest, `error` rows whose cells are sound

    def run(self, rows: Any) -> Verdict:
        """The quick checks come first."""
        self.manifest = manifest = self.folder.manifest()
        self.options, summary = dict(manifest.options), self.folder.summary()
        self.domain = as_made(self.domain, manifest.fingerprints.model, manifest.version)
        for name, fingerprint in fingerprints(self.domain, manifest.version).items():
            if getattr(manifest.fingerprints, name) != fingerprint:
                raise Flaw(f"The audit was made with another {name}.")
        self.confirmed.append("the audit was made with this model, data and spec")
        self._check_files()
        provenance = Provenance(self.domain, manifest.columns, self._entries, manifest.version)
        provenance.check(rows, manifest.whole_data)
        self.confirmed += provenance.confirmed
        tally = self._check_rows()
        # A black box may be a service that was down, and is up again.
        if self.refused and not is_black_box(self.domain, self.options):
            retest_refused(self.domain, rows, self.refused)
        self._check_summary(summary, tally)
        self.unproved += provenance.unproved
        is_shown = self._check_report(summary)
        verdict = Verdict(
            True,
            sum(summary["proved"].values()),
            manifest.audited,
            tuple(self.confirmed),
            tuple(self.unproved),
            tuple(self.unchecked),
            doubts_report=provenance.doubts_groups or not is_shown,
        )
        return with_tied_columns(verdict, self.domain, manifest.version)

    def _entries(self) -> Iterator[Entry]:
        with self.folder.file(files.REGISTER).open("rb") as file:
            for number, line in enumerate(iter(lambda: file.readline(_LONGEST_LINE), b""), 1):
                try:
                    entry = Entry(*json.loads(line))
                except ValueError, TypeError, RecursionError:
                    raise Flaw(f"Line {number} of {files.REGISTER} is not a row's entry.") from None
                yield entry

    def _check_files(self) -> None:
        digest, count = hashlib.sha256(), 0
        for entry in self._entries():
            digest.update(entry.line())
            count += 1
        if (count, digest.hexdigest()) != (self.manifest.audited, self.manifest.register_sha256):
            raise Flaw(f"{files.REGISTER} is not the list of rows that {files.MANIFEST} records.")
        for position in range(count):
            self.folder.file(certificate_name(position))
        for name in self.folder.certificate_files():
            number = Path(name).stem
            position = int(number) if number.isdecimal() else count
            if position >= count or name != certificate_name(position):
                raise Flaw(f"{name} belongs to no row of the audit.")
        self.confirmed.append(
            f"each of its {count:,} rows has one certificate, and there is no other"
        )

    def _check_rows(self) -> Tally:
        tally, by = Tally(self.manifest, self.domain), self.manifest.columns
        with self.folder.file(files.RESULTS).open(encoding="utf-8-sig", newline="") as file:
            try:
                table, header = csv.reader(file), table_header(by)
                if next(table, None) != header:
                    raise Flaw(f"{files.RESULTS} does not have the audit's columns.")
                for position, (entry, finding) in enumerate(self._findings()):
                    answer = self._answer(position, entry, finding)
                    line = table_line(position, entry, answer, by)
                    _check_line(position, header, next(table, None), line)
                    tally.add(position, entry, answer)
                if any(table):
                    raise Flaw(f"{files.RESULTS} has more rows than were audited.")
            except (csv.Error, UnicodeDecodeError) as error:
                raise Flaw(f"{files.RESULTS} cannot be read: {error}.") from None
        return tally

    def _findings(self) -> Iterator[tuple[Entry, Finding]]:
        entries, done, total = self._entries(), 0, self.manifest.audited
        while done < total:
            self.progress(done, total)
            texts, size = list[bytes](), 0
            while done < total and len(texts) < BATCH and size < MAX_BYTES:
                texts.append(self.folder.read(certificate_name(done), MAX_BYTES))
                done, size = done + 1, size + len(texts[-1])
            yield from zip(
                islice(entries, len(texts)), check_certificates(self.domain, texts), strict=True
            )
        self.progress(total, total)

    def _answer(self, position: int, entry: Entry, finding: Finding) -> Answer:
        try:
            answer = accepted_answer(finding, entry, self.options, self.domain)
        except Flaw as flaw:
            raise Flaw(f"{certificate_name(position)}: {flaw}") from None
        if answer.result["status"] == "error" and entry.digest is not None:
            self.refused.setdefault(str(entry.digest), position)
        return answer

    def _check_summary(self, stored: Any, tally: Tally) -> None:
        folder, why_not = self.folder, read_blocked(self.folder, tally.sampled(), self.domain)
        domain = as_in_version(self.domain, self.manifest.version)
        summary = tally.summary(domain, why_not, folder, with_reasons=not self._is_excused(stored))
        if self.manifest.title or self.manifest.model_name:
            self.unchecked.append("the title and the model's name, which are the auditor's words")
        self.confirmed.append("every certificate is about its row, and passes")
        for status, count in summary["statuses"].items():
            if left := count - summary["proved"][status]:
                self.unproved.append(
                    f"the status {status!r} of {left:,} of the rows, and their messages"
                )
        if why_not:
            self.unchecked.append("which limits block the rows with no recourse")
        if self.manifest.version == 1:
            summary = migrated_summary(summary)
        # A spec may be written in several ways.
        spec = stored.get("spec") if isinstance(stored, dict) else None
        if isinstance(spec, dict) and spec_fingerprint(spec) == self.manifest.fingerprints.spec:
            summary["spec"] = spec
        if (place := _difference(stored, summary, "")) is not None:
            raise Flaw(
                f"{files.SUMMARY} does not match the certificates{place and ', at ' + place[1:]}."
            )
        self.confirmed.append(f"{files.RESULTS} and {files.SUMMARY} match the certificates")

    def _is_excused(self, stored: Any) -> bool:
        """Whether a black box gave no reasons. It may have been down, and be up again."""
        gave_none = isinstance(stored, dict) and stored.get("reasons_basis", True) is None
        if is_excused := gave_none and bool(stored.get("in_need")) and not self.domain.is_read:
            self.unchecked.append("that the model could give no principal reasons")
        return is_excused

    def _check_report(self, summary: dict[str, Any]) -> bool:
        if self.folder.read(files.REPORT).replace(b"\r\n", b"\n") == report_html(summary).encode():
            self.confirmed.append(f"{files.REPORT} shows that summary")
            return True
        cure = "Do not rely on it: draw it again with `cfsolve report`"
        release = self.manifest.runs[-1].versions.get("cfsolve")
        if self.manifest.version > 1 and release == installed("cfsolve"):
            raise Flaw(f"{files.REPORT} is not the report of {files.SUMMARY}. {cure}.")
        self.unproved.append(f"{files.REPORT}, said to be drawn by another release. {cure}")
        return False


def _check_line(
    position: int, header: list[str], stored: list[str] | None, line: list[str]
) -> None:
    if stored is None:
        raise Flaw(f"{files.RESULTS} ends before the row at position {position}.")
    for column, cell, right in zip_longest(header, stored, line):
        if cell != right:
            raise Flaw(
                f"Line {position + 2} of {files.RESULTS} has {cell!r:.80} as {column!r}, where the "
                f"row's certificate and entry give {right!r:.80}."
            )


def _difference(stored: Any, right: Any, place: str) -> str | None:
    """Where two JSON values first differ by more than another platform's rounding."""
    if type(stored) is not type(right):
        return place
    if isinstance(right, dict):
        if stored.keys() != right.keys():
            return place
        parts = [(stored[key], value, f"{place}.{key}") for key, value in right.items()]
    elif isinstance(right, list) and len(stored) == len(right):
        parts = [(stored[i], value, f"{place}[{i}]") for i, value in enumerate(right)]
    elif isinstance(right, float):
        return None if math.isclose(stored, right, rel_tol=1e-12, abs_tol=1e-12) else place
    else:
        return None if stored == right else place
    return next((found for part in parts if (found := _difference(*part)) is not None), None)
