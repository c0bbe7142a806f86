"""Small exact-K problems, users' subclasses of them, and their true optima."""

import itertools

import attrs
import numpy as np

import temperwalk as tw


def moments(n, seed=0):
    rng = np.random.default_rng([n, seed])
    factors = rng.normal(0, 0.08, (n, 3))
    return rng.uniform(0.04, 0.2, n), factors @ factors.T + np.diag(rng.uniform(0.01, 0.05, n))


def portfolio(n, k, cls=tw.ExactKPortfolioModel, **options):
    return cls(*moments(n), 1.0, k, **options)


def objective(model, x):
    """The plain cost, by another route than the model's."""
    x = np.asarray(x)
    return x @ model.quadratic @ x + model.linear @ x


def selections(model):
    for chosen in itertools.combinations(range(model.n), model.k):
        yield np.isin(np.arange(model.n), chosen).astype(int)


@attrs.define(eq=False)
class Fees(tw.ExactKPortfolioModel):
    """Each asset has a fee, and the highest among those held is due."""

    fees: np.ndarray

    def cost(self, state):
        return super().cost(state) + self.fees[state.members].max()

    def cost_difference(self, state, transition):
        before, after = 0.0, self.fees[state.unselected[transition[1]]]
        for place in range(self.k):
            fee = self.fees[state.selected[place]]
            before, after = max(before, fee), after if place == transition[0] else max(after, fee)
        return super().cost_difference(state, transition) + after - before


class MustHoldLast(tw.ExactKPortfolioModel):
    """Keeps the last asset through its starts and its moves."""

    def random_state(self, rng):
        return self.selection(np.append(rng.permutation(self.n - 1)[: self.k - 1], self.n - 1))

    def random_transition(self, state, rng):
        return rng.integers(self.k - 1), rng.integers(self.n - self.k)
