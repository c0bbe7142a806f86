"""Finds out whether the `cost_difference` that a class inherits still holds for its `cost`."""

import ast
import dis
import inspect
import itertools
import textwrap
import tokenize
from typing import Any

from temperwalk.engine.bytecode import references

_FIXED = (ast.Constant, ast.Name, ast.Attribute, ast.UnaryOp, ast.BinOp, ast.operator, ast.unaryop, ast.Load)


def is_derived(method: Any) -> bool:
    """Whether we made this `cost_difference` out of a `cost`."""
    return hasattr(method, "derived_from")


def reads_cost(method: Any) -> bool:
    """Whether a method calls on some `cost` method."""
    return inspect.isfunction(method) and "cost" in references(method.__code__).read


def follows_cost(method: Any) -> bool:
    """Whether a method calls ``self.cost``, and not just a parent's, or a field of that name in the state."""
    if hasattr(method, "follows_cost") or not reads_cost(method):
        return hasattr(method, "follows_cost")
    code = method.__code__
    return any(
        load.opname.startswith("LOAD_")
        and read.argval == "cost"
        and read.opname in ("LOAD_ATTR", "LOAD_METHOD")
        and (load.argval[-1:] if isinstance(load.argval, tuple) else (load.argval,)) == code.co_varnames[:1]
        for load, read in itertools.pairwise(dis.get_instructions(code))
    )


def written_difference(base: type) -> Any:
    """Return the `cost_difference` that stood in the body of a class, or None."""
    method = vars(base).get("cost_difference")
    return getattr(method, "stands_for", None) if is_derived(method) else method


def cost_owners(bases: tuple[type, ...]) -> list[type]:
    """Return those of `bases` that write a `cost`."""
    owners = (base for base in bases if "cost" in vars(base))
    return [base for base in owners if not getattr(vars(base)["cost"], "__isabstractmethod__", False)]


def keeps_differences(cost: Any) -> bool:
    """Whether the source of `cost` shows that it returns ``super().cost(state)``, give or take a constant.

    Trying some moves couldn't show that, as a term may be zero for all but a few states.
    """
    if not inspect.isfunction(cost) or hasattr(cost, "__wrapped__") or cost.__code__.co_argcount != 2:
        return False
    try:
        function = ast.parse(textwrap.dedent(inspect.getsource(cost))).body[0]
    except (OSError, SyntaxError, IndexError, tokenize.TokenError):
        return False
    if not isinstance(function, ast.FunctionDef):
        return False
    *earlier, last = function.body
    nodes = [node for statement in earlier for node in ast.walk(statement)]
    stored = [
        node.id if isinstance(node, ast.Name) else node.attr
        for node in nodes
        if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Store)
    ]
    state = cost.__code__.co_varnames[1]
    if not isinstance(last, ast.Return) or state in stored or any(isinstance(node, ast.Return) for node in nodes):
        return False
    values = {ast.unparse(each.targets[0]): each.value for each in earlier if isinstance(each, ast.Assign)}
    varying = {*cost.__code__.co_varnames[1:], *stored}

    def is_constant(value: ast.expr) -> bool:
        names = {getattr(node, "id", getattr(node, "attr", None)) for node in ast.walk(value)}
        return all(isinstance(node, _FIXED) for node in ast.walk(value)) and not names & varying

    def is_inherited(value: ast.expr | None) -> bool:
        match value:
            case ast.Name(name) if stored.count(name) == 1:
                return is_inherited(values.pop(name, None))
            case ast.Call(ast.Name("float"), [inner]):
                return is_inherited(inner)
            case ast.BinOp(inner, ast.Add() | ast.Sub(), term) if is_constant(term):
                return is_inherited(inner)
            case ast.BinOp(term, ast.Add(), inner) if is_constant(term):
                return is_inherited(inner)
        return value is not None and ast.unparse(value) == f"super().cost({state})"

    return is_inherited(last.value)
