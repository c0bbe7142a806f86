"""Shares jobs out in batches that are long enough to be worth a trip, and tries again where a worker dies."""

import collections
import itertools
import math
from collections.abc import Callable, Generator, Sequence
from typing import Any

from temperwalk.dispatch.courier import Courier, Outcome
from temperwalk.dispatch.errands import BATCH_SECONDS
from temperwalk.dispatch.parcels import Parcel
from temperwalk.dispatch.pool import WorkerLost
from temperwalk.dispatch.seats import check_executor

TRIES = 3
_GROWTH, _RECOUNT_SECONDS = 16, 1.0


def dispatch(
    function: Callable[[Any, Any], Any], jobs: Sequence[tuple[Any, Any]], executor: Any = None
) -> Generator[tuple[int, Any], None, None]:
    """Call ``function(shared, argument)`` for each job, and yield ``(index, result)`` as results arrive.

    Closing the iterator cancels what is pending. So does an error in a job, which is raised here.

    Parameters
    ----------
    function : callable
    jobs : sequence of (shared, argument)
        Each distinct `shared` object goes to a worker once. No two threads use the same copy of it at a time.
    executor : concurrent.futures.Executor or distributed.Client, optional
        By default the jobs run here, in order.

    Yields
    ------
    index : int
    result
        A `WorkerLost` for a job that killed its worker in every try.
    """
    if check_executor(executor) is None:
        return ((index, function(*job)) for index, job in enumerate(jobs))
    return _Batches(function, jobs, Courier(executor)).results()


class _Batches:
    def __init__(self, function: Callable[[Any, Any], Any], jobs: Sequence[tuple[Any, Any]], courier: Courier) -> None:
        self.function, self.jobs, self.courier = function, list(jobs), courier
        groups = collections.defaultdict(list)
        for index in range(len(self.jobs)):
            groups[self._key(index)].append(index)
        # Jobs on one problem stay together, so neither end has to keep many problems.
        self.waiting = collections.deque(itertools.chain.from_iterable(groups.values()))
        self.unfinished = {key: len(group) for key, group in groups.items()}
        self.parcels: dict[int, Parcel] = {}
        self.suspects: collections.deque[int] = collections.deque()  # lost with a worker, so sent one by one
        self.last_tries: list[int] = []  # sent when nothing else runs, so that no other job can be the cause
        self.deaths: collections.Counter[int] = collections.Counter()
        self.size = 1

    def results(self) -> Generator[tuple[int, Any], None, None]:
        try:
            self._fill()
            while self.courier.busy:
                for outcome in self.courier.collect(_RECOUNT_SECONDS):
                    finished = self._lose(outcome) if outcome.deaths else self._finish(outcome)
                    error = None if outcome.deaths else outcome.error
                    try:
                        if error is None:
                            self._fill()  # The worker goes on while the caller deals with these.
                    except Exception as failure:
                        error = failure
                    yield from finished
                    if error is not None:
                        raise error
                self._fill()
        finally:
            self.courier.cancel()

    def _key(self, index: int) -> int:
        return id(self.jobs[index][0])

    def _fill(self) -> None:
        while (self.suspects or self.waiting) and self.courier.busy < (width := self.courier.width):
            if self.suspects:
                self._send([self.suspects.popleft()])
            else:  # Near the end, batches shrink so that all workers finish together.
                size = min(self.size, math.ceil(len(self.waiting) / width))
                self._send([self.waiting.popleft() for _ in range(size)])
        if self.last_tries and not self.courier.busy:
            self._send([self.last_tries.pop()])

    def _send(self, batch: list[int]) -> None:
        calls = []
        for key, group in itertools.groupby(batch, self._key):
            shared, arguments = zip(*(self.jobs[index] for index in group), strict=True)
            if key not in self.parcels:
                self.parcels[key] = Parcel(self.function, shared[0], in_process=self.courier.in_process)
            calls.append((self.parcels[key], list(arguments)))
        self.courier.send(batch, calls)

    def _finish(self, outcome: Outcome) -> list[tuple[int, Any]]:
        batch, done = outcome.tag, len(outcome.results)
        self.waiting.extendleft(reversed(batch[done:]))
        self.size = max(1, min(_GROWTH * self.size, int(done * BATCH_SECONDS / max(outcome.seconds, 1e-9))))
        for key in map(self._key, batch[:done]):
            self.unfinished[key] -= 1
            if not self.unfinished[key]:
                del self.parcels[key]
        return list(zip(batch, outcome.results, strict=False))

    def _lose(self, outcome: Outcome) -> list[tuple[int, Any]]:
        if len(outcome.tag) > 1:
            self.suspects += outcome.tag
            return []
        index = outcome.tag[0]
        if self.deaths[index] >= TRIES - 1:
            return [(index, WorkerLost("its worker died in every try"))]
        self.deaths[index] += outcome.deaths
        (self.suspects if self.deaths[index] < TRIES - 1 else self.last_tries).append(index)
        return []
