"""Check a certificate, or a whole audit folder. Nothing here loads a solver."""

import csv
import hashlib
import json
import math
import os
from collections.abc import Iterator
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

from cfsolve.audit import folder as files
from cfsolve.audit.answers import Answer, read_blocked, stored_answer, table_header, table_line
from cfsolve.audit.folder import Folder, certificate_name, installed
from cfsolve.audit.provenance import Provenance
from cfsolve.audit.register import Entry, digest_of
from cfsolve.audit.summary import Tally
from cfsolve.errors import DataError, UsageError
from cfsolve.proof import MAX_BYTES, Verdict, Verifier
from cfsolve.proof.verdict import Flaw
from cfsolve.report import report_html

BATCH = 128  # certificates that share each call to the model
_LONGEST_LINE = 2**20


def verify(
    path: str | os.PathLike[str],
    model: Any,
    data: Any,
    spec: Any,
    *,
    rows: Any = None,
    progress: Any = None,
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
    check = _Check(Folder(path), Verifier(model, data, spec), progress or (lambda *_: None))
    try:
        proved = check.run(rows)
    except Flaw as flaw:
        return Verdict(False, confirmed=tuple(check.confirmed), failure=str(flaw))
    except OSError as error:
        raise DataError(f"Cannot read the audit {path}: {error}.") from None
    return Verdict(True, proved, tuple(check.confirmed), tuple(check.unproved))


class _Check:
    def __init__(self, folder: Folder, verifier: Verifier, progress: Any) -> None:
        self.folder, self.verifier, self.progress = folder, verifier, progress
        self.confirmed: list[str] = []
        self.unproved: list[str] = []

    def run(self, rows: Any) -> bool:
        """Whether every row's status is proved. The quick checks come first."""
        self.manifest = manifest = self.folder.manifest()
        if not (self.folder.path / files.SUMMARY).exists():
            raise Flaw(
                f"The audit is unfinished: it has no {files.SUMMARY}. Run it again to resume."
            )
        for name, fingerprint in self.verifier.fingerprints.items():
            if manifest.fingerprints.get(name) != fingerprint:
                raise Flaw(f"The audit was made with another {name}.")
        self.confirmed.append("the audit was made with this model, data and spec")
        self._check_files()
        provenance = Provenance(self.verifier.domain, manifest.by, self._entries)
        provenance.check(rows, manifest.whole_data)
        self.confirmed += provenance.confirmed
        summary = self._check_summary(self._check_rows())
        self.unproved += provenance.unproved
        self._check_report(summary)
        return sum(summary["proved"].values()) == manifest.audited

    def _entries(self) -> Iterator[Entry]:
        with self.folder.file(files.REGISTER).open("rb") as file:
            for number, line in enumerate(iter(lambda: file.readline(_LONGEST_LINE), b""), 1):
                try:
                    entry = Entry(*json.loads(line))
                except (ValueError, TypeError, RecursionError):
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
        tally, by = Tally(self.manifest), self.manifest.by
        with self.folder.file(files.RESULTS).open(encoding="utf-8-sig", newline="") as file:
            try:
                table, header = csv.reader(file), table_header(by)
                if next(table, None) != header:
                    raise Flaw(f"{files.RESULTS} does not have the audit's columns.")
                for position, (entry, verdict) in enumerate(self._verdicts()):
                    answer = self._answer(position, entry, verdict)
                    line = table_line(position, entry, answer, by)
                    _check_line(position, header, next(table, None), line)
                    tally.add(position, entry, answer)
                if any(table):
                    raise Flaw(f"{files.RESULTS} has more rows than were audited.")
            except (csv.Error, UnicodeDecodeError) as error:
                raise Flaw(f"{files.RESULTS} cannot be read: {error}.") from None
        return tally

    def _verdicts(self) -> Iterator[tuple[Entry, Verdict]]:
        entries, done, total = self._entries(), 0, self.manifest.audited
        while done < total:
            self.progress(done, total)
            texts, size = list[bytes](), 0
            while done < total and len(texts) < BATCH and size < MAX_BYTES:
                texts.append(self.folder.read(certificate_name(done), MAX_BYTES))
                done, size = done + 1, size + len(texts[-1])
            yield from zip(
                islice(entries, len(texts)), self.verifier.check_many(texts), strict=True
            )
        self.progress(total, total)

    def _answer(self, position: int, entry: Entry, verdict: Verdict) -> Answer:
        name, result = certificate_name(position), verdict.result
        if not verdict.ok or result is None:
            raise Flaw(f"{name}: {verdict.failure}")
        is_same_row = result["status"] == "error" or (
            digest_of(verdict.row or {}, self.verifier.domain.schema) == entry.digest
        )
        if result["index"] != entry.label or not is_same_row:
            raise Flaw(f"{name} is about another row than line {position + 1} of {files.REGISTER}.")
        for option in ("budget", "penalty"):
            if result[option] != self.manifest.options.get(option):
                raise Flaw(f"{name} answers another question than the audit: its {option} differs.")
        return Answer(result, verdict.proved)

    def _check_summary(self, tally: Tally) -> dict[str, Any]:
        folder, why_not = self.folder, read_blocked(self.folder, tally.sampled())
        domain = self.verifier.domain
        summary = tally.summary(domain, why_not, lambda p: stored_answer(folder, p).result)
        proved, statuses = sum(summary["proved"].values()), summary["statuses"]
        self.confirmed.append(
            f"every certificate is about its row and passes; the status of {proved:,} is proved"
        )
        for status, count in statuses.items():
            if left := count - summary["proved"][status]:
                self.unproved.append(f"no proof of the status {status!r} for {left:,} of the rows")
        if why_not:
            self.unproved.append(
                "which limits block the rows with no recourse: that is not certified"
            )
        stored = folder.read_json(files.SUMMARY)
        if (place := _difference(stored, summary, "")) is not None:
            raise Flaw(
                f"{files.SUMMARY} does not match the certificates{place and ', at ' + place[1:]}."
            )
        self.confirmed.append(f"{files.RESULTS} and {files.SUMMARY} match the certificates")
        return stored

    def _check_report(self, summary: dict[str, Any]) -> None:
        stored, made_by = (
            self.folder.read(files.REPORT),
            self.manifest.runs[-1].versions.get("cfsolve"),
        )
        if stored.replace(b"\r\n", b"\n") == report_html(summary).encode():
            self.confirmed.append(f"{files.REPORT} shows that summary")
        elif made_by == installed("cfsolve"):
            raise Flaw(f"{files.REPORT} is not the report of {files.SUMMARY}.")
        else:
            self.unproved.append(f"{files.REPORT}, which another release ({made_by}) drew")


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
