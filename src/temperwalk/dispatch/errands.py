"""What a worker is asked to do, and what it answers."""

import os
import threading
import time
import traceback
import uuid
from typing import Any

import attrs

from temperwalk.dispatch.parcels import Stock, Store
from temperwalk.dispatch.pickling import Payload, dumps, loads

BATCH_SECONDS = 0.2

_STORE = Store()
_BIRTH = uuid.uuid4().hex  # Process ids repeat among machines, and this among forks.


@attrs.frozen
class Errand:
    """For each parcel's digest, the encoded arguments of some calls. `goods` has the parcels that come along."""

    calls: list[tuple[str, Any]]
    goods: dict[str, Payload | Stock]
    in_process: bool


@attrs.define
class Report:
    """The encoded results of the first calls, parcel by parcel, or else the digests that the worker lacks."""

    process: tuple[str, int]
    thread: int
    missing: list[str]
    results: list[Any] = attrs.field(factory=list)
    error: Any = None
    seconds: float = 0.0


def run_errand(errand: Errand) -> Report:
    """Make calls until they have taken a batch's time, so that long ones are left for other workers."""
    stocks: dict[str, Any] = {digest: _STORE.find(digest, errand.goods.get(digest)) for digest, _ in errand.calls}
    missing = [digest for digest, stock in stocks.items() if stock is None]
    report, started = Report((_BIRTH, os.getpid()), threading.get_ident(), missing), time.perf_counter()
    try:
        for digest, arguments in () if missing else errand.calls:
            if not _call(stocks[digest], arguments, report, started + 2 * BATCH_SECONDS):
                break
    except Exception as error:
        report.error = error if errand.in_process else portable(error)
    report.seconds = time.perf_counter() - started
    return report


def _call(stock: Stock, arguments: Any, report: Report, deadline: float) -> bool:
    """Add the results for one parcel to the report, and return whether there is time for more."""
    with stock.borrowed() as ((function, shared), common):
        results = []
        try:
            for argument in common.loads(arguments):
                results.append(function(shared, argument))
                if time.perf_counter() > deadline:
                    return False
        finally:
            report.results.append(common.dumps(results))
    return True


def portable(error: BaseException) -> bytes:
    """Pickle an error with its traceback as a note. One that wouldn't arrive whole goes as a RuntimeError."""
    note = "In the worker:\n" + "".join(traceback.format_exception(error)).rstrip()
    try:
        arrived = loads(dumps(error))
    except Exception:
        arrived = RuntimeError(f"{type(error).__name__}: {error}")
    arrived.add_note(note)
    return dumps(arrived)
