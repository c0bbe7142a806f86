"""Takes calls to workers and brings their results back. A parcel goes only to a worker that says it lacks it."""

import collections
import concurrent.futures
import queue
from collections.abc import Iterator
from typing import Any

import attrs

from temperwalk.dispatch.errands import Errand, Report, run_errand
from temperwalk.dispatch.parcels import Parcel
from temperwalk.dispatch.pickling import loads
from temperwalk.dispatch.pool import WorkerLost
from temperwalk.dispatch.seats import seats_of, uses_threads


@attrs.frozen
class Outcome:
    """What became of the calls that were sent with `tag`.

    `results` are those of the first calls. If there is an `error` it ended the next one, and with `deaths` above 0 it
    says that the worker died. `delivered` tells whether a parcel had to go along.
    """

    tag: Any
    results: list[Any] = attrs.field(factory=list)
    seconds: float = 0.0
    error: BaseException | None = None
    deaths: int = 0
    delivered: bool = False


@attrs.define(eq=False)
class _Trip:
    tag: Any
    seat: Any
    calls: list[tuple[Parcel, Any]]
    goods: dict[str, Any]
    refused_by: set[Any] = attrs.field(factory=set)
    stranded: bool = False


class Courier:
    """Keeps at most one errand at each of an executor's seats, so that none waits behind a long one."""

    def __init__(self, executor: Any) -> None:
        self.in_process = uses_threads(executor)
        self._seats = seats_of(executor)
        self._trips: dict[concurrent.futures.Future[Report], _Trip] = {}
        self._returned: queue.SimpleQueue[concurrent.futures.Future[Report]] = queue.SimpleQueue()

    @property
    def width(self) -> int:
        return len(self._seats.names())

    @property
    def busy(self) -> int:
        return len(self._trips)

    def send(self, tag: Any, calls: list[tuple[Parcel, list[Any]]]) -> None:
        """Have one worker call each parcel's function with each of the arguments beside it."""
        encoded = [(parcel, parcel.common.dumps(arguments)) for parcel, arguments in calls]
        goods = {parcel.digest: parcel.goods for parcel, _ in calls if self.in_process}
        self._submit(_Trip(tag, self._free_seat(), encoded, goods))

    def collect(self, timeout: float) -> Iterator[Outcome]:
        """Wait for a worker to answer, and yield what has come back, which may be nothing."""
        for future in self._seats.stranded():
            self._trips[future].stranded = future.cancel()
        try:
            future = self._returned.get(timeout=timeout)
        except queue.Empty:
            return
        if outcome := self._receive(future, self._trips.pop(future)):
            yield outcome

    def cancel(self) -> None:
        """Drop every errand. One that has begun runs on to its end, unheard."""
        while self._trips:
            self._trips.popitem()[0].cancel()
        self._returned = queue.SimpleQueue()

    def _free_seat(self) -> Any:
        taken = collections.Counter(trip.seat for trip in self._trips.values())
        for seat in self._seats.names():
            taken[seat] -= 1
            if taken[seat] < 0:
                return seat
        return None

    def _submit(self, trip: _Trip) -> None:
        errand = Errand([(parcel.digest, data) for parcel, data in trip.calls], dict(trip.goods), self.in_process)
        try:
            future = self._seats.submit(trip.seat, run_errand, errand)
        except concurrent.futures.BrokenExecutor as error:  # It takes its turn, after the results that are waiting.
            future = concurrent.futures.Future()
            future.set_exception(error)
        self._trips[future] = trip
        future.add_done_callback(self._returned.put)

    def _receive(self, future: concurrent.futures.Future[Report], trip: _Trip) -> Outcome | None:
        if trip.stranded:
            return Outcome(trip.tag, error=WorkerLost("a worker died"), deaths=1)
        if future.cancelled():
            return Outcome(trip.tag, error=ConnectionAbortedError("the executor was shut down, or lost its scheduler"))
        if (error := future.exception()) is not None:
            return Outcome(trip.tag, error=_explained(error), deaths=self._seats.deaths(error))
        report = future.result()
        self._seats.seen.add((report.process, report.thread))
        if report.missing:
            self._supply(trip, report)
            return None
        pairs = zip(trip.calls, report.results, strict=False)
        results = [result for (parcel, _), data in pairs for result in parcel.common.loads(data)]
        error = loads(report.error) if isinstance(report.error, bytes) else report.error
        return Outcome(trip.tag, results, report.seconds, error, delivered=bool(trip.goods))

    def _supply(self, trip: _Trip, report: Report) -> None:
        """Send the errand again. A worker that asks twice for a parcel gets it only if nobody else takes the errand."""
        for parcel, _ in trip.calls:
            is_owed = report.process not in parcel.asked_by or report.process in trip.refused_by
            if parcel.digest in report.missing and is_owed:
                trip.goods[parcel.digest] = parcel.goods
                parcel.asked_by.add(report.process)
        trip.refused_by.add(report.process)
        self._submit(trip)


def _explained(error: BaseException) -> BaseException:
    if not isinstance(error, concurrent.futures.BrokenExecutor):
        return error
    lost = WorkerLost(f"a worker died, and this executor can't replace it as a LocalPool or Dask would ({error})")
    lost.__cause__ = error
    return lost
