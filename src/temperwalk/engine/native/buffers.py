"""The compiled side of `engine.buffers`, generated for each type of record."""
# mypy: allow-untyped-defs

from typing import Any

from numba import types
from numba.core import errors
from numba.extending import overload

from temperwalk.engine.buffers import NOT_AN_INTEGER
from temperwalk.engine.native.primitives import _copy_array, _leaves


def _generate(buffer: Any, record: Any, array_line: str, float_line: str, integer_line: str) -> Any:
    if buffer.layout.fields.get("irregular") is None or buffer.field_type("irregular") != types.none:
        raise errors.TypingError("all states must be made of the same arrays and scalars")
    lines, arrays, scalars = [], 0, 0
    for path, leaf in _leaves(record):
        if isinstance(leaf, types.Array):
            lines.append(array_line.format(f"record{path}", f"buffer.arrays[{arrays}][place]"))
            arrays += 1
        else:
            line = float_line if isinstance(leaf, types.Float) else integer_line
            if isinstance(leaf, types.Boolean) and line.startswith("{0} ="):
                line += " != 0"
            lines.append(line.format(f"record{path}", *(f"buffer.{column}[place, {scalars}]" for column in _COLUMNS)))
            scalars += 1
    namespace = {"__name__": __name__, "copy_array": _copy_array}
    exec("def generated(buffer, place, record):\n " + "\n ".join(lines), namespace)
    return namespace["generated"]


_COLUMNS = "floats", "integers"


def put(buffer, place, record): ...


@overload(put, jit_options={"no_cpython_wrapper": True})
def _put(buffer, place, record):
    lines = "copy_array({0}, {1})", f"{{1}} = {{0}}; {{2}} = {NOT_AN_INTEGER + 1} - 1", "{1} = {0}; {2} = {0}"
    return _generate(buffer, record, *lines)


def get(buffer, place, record): ...


@overload(get, jit_options={"no_cpython_wrapper": True})
def _get(buffer, place, record):
    return _generate(buffer, record, "copy_array({1}, {0})", "{0} = {1}", "{0} = {2}")
