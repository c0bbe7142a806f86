"""Tiny models written as a user would write them, and exact answers to compare with."""

import itertools
import math

import numpy as np

import temperwalk as tw

LANDSCAPE = (0.0, 1.5, 0.4, 2.0, 0.9)


class Ring(tw.Model):
    """Sites on a circle, each with a cost. A move goes to a neighbour, and a site of infinite cost is forbidden."""

    def __init__(self, costs=LANDSCAPE):
        self.costs = np.array(costs, dtype=float)

    def random_state(self, rng):
        return np.array([rng.choice(np.flatnonzero(self.costs < math.inf))])

    def cost(self, state):
        return self.costs[state[0]]

    def random_transition(self, state, rng):
        return 1 if rng.random() < 0.5 else -1

    def cost_difference(self, state, transition):
        return self.costs[(state[0] + transition) % len(self.costs)] - self.costs[state[0]]

    def apply_transition(self, state, transition):
        state[0] = (state[0] + transition) % len(self.costs)

    def all_states(self):
        return [np.array([site]) for site in range(len(self.costs))]


class Anywhere(Ring):
    """Draws infeasible sites too."""

    def random_state(self, rng):
        return np.array([rng.integers(len(self.costs))])


class DriftingRing(Ring):
    """Proposes three steps in four clockwise, so it needs a Hastings term."""

    def random_transition(self, state, rng):
        return 1 if rng.random() < 0.75 else -1

    def log_proposal_ratio(self, state, transition):
        return -transition * math.log(3.0)


class Spins(tw.Model):
    """A frustrated magnet, shift + h's + s'Js / 2 with s = ±1 and random h and J. A move flips one spin."""

    def __init__(self, n=8, seed=0, scale=1.0, shift=0.0):
        rng = np.random.default_rng(seed)
        upper = np.triu(rng.normal(size=(n, n)), 1)
        self.couplings = scale * (upper + upper.T)
        self.fields = scale * rng.normal(size=n)
        self.shift = shift

    def random_state(self, rng):
        return rng.choice([-1.0, 1.0], len(self.fields))

    def cost(self, state):
        return self.shift + self.fields @ state + state @ self.couplings @ state / 2

    def random_transition(self, state, rng):
        return int(rng.random() * len(state))

    def cost_difference(self, state, transition):
        return -2 * state[transition] * (self.fields[transition] + self.couplings[transition] @ state)

    def apply_transition(self, state, transition):
        state[transition] = -state[transition]

    def all_states(self):
        return [np.array(spins) for spins in itertools.product([-1.0, 1.0], repeat=len(self.fields))]


class AlwaysAccept(tw.Metropolis):
    def accept(self, cost_diff):
        return True


def ground_state(model):
    """The cheapest state of a toy model."""
    return min(model.all_states(), key=model.cost)


def random_terms(n, seed=0):
    """An unsymmetric Q and a vector c, with entries of both signs."""
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, n)), rng.normal(size=n)


def subset_costs(quadratic, linear, k):
    """x'Qx + c'x for every choice of k items, keyed by its ascending indices."""
    subsets = itertools.combinations(range(len(linear)), k)
    return {held: quadratic[np.ix_(held, held)].sum() + linear[list(held)].sum() for held in subsets}


def boltzmann(costs, temperature):
    """The exact probability of each of these costs."""
    costs = np.array(list(costs))
    weights = np.exp((costs.min() - costs) / temperature)
    return weights / weights.sum()


def total_variation(visits, probabilities):
    """The distance, from 0 to 1, between the frequencies of the visited indices and their probabilities."""
    return np.abs(np.bincount(visits, minlength=len(probabilities)) / len(visits) - probabilities).sum() / 2
