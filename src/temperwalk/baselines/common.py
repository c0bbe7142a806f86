"""What the baselines share: their result, their starts and their call of the run loop."""

import json
import math
import time
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from temperwalk.markov.model import MOST_DRAWS, ModelError, cost_or_inf, random_start
from temperwalk.markov.walker import Walker
from temperwalk.models.subset.exact_k import ExactKPortfolioModel
from temperwalk.runtime.limits import Limits
from temperwalk.runtime.results import Improvement
from temperwalk.runtime.run import Run

CandidateCallback = Callable[[np.ndarray, dict[str, Any]], object]


@attrs.frozen(eq=False)
class ClassicalResult:
    """What a baseline found.

    Attributes
    ----------
    candidate : ndarray
        The best 0/1 vector.
    objective : float
        lam·x'Σx − μ'x.
    status : str
        "iteration_limit", or "trivial" when k is 0 or n.
    lower_bound, mip_gap : None
        These are always None, because the baselines prove no bound.
    message : str
        The diagnostics, as text.
    diagnostics : dict
        The settings of the search, and counts of its work.
    """

    candidate: np.ndarray
    objective: float
    status: str
    lower_bound: float | None = None
    mip_gap: float | None = None
    message: str = ""
    diagnostics: dict[str, Any] = attrs.field(factory=dict)

    def described(self, seed: int, diagnostics: dict[str, Any]) -> "ClassicalResult":
        """Return this result with its diagnostics, which its message repeats."""
        message = f"seed={seed}; diagnostics={json.dumps(diagnostics, sort_keys=True)}; no certified bound"
        return attrs.evolve(self, message=message, diagnostics=diagnostics)


@attrs.define(eq=False)
class Starts:
    """The baselines' starting states: the largest returns, the smallest diagonal costs, then random subsets."""

    model: ExactKPortfolioModel
    greedy: np.ndarray
    used: int = 0

    @classmethod
    def of(cls, model: ExactKPortfolioModel) -> "Starts":
        orders = np.argsort([model.linear, model.diagonal + model.linear], kind="stable")
        return cls(model, np.ascontiguousarray(orders[:, : model.k]))

    def first(self) -> Any:
        self.used = 1
        state = self.model.selection(self.greedy[0])
        feasible = cost_or_inf(self.model, state) < math.inf
        return state if feasible else random_start(self.model, np.random.default_rng(0))[0]

    def restart(self, walker: Walker) -> None:
        """Move a walker to the next start, and draw again while that is infeasible."""
        for draw in range(MOST_DRAWS):
            if self.used + draw < len(self.greedy):
                self.model.assign(walker.state(), self.greedy[self.used])
            else:
                self.model.assign(walker.state(), walker.rng.choice(self.model.n, self.model.k, replace=False))
            walker.replica.cost = walker.next_cost(0.0)
            if walker.replica.cost != math.inf:
                self.used += 1
                walker.report()
                return
        raise ModelError("cost returned inf for every subset that was drawn, so there is no feasible start")


def checked_model(mu: Any, sigma: Any, lam: float, k: int) -> ExactKPortfolioModel:
    try:
        model = ExactKPortfolioModel(mu, sigma, lam, k)
    except ValueError as error:  # The parameter has a capital letter here.
        raise ValueError(str(error).replace("sigma", "Sigma")) from None
    model._full_gradient = None  # Sums go over the members at any k, so that the baselines round as they always have.
    return model


def search_for(
    solver: Any, run: Run, sweeps: int, callback: CandidateCallback | None, details: Callable[[], dict[str, Any]]
) -> ClassicalResult:
    if callback is not None and not callable(callback):
        raise ValueError(f"candidate_callback must be callable, not {callback!r}")

    def report(improvement: Improvement) -> None:
        callback(improvement.state.x, details())  # type: ignore[misc]

    limits = Limits(max_sweeps=sweeps)
    search = solver.make_search(
        [run], limits, time.perf_counter(), callback=callback and report, every_improvement=bool(callback)
    )
    if search.complete() == "interrupted":
        raise KeyboardInterrupt  # A baseline that did part of its work would be an unfair one.
    status = "iteration_limit" if solver.model.sweep_size() else "trivial"
    return ClassicalResult(search.best.state.x, search.best.cost, status)


def swap_scale(model: ExactKPortfolioModel, state: Any, floor: float) -> float:
    """Return the largest absolute swap cost from `state`, or 1 if all are zero."""
    scale = model.largest_swap_cost(state)
    return max(scale, floor) if scale else 1.0
