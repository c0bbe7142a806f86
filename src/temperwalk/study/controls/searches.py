"""Random picks, multistart descent and tabu search, as methods."""

from temperwalk.baselines import ClassicalResult
from temperwalk.markov.tabu import Tabu
from temperwalk.models.subset.exact_k import ExactKQuadraticModel
from temperwalk.solvers.annealing import SimulatedAnnealing
from temperwalk.study.adapters import solved
from temperwalk.study.controls.multistart import Multistart
from temperwalk.study.controls.walkers import Pick, descent_for
from temperwalk.study.request import Request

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
