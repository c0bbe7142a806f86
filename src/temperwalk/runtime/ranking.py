"""Merges the archives of independent runs."""

import math

from temperwalk.engine import clone
from temperwalk.markov.archive import Replica
from temperwalk.runtime.results import Solution
from temperwalk.runtime.run import Run


def best_distinct(runs: list[Run], best: Solution, count: int, source: object) -> list[Solution]:
    """Return the best distinct states. Ties go to the earliest run, whichever found its state first.

    `source` is the run and the running cost that `best` was rescored from, which needn't be done twice.
    """

    def rescored(run: Run, entry: Replica) -> Solution:
        return (
            best if count == 1 and (run, entry.cost) == source else Solution(run.true_cost(entry), clone(entry.state))
        )

    entries = [(run, entry) for run in runs for entry in run.archive.ranked()]
    near_best = best.cost + 1e-6 * max(abs(best.cost), runs[0].scale)
    found = [rescored(run, e) for run, e in entries if count > 1 or e.cost <= near_best]
    runs[0].true_cost(runs[0].stage.active_walkers()[0].replica)
    same_state, kept = runs[0].model.same_state, list[Solution]()
    for solution in sorted([*found, best], key=lambda solution: solution.cost):
        rivals = (other for other in reversed(kept) if math.isclose(other.cost, solution.cost, rel_tol=1e-9))
        if len(kept) < count and not any(same_state(other.state, solution.state) for other in rivals):
            kept.append(solution)
    return kept
