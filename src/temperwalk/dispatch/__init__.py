"""Runs jobs on any executor, and sends what they share to each worker once.

`batches` decides which jobs travel together, `courier` gets them to a worker and back, `errands` is the worker's side,
and `seats` holds all that differs from one kind of executor to the next.
"""

from temperwalk.dispatch.batches import TRIES, dispatch
from temperwalk.dispatch.copies import private_copy
from temperwalk.dispatch.courier import Courier, Outcome
from temperwalk.dispatch.parcels import Parcel
from temperwalk.dispatch.pickling import dumps
from temperwalk.dispatch.pool import LocalPool, WorkerLost
from temperwalk.dispatch.seats import check_executor, seats_of, uses_threads

__all__ = [
    "TRIES",
    "Courier",
    "LocalPool",
    "Outcome",
    "Parcel",
    "WorkerLost",
    "check_executor",
    "dispatch",
    "dumps",
    "private_copy",
    "seats_of",
    "uses_threads",
]
