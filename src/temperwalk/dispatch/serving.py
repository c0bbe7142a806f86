"""The life of one process of a `LocalPool`. Calls come on standard input, and answers leave on standard output."""

import os
import pickle
import queue
import signal
import sys
import threading
from typing import BinaryIO

from temperwalk.dispatch.errands import portable
from temperwalk.dispatch.pickling import dumps, loads


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # The pipes move aside, so that a job that prints or reads can't disturb them.
    calls, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    waiting: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(calls, waiting), daemon=True).start()
    _tell(answers, True)
    while True:
        _tell(answers, _answer(waiting.get()))


def _listen(calls: BinaryIO, waiting: queue.SimpleQueue[bytes]) -> None:
    """The pipe closes when the parent ends, however it does, and then this process ends too, even in a job."""
    try:
        while True:
            waiting.put(pickle.load(calls))
    finally:
        os._exit(0)


def _answer(message: bytes) -> tuple[bool, bytes]:
    try:
        function, args, kwargs = loads(message)
        return False, dumps(function(*args, **kwargs))
    except BaseException as error:
        return True, portable(error)


def _tell(answers: BinaryIO, message: object) -> None:
    try:
        pickle.dump(message, answers)
        answers.flush()
    except BrokenPipeError:
        os._exit(0)
