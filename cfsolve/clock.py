"""Time limits and Ctrl-C for work that runs outside the interpreter."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager

POLL_SECONDS = 0.02
HALT_SECONDS = 2.0
OVERTIME = 0.1  # the share of its limit by which a row may run over on purpose


class Clock:
    """The time left for one row. It runs only while that row is being worked on."""

    def __init__(self, seconds: float) -> None:
        self.limit = self._left = seconds  # what is left is below 0 once work has run over
        self._held = 0.0
        self._started: float | None = None

    @property
    def left(self) -> float:
        return max(0.0, self._left - self._spent())

    def has_used(self, share: float) -> bool:
        """Whether more than a share of the limit is gone. Time that is held back is not."""
        return self.left + self._held < (1 - share) * self.limit

    def _spent(self) -> float:
        return 0.0 if self._started is None else time.perf_counter() - self._started

    @contextmanager
    def running(self) -> Iterator[None]:
        self._started = time.perf_counter()
        try:
            yield
        except SystemError as error:
            # numba wraps a Ctrl-C that comes while compiled code hands back its result.
            cause: BaseException | None = error
            while isinstance(cause, SystemError):
                cause = cause.__cause__
            if isinstance(cause, KeyboardInterrupt):
                raise cause from None
            raise
        finally:
            self._left, self._started = self._left - self._spent(), None

    def restart(self, seconds: float) -> None:
        self._left = seconds + self._spent()

    def charge(self, seconds: float) -> None:
        self._left -= seconds

    @contextmanager
    def paused(self) -> Iterator[None]:
        before = self._spent()
        try:
            yield
        finally:
            self._left += self._spent() - before

    @contextmanager
    def holding_back(self, share: float) -> Iterator[None]:
        """Keep a share of the time left for the work that comes after this block."""
        held = min(self.left, 1e9) * share
        self._left, self._held = self._left - held, self._held + held
        try:
            yield
        finally:
            self._left, self._held = self._left + held, self._held - held

    @contextmanager
    def overtime(self, most: float) -> Iterator[None]:
        """Up to `most` seconds for a last piece of work, which may end a little past the limit."""
        grace = min(most, OVERTIME * self.limit)
        self._left += grace
        held = max(0.0, self.left - most)
        self._left = min(self._left, most + self._spent())
        try:
            yield
        finally:
            self._left += held - grace

    def supervise[T](
        self, work: Callable[[], T], halt: Callable[[], object], *, may_abandon: bool = False
    ) -> T:
        """Run `work` in a thread, and call `halt` to end it when time is up or on Ctrl-C.

        Compiled code cannot see a signal; the waiting thread can. If `may_abandon`, work that is
        slow to halt is left to do so by itself, and TimeoutError is raised.
        """
        pool, future = ThreadPoolExecutor(1), None
        try:
            future = pool.submit(work)
            while self.left > 0 and not future.done():
                wait([future], timeout=min(POLL_SECONDS, self.left))
        finally:
            if future is None or not future.done():
                halt()
            pool.shutdown(wait=not may_abandon or self.left > 0)  # Ctrl-C leaves nothing running
        return future.result(timeout=min(OVERTIME * self.limit, HALT_SECONDS))
