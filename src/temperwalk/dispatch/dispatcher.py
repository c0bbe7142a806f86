"""Submits tasks to an executor and collects them. A payload goes along only for a worker that lacks it."""

import concurrent.futures
import queue
from collections.abc import Hashable
from typing import Any

import attrs

from temperwalk.dispatch.broadcasts import Broadcast, Payload, Report, run_task
from temperwalk.dispatch.pool import WorkerLost, usable_cores

TRIES = 3
_SMALL_BYTES = 1 << 16  # A payload of this size goes with its first task, as asking for it would take longer.


@attrs.define(eq=False)
class Task:
    """Calls of one broadcast's function, and what became of them.

    `results` are those of the first calls. An `error` ended the next one, unless `deaths` says that the worker died,
    and how many of the `TRIES` that used up.
    """

    tag: Any
    broadcast: Broadcast
    arguments: Any
    payload: Payload | None = None
    missed_by: set[Hashable] = attrs.field(factory=set)
    report: Report = attrs.field(factory=Report)
    results: list[Any] = attrs.field(factory=list)
    error: BaseException | None = None
    deaths: int = 0


class Dispatcher:
    """Works with any executor. Callers keep to its `capacity`, so that no task waits behind a long one."""

    def __init__(self, executor: Any) -> None:
        self.executor = executor
        self.tasks: dict[concurrent.futures.Future[Report], Task] = {}
        self._done: queue.SimpleQueue[concurrent.futures.Future[Report]] = queue.SimpleQueue()
        self._threads_seen: set[Hashable] = set()

    @property
    def capacity(self) -> int:
        """How many calls run at once. If the executor doesn't say, one more than it was seen to run will find out."""
        return getattr(self.executor, "_max_workers", None) or max(usable_cores(), len(self._threads_seen) + 1)

    def send(self, tag: Any, broadcast: Broadcast, arguments: list[Any]) -> None:
        """Have one worker call the broadcast's function with each of the arguments."""
        along = not broadcast.digest or (not broadcast.sent and broadcast.payload.size <= _SMALL_BYTES)
        broadcast.sent = True
        self._start(Task(tag, broadcast, broadcast.own.encode(arguments), broadcast.payload if along else None))

    def collect(self, timeout: float) -> Task | None:
        """Wait for a worker to answer, and return its task if that is over."""
        try:
            future = self._done.get(timeout=timeout)
        except queue.Empty:
            return None
        task = self.tasks.pop(future)
        if future.cancelled():  # With `deaths`, we did so ourselves.
            task.error = ConnectionAbortedError("the executor was shut down, or lost its scheduler")
        elif isinstance(error := future.exception(), concurrent.futures.BrokenExecutor):
            task.error = WorkerLost(f"a worker died, and this executor can't replace it as a LocalPool would ({error})")
        elif error is not None:
            task.error, task.deaths = error, self._deaths(error)
        else:
            return self._read(task, future.result())
        return task

    def cancel(self) -> None:
        """Drop every task. One that has begun runs on to its end, unheard."""
        while self.tasks:
            self.tasks.popitem()[0].cancel()
        self._done = queue.SimpleQueue()

    def _read(self, task: Task, report: Report) -> Task | None:
        self._threads_seen.add((report.worker, report.thread))
        is_owed = report.worker not in task.broadcast.holders or report.worker in task.missed_by
        task.broadcast.holders.add(report.worker)
        if report.outcome is not None:
            task.report, (task.results, task.error) = report, task.broadcast.own.decode(report.outcome)
            return task
        # Several tasks may miss at one worker. Only the first takes the payload, unless that goes astray.
        task.payload = task.broadcast.payload if is_owed else None
        task.missed_by.add(report.worker)
        self._start(task, report.worker if is_owed else None)
        return None

    def _start(self, task: Task, worker: Hashable = None) -> None:
        try:
            future = self._submit(task, worker)
        except concurrent.futures.BrokenExecutor as error:  # It takes its turn, after the results that are waiting.
            (future := concurrent.futures.Future()).set_exception(error)
        self.tasks[future] = task
        future.add_done_callback(self._done.put)

    def _submit(self, task: Task, worker: Hashable) -> concurrent.futures.Future[Report]:
        """Hand the task to the executor, for `worker` if it takes such a wish."""
        return self.executor.submit(run_task, task.broadcast.digest, task.arguments, task.payload)

    def _deaths(self, error: BaseException) -> int:
        return int(isinstance(error, WorkerLost))
