"""Other samplers on a `Mixture`. Each returns its draws at temperature 1, and their weights if they have any."""

import itertools
import math
import time
from unittest import mock

import numba
import numpy as np

BURN_IN = 0.2  # of the whole run, as in our default


@numba.njit
def log_mixture(points, centres, widths, heights):
    totals = np.full(len(points), -math.inf)
    for point in range(len(points)):
        for mode in range(len(widths)):
            square = 0.0
            for axis in range(points.shape[1]):
                square += (points[point, axis] - centres[mode, axis]) ** 2
            totals[point] = np.logaddexp(totals[point], heights[mode] - square / widths[mode] ** 2 / 2)
    return totals


class Vectorised:
    """A mixture's likelihood and prior for many points in one call. The peers take it as their prior or their pool."""

    def __init__(self, model, seed):
        self.model, self.rng, self.dim = model, np.random.default_rng(seed), model.centres.shape[1]
        self.bounds = np.tile([-math.inf, math.inf], (self.dim, 1))

    def log_likelihood(self, points):
        return log_mixture(np.ascontiguousarray(points), self.model.centres, self.model.widths, self.model.heights)

    def logpdf(self, points):
        return np.einsum("ij,ij->i", points, points) / (-2 * self.model.prior_width**2)

    def rvs(self, size):
        return self.rng.normal(0, self.model.prior_width, (*np.atleast_1d(size), self.dim))

    def map(self, _, points):
        """ptemcee has no option to vectorise, but it hands all of a step's points to its pool."""
        return zip(self.log_likelihood(points).tolist(), self.logpdf(points).tolist(), strict=True)


def draws_within(seconds, ensembles):
    deadline = time.process_time() + seconds
    kept = [next(ensembles).copy()]
    kept += [cold.copy() for cold in itertools.takewhile(lambda _: time.process_time() < deadline, ensembles)]
    return np.concatenate(kept[int(BURN_IN * len(kept)) :]), None


def ptemcee(model, seed, seconds, temperatures, walkers):
    from ptemcee import Sampler

    target = Vectorised(model, seed)
    with mock.patch.object(np, "float", float, create=True):  # ptemcee 1.0.0 uses this alias, which NumPy has dropped.
        random = np.random.RandomState(seed)
        sampler = Sampler(walkers, target.dim, None, None, temperatures, math.inf, pool=target, random=random)
        steps = sampler.sample(target.rvs((temperatures, walkers)), 10**9, storechain=False, adapt=True)
        return draws_within(seconds, (points[0] for points, *_ in steps))


def eryn(model, seed, seconds, temperatures, walkers):
    from eryn.ensemble import EnsembleSampler
    from eryn.prior import ProbDistContainer

    np.random.seed(seed)
    target = Vectorised(model, seed)
    prior = ProbDistContainer({tuple(range(target.dim)): target})
    ladder = {"ntemps": temperatures, "Tmax": math.inf}
    with mock.patch.object(np, "in1d", np.isin, create=True):  # NumPy has dropped this too, which eryn 1.2.6 uses.
        sampler = EnsembleSampler(
            walkers, target.dim, target.log_likelihood, prior, tempering_kwargs=ladder, vectorize=True
        )
        steps = sampler.sample(target.rvs((temperatures, walkers, 1)), iterations=10**9, store=False)
        return draws_within(seconds, (state.branches["model_0"].coords[0, :, 0] for state in steps))


def pocomc(model, seed, seconds, particles):
    """It stops by its own rule. Training its flow takes far longer than these cheap likelihoods, so that is off."""
    from pocomc import Sampler

    target = Vectorised(model, seed)
    sizes = {"n_active": particles, "n_effective": 2 * particles}
    sampler = Sampler(target, target.log_likelihood, vectorize=True, precondition=False, random_state=seed, **sizes)
    sampler.run(n_total=4 * particles, n_evidence=0, progress=False)
    return sampler.posterior(trim_importance_weights=False)[:2]
