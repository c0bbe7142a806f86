"""Targets over real numbers, written as a user would write them, and their exact figures by quadrature."""

import math

import numpy as np

import temperwalk as tw


class Wells(tw.Model):
    """Normal wells at ±8, of widths 1 and `width` and of equal depth, with steps of the user's own."""

    def __init__(self, width=1.0, step=1.0):
        self.width, self.step = width, step

    def random_state(self, rng):
        return rng.uniform(-10, 10, 1)

    def energy(self, x):
        return min(((x - 8) / self.width) ** 2, (x + 8) ** 2) / 2

    def cost(self, state):
        return self.energy(state[0])

    def random_transition(self, state, rng):
        return self.step * rng.standard_normal()

    def cost_difference(self, state, transition):
        return self.energy(state[0] + transition) - self.energy(state[0])

    def apply_transition(self, state, transition):
        state[0] += transition


class Mixture(tw.ContinuousModel):
    """A likelihood that is a mixture of round normals, under a normal prior. It is zero left of `wall`."""

    def __init__(
        self,
        centres=((-5, 0), (4, 4), (5, -4)),
        widths=(0.2, 0.5, 1.0),
        weights=(0.2, 0.3, 0.5),
        prior_width=5.0,
        wall=-math.inf,
    ):
        self.centres, self.widths = np.array(centres, float), np.array(widths, float)
        self.heights = np.log(weights) - self.centres.shape[1] * np.log(self.widths * math.sqrt(2 * math.pi))
        self.prior_width, self.wall = prior_width, wall

    def random_state(self, rng):
        return self.prior_width * rng.standard_normal(self.centres.shape[1])

    def log_prior(self, x):
        total = 0.0
        for value in x:
            total -= (value / self.prior_width) ** 2 / 2
        return total

    def cost(self, x):
        total = -math.inf
        for mode in range(len(self.widths)):
            square = 0.0
            for axis in range(len(x)):
                square += (x[axis] - self.centres[mode, axis]) ** 2
            total = np.logaddexp(total, self.heights[mode] - square / self.widths[mode] ** 2 / 2)
        return -total if x[0] >= self.wall else math.inf

    def nearest(self, points):
        return np.linalg.norm(points[..., None, :] - self.centres, axis=-1).argmin(-1)


def quadrature(model, temperature=1.0, reach=30.0, cells=1200):
    """Return the log evidence, the weight of each mode and the mean cost of a `Mixture` in two dimensions."""
    line = (np.arange(cells) + 0.5) * 2 * reach / cells - reach
    points = np.stack(np.meshgrid(line, line), -1).reshape(-1, 2)
    prior = np.exp(-(points**2).sum(1) / model.prior_width**2 / 2)
    squares = ((points[:, None] - model.centres) ** 2).sum(2)
    costs = -np.logaddexp.reduce(model.heights - squares / model.widths**2 / 2, axis=1)
    mass = prior / prior.sum() * np.exp(-costs / temperature) * (points[:, 0] >= model.wall)
    return math.log(mass.sum()), np.bincount(model.nearest(points), mass) / mass.sum(), mass @ costs / mass.sum()


class LennardJones(tw.ContinuousModel):
    """A cluster of atoms, drawn in a box. Two that nearly touch make the cost enormous."""

    def __init__(self, atoms, side=3.0):
        self.atoms, self.side = atoms, side

    def random_state(self, rng):
        return rng.uniform(0, self.side, (self.atoms, 3))

    def cost(self, x):
        energy = 0.0
        for i in range(self.atoms):
            for j in range(i):
                attraction = 1 / ((x[i, 0] - x[j, 0]) ** 2 + (x[i, 1] - x[j, 1]) ** 2 + (x[i, 2] - x[j, 2]) ** 2) ** 3
                energy += 4 * attraction * (attraction - 1)
        return energy
