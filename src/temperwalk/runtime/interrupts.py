"""Turns Ctrl-C into a request to stop between two chunks, where every state is whole."""

import _signal as signal  # `signal` wraps this in enums, a twentieth of a small job
import contextlib
import threading
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def deferred_interrupts(defer: Callable[[], bool]) -> Iterator[None]:
    """Call `defer` on Ctrl-C, and raise as usual if it returns False. An application's own handler is left alone."""

    def handle(*_: object) -> None:
        if not defer():
            raise KeyboardInterrupt

    in_main_thread = threading.current_thread() is threading.main_thread()
    if not in_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    try:
        signal.signal(signal.SIGINT, handle)
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
