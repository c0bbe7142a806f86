"""Replace the Metropolis rule with Barker's, in all three solvers."""

import math

import numpy as np

import temperwalk as tw


class Barker(tw.Walker):
    """Accepts with probability 1 / (1 + exp(cost_diff / T)). That has detailed balance, so it can sample too."""

    def accept(self, cost_diff):
        # The same probability, in a form that can't overflow.
        return self.rng.random() < (1 - math.tanh(cost_diff / (2 * self.temperature))) / 2


def spin_glass(n=10):
    return tw.IsingModel(0, np.triu(np.random.default_rng(0).normal(size=(n, n)), 1))


def main():
    model = spin_glass()
    for solver in (
        tw.ParallelTempering(model, walker=Barker),
        tw.SimulatedAnnealing(model, walker=Barker),
        tw.PopulationAnnealing(model, walker=Barker, population=20),
    ):
        print(f"{type(solver).__name__}: {solver.solve(max_sweeps=100).cost:.6f}")


if __name__ == "__main__":
    main()
