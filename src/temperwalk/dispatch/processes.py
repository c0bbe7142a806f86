"""Starts and ends worker processes, for a `LocalPool` and for trials under a deadline.

They are plain interpreters. Those of multiprocessing, and so of ProcessPoolExecutor, run the caller's script again,
can't be started from a daemonic process, and leave a resource tracker running.
"""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Callable
from typing import IO, Any

_ENTRY = "import sys; sys.path[:], sys.argv[1:] = sys.argv[1:], []; from {} import {} as main; main()"


class WorkerProcess(subprocess.Popen[bytes]):
    """Calls `main` in a new interpreter that imports as this one does. `options` are those of `Popen`."""

    stdin: IO[bytes]
    stdout: IO[bytes]

    def __init__(self, main: Callable[[], None], *flags: str, **options: Any) -> None:
        command = [sys.executable, *flags, "-c", _ENTRY.format(main.__module__, main.__name__), *map(str, sys.path)]
        super().__init__(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)


def take_pipes() -> tuple[IO[bytes], IO[bytes]]:
    """In a worker, return the pipes from and to its parent, moved to where no job that reads or prints meets them."""
    null = os.open(os.devnull, os.O_RDWR)  # If there is no standard error, this takes its place.
    pipes = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(null, 0)
    os.dup2(2, 1)
    return pipes


def kill_family(pid: int) -> None:
    """Kill a worker that has a session of its own, and its descendants, if any are left."""
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(pid)], capture_output=True, check=False)
    else:
        with contextlib.suppress(ProcessLookupError, PermissionError):  # macOS refuses a group of zombies.
            os.killpg(pid, signal.SIGKILL)
