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
    """Independent runs disagree, or chains have mixed too little to be trusted. The message gives a remedy."""


def warn_unconverged(reasons: list[str]) -> None:
    if reasons:
        warnings.warn(". Also, ".join(reasons), ConvergenceWarning, stacklevel=callers_level())


@attrs.frozen(eq=False)
class Improvement:
    """A new best state, as the `callback` of a search receives it.

    Attributes
    ----------
    cost : float
        The new best cost.
    state
        The callback's own copy of the state.
    seconds : float
        The time spent searching so far.
    proposals : int
        The steps of all walkers so far.
    """

    cost: float
    state: Any
    seconds: float
    proposals: int


@attrs.frozen(eq=False)
class Solution:
    """A `state` and its `cost`, as an entry of ``result.top``."""

    cost: float
    state: Any


@attrs.frozen(eq=False)
class Trace:
    """The best cost against time and work, noted every few milliseconds when it has fallen, and at the end.

    Attributes
    ----------
    seconds, proposals, costs : ndarray
        The time, the number of steps and the best cost at each of those points.
    """

    seconds: np.ndarray
    proposals: np.ndarray
    costs: np.ndarray


@attrs.frozen(eq=False)
class Result:
    """The outcome of a search. It is the best state visited, and no proof that there is none better.

    Attributes
    ----------
    cost : float
        The best cost, recomputed in Python as ``model.cost(state)``. An int too large for a float stays an int.
    state
        The best state of all runs and temperatures.
    stop_reason : str
        Why the search ended. "time_limit", "target_cost" and "max_sweeps" name the limit that it reached. With no
        limit, "converged" means that its runs agreed, and "stalled" that it stopped improving or did its maximum of
        work. "completed" means that every run came to its own end, "interrupted" that Ctrl-C was pressed, and
        "trivial" that the model has only one state.
    engine : str
        How the search ran: "python" or "compiled".
    proposals : int
        The steps of all walkers, tuning included.
    seconds, compile_seconds : float
        The time spent searching and, apart from it, compiling or loading compiled code. Like `proposals` and
        `trace`, `seconds` includes the earlier calls of a search that resumed from a checkpoint.
    seed : int
        The seed that repeats this search.
    top : list of Solution
        The best distinct states, best first, each as a `Solution`. The option `top` sets how many are kept.
    trace : Trace
        How the best cost fell over time, as a `Trace`.
    diagnostics : dict
        The solver's own figures as plain JSON types, such as ``run_costs``, ``runs_agree`` and ``shortcuts``.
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
