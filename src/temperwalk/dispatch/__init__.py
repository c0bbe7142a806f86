"""Runs calls on any executor, and sends what they share to each worker once. The executor does the scheduling."""

from typing import TYPE_CHECKING

from temperwalk.lazy import lazy_names

if TYPE_CHECKING:
    from temperwalk.dispatch.batches import dispatch
    from temperwalk.dispatch.executors import check_executor, dispatcher_for, uses_threads
    from temperwalk.dispatch.pool import LocalPool, WorkerLost
else:
    __getattr__, __dir__ = lazy_names(
        __name__,
        {
            "batches": ["dispatch"],
            "executors": ["check_executor", "dispatcher_for", "uses_threads"],
            "pool": ["LocalPool", "WorkerLost"],
        },
    )

__all__ = ["LocalPool", "WorkerLost", "check_executor", "dispatch", "dispatcher_for", "uses_threads"]
