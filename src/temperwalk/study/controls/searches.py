"""Random picks, multistart descent, tabu search and enumeration, as methods."""

import math

from temperwalk.baselines import ClassicalResult
from temperwalk.exact.enumeration import Enumeration, has_own_cost
from temperwalk.markov.overrides import overridden
from temperwalk.markov.tabu import Tabu
from temperwalk.models.subset.exact_k import ExactKQuadraticModel
from temperwalk.solvers.annealing import SimulatedAnnealing
from temperwalk.study.adapters import reporter, solved
from temperwalk.study.controls.multistart import Multistart
from temperwalk.study.controls.walkers import Pick, descent_for
from temperwalk.study.request import Request

MAX_SELECTIONS = 200_000_000
MAX_SELECTIONS_ONE_BY_ONE = 1_000_000
"""The limit for a subclass with a cost of its own, which has to be called for each selection."""

# As many as the baselines make by default, and as the annealing baseline's proposals in each.
_RESTARTS, _PICKS_PER_RESTART = 16, 1000


def random_picks(model: ExactKQuadraticModel, request: Request) -> ClassicalResult:
    """Keep the best of many independent, uniform selections."""
    return _multistart("random", Pick, _PICKS_PER_RESTART, model, request)


def descent(model: ExactKQuadraticModel, request: Request) -> ClassicalResult:
    """Keep the best of the local minima that swaps lead to from random selections."""
    return _multistart("descent", descent_for(model), 1, model, request)


def _multistart(source: str, walker: type, each: int, model: ExactKQuadraticModel, ask: Request) -> ClassicalResult:
    restarts = ask.restarts or (None if ask.time_limit or ask.max_sweeps else _RESTARTS)
    solver = Multistart(model, seed=ask.seed, engine=ask.engine, walker=walker, attempts=restarts and restarts * each)
    return solved(source, solver, ask)


def tabu(model: ExactKQuadraticModel, request: Request) -> ClassicalResult:
    """Make the best swap that doesn't undo a recent one."""
    solver = SimulatedAnnealing(model, seed=request.seed, engine=request.engine, runs=request.restarts, walker=Tabu)
    return solved("tabu", solver, request)


def exhaustive(model: ExactKQuadraticModel, request: Request) -> ClassicalResult:
    """Score every selection, unless the time limit comes first. No other method proves anything."""
    if names := overridden(model, "random_state", "random_transition", since=ExactKQuadraticModel):
        raise ValueError(f"exhaustive search can't tell which selections {type(model).__name__}.{names[0]} allows")
    total, limit = math.comb(model.n, model.k), MAX_SELECTIONS_ONE_BY_ONE if has_own_cost(model) else MAX_SELECTIONS
    if total > limit:
        raise ValueError(f"choosing {model.k} of {model.n} is over exhaustive search's limit of {limit:,} selections")
    enumeration = Enumeration(model, any_size=True)
    if (reason := enumeration.run(request.time_limit, reporter("exhaustive", request, "scored"))) == "interrupted":
        raise KeyboardInterrupt
    if not (states := enumeration.states()):
        raise ValueError(f"none of the {enumeration.scored:,} selections that were scored is feasible")
    x, cost, diagnostics = states[0].x, model.cost(states[0]), {"scored": enumeration.scored, "selections": total}
    if reason != "optimal":
        return ClassicalResult(x, cost, reason).described(request.seed, diagnostics)
    return ClassicalResult(x, cost, reason, cost, 0.0, f"scored all {total:,} selections", diagnostics)
