"""Timing, and tables that appear row by row."""

import math
import time


def timed(function, *args, **options):
    """Return the seconds that one call takes, and its result."""
    started = time.perf_counter()
    result = function(*args, **options)
    return time.perf_counter() - started, result


def least_seconds(repeats, function, *args, **options):
    return min(timed(function, *args, **options)[0] for _ in range(repeats))


def duration(seconds):
    if seconds == math.inf:
        return "not reached"
    return f"{1000 * seconds:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*names):
    row(*names)
    print("|---" * len(names) + "|")
