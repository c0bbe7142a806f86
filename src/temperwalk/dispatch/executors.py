"""Tells executors apart. A search without one imports this module, and none of the machinery behind it."""

import os
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from temperwalk.dispatch.dispatcher import Dispatcher


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _is_instance(obj: Any, module: str, name: str) -> bool:
    """Test without importing `module`, whose classes can have no instances until something has."""
    return isinstance(obj, getattr(sys.modules.get(module), name, ()))


def check_executor(executor: Any) -> Any:
    """Return `executor` if it is None, an Executor or a Dask client."""
    kinds = ("concurrent.futures", "Executor"), ("distributed", "Client")
    if executor is None or any(_is_instance(executor, *kind) for kind in kinds):
        return executor
    raise TypeError(f"executor must be a concurrent.futures.Executor or a Dask Client, not {executor!r}")


def uses_threads(executor: Any) -> bool:
    """Whether the workers are known to share this process's objects."""
    is_apart = _is_instance(executor, "concurrent.futures", "InterpreterPoolExecutor")
    return _is_instance(executor, "concurrent.futures", "ThreadPoolExecutor") and not is_apart


def dispatcher_for(executor: Any) -> "Dispatcher":
    """Return the object that submits jobs to this kind of executor, and sends their shared data once to each worker."""
    from temperwalk.dispatch.dispatcher import Dispatcher, LocalDispatcher
    from temperwalk.dispatch.pool import LocalPool

    if _is_instance(executor, "distributed", "Client"):
        executor = executor.get_executor()
    if _is_instance(executor, "distributed.cfexecutor", "ClientExecutor"):
        from temperwalk.dispatch.dask import DaskDispatcher

        return DaskDispatcher(executor)
    return LocalDispatcher(executor) if isinstance(executor, LocalPool) else Dispatcher(executor)
