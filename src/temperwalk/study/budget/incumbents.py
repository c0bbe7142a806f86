"""Checks what a worker delivers, and keeps what counts."""

import threading
import time
from typing import IO, Any

import attrs

from temperwalk.study.budget import protocol
from temperwalk.study.budget.results import Incumbent, Timings
from temperwalk.study.scoring import rescore


@attrs.define(eq=False)
class IncumbentLog:
    """The record of one trial, kept by a thread of its own. After the deadline only `late` changes.

    Attributes
    ----------
    done
        Set once there is nothing more to wait for.
    lock
        Held while a message is entered.
    marks
        When each kind of message first came, in seconds from `started`.
    fallback
        Why the worker couldn't compile, if it said so.
    """

    model: Any
    started: float
    budget: float
    done: threading.Event = attrs.field(factory=threading.Event)
    lock: threading.Lock = attrs.field(factory=threading.Lock)
    marks: dict[str, float] = attrs.field(factory=dict)
    incumbents: list[Incumbent] = attrs.field(factory=list)
    result: dict[str, Any] | None = None
    error: str | None = None
    fallback: str | None = None
    invalid: int = 0
    late: int = 0
    checking: bool = False
    checking_seconds: float = 0.0

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self.started

    def read(self, stream: IO[bytes]) -> None:
        """Enter messages until the last, or until the stream ends."""
        try:
            with stream:
                for message in protocol.messages(stream):
                    self._receive(message)
                    if message["kind"] in ("result", "error"):
                        break
        except Exception as error:
            self.error = f"checking a candidate raised {type(error).__name__}: {error}"
        finally:
            self.done.set()

    def _receive(self, message: dict[str, Any]) -> None:
        arrived, objective = self.elapsed, None
        if "bits" in message and arrived < self.budget:
            self.checking = True
            objective = rescore(self.model, protocol.bits_of(message["bits"]))
        with self.lock:
            now, self.checking = self.elapsed, False
            if now >= self.budget:
                self.late += "bits" in message
                return
            self.marks.setdefault(message["kind"], arrived)
            if message["kind"] == "error":
                self.error, self.invalid = message["text"], self.invalid + message["invalid"]
            elif message["kind"] == "fallback":
                self.fallback = message["text"]
            elif "bits" in message:
                self.checking_seconds += now - arrived
                self._enter(message, objective, now)

    def _enter(self, message: dict[str, Any], objective: float | None, now: float) -> None:
        final = message["kind"] == "result"
        if objective is None:
            self.invalid += 1
            self.error = "the method's answer is infeasible" if final else None
            return
        details, last = {"source": "final"} if final else message["details"], self.incumbents[-1:]
        if not last or objective < last[0].objective:
            bits = protocol.bits_of(message["bits"]).tolist()
            self.incumbents.append(Incumbent(elapsed_seconds=now, candidate=bits, objective=objective, details=details))
        elif "start" in self.marks and len(self.incumbents) == 1 and not final:
            self.incumbents[0] = attrs.evolve(last[0], details=details)  # the method's own report of its first start
        self.result = message if final else None

    def timings(self, ended: float) -> Timings:
        """Split the time up to `ended`, when the wait for the worker was over."""
        ended = self.marks.get("result", self.marks.get("error", min(ended, self.budget)))
        started, running = (self.marks.get(kind, ended) for kind in ("started", "running"))
        return Timings(
            startup_seconds=started,
            setup_seconds=running - started,
            optimization_seconds=ended - running,
            candidate_processing_seconds=self.checking_seconds,
        )
