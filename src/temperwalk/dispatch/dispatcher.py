"""Submits tasks to an executor and collects them. A large payload goes only to a worker that reports lacking it."""

import queue
from collections.abc import Hashable
from concurrent.futures import BrokenExecutor, Future
from typing import Any

import attrs

from temperwalk.dispatch.broadcasts import Broadcast, Payload, Report, run_task
from temperwalk.dispatch.executors import usable_cores
from temperwalk.dispatch.processes import WorkerLost, WorkerProcess

TRIES = 3  # A worker may die for an outside reason, but three deaths in a row point to the job.
_SMALL_BYTES = 1 << 16  # A payload of this size goes with its first tasks, as asking for it would take longer.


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
        self.tasks: dict[Future[Report], Task] = {}
        self._done = queue.SimpleQueue[Future[Report]]()
        self._threads_seen: set[Hashable] = set()

    @property
    def capacity(self) -> int:
        """How many calls run at once. If the executor doesn't say, it gets one more than it has been seen to run."""
        return getattr(self.executor, "_max_workers", None) or max(usable_cores(), len(self._threads_seen) + 1)

    def send(self, tag: Any, broadcast: Broadcast, arguments: list[Any]) -> None:
        """Have one worker call the broadcast's function with each of the arguments."""
        task = Task(tag, broadcast, broadcast.own.encode(arguments))
        if not broadcast.digest or (not broadcast.holders and broadcast.payload.size <= _SMALL_BYTES):
            task.payload = broadcast.payload
        self._start(task)

    def collect(self, timeout: float) -> Task | None:
        """Wait for a worker to answer, and return its task if that is over."""
        try:
            future = self._done.get(timeout=timeout)
        except queue.Empty:
            return None
        task = self.tasks.pop(future)
        if future.cancelled():  # If it has `deaths`, this dispatcher cancelled it, and the caller will try again.
            task.error = ConnectionAbortedError("the executor was shut down, or lost its scheduler")
        elif isinstance(error := future.exception(), BrokenExecutor):
            task.error = WorkerLost(f"a worker died, and this executor can't replace it as a LocalPool would ({error})")
        elif error is not None:
            task.error = error
            task.deaths = self._deaths(error)
        else:
            return self._read(task, future.result())
        return task

    def cancel(self) -> None:
        """Drop every task. One that has begun runs to its end, and its result is ignored."""
        while self.tasks:
            self.tasks.popitem()[0].cancel()
        self._done = queue.SimpleQueue()

    def _read(self, task: Task, report: Report) -> Task | None:
        self._threads_seen.add((report.worker, report.thread))
        # Several tasks may miss at one worker. Only the first takes the payload, unless that goes to another worker.
        takes_payload = report.worker not in task.broadcast.holders or report.worker in task.missed_by
        task.broadcast.holders.add(report.worker)
        if report.outcome is not None:
            task.report = report
            task.results, task.error = task.broadcast.own.decode(report.outcome)
            return task
        task.payload = task.broadcast.payload if takes_payload else None
        task.missed_by.add(report.worker)
        self._start(task, report.worker if takes_payload else None)
        return None

    def _start(self, task: Task, worker: Hashable = None) -> None:
        try:
            future = self._submit(task, worker)
        except BrokenExecutor as error:  # This is reported after the results that are waiting.
            future = Future()
            future.set_exception(error)
        self.tasks[future] = task
        future.add_done_callback(self._done.put)

    def _submit(self, task: Task, worker: Hashable) -> Future[Report]:
        """Hand the task to the executor, for `worker` if the executor can address one."""
        return self.executor.submit(run_task, task.broadcast.digest, task.arguments, task.payload)

    def _deaths(self, error: BaseException) -> int:
        return int(isinstance(error, WorkerLost))


class LocalDispatcher(Dispatcher):
    """For a `LocalPool`, which can send the payload straight to the process that lacks it."""

    @property
    def capacity(self) -> int:
        return self.executor.workers

    def _submit(self, task: Task, worker: Hashable) -> Future[Report]:
        def run(process: WorkerProcess) -> Report:
            call = run_task, task.broadcast.digest, task.arguments
            report = process.call(*call, task.payload)
            return process.call(*call, task.broadcast.payload) if report.outcome is None else report

        return self.executor.with_process(run)
