"""Lets Numba drop the branch under ``if self.option is not None`` when the option is None, as it has no types."""

from typing import Any

from numba.core import ir
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.ir_utils import build_definitions, get_definition, guard

from temperwalk.engine import layouts


@register_pass(mutates_CFG=False, analysis_only=False)
class FoldNone(FunctionPass):
    """Replaces each read of an attribute that holds None with the constant."""

    _name = "temperwalk_fold_none"

    def __init__(self) -> None:
        FunctionPass.__init__(self)

    def run_pass(self, state: Any) -> bool:
        blocks = state.func_ir.blocks
        for block in blocks.values():
            for step in block.find_insts(ir.Assign):
                if _layout_of(step.value, state) == layouts.Constant(None):
                    step.value = ir.Const(None, step.loc)
        state.func_ir._definitions = build_definitions(blocks)
        return True


def _layout_of(value: Any, state: Any) -> layouts.Layout | None:
    """Return the layout of an argument, or of a chain of attributes that starts at one."""
    if isinstance(value, ir.Arg):
        return getattr(state.args[value.index], "layout", None)
    if isinstance(value, ir.Expr) and value.op == "getattr":
        definition = guard(get_definition, state.func_ir, value.value)
        owner = _layout_of(definition, state)
        return owner.fields.get(value.attr) if isinstance(owner, layouts.Object) else None
    return None
