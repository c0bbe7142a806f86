"""What a solver returns."""

import warnings
from typing import Any

import attrs
import numpy as np

from temperwalk.engine.binding import callers_level


class NoFeasibleStateError(ValueError):
    """A search ended with no state that keeps every limit. The message says whether there is sure to be none.

    Attributes
    ----------
    state, violation
        For a `ConstrainedModel`, the least violating state that was visited and its violation. Otherwise None.
    certain : bool
        Whether it is proved that no state is feasible.
    diagnostics : dict
        As in a `Result`.
    circumstances : dict
        The `stop_reason`, `engine`, `seed`, `proposals`, `seconds` and `compile_seconds` that a `Result` would have.
    """

    state: Any = None
    violation: float | None = None
    diagnostics: dict[str, Any] | None = None
    circumstances: dict[str, Any] | None = None
    certain = False
    remedy = ""
    compile_seconds = 0.0


class ConvergenceWarning(UserWarning):
    """Independent runs disagree, or chains have mixed too little to be trusted. The message says what to raise."""


def warn_unconverged(reasons: list[str]) -> None:
    if reasons:
        warnings.warn(". Also, ".join(reasons), ConvergenceWarning, stacklevel=callers_level())


@attrs.frozen(eq=False)
class Improvement:
    """A new incumbent, as a callback receives it. `state` is the callback's own copy."""

    cost: float
    state: Any
    seconds: float
    proposals: int


@attrs.frozen(eq=False)
class Solution:
    """A state and its cost."""

    cost: float
    state: Any


@attrs.frozen(eq=False)
class Trace:
    """The best cost against time and work, noted every few milliseconds when it has fallen, and at the end."""

    seconds: np.ndarray
    proposals: np.ndarray
    costs: np.ndarray


@attrs.frozen(eq=False)
class Result:
    """The outcome of a search. It is the best state visited, and no proof that there is none better.

    Attributes
    ----------
    cost : float
        ``model.cost(state)``, recomputed in Python. An int that is too large for a float stays one.
    state
        The best state of all runs and temperatures.
    stop_reason : str
        "converged", "stalled", "time_limit", "target_cost", "max_sweeps", "completed", "interrupted" or "trivial".
    engine : str
        "python" or "compiled".
    proposals : int
        The steps of all walkers, tuning included.
    seconds, compile_seconds : float
        The time spent searching and, apart from it, compiling or loading compiled code. Like `proposals` and
        `trace`, `seconds` includes the calls that a checkpoint carries on from.
    seed : int
        The seed that repeats this search.
    top : list of Solution
        The best distinct states, best first.
    trace : Trace
    diagnostics : dict
        The solver's own figures, as plain JSON types.
    """

    cost: float
    state: Any
    stop_reason: str
    engine: str
    proposals: int
    seconds: float
    compile_seconds: float
    seed: int
    top: list[Solution] = attrs.field(repr=False)
    trace: Trace = attrs.field(repr=False)
    diagnostics: dict[str, Any] = attrs.field(repr=False)

    def __str__(self) -> str:
        from temperwalk.runtime.display import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from temperwalk.tables import preformatted

        return preformatted(str(self))
