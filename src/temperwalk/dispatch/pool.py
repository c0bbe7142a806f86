"""Worker processes on this machine. A ThreadPoolExecutor queues the calls, and each thread passes one to a process."""

import functools
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any

from temperwalk.dispatch.executors import usable_cores
from temperwalk.dispatch.processes import WorkerLost, WorkerProcess
from temperwalk.validation.scalars import whole_number

MAX_WORKERS = 1024  # A larger number is a typing error, and would exhaust the machine.
_INTERRUPTS = (signal.SIGINT, signal.SIGTERM)  # Either may go to a whole process group, and is the parent's to handle.
_THREAD_SETTINGS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


class LocalPool(Executor):
    """An executor of local processes that outlives any of them: only the call that was running raises `WorkerLost`.

    Processes start when they are first needed, never import the main module, and leave Ctrl-C and SIGTERM to this one.
    They end with the ``with`` block, at once if an exception ends it, and also if this process is killed.

    Parameters
    ----------
    workers : int, optional
        The default is one for each core. They share the cores among their BLAS threads, unless the environment sets
        a number.
    """

    def __init__(self, workers: int | None = None) -> None:
        self.workers = usable_cores() if workers is None else whole_number("workers", workers, 1, MAX_WORKERS)
        self._threads = ThreadPoolExecutor(self.workers, "temperwalk-pool", _block_interrupts)
        self._processes: list[WorkerProcess] = []
        self._idle: list[WorkerProcess] = []  # The last has most likely seen the current problem.
        self._lock = threading.Lock()
        self._closed = False

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        """Call ``fn(*args, **kwargs)`` in a worker process, and return the future of its result."""
        return self.with_process(lambda process: process.call(functools.partial(fn, *args, **kwargs)))

    def with_process(self, function: Callable[[WorkerProcess], Any]) -> Future[Any]:
        """Run `function` in a thread, with a process that it has to itself."""

        def run() -> Any:
            process = self._take()
            try:
                return function(process)
            finally:
                self._idle.append(process)

        return self._threads.submit(run)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """End the processes once their calls have finished, as ``concurrent.futures.Executor.shutdown`` does."""
        try:
            self._threads.shutdown(wait, cancel_futures=cancel_futures)
        finally:
            self.terminate() if wait else threading.Thread(target=self.shutdown).start()

    def terminate(self) -> None:
        """End every process now, whatever it is doing."""
        with self._lock:
            self._closed = True
        for process in self._processes:
            process.kill()
        self._threads.shutdown(cancel_futures=True)
        for process in self._processes:
            process.close()

    def __exit__(self, kind: Any, *_: Any) -> None:
        self.terminate() if kind else self.shutdown()

    def _take(self) -> WorkerProcess:
        with self._lock:
            if self._closed:
                raise WorkerLost("the pool was shut down")
            while self._idle:
                if (process := self._idle.pop()).poll() is None:
                    return process
                process.close()
            is_set = any(name in os.environ for name in _THREAD_SETTINGS)
            shares = {} if is_set else dict.fromkeys(_THREAD_SETTINGS, str(max(1, usable_cores() // self.workers)))
            process = WorkerProcess(env=os.environ | shares)
            self._processes.append(process)
        try:
            process.call(_ignore_interrupts)
        except WorkerLost:
            if process.returncode < 0:  # A signal ended it, so another may start.
                raise
            raise ChildProcessError(f"a worker process couldn't start (exit status {process.returncode})") from None
        return process


def _block_interrupts() -> None:
    """A process inherits this from the thread that starts it, so no interrupt can end it even while it starts."""
    if hasattr(signal, "pthread_sigmask"):
        signal.pthread_sigmask(signal.SIG_BLOCK, _INTERRUPTS)


def _ignore_interrupts() -> None:
    for number in _INTERRUPTS:
        signal.signal(number, signal.SIG_IGN)
