"""Where batches are worked on: in this process, and with `jobs` in others too."""

import gc
import os
import pickle
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import ExitStack, contextmanager
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeVar

from cfsolve.errors import CfsolveError, ModelError

if TYPE_CHECKING:
    from cfsolve.explainer import Explainer

K = TypeVar("K")
Work = Callable[["Explainer"], Any]

_QUEUED = 3  # batches that a process holds, so that it has work while this one is busy
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Workers:
    """This process alone. Subclasses pass work on."""

    helps = True  # whether this process takes the work that nobody else has room for

    def __init__(self, explainer: "Explainer") -> None:
        self.explainer = explainer

    def offer(self, work: Work, more: int) -> Future | None:
        """The work's future, if someone has room for it. At least `more` tasks follow."""
        return None

    def run(self, tasks: Iterable[tuple[K, Work | None]]) -> Iterator[tuple[K, Any]]:
        """Each key with what its work returned, in the order of finishing."""
        pending: dict[Future, K] = {}

        def finished(timeout: float | None) -> Iterator[tuple[K, Any]]:
            for future in wait(pending, timeout, FIRST_COMPLETED).done:
                yield pending.pop(future), future.result()

        for (key, work), more in _looking_ahead(tasks):
            if work is None:
                yield key, None
                continue
            while (future := self.offer(work, more)) is None and not self.helps:
                yield from finished(1)
            if future is None:
                yield key, work(self.explainer)
            else:
                pending[future] = key
            yield from finished(0)
        while pending:
            yield from finished(None)


def _looking_ahead(items: Iterable[K]) -> Iterator[tuple[K, int]]:
    """Each item, and how many follow, counting up to the length of a queue."""
    items = iter(items)
    ahead = deque(islice(items, _QUEUED))
    while ahead:
        ahead.extend(islice(items, 1))
        yield ahead.popleft(), len(ahead)


class _Processes(Workers):
    """A process gets work only once it has read the model, so short work waits for none."""

    def __init__(self, explainer: "Explainer", starting: dict[Any, Future]) -> None:
        super().__init__(explainer)
        self._ready = starting
        self._queues: dict[Any, list[Future]] = {process: [] for process in starting}

    def offer(self, work: Work, more: int) -> Future | None:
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
def local_workers(explainer: "Explainer", jobs: int, advice: str = "") -> Iterator[Workers]:
    """This process and `jobs` − 1 others. They are started afresh: a fork after HiGHS can hang."""
    if jobs == 1:
        yield Workers(explainer)
        return
    from joblib.externals.loky import ProcessPoolExecutor
    from threadpoolctl import threadpool_limits

    parcel, starting = packed(explainer), {}
    with ExitStack() as stack:
        stack.enter_context(threadpool_limits(1))
        for _ in range(jobs - 1):
            process = ProcessPoolExecutor(
                1, initializer=_serve, initargs=(os.getpid(),), env=_ONE_THREAD
            )
            stack.callback(process.shutdown, kill_workers=True)
            starting[process] = process.submit(_settle_in, parcel)
        try:
            yield _Processes(explainer, starting)
        except BrokenExecutor as error:
            raise CfsolveError(
                f"A worker process died, perhaps for lack of memory; fewer jobs need less. {advice}"
            ) from error


def packed(explainer: "Explainer") -> bytes:
    import cloudpickle

    try:
        return cloudpickle.dumps(explainer)
    except Exception as error:
        raise ModelError(
            f"The model cannot be sent to another process ({error}). Use one job and no scheduler."
        ) from error


def unpacked(parcel: bytes) -> "Explainer":
    try:
        return pickle.loads(parcel)  # made by `packed` in this same run
    except Exception as error:
        raise ModelError(
            f"A worker cannot load the model ({type(error).__name__}: {error}). Give the workers "
            "the same libraries, or use one job and no scheduler."
        ) from error


# The rest runs in a worker process.
_explainer: "Explainer"


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    gc.set_threshold(200_000)  # loading the libraries makes a million objects and no garbage
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.getppid() == parent:  # on Windows, a launcher may stand between the two
        threading.Thread(target=watch, daemon=True).start()


def _settle_in(parcel: bytes) -> None:
    global _explainer
    _explainer = unpacked(parcel)


def _work_here(work: Work) -> Any:
    return work(_explainer)
