"""What differs among executors: how many calls run at once, how to reach one worker, and how its death shows."""

import concurrent.futures
import logging
import math
import sys
import time
import uuid
import warnings
from collections.abc import Callable, Hashable
from typing import Any

from temperwalk.dispatch.pool import LocalPool, WorkerLost, usable_cores

logger = logging.getLogger("temperwalk")
_RECOUNT_SECONDS = 1.0


def _is_dask(executor: Any, module: str, name: str) -> bool:
    return isinstance(executor, getattr(sys.modules.get(module), name, ()))


def check_executor(executor: Any) -> Any:
    """Return `executor` if it is None, an Executor or a Dask client."""
    if executor is None or isinstance(executor, concurrent.futures.Executor):
        return executor
    if not _is_dask(executor, "distributed", "Client"):
        raise TypeError(f"executor must be a concurrent.futures.Executor or a Dask Client, not {executor!r}")
    return executor


def uses_threads(executor: Any) -> bool:
    """Whether the workers are known to share this process's objects."""
    apart = getattr(concurrent.futures, "InterpreterPoolExecutor", ())
    return isinstance(executor, concurrent.futures.ThreadPoolExecutor) and not isinstance(executor, apart)


class Seats:
    """An executor as a list of seats, each with room for one call. Here they have no names, so any may take it."""

    def __init__(self, executor: Any) -> None:
        self.executor = executor
        self.seen: set[Hashable] = set()

    def names(self) -> list[Any]:
        # An executor needn't say how wide it is. Then one call more than it has been seen to run will find out.
        width = getattr(self.executor, "_max_workers", None)
        return [None] * (width if isinstance(width, int) else max(usable_cores(), len(self.seen) + 1))

    def submit(self, seat: Any, function: Callable[[Any], Any], argument: Any) -> concurrent.futures.Future[Any]:
        return self.executor.submit(function, argument)

    def deaths(self, error: BaseException) -> int:
        """Return how many of a job's tries this error uses up, which is none unless a worker has died."""
        return int(isinstance(error, WorkerLost))

    def stranded(self) -> list[concurrent.futures.Future[Any]]:
        """Return the calls that have lost their worker, and that the executor will neither run nor fail."""
        return []


class _LocalSeats(Seats):
    def names(self) -> list[Any]:
        return list(range(self.executor.workers))

    def submit(self, seat: Any, function: Callable[[Any], Any], argument: Any) -> concurrent.futures.Future[Any]:
        return self.executor.submit_to(seat, function, argument)


class _DaskSeats(Seats):
    """A seat is a thread of a worker, named by the worker's address."""

    def __init__(self, executor: Any) -> None:
        super().__init__(executor)
        self._names: list[Any] | None = None
        self._counted = self._checked = -math.inf
        self._addressed: dict[concurrent.futures.Future[Any], tuple[str, str]] = {}

    def names(self) -> list[Any]:
        if self._names is None or time.monotonic() > self._counted + _RECOUNT_SECONDS:
            client, options = self.executor._client, self.executor._kwargs
            if client.status != "running":
                raise ConnectionError(f"the Dask client is {client.status}, so it can't run anything")
            threads = client.nthreads()
            if not threads and self._names is None:
                logger.warning("The Dask cluster has no workers. Waiting for one to join.")
            free = not options.keys() & {"workers", "resources"}  # The caller's own restrictions stand.
            turns = range(max(threads.values(), default=0))
            names = [name if free else None for turn in turns for name in threads if turn < threads[name]]
            self._names, self._counted = names or [None], time.monotonic()
        return self._names

    def submit(self, seat: Any, function: Callable[[Any], Any], argument: Any) -> concurrent.futures.Future[Any]:
        key = f"temperwalk-{uuid.uuid4().hex}"  # Without one, Dask would hash the call and merge it with an equal one.
        where = {} if seat is None else {"workers": [seat], "allow_other_workers": True}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # It is sent once, which is the advice.
            future = self.executor.submit(function, argument, key=key, **where)
        if seat is not None:
            self._addressed[future] = seat, key
            future.add_done_callback(self._addressed.pop)
        return future

    def stranded(self) -> list[concurrent.futures.Future[Any]]:
        """Dask moves a dead worker's task to a living one, but if there is none, not to one that joins later."""
        if time.monotonic() < self._checked + _RECOUNT_SECONDS:
            return []
        self._checked, names = time.monotonic(), set(self.names())
        orphans = {future: key for future, (seat, key) in self._addressed.copy().items() if seat not in names}
        moved = set().union(*self.executor._client.processing().values()) if orphans else ()
        return [future for future, key in orphans.items() if key not in moved]

    def deaths(self, error: BaseException) -> int:
        self._counted = -math.inf
        return 2 if _is_dask(error, "distributed", "KilledWorker") else 0  # Dask has already tried it again.


def seats_of(executor: Any) -> Seats:
    if _is_dask(check_executor(executor), "distributed", "Client"):
        executor = executor.get_executor()
    if _is_dask(executor, "distributed.cfexecutor", "ClientExecutor"):
        return _DaskSeats(executor)
    return _LocalSeats(executor) if isinstance(executor, LocalPool) else Seats(executor)
