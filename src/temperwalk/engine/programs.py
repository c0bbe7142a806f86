"""Pairs an object graph with a plan that fits it, and remembers the plans of this process."""

import collections
import contextlib
from typing import Any

from temperwalk.engine.errors import CompileError, MismatchError, NeedsFloatError
from temperwalk.engine.image import Image
from temperwalk.engine.plan import Plan, make_plan

_COMPILED: dict[tuple[type, str], collections.deque[Plan]] = collections.defaultdict(
    lambda: collections.deque(maxlen=32)
)


def newest_programs() -> list[int]:
    """Return a value that changes whenever this process compiles code, or loads it from the cache."""
    return [id(plans[0]) for plans in list(_COMPILED.values()) if plans]


def find_compiled(root: Any, method: str) -> tuple[Plan, Image] | None:
    """Return a plan that is compiled, up to date and fits `root`, with the image of `root`."""
    for plan in tuple(_COMPILED[type(root), method]):
        with contextlib.suppress(MismatchError):
            image = Image(root, plan.root)
            if plan.is_current():
                return plan, image
    return None


def build(root: Any, method: str, may_compile: bool) -> tuple[Plan, Image] | None:
    """Load the code for ``root.method`` from disk, or compile it. Return None if that is needed but not allowed."""
    from temperwalk.engine.native.entry import compile_entry

    floats: frozenset[str] = frozenset()
    while True:
        plan = make_plan(root, method, floats)
        try:
            image = Image(root, plan.root)
            plan.entry = compile_entry(plan, may_compile)
            break
        except NeedsFloatError as error:
            if error.name in floats:
                raise CompileError(f"the attribute {error.name!r} holds values of several types") from None
            floats |= {error.name}
        except MismatchError as error:
            raise CompileError(str(error)) from None
    if plan.entry is None:
        return None
    _COMPILED[type(root), method].appendleft(plan)
    return plan, image
