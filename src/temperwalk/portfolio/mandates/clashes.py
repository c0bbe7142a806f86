"""Says why a fund's problem has no portfolio."""

from temperwalk.inputs.messages import listed
from temperwalk.models.fund.problem import Problem
from temperwalk.runtime.results import NoFeasibleStateError


def infeasibility(problem: Problem, certain: bool) -> NoFeasibleStateError:
    """Return the error for a search that found nothing. `certain` says that every set was checked."""
    names = listed(reading.name for reading in problem.readings(problem.floor))
    if certain:
        return NoFeasibleStateError(f"no portfolio keeps {names}. This is certain: every set was checked")
    return NoFeasibleStateError(f"no feasible set was found for {names}. One may exist, and `starts` can supply it")
