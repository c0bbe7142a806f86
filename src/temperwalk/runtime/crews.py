"""Advances several runs at a time."""

import concurrent.futures
from collections.abc import Iterator
from typing import Any, Protocol

from temperwalk.runtime.lanes import Lane

POLL_SECONDS = 0.05


class Crew(Protocol):
    """Workers that take a lane, advance it for a while and hand it back."""

    @property
    def busy(self) -> dict[Lane, Any]:
        """The lanes that are out."""

    @property
    def room(self) -> int:
        """How many may be out at a time."""

    def send(self, lane: Lane) -> None: ...

    def collect(self) -> Iterator[Lane]:
        """Wait a moment, and yield the lanes that have come back."""

    def close(self) -> None: ...


class ThreadCrew:
    """Threads that advance runs in place, a chunk at a time: those of `pool`, or else its own."""

    def __init__(self, search: Any, room: int, pool: concurrent.futures.Executor | None = None) -> None:
        self.search, self.room, self._borrowed = search, room, pool is not None
        self.pool = concurrent.futures.ThreadPoolExecutor(room, "temperwalk") if pool is None else pool
        self.busy: dict[Lane, concurrent.futures.Future[None]] = {}

    def send(self, lane: Lane) -> None:
        lane.prepare()
        self.busy[lane] = self.pool.submit(lane.advance)

    def collect(self) -> Iterator[Lane]:
        concurrent.futures.wait(self.busy.values(), POLL_SECONDS, concurrent.futures.FIRST_COMPLETED)
        over = self.search.out_of_time() or self.search.reason
        for lane, chunk in list(self.busy.items()):
            if over and chunk.cancel():  # The pool may be taken up with other work.
                del self.busy[lane]
            elif chunk.done():
                self.busy.pop(lane).result()
                yield lane

    def close(self) -> None:
        concurrent.futures.wait([chunk for chunk in self.busy.values() if not chunk.cancel()])
        if not self._borrowed:
            self.pool.shutdown()
