"""Groups jobs into batches that are long enough to be worth a task, and tries again where a worker dies."""

import collections
import itertools
import math
from collections.abc import Generator, Sequence
from typing import Any

from temperwalk.dispatch.broadcasts import BATCH_SECONDS, Broadcast, Function
from temperwalk.dispatch.dispatcher import TRIES, Task
from temperwalk.dispatch.executors import check_executor, dispatcher_for, uses_threads
from temperwalk.dispatch.pool import WorkerLost

_GROWTH, _POLL_SECONDS = 16, 1.0
Results = Generator[tuple[int, Any], None, None]


def dispatch(function: Function, jobs: Sequence[tuple[Any, Any]], executor: Any = None) -> Results:
    """Call ``function(shared, argument)`` for each job, and yield ``(index, result)`` as results arrive.

    Each distinct `shared` goes to a worker once, and no two threads use one copy of it at a time. The result of a job
    that kills its worker in every try is a `WorkerLost`. Closing the iterator cancels what is pending. So does an
    error in a job, which is raised here. Without an executor the jobs run here, in order.
    """
    if check_executor(executor) is None:
        return ((index, function(*job)) for index, job in enumerate(jobs))
    return _Batches(function, jobs, executor).results()


class _Batches:
    """A batch is a range of `order`, in which jobs on one problem are together, so nobody keeps many problems."""

    def __init__(self, function: Function, jobs: Sequence[tuple[Any, Any]], executor: Any) -> None:
        groups = collections.defaultdict(list)
        for index, (shared, _) in enumerate(jobs):
            groups[id(shared)].append(index)
        self.jobs, self.order = jobs, list(itertools.chain(*groups.values()))
        self.unsent = (
            (Broadcast(function, jobs[self.order[first]][0], threads=uses_threads(executor)), range(first, end))
            for first, end in itertools.pairwise(itertools.accumulate(map(len, groups.values()), initial=0))
        )
        self.waiting: list[tuple[Broadcast, range]] = []
        self.last_tries: list[tuple[Broadcast, range]] = []  # sent alone, so that no other job can be the cause
        self.deaths: collections.Counter[range] = collections.Counter()
        self.dispatcher, self.left, self.size = dispatcher_for(executor), len(jobs), 1

    def results(self) -> Results:
        try:
            while self.left:
                self._fill()
                if task := self.dispatcher.collect(_POLL_SECONDS):
                    finished = self._lose(task) if task.deaths else self._finish(task)
                    self.left -= len(finished)
                    try:
                        if task.error is not None and not task.deaths:
                            raise task.error
                        self._fill()  # The worker goes on while the caller deals with these.
                    finally:
                        yield from finished
        finally:
            self.dispatcher.cancel()

    def _fill(self) -> None:
        while (capacity := self.dispatcher.capacity) > len(self.dispatcher.tasks):
            work = self.waiting.pop() if self.waiting else next(self.unsent, None)
            if work is None and (self.dispatcher.tasks or not self.last_tries):
                return
            broadcast, span = work or self.last_tries.pop()
            size = min(self.size, math.ceil(self.left / capacity))  # Near the end, all workers should finish together.
            self._requeue(broadcast, span[size:])
            self.dispatcher.send(span[:size], broadcast, [self.jobs[self.order[at]][1] for at in span[:size]])

    def _requeue(self, broadcast: Broadcast, *spans: range) -> None:
        self.waiting += [(broadcast, span) for span in reversed(spans) if span]

    def _finish(self, task: Task) -> list[tuple[int, Any]]:
        done = len(task.results)
        self._requeue(task.broadcast, task.tag[done:])
        self.size = max(1, min(_GROWTH * self.size, int(done * BATCH_SECONDS / max(task.report.seconds, 1e-9))))
        return [(self.order[at], result) for at, result in zip(task.tag, task.results, strict=False)]

    def _lose(self, task: Task) -> list[tuple[int, Any]]:
        span = task.tag
        if self.deaths[span] >= TRIES - 1:
            return [(self.order[span[0]], WorkerLost("its worker died in every try"))]
        self.deaths[span] += task.deaths if len(span) == 1 else 0  # In a batch, any job may have been the cause.
        if self.deaths[span] >= TRIES - 1:
            self.last_tries.append((task.broadcast, span))
        else:
            self._requeue(task.broadcast, *(range(at, at + 1) for at in span))
        return []
