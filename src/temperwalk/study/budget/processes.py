"""Starts a worker, and ends it together with every process that it started."""

import contextlib
import os
import signal
import subprocess
import sys

# A plain interpreter, because multiprocessing runs the caller's script again, refuses to start from a daemonic
# process, and leaves a resource tracker running.
_ENTRY = """import sys
sys.path[:], sys.argv[1:] = sys.argv[1:], []
from temperwalk.study.budget.worker import main
main()"""


def start_worker() -> subprocess.Popen[bytes]:
    """Start a worker that imports as this process does, in a process group of its own."""
    command = [sys.executable, "-u", "-c", _ENTRY, *map(str, sys.path)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)


def kill_family(pid: int) -> None:
    """Kill a worker and its descendants, if any are left."""
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(pid)], capture_output=True, check=False)
    else:
        with contextlib.suppress(ProcessLookupError, PermissionError):  # macOS refuses a group of zombies.
            os.killpg(pid, signal.SIGKILL)
