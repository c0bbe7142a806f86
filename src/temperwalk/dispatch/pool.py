"""Worker processes on this machine, each of which is replaced if it dies.

They are new interpreters that never import the main module, so a script needs no ``__main__`` guard.
"""

import concurrent.futures
import contextlib
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any

from temperwalk.dispatch.pickling import dumps, loads
from temperwalk.inputs.scalars import whole_number

MAX_WORKERS = 1024
_THREAD_SETTINGS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_START = "import sys; sys.path[:] = sys.argv[1:]; from temperwalk.dispatch.serving import serve; serve()"


class WorkerLost(ChildProcessError):
    """A worker process died before it had finished a job."""


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class LocalPool(concurrent.futures.Executor):
    """An executor of local processes that outlives any of them: only the call that was running raises `WorkerLost`.

    Processes start when they are first needed, and leave Ctrl-C to this one. They end with the ``with`` block, at once
    if an exception ends it, and also if this process is killed.

    Parameters
    ----------
    workers : int, optional
        The default is one for each core. They share the cores among their BLAS threads, unless the environment sets
        a number.
    """

    def __init__(self, workers: int | None = None) -> None:
        self.workers = usable_cores() if workers is None else whole_number("workers", workers, 1, MAX_WORKERS)
        self._threads = concurrent.futures.ThreadPoolExecutor(self.workers, "temperwalk-pool", _hold_back_interrupts)
        self._processes: dict[int, Any] = {}
        self._idle = list(reversed(range(self.workers)))
        self._lock, self._closed = threading.Lock(), False

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> concurrent.futures.Future[Any]:
        return self._threads.submit(self._call, None, (fn, args, kwargs))

    def submit_to(self, seat: int | None, function: Callable[..., Any], *args: Any) -> concurrent.futures.Future[Any]:
        """Like `submit`, for the worker of this number if it is idle."""
        return self._threads.submit(self._call, seat, (function, args, {}))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._threads.shutdown(wait=False, cancel_futures=cancel_futures)
        if not wait:
            threading.Thread(target=self.shutdown).start()
            return
        try:
            self._threads.shutdown()
        finally:
            self.terminate()

    def terminate(self) -> None:
        """End every process now, whatever it is doing."""
        with self._lock:
            self._closed = True
            for process in self._processes.values():
                process.kill()
        self._threads.shutdown(cancel_futures=True)
        for seat in list(self._processes):
            self._bury(seat)

    def __exit__(self, kind: Any, *_: Any) -> None:
        self.terminate() if kind else self.shutdown()

    def _call(self, seat: int | None, call: Any) -> Any:
        message = dumps(call)
        with self._lock:  # There are as many seats as threads, so one is idle.
            seat = self._idle.pop(self._idle.index(seat) if seat in self._idle else -1)
        try:
            failed, answer = self._ask(seat, message)
        finally:
            with self._lock:
                self._idle.append(seat)
        if failed:
            raise loads(answer)
        return loads(answer)

    def _ask(self, seat: int, message: bytes) -> tuple[bool, bytes]:
        if seat in self._processes and self._processes[seat].poll() is not None:
            self._bury(seat)
        ready = seat in self._processes
        process = self._processes[seat] if ready else self._start(seat)
        try:
            ready = ready or pickle.load(process.stdout)
            pickle.dump(message, process.stdin)
            process.stdin.flush()
            return pickle.load(process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            status = self._bury(seat)
        if not ready and status >= 0:
            raise ChildProcessError(f"a worker process couldn't start (exit status {status})")
        raise WorkerLost(f"a worker process died (exit status {status})")

    def _start(self, seat: int) -> Any:
        chosen = any(name in os.environ for name in _THREAD_SETTINGS)
        shares = {} if chosen else dict.fromkeys(_THREAD_SETTINGS, str(max(1, usable_cores() // self.workers)))
        command, pipe = [sys.executable, "-c", _START, *map(str, sys.path)], subprocess.PIPE
        with self._lock:
            if self._closed:
                raise WorkerLost("the pool was shut down")
            self._processes[seat] = subprocess.Popen(command, stdin=pipe, stdout=pipe, env=os.environ | shares)
            return self._processes[seat]

    def _bury(self, seat: int) -> int:
        with self._lock:
            process = self._processes.pop(seat, None)
        if process is None:
            return 0
        with contextlib.suppress(BrokenPipeError), process:  # This closes its pipes and waits for it.
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(1)
            process.kill()
        return process.wait()


def _hold_back_interrupts() -> None:
    """A process inherits this from the thread that starts it, so Ctrl-C can't catch it even while it starts."""
    if hasattr(signal, "pthread_sigmask"):
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
