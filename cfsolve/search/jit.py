"""How the search is compiled: once, into a cache that outlives the process."""

import logging
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from numba.core import event

from cfsolve.search.cache import Cache

# Helpers are reached only from the entry point, and wrappers for Python would double the wait.
_HELPER: dict[str, Any] = {
    "error_model": "numpy",
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}
_UNCOUNTED: dict[str, Any] = {**_HELPER, "_nrt": False}


def helper[F: Callable[..., Any]](function: F) -> F:
    """A kernel that allocates nothing, and so can skip reference counting on every array."""
    return cast(F, numba.njit(**_UNCOUNTED)(function))


def inlined[F: Callable[..., Any]](function: F) -> F:
    """A helper of a few lines in an inner loop."""
    return cast(F, numba.njit(forceinline=True, **_UNCOUNTED)(function))


def allocating[F: Callable[..., Any]](function: F) -> F:
    return cast(F, numba.njit(**_HELPER)(function))


@allocating
def doubled(array: np.ndarray) -> np.ndarray:
    larger = np.empty((2 * len(array),) + array.shape[1:], array.dtype)
    old, new = array.reshape(-1), larger.reshape(-1)
    for i in range(len(old)):
        new[i] = old[i]
    return larger


def entry_point[F: Callable[..., Any]](function: F) -> F:
    """The one kernel that Python calls. Its cache holds the helpers too."""
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    kernel: Any = numba.njit(**options)(function)
    if hasattr(kernel, "_cache"):  # it is a plain function under NUMBA_DISABLE_JIT
        sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
        kernel._cache = Cache(f"{function.__name__}_{zlib.crc32(sources):08x}")
    return cast(F, kernel)


class _CompileListener(event.Listener):
    def __init__(self) -> None:
        self.announced = False

    def on_start(self, _: event.Event) -> None:
        if not self.announced:
            self.announced = True
            logging.getLogger("cfsolve").info(
                "Compiling the search for this machine. This takes about a minute, once."
            )

    def on_end(self, _: event.Event) -> None:
        pass


def ensure_compiled(kernel: Any, arguments: tuple[Any, ...]) -> None:
    """Load the kernel from its cache, or else say so and compile it."""
    with event.install_listener("numba:compile", _CompileListener()):
        kernel.compile(tuple(numba.typeof(argument) for argument in arguments))
