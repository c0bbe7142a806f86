"""Runs calls on any executor, and sends what they share to each worker once. The executor does the scheduling."""

from temperwalk.dispatch.batches import dispatch
from temperwalk.dispatch.executors import check_executor, dispatcher_for, uses_threads
from temperwalk.dispatch.pool import LocalPool, WorkerLost

__all__ = ["LocalPool", "WorkerLost", "check_executor", "dispatch", "dispatcher_for", "uses_threads"]
