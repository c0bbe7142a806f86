"""Tests of a value's class. Where its type decides one, the branch that can't run is dropped before it is typed."""

import functools
import operator
from types import ModuleType
from types import UnionType as ClassUnion
from typing import Any, get_args

from numba import types
from numba.core import errors, ir
from numba.core.analysis import compute_cfg_from_blocks
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.ir_utils import build_definitions, get_definition, guard, mk_unique_var
from numba.extending import intrinsic

from temperwalk.engine.native import unions
from temperwalk.engine.native.numba_types import ObjectType, is_from_attribute
from temperwalk.engine.native.values import outline_of
from temperwalk.engine.sources import from_library
from temperwalk.engine.value_classes import identity

_UNKNOWN = object()
_SAME, _OTHER = (operator.is_, operator.eq), (operator.is_not, operator.ne)
# Compiled code can't tell Python's numbers from NumPy's, so they count as both.
_LINEAGES = (
    (types.BaseTuple, ("tuple",)),
    (types.Boolean, ("bool", "int", "numpy.bool", "numpy.bool_")),
    (types.Integer, ("int", "numpy.int64", "numpy.integer", "numpy.number", "numbers.Integral", "numbers.Number")),
    (types.Float, ("float", "numpy.float64", "numpy.floating", "numpy.number", "numbers.Real", "numbers.Number")),
    (types.NoneType, ("NoneType",)),
    (types.Array, ("numpy.ndarray",)),
    (types.List, ("list",)),
    (types.UnicodeType | types.StringLiteral, ("str",)),
)


def _lineage(kind: Any) -> tuple[str, ...] | None:
    """Name the class that a value of this type has in Python, and its bases."""
    if outline := outline_of(kind):
        return outline.lineage
    if isinstance(kind, ObjectType | types.BaseNamedTuple):
        cls = kind.layout.cls if isinstance(kind, ObjectType) else kind.instance_class
        return None if is_from_attribute(cls) else tuple(map(identity, cls.__mro__))
    return next((names for numba_class, names in _LINEAGES if isinstance(kind, numba_class)), None)


def _passes(kind: Any, names: frozenset[str], exact: bool) -> bool:
    if (lineage := _lineage(kind)) is None:
        raise errors.TypingError("the class of this value isn't known; make it in the method that returns it")
    return not names.isdisjoint(lineage[:1] if exact else (*lineage, "object"))


@functools.cache
def _run_time_test(names: frozenset[str], exact: bool, negated: bool) -> Any:
    @intrinsic
    def test(_: Any, value: Any) -> Any:
        answers = {kind: _passes(kind, names, exact) != negated for kind in unions.kinds_of(value)}

        def generate(context: Any, builder: Any, signature: Any, args: list[Any]) -> Any:
            return unions.is_among(context, builder, value, args[0], answers.__getitem__)

        return types.boolean(value), generate

    return test


def _flattened(classes: Any) -> list[Any]:
    parts = classes if type(classes) is tuple else get_args(classes) if isinstance(classes, ClassUnion) else None
    return [type(None) if classes is None else classes] if parts is None else [c for p in parts for c in _flattened(p)]


