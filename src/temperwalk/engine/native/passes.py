"""The passes that prepare a function for typing."""

from typing import Any

from numba.core import untyped_passes

from temperwalk.engine.native.classes import SettleClasses
from temperwalk.engine.native.folding import FoldNone
from temperwalk.engine.native.substitutes import Substitute


def add_own_passes(passes: Any) -> None:
    passes.add_pass_after(FoldNone, untyped_passes.IRProcessing)
    passes.add_pass_after(SettleClasses, untyped_passes.InlineClosureLikes)
    passes.add_pass_after(Substitute, untyped_passes.WithLifting)  # before np.array([... for ...]) is rewritten
    passes.add_pass_after(Substitute, untyped_passes.InlineClosureLikes)
    passes.add_pass_after(FoldNone, untyped_passes.InlineClosureLikes)  # now also in comprehensions
