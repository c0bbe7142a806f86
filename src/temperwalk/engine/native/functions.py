"""Turns a snapshot of a function into a Numba dispatcher, and explains what fails to compile."""

import importlib
import re
import threading
from types import CellType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core import compiler, errors, ir, untyped_passes

from temperwalk.engine.errors import CompileError
from temperwalk.engine.native.folding import FoldNone
from temperwalk.engine.native.linking import UnemittedLibrary
from temperwalk.engine.native.rewrites import as_positional, rewritten
from temperwalk.engine.sources import Namespace, Primitive, Source

_DISPATCHERS: dict[tuple[str, bool], Any] = {}
_CLONES: dict[FunctionType, tuple[Source, str | None]] = {}
attempt = threading.local()  # .failures lists what went wrong in the present compilation, innermost first


class Pipeline(compiler.Compiler):
    """Numba's own pipeline. Nested failures arrive wrapped in text, so each is noted where it happens."""

    def define_pipelines(self) -> list[Any]:
        passes = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(FoldNone, untyped_passes.IRProcessing)
        passes.finalize()
        return [passes]

    def compile_extra(self, func: FunctionType) -> Any:
        source, obstacle = _CLONES[func]
        line = source.obstacle[0] if source.obstacle else source.names.lines.get("super")
        try:
            if obstacle:
                raise errors.TypingError(obstacle)
            line = None
            self.state.library = UnemittedLibrary(self.state.targetctx.codegen(), func.__qualname__)
            result = super().compile_extra(func)
            self._check_stores()
            return result
        except errors.ForceLiteralArg:
            raise
        except Exception as error:
            attempt.failures.append(_explain(source, error, line))
            raise

    def _check_stores(self) -> None:
        # Numba would round a float to fit an integer field without a word.
        typemap = self.state.typemap
        for block in self.state.func_ir.blocks.values():
            for store in block.find_insts(ir.SetAttr):
                if check := getattr(typemap[store.target.name], "check_store", None):
                    check(store.attr, typemap[store.value.name], store.loc)


def _explain(source: Source, error: Exception, line: int | None) -> CompileError:
    code = source.function.__code__
    text = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
    place = re.search(r'(?:File "[^"]*", line |\.py \()(\d+)', text)
    line = (
        line or getattr(getattr(error, "loc", None), "line", None) or (int(place[1]) if place else code.co_firstlineno)
    )
    reasons = [part.strip(" >") for part in text.splitlines() if part.strip() and not part.startswith("Failed in")]
    reason = reasons[0] if reasons else type(error).__name__
    if reason.endswith(":") and len(reasons) > 1:
        reason += " " + reasons[1]
    where = f"{code.co_filename}, line {line}"
    return CompileError(f"{source.function.__qualname__} can't be compiled ({where}): {reason[:300].rstrip('.')}")


def dispatcher_for(source: Source, checked: bool) -> Any:
    """Return the jitted function. It is compiled when compiled code first calls it."""
    key = source.digest, checked
    if key in _DISPATCHERS:
        return _DISPATCHERS[key]
    function, obstacle = source.function, source.obstacle and source.obstacle[1]
    code = rewritten(function)
    if code is None and source.names.inherited:
        obstacle = "super() needs the source text that the method was loaded from"
    code, defaults = as_positional(function, code or function.__code__)

    # Cached code imports the module named here when it is loaded, and a user's module may be gone by then.
    namespace: dict[str, Any] = {"__name__": __name__}
    cells = {name: CellType(None) for name in code.co_freevars}
    twin = FunctionType(code, namespace, function.__name__, defaults, tuple(cells.values()))
    twin.__qualname__ = f"{function.__name__}_{source.digest}_{checked:d}"  # Linked symbols are shared by name.
    _CLONES[twin] = source, obstacle
    _DISPATCHERS[key] = numba.njit(
        twin,
        pipeline_class=Pipeline,
        boundscheck=checked and not source.trusted,
        error_model="numpy",
        forceinline=True,
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
    )
    for name, value in source.bindings.items():
        namespace[name] = _frozen(value, checked)
        if name in cells:
            cells[name].cell_contents = namespace[name]
    return _DISPATCHERS[key]


def _frozen(value: Any, checked: bool) -> Any:
    if isinstance(value, Source):
        return dispatcher_for(value, checked)
    if isinstance(value, Primitive):
        module, _, name = value.name.rpartition(".")
        return getattr(importlib.import_module(f"{__package__}.{module or 'primitives'}"), name)
    if isinstance(value, Namespace):
        holder = ModuleType(f"namespace_{id(value)}")
        vars(holder).update({name: _frozen(member, checked) for name, member in value.members.items()})
        return holder
    # A function may be compiled for further argument types later, and must then see the values in its digest.
    return value.copy() if isinstance(value, np.ndarray) else value