class _Function:
    """The code of one function, with what is known of its values before typing."""

    def __init__(self, state: Any) -> None:
        self.code, self.args = state.func_ir, state.args

    def definition(self, variable: Any) -> Any:
        return guard(get_definition, self.code, variable)

    def constant(self, variable: Any, used: list[Any] | None = None) -> Any:
        """Return the value of a variable if that is fixed. `used` collects the expressions that it is made from."""
        value = self.definition(variable)
        if used is not None:
            used.append(value)
        if isinstance(value, ir.Const | ir.Global | ir.FreeVar):
            return value.value
        match getattr(value, "op", None):
            case "getattr" if isinstance(owner := self.constant(value.value), ModuleType):
                return getattr(owner, value.attr, _UNKNOWN)
            case "build_tuple":
                return tuple(self.constant(item, used) for item in value.items)
            case "binop" if value.fn is operator.or_ and used is not None:
                return self.constant(value.lhs, used), self.constant(value.rhs, used)
        return _UNKNOWN

    def arguments(self, value: Any, function: Any, count: int) -> list[Any] | None:
        """Return the arguments of `value`, if it is a call of `function`."""
        is_call = getattr(value, "op", None) == "call" and self.constant(value.func) is function
        return value.args if is_call and len(value.args) == count else None

    def known_type(self, variable: Any) -> Any:
        value = self.definition(variable)
        return self.args[value.index] if isinstance(value, ir.Arg) else None

    def class_test(self, value: Any) -> tuple[Any, Any, bool, bool] | None:
        """Return the subject and the classes of a test, whether subclasses fail it, and whether it is negated."""
        if arguments := self.arguments(value, isinstance, 2):
            return arguments[0], arguments[1], False, False
        if getattr(value, "op", None) == "binop" and value.fn in (*_SAME, *_OTHER, operator.contains):
            for call, classes in (value.lhs, value.rhs), (value.rhs, value.lhs):
                if arguments := self.arguments(self.definition(call), type, 1):
                    return arguments[0], classes, True, value.fn in _OTHER
        return None

    def settle_test(self, block: Any, step: Any, spent: list[Any]) -> bool:
        """Replace a test of a class with its answer, or else with a look at the value's tag."""
        if (test := self.class_test(step.value)) is None:
            return False
        subject, classes_variable, exact, negated = test
        used: list[Any] = []
        classes, kind = _flattened(self.constant(classes_variable, used)), self.known_type(subject)
        if not all(isinstance(cls, type) for cls in classes):
            return False
        is_known = kind is not None and not unions.is_mixed(kind) and _lineage(kind) is not None
        if not is_known and all(from_library(cls) and not _is_kind(cls) for cls in classes):
            return False
        names = frozenset(cls._outline.lineage[0] if hasattr(cls, "_outline") else identity(cls) for cls in classes)
        spent += used
        if exact:
            spent += [each for each in map(self.definition, step.value.list_vars()) if self.arguments(each, type, 1)]
        if is_known:
            step.value = ir.Const(_passes(kind, names, exact) != negated, step.loc)
        else:
            function = ir.Var(block.scope, mk_unique_var("$class_test"), step.loc)
            found = ir.Global("class_test", _run_time_test(names, exact, negated), step.loc)
            block.body.insert(_place(block, step), ir.Assign(found, function, step.loc))
            step.value = ir.Expr.call(function, [subject], (), step.loc)
        return True

    def settle_length(self, step: Any) -> bool:
        """Replace a comparison with the length of an argument that is a tuple."""
        value = step.value
        comparisons = operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge
        if getattr(value, "op", None) != "binop" or value.fn not in comparisons:
            return False
        arguments, number = self.arguments(self.definition(value.lhs), len, 1), self.constant(value.rhs)
        if arguments and isinstance(kind := self.known_type(arguments[0]), types.BaseTuple) and type(number) is int:
            step.value = ir.Const(value.fn(len(kind), number), step.loc)
            return True
        return False

    def truth(self, variable: Any) -> bool | None:
        value = self.definition(variable)
        if arguments := self.arguments(value, bool, 1):
            return self.truth(arguments[0])
        if getattr(value, "op", None) == "unary" and value.fn is operator.not_:
            return None if (inner := self.truth(value.value)) is None else not inner
        return value.value if isinstance(value, ir.Const) and isinstance(value.value, bool) else None

    def drop_dead_branches(self) -> None:
        for block in self.code.blocks.values():
            end = block.terminator
            if isinstance(end, ir.Branch) and (truth := self.truth(end.cond)) is not None:
                block.body[-1] = ir.Jump(end.truebr if truth else end.falsebr, end.loc)
        for label in compute_cfg_from_blocks(self.code.blocks).dead_nodes():
            del self.code.blocks[label]

    def assignments(self) -> list[tuple[Any, Any]]:
        return [(block, step) for block in self.code.blocks.values() for step in block.find_insts(ir.Assign)]

    def clear_unused(self, spent: list[Any]) -> None:
        """Blank the expressions that only named classes, which Numba couldn't type."""
        for _, step in reversed(self.assignments()):
            if any(step.value is each for each in spent):
                steps = (other for block in self.code.blocks.values() for other in block.body if other is not step)
                if not any(step.target in other.list_vars() for other in steps):
                    step.value = ir.Const(None, step.loc)


def _is_kind(cls: type) -> bool:
    """Whether a union may hold instances of this class, which Numba's own test would refuse."""
    return hasattr(cls, "_outline") or any(identity(cls) in names for _, names in _LINEAGES[:5])


def _place(block: Any, step: Any) -> int:
    return next(place for place, other in enumerate(block.body) if other is step)


def _fill_defaults(function: _Function, block: Any, step: Any) -> None:
    """Pass the fields that a call of a value class leaves to their defaults, which Numba wouldn't."""
    call = step.value
    if getattr(call, "op", None) != "call" or call.vararg:
        return
    if (outline := getattr(function.constant(call.func), "_outline", None)) is None:
        return
    for name, default in zip(outline.fields[::-1], outline.defaults[::-1], strict=False):
        if name not in outline.fields[: len(call.args)] and name not in dict(call.kws):
            variable = ir.Var(block.scope, mk_unique_var("$default"), step.loc)
            block.body.insert(_place(block, step), ir.Assign(ir.Const(default, step.loc), variable, step.loc))
            call.kws = [*call.kws, (name, variable)]


@register_pass(mutates_CFG=True, analysis_only=False)
class SettleClasses(FunctionPass):
    """Lets a function make values of several classes, and tell them apart."""

    _name = "temperwalk_settle_classes"

    def __init__(self) -> None:
        FunctionPass.__init__(self)

    def run_pass(self, state: Any) -> bool:
        state.typingctx = unions.with_unions(state.typingctx)
        function, settled = _Function(state), False
        steps = function.assignments()
        if not any(map(_may_matter, (step.value for _, step in steps))):
            return False
        spent: list[Any] = []
        function.code._definitions = build_definitions(function.code.blocks)
        for block, step in steps:
            _fill_defaults(function, block, step)
            settled |= function.settle_test(block, step, spent) or function.settle_length(step)
        function.code._definitions = build_definitions(function.code.blocks)
        if settled:
            state.typingctx.refresh()  # It has to learn of any new test.
            function.clear_unused(spent)
            function.drop_dead_branches()
            function.code._definitions = build_definitions(function.code.blocks)
        return True


def _may_matter(value: Any) -> bool:
    named = value.value if isinstance(value, ir.Global | ir.FreeVar) else None
    if isinstance(named, ModuleType):
        return not from_library(named)
    return named is isinstance or named is type or named is len or hasattr(named, "_outline")
