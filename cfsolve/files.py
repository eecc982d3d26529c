"""Writing a file whole or not at all."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cfsolve.errors import CfsolveError, UsageError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A temporary path to write to, which becomes `path` only if the block ends well."""
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"Give the path of a file to write, not {path!r}.")
    target = Path(path).resolve()  # through a link, not over it
    draft = target.parent / f".{uuid.uuid4().hex}.part"
    if target.exists() and not target.is_file():
        raise CfsolveError(f"Cannot write {path}: it is a folder or a device. Name a file.")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.touch()
        if target.exists():
            draft.chmod(target.stat().st_mode)
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())  # some file systems report a full disk only here
        draft.replace(target)
    except OSError as error:
        raise CfsolveError(
            f"Cannot write {path}: {error.strerror or error}. Free some space, or choose a "
            "place where you may write."
        ) from error
    finally:
        with suppress(OSError):
            draft.unlink()


def write_file(path: str | os.PathLike[str], content: str | bytes) -> None:
    """Write bytes, or text as UTF-8."""
    with replacing(path) as draft:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
