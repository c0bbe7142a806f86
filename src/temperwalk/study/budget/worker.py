"""The worker's side of a trial: read a job from standard input, run it, and report on standard output."""

import faulthandler
import os
import sys
import threading
import time
import warnings
from typing import Any

import attrs

from temperwalk.dispatch.processes import kill_family, take_pipes
from temperwalk.engine import CompileBudget, FallbackWarning
from temperwalk.study.budget import protocol
from temperwalk.study.budget.jobs import Job, read_job
from temperwalk.study.methods import InfeasibleError

_LONGEST_TEXT, _ORPHAN_SECONDS = 2000, 5.0
_START = {"source": "first-start", "solver_diagnostics": {}}


class Channel:
    """The pipes to the parent."""

    def __init__(self) -> None:
        (self.inbox, self._outbox), self._lock = take_pipes(), threading.Lock()

    def send(self, kind: str, details: Any = None, **fields: Any) -> None:
        message = protocol.encoded(kind, details, **fields)
        with self._lock:
            try:
                self._outbox.write(message)
                self._outbox.flush()
            except OSError:
                kill_family(os.getpid())

    def die_with_parent(self, deadline: float) -> None:
        """The parent holds the inbox open for as long as it lives."""

        def watch() -> None:
            os.read(self.inbox.fileno(), 1)
            kill_family(os.getpid())

        threading.Thread(target=watch, daemon=True).start()
        # That thread can't run if a method hangs in C code that holds the GIL, but this timer can.
        seconds = max(deadline - time.perf_counter(), 0) + _ORPHAN_SECONDS
        faulthandler.dump_traceback_later(seconds, exit=True, file=os.open(os.devnull, os.O_WRONLY))


def main() -> None:
    """Run one job, and leave without waiting for any thread that it started."""
    channel = Channel()
    channel.send("started")
    try:
        job = read_job(channel.inbox, lambda bits: channel.send("start", _START, bits=bits))
        channel.die_with_parent(job.deadline)
        _run(job, channel)
    except BaseException as error:
        text = f"{type(error).__name__}: {error}"[:_LONGEST_TEXT]
        channel.send("error", text=text, invalid=isinstance(error, InfeasibleError))
    sys.stdout.flush()
    os._exit(0)


def _run(job: Job, channel: Channel) -> None:
    def deliver(candidate: Any, details: Any = None) -> None:
        channel.send("candidate", details, bits=protocol.bit_string(candidate, job.model.n))

    def show(message: Any, category: type[Warning], *place: Any, **more: Any) -> None:
        if issubclass(category, FallbackWarning):
            channel.send("fallback", text=str(message)[:_LONGEST_TEXT])
        else:
            print_warning(message, category, *place, **more)

    print_warning, warnings.showwarning = warnings.showwarning, show
    channel.send("running")
    left = max(job.deadline - time.perf_counter(), 1e-3)
    CompileBudget.in_force = CompileBudget(left, lambda: channel.send("uncached"))
    margin = min(0.05 + 0.02 * left, 0.5, left / 2)  # for the method to wind up, and its result to be checked
    result = job.method.run(job.model, attrs.evolve(job.request, time_limit=left - margin, candidate_callback=deliver))
    bits = protocol.bit_string(result.candidate, job.model.n)
    channel.send("result", result.diagnostics, bits=bits, status=result.status[:_LONGEST_TEXT])
