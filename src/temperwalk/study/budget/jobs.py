"""Passes a trial to its worker."""

from collections.abc import Callable, Iterator
from typing import Any

import attrs
import numpy as np

from temperwalk.dispatch.pickling import dumps, loads
from temperwalk.engine import attributes
from temperwalk.engine.graph import rebuilt
from temperwalk.models.subset.exact_k import ExactKQuadraticModel
from temperwalk.models.subset.portfolio import ExactKPortfolioModel
from temperwalk.study.budget.wire import bit_string
from temperwalk.study.methods import Method
from temperwalk.study.request import Request

_LARGE = 1000  # From about this many items, the matrix takes a noticeable part of a short budget to arrive.


@attrs.frozen(eq=False)
class Job:
    """One trial. `deadline` is on the clock of `time.perf_counter`, which all processes share."""

    model: Any
    method: Method
    request: Request
    deadline: float


def packed(job: Job) -> Iterator[Any]:
    """Yield the buffers that `read_job` reads. The model's arrays come last, as they lie in memory, with no copy."""
    model, values, start = job.model, attributes(job.model), None
    if _pickles_itself(type(model)):
        yield _framed((job, None, {}, [], start))
        return
    if job.method.first_start and type(model) in (ExactKPortfolioModel, ExactKQuadraticModel):
        values.pop("sigma", None)  # Our own code reads only lam·Σ.
        start = bit_string(job.method.first_start(model, job.request.seed), model.n) if model.n >= _LARGE else None
    places = dict[int, list[str]]()
    for name, value in values.items():
        if type(value) is np.ndarray and value.dtype.kind in "biuf" and value.flags.forc:
            places.setdefault(id(value), []).append(name)
    arrays = [values[names[0]] for names in places.values()]
    forms = [
        (names, array.shape, array.dtype, "C" if array.flags.c_contiguous else "F", array.flags.writeable)
        for names, array in zip(places.values(), arrays, strict=True)
    ]
    rest = {name: value for name, value in values.items() if id(value) not in places}
    yield _framed((attrs.evolve(job, model=None), type(model), rest, forms, start))
    yield from map(_memory, arrays)


def read_job(stream: Any, on_start: Callable[[str], object]) -> Job:
    """Read what `packed` yielded. For a large problem, `on_start` gets the method's first start ahead of the matrix."""
    job, cls, values, forms, start = loads(stream.read(int.from_bytes(stream.read(8))))
    if start is not None:
        on_start(start)
    for names, shape, dtype, order, writeable in forms:
        array = np.empty(shape, dtype, order)
        if stream.readinto(_memory(array)) < array.nbytes:
            raise EOFError("the problem didn't arrive whole")
        array.flags.writeable = writeable  # Compiled code is cached for one setting of this.
        values |= dict.fromkeys(names, array)
    return job if cls is None else attrs.evolve(job, model=rebuilt(cls, values))


def _pickles_itself(cls: type) -> bool:
    hooks = (getattr(cls, name) for name in ("__getstate__", "__reduce__", "__reduce_ex__"))
    return any(getattr(hook, "__module__", None) not in (None, "attr._make") for hook in hooks)


def _framed(value: Any) -> bytes:
    data = dumps(value)
    return len(data).to_bytes(8) + data


def _memory(array: np.ndarray) -> memoryview:
    return array.ravel("K").view(np.uint8).data
