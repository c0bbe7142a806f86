"""Uses what a `LocalPool` or Dask can do beyond `submit`."""

import concurrent.futures
import logging
import math
import sys
import time
import uuid
import warnings
from collections.abc import Callable, Hashable
from typing import Any

from temperwalk.dispatch.broadcasts import Report, run_task
from temperwalk.dispatch.dispatcher import Dispatcher, Task
from temperwalk.dispatch.executors import is_instance

_RECOUNT_SECONDS = 1.0


class LocalDispatcher(Dispatcher):
    @property
    def capacity(self) -> int:
        return self.executor.workers

    def _submit(self, task: Task, worker: Hashable) -> concurrent.futures.Future[Report]:
        def run(call: Callable[..., Report]) -> Report:
            report = call(*(asked := (run_task, task.broadcast.digest, task.arguments)), task.payload)
            return call(*asked, task.broadcast.payload) if report.outcome is None else report

        return self.executor.with_process(run)


def _run_on_dask(*task: Any) -> Report:
    report = run_task(*task)
    report.worker = sys.modules["distributed"].get_worker().address
    return report


class DaskDispatcher(Dispatcher):
    """Dask places the tasks, and retries them. It only gets a hint of where a payload is, or is wanted."""

    def __init__(self, executor: Any) -> None:
        super().__init__(executor)
        self._client, self._counted = executor._client, -math.inf
        self._threads: dict[Hashable, int] = {}
        self._hinted: dict[concurrent.futures.Future[Report], tuple[str, set[Hashable]]] = {}

    @property
    def capacity(self) -> int:
        if time.monotonic() > self._counted + _RECOUNT_SECONDS:
            self._recount()
        return sum(self._threads.values()) or 1

    def _recount(self) -> None:
        if self._client.status != "running":
            raise ConnectionError(f"the Dask client is {self._client.status}, so it can't run anything")
        self._threads = self._client.nthreads()
        if not self._threads and self._counted == -math.inf:
            logging.getLogger("temperwalk").warning("The Dask cluster has no workers. Waiting for one to join.")
        self._counted = time.monotonic()
        # If the hinted workers die, Dask moves a task to a living one, but never to one that joins later.
        for future, (key, hint) in self._hinted.copy().items():
            if hint.isdisjoint(self._threads) and not any(key in keys for keys in self._client.processing().values()):
                self.tasks[future].deaths = int(future.cancel())

    def _submit(self, task: Task, worker: Hashable) -> concurrent.futures.Future[Report]:
        key = f"temperwalk-{uuid.uuid4().hex}"  # Without one, Dask would hash the call and merge it with an equal one.
        # Left alone, Dask takes idle workers in turn, and each would have to load the problem and its compiled code.
        warm = task.broadcast.holders & self._threads.keys()
        has_room = len(self.tasks) < sum(map(self._threads.__getitem__, warm)) < sum(self._threads.values())
        hint = {worker} if worker else warm if has_room else set()
        is_free = not self.executor._kwargs.keys() & {"workers", "resources"}  # The caller's own restrictions stand.
        where = {"workers": list(hint), "allow_other_workers": True} if hint and is_free else {}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # It is sent once, which is the advice.
            call = _run_on_dask, task.broadcast.digest, task.arguments, task.payload
            future = self.executor.submit(*call, key=key, **where)
        if where:
            self._hinted[future] = key, hint
            future.add_done_callback(self._hinted.pop)
        return future

    def _deaths(self, error: BaseException) -> int:
        return 2 if is_instance(error, "distributed", "KilledWorker") else 0  # Dask has already tried it again.
