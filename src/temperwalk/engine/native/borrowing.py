"""Leaves reference counting out of functions that only borrow their arrays, which makes their code far shorter."""

from typing import Any

from numba import types
from numba.core import ir
from numba.core.compiler_machinery import FunctionPass, register_pass

_BOXING = ir.DynamicRaise, ir.Print  # They hand values to Python, which counts them.


@register_pass(mutates_CFG=False, analysis_only=True)
class DropCounting(FunctionPass):
    """The caller keeps arguments alive, and Python keeps attributes alive, so views of either need no count."""

    _name = "temperwalk_drop_counting"

    def __init__(self) -> None:
        FunctionPass.__init__(self)

    def run_pass(self, state: Any) -> bool:
        steps = [step for block in state.func_ir.blocks.values() for step in block.body]
        counted = (step.value for step in steps if _makes_counted(step, state))
        escapes = _is_counted(state.return_type, state) or any(isinstance(step, _BOXING) for step in steps)
        if (
            not escapes
            and not state.func_ir.is_generator
            and all(_is_borrowed(each, state.typemap) for each in counted)
        ):
            state.targetctx = state.targetctx.subtarget(enable_nrt=False, nrt=state.targetctx.nrt)
        return False


def _is_counted(value_type: Any, state: Any) -> bool:
    return state.targetctx.data_model_manager[value_type].contains_nrt_meminfo()


def _makes_counted(step: Any, state: Any) -> bool:
    return isinstance(step, ir.Assign) and _is_counted(state.typemap[step.target.name], state)


def _holds_only_arrays(value_type: Any) -> bool:
    """A list or a dict counts what is put into it, through the caller's own setting."""
    if isinstance(value_type, types.BaseTuple):
        return all(map(_holds_only_arrays, value_type))
    return not isinstance(value_type, types.Container | types.DictType | types.UnicodeType | types.Optional)


def _is_basic_index(index: Any) -> bool:
    if isinstance(index, types.BaseTuple):
        return all(map(_is_basic_index, index))
    return isinstance(index, types.Integer | types.SliceType)


def _is_borrowed(value: Any, typemap: Any) -> bool:
    if isinstance(value, ir.Arg):
        return _holds_only_arrays(typemap[f"arg.{value.name}"])
    if not isinstance(value, ir.Expr):
        return isinstance(value, ir.Var)
    if value.op == "getattr":
        owner = typemap[value.value.name]
        return value.attr in getattr(getattr(owner, "layout", None), "fields", ())
    if value.op in ("getitem", "static_getitem"):
        owner, index = typemap[value.value.name], value.index if value.op == "getitem" else value.index_var
        is_view = isinstance(owner, types.Array) and index is not None and _is_basic_index(typemap[index.name])
        return is_view or isinstance(owner, types.BaseTuple)
    return value.op == "build_tuple"
