"""Machine code on disk, in place of numba's own cache.

That one is read only from a folder that can be written, only on the CPU that filled it and, in
some releases, only while the source's time stamp stands. None of these holds for a container.
"""

import hashlib
import pickle
import sys
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import caching, compiler, serialize
from numba.misc.appdirs import AppDirs

from cfsolve.errors import CfsolveError
from cfsolve.files import write_file

INSTALL = Path(__file__).parent / "__pycache__"
# LLVM's name and features for the instructions that every CPU of an architecture has.
PORTABLE = ("generic", "")


class Cache(caching.NullCache):
    """One file for each build of a kernel. The kernel's `name` holds a checksum of its sources."""

    def __init__(self, name: str) -> None:
        self.name, self.unsaved = name, False
        # All are read. The first that can be written takes a new build.
        self.folders = [INSTALL, Path(AppDirs("cfsolve", appauthor=False).user_cache_dir)]
        if chosen := numba.config.CACHE_DIR:  # type: ignore[attr-defined]
            self.folders.insert(0, Path(chosen) / "cfsolve")

    def load_overload(self, signature: Any, context: Any) -> Any:
        """The build for this very CPU, or else the portable one."""
        context.refresh()
        native = context.codegen().magic_tuple()
        for target in native, (native[0], *PORTABLE):
            for folder in self.folders:
                if (parts := _read(folder / self._file(signature, target))) is not None:
                    return compiler.CompileResult._rebuild(context, *parts)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        self.unsaved = True
        if compiled.library.has_dynamic_globals:  # it holds addresses of this process
            return
        content = serialize.dumps(compiled._reduce())
        name = self._file(signature, compiled.codegen.magic_tuple())
        for folder in self.folders:
            with suppress(CfsolveError, OSError):
                write_file(folder / name, _checksum(name, content) + content)
                self.unsaved = False
                return

    def _file(self, signature: Any, target: tuple[str, ...]) -> str:
        """`target` is the system, the CPU and its features."""
        versions = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__
        key = repr((versions, getattr(sys, "abiflags", ""), target, str(signature)))
        return f"{self.name}.{hashlib.sha256(key.encode()).hexdigest()[:24]}.nbc"


def _checksum(name: str, content: bytes) -> bytes:
    return zlib.crc32(content, zlib.crc32(name.encode())).to_bytes(4)


def _read(path: Path) -> Any:
    """A damaged or renamed file counts as absent: its code could crash and raise nothing."""
    try:
        stored = path.read_bytes()
        return pickle.loads(stored[4:]) if stored[:4] == _checksum(path.name, stored[4:]) else None
    except Exception:  # unpickling can raise anything
        return None
