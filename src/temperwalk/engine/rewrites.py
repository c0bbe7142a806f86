"""Rewrites what Numba can't compile: ``super().name(...)`` as a plain call, and ``sum(a for ...)`` with a list."""

import ast
import functools
import inspect
import tokenize
from types import CodeType, FunctionType
from typing import Any

from temperwalk.engine.bytecode import has_generator_expression, operations, references
from temperwalk.engine.patterns import has_patterns, without_patterns

SUPER_PREFIX = "_super_"


class _Rewriter(ast.NodeTransformer):
    def __init__(self, self_name: str) -> None:
        self.self_name = self_name

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if isinstance(node.func, ast.Attribute) and _is_super(node.func.value):
            call = self._call(node.func)
            node.func, node.args = call.func, call.args + node.args
        elif isinstance(node.func, ast.Name) and node.func.id in ("sum", "min", "max", "any", "all", "list", "sorted"):
            match node.args:
                case [ast.GeneratorExp() as items, *_] if not _stops_early(node.func.id, items):
                    node.args[0] = ast.copy_location(ast.ListComp(items.elt, items.generators), items)
        return self.generic_visit(node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        return self._call(node) if _is_super(node.value) else self.generic_visit(node)

    def _call(self, node: ast.Attribute) -> ast.Call:
        call = ast.Call(ast.Name(SUPER_PREFIX + node.attr, ast.Load()), [ast.Name(self.self_name, ast.Load())], [])
        return ast.copy_location(call, node)


def _is_super(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == "super"


def _stops_early(consumer: str, items: ast.GeneratorExp) -> bool:
    """Whether a list might make calls, and so random draws, that the generator would have skipped."""
    parts = [items.elt, *(test for loop in items.generators for test in loop.ifs)]
    return consumer in ("any", "all") and any(isinstance(node, ast.Call) for part in parts for node in ast.walk(part))


def as_positional(function: FunctionType, code: CodeType) -> tuple[CodeType, tuple[Any, ...] | None]:
    """Return `code` with its keyword-only parameters made ordinary, as Numba can't bind them, and their defaults."""
    count, given = code.co_argcount + code.co_kwonlyargcount, function.__kwdefaults__ or {}
    defaults = list(function.__defaults__ or ())
    for name in code.co_varnames[code.co_argcount : count]:
        defaults = [*defaults, given[name]] if name in given else []
    if code.co_flags & inspect.CO_VARARGS:
        return code, function.__defaults__
    return code.replace(co_argcount=count, co_kwonlyargcount=0), tuple(defaults) or None


def rewritten(function: FunctionType) -> CodeType | None:
    """Return code for Numba, or None if that takes source text that is missing or no longer that of `function`."""
    return _rewritten(function.__code__, function.__code__.co_filename)


@functools.lru_cache(maxsize=4096)
def _rewritten(code: CodeType, filename: str) -> CodeType | None:  # Code from two files can compare equal.
    if not references(code).inherited and not has_generator_expression(code) and not has_patterns(code):
        return code
    # The same class name and enclosing variables make every name compile as it did the first time.
    owner = code.co_qualname.split(".")[-2:][0].strip("<>")
    enclosed = ", ".join(name for name in code.co_freevars if name != "__class__")
    try:
        lines, first = inspect.getsourcelines(code)
        tree = ast.parse(f"def outer({enclosed}):\n class Owner: pass")
        holder = ast.parse(("" if lines[0][0].isspace() else " ").join([f"class {owner}:\n", *lines])).body[0]
        tree.body[0].body = [ast.increment_lineno(holder, first - 2)]  # type: ignore[attr-defined]
        if operations(_method_code(tree, code)) != operations(code):
            return None
    except (OSError, SyntaxError, IndexError, tokenize.TokenError):  # Any text may stand on those lines by now.
        return None
    rewriter = _Rewriter(code.co_varnames[0] if code.co_argcount else "")
    return _method_code(ast.fix_missing_locations(rewriter.visit(without_patterns(tree))), code)


def _method_code(tree: ast.Module, original: CodeType) -> CodeType:
    code = compile(tree, original.co_filename, "exec", dont_inherit=True)
    for _ in ("outer", "class", "method"):
        code = [constant for constant in code.co_consts if isinstance(constant, CodeType)][-1]
    return code
