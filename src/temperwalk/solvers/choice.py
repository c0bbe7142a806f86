"""A search with no solver named."""

import inspect
from typing import Any

from temperwalk.markov.model import Model
from temperwalk.runtime.results import Result
from temperwalk.solvers.base import Solver
from temperwalk.solvers.tempering.solver import ParallelTempering


def solver_for(model: Model) -> type[Solver]:
    """Return the solver that is likely to find the model's best state soonest."""
    return ParallelTempering


def search(
    model: Model,
    time_limit: float | None = None,
    target_cost: float | None = None,
    max_sweeps: int | None = None,
    **options: Any,
) -> Result:
    """Search for the state of least cost, with the solver that suits the model.

    Parameters
    ----------
    model : Model
    time_limit, target_cost, max_sweeps
        As for `Solver.solve`.
    **options
        Any other option of `Solver.solve`, and any that every `Solver` takes, such as `seed`.

    Returns
    -------
    Result
        Its ``diagnostics["solver"]`` names the class that was chosen.
    """
    settings = {name: options.pop(name) for name in options.keys() & inspect.signature(Solver).parameters}
    solver = solver_for(model)(model, **settings)
    result = solver.solve(time_limit, target_cost, max_sweeps, **options)
    result.diagnostics["solver"] = type(solver).__name__
    return result
