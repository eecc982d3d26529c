"""Workers on a Dask cluster. Only this process writes, so no disk need be shared."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack, contextmanager
from typing import Any

from cfsolve.errors import CfsolveError, UsageError
from cfsolve.workers import Workers, packed, unpacked


class _Cluster[S](Workers[S]):
    helps = False

    def __init__(self, shared: S, client: Any) -> None:
        import dask

        super().__init__(shared)
        self._client, self._executor = client, client.get_executor(pure=False)
        self._sent: list[Future] = []
        # A task, and not scattered data: the scheduler can run it again when a worker is lost.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
            self._remote = client.submit(unpacked, packed(shared), pure=False)
        if not client.nthreads():
            logging.getLogger("cfsolve").info("The cluster has no workers yet. Waiting for one.")

    def offer[T](self, work: Callable[[S], T], more: int) -> Future[T] | None:
        self._sent = [future for future in self._sent if not future.done()]
        if len(self._sent) >= 2 + 2 * sum(self._client.nthreads().values()):
            return None
        self._sent.append(self._executor.submit(_apply, work, self._remote))
        return self._sent[-1]

    def close(self) -> None:
        self._executor.shutdown(wait=False)
        self._remote.release()


def _apply[S, T](work: Callable[[S], T], shared: S) -> T:
    return work(shared)


@contextmanager
def cluster_workers[S](shared: S, scheduler: Any, advice: str) -> Iterator[Workers[S]]:
    """`scheduler` is an address, a Dask cluster, or a Dask client, which is left open."""
    try:
        from distributed import Client, KilledWorker
        from distributed.client import ClosedClientError
        from distributed.comm import CommClosedError
    except ImportError:
        raise UsageError(
            'A scheduler needs Dask. In the cfsolve folder, run: pip install ".[dask]"'
        ) from None
    with ExitStack() as stack:
        client = scheduler
        if not isinstance(scheduler, Client):
            try:
                client = stack.enter_context(Client(scheduler, set_as_default=False))
            except (OSError, ValueError, TypeError) as error:
                raise UsageError(
                    f"Cannot reach the Dask scheduler {scheduler!r} ({error}). Give its address as "
                    "tcp://HOST:PORT, and check that it is running."
                ) from None
        try:
            workers = _Cluster(shared, client)
            stack.callback(workers.close)
            yield workers
        except (KilledWorker, CancelledError, ClosedClientError, CommClosedError) as error:
            raise CfsolveError(
                f"The cluster gave up ({type(error).__name__}: {error}). {advice}"
            ) from error
