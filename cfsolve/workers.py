"""One ordered map: over this process, over several, or over a Dask cluster."""

import gc
import os
import pickle
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import ExitStack, contextmanager, suppress
from io import BytesIO
from itertools import islice
from multiprocessing import Pipe
from types import FunctionType
from typing import Any

from cfsolve.errors import CfsolveError, ModelError

_QUEUED = 3  # pieces of work that a process holds, so that it has some while this one is busy
_AHEAD = 64  # pieces that may be finished while an earlier one is still under way
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Workers[S]:
    """This process alone. Subclasses pass work on, to others who each hold a copy of `shared`."""

    helps = True  # whether this process takes the work that nobody else has room for

    def __init__(self, shared: S) -> None:
        self.shared = shared

    def offer[T](self, work: Callable[[S], T], more: int) -> Future[T] | None:
        """The work's future, if someone has room for it. At least `more` pieces follow."""
        return None

    def map[T](self, pieces: Iterable[Callable[[S], T]]) -> Iterator[T]:
        """`work(shared)` for each piece of work, in order."""
        due: deque[Future[T]] = deque()
        for work, more in _looking_ahead(pieces):
            while (future := self.offer(work, more)) is None and not self.helps:
                wait([each for each in due if not each.done()], 1, FIRST_COMPLETED)
            if future is None:
                future = Future()
                future.set_result(work(self.shared))
            due.append(future)
            while due and (due[0].done() or len(due) > _AHEAD * (1 if self.helps else 16)):
                yield due.popleft().result()
        while due:
            yield due.popleft().result()


def _looking_ahead[T](items: Iterable[T]) -> Iterator[tuple[T, int]]:
    """Each item, and how many follow, counting up to the length of a queue."""
    items = iter(items)
    ahead = deque(islice(items, _QUEUED))
    while ahead:
        ahead.extend(islice(items, 1))
        yield ahead.popleft(), len(ahead)


class _Processes[S](Workers[S]):
    """A process gets work only once it has loaded `shared`, so short work waits for none."""

    def __init__(self, shared: S, starting: dict[Any, Future]) -> None:
        super().__init__(shared)
        self._ready = starting
        self._queues: dict[Any, list[Future]] = {process: [] for process in starting}

    def offer[T](self, work: Callable[[S], T], more: int) -> Future[T] | None:
        for queue in self._queues.values():
            queue[:] = [future for future in queue if not future.done()]
        ready = [process for process, start in self._ready.items() if start.done()]
        process = min(ready, key=lambda each: len(self._queues[each]), default=None)
        # Queues shorten toward the end, so that all finish together.
        if process is None or len(self._queues[process]) >= min(_QUEUED, 1 + more):
            return None
        self._ready[process].result()
        self._queues[process].append(future := process.submit(_work_here, work))
        return future


@contextmanager
def local_workers[S](shared: S, jobs: int, advice: str = "") -> Iterator[Workers[S]]:
    """This process and `jobs` − 1 others. They are started afresh: a fork after HiGHS can hang."""
    if jobs == 1:
        yield Workers(shared)
        return
    from joblib.externals.loky import ProcessPoolExecutor
    from threadpoolctl import threadpool_limits

    parcel, starting = packed(shared), {}
    with ExitStack() as stack:
        stack.enter_context(threadpool_limits(1))
        lifeline, _ = map(stack.enter_context, Pipe(duplex=False))
        for _ in range(jobs - 1):
            process = ProcessPoolExecutor(
                1, initializer=_serve, initargs=(lifeline,), env=_ONE_THREAD
            )
            stack.callback(process.shutdown, kill_workers=True)
            starting[process] = process.submit(_settle_in, parcel)
        try:
            yield _Processes(shared, starting)
        except BrokenExecutor as error:
            raise CfsolveError(
                f"A worker process died, perhaps for lack of memory; fewer jobs need less. {advice}"
            ) from error


def packed(shared: object) -> bytes:
    import cloudpickle

    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, thing: Any) -> Any:
            try:
                return super().reducer_override(thing)
            except NameError:  # it evaluates annotations, whose names may be for type checkers only
                return super().reducer_override(_without_annotations(thing))

    try:
        Pickler(parcel := BytesIO()).dump(shared)
        return parcel.getvalue()
    except Exception as error:
        raise ModelError(
            f"The model cannot be sent to another process ({error}). Use one job and no scheduler."
        ) from error


def _without_annotations(function: FunctionType) -> FunctionType:
    bare = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    for name in ("__name__", "__qualname__", "__defaults__", "__kwdefaults__", "__dict__"):
        setattr(bare, name, getattr(function, name))
    return bare


def unpacked(parcel: bytes) -> object:
    try:
        return pickle.loads(parcel)  # made by `packed` in this same run
    except Exception as error:
        raise ModelError(
            f"A worker cannot load the model ({type(error).__name__}: {error}). Give the workers "
            "the same libraries, or use one job and no scheduler."
        ) from error


# The rest runs in a worker process.
_shared: object


def _serve(lifeline: Any) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it if it is killed."""

    def watch() -> None:
        # Only the parent holds the other end, which every system closes when the parent dies.
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()
        os._exit(1)

    gc.set_threshold(200_000)  # loading the libraries makes a million objects and no garbage
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _settle_in(parcel: bytes) -> None:
    global _shared
    _shared = unpacked(parcel)


def _work_here[T](work: Callable[[Any], T]) -> T:
    return work(_shared)
