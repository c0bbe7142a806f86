"""Small problems and methods for the runners' tests."""

import csv
import itertools

import numpy as np

import temperwalk as tw
from temperwalk.study import Method


def problem(shift=0.0):
    """Six assets, with coefficients that are exact in binary."""
    sigma = np.diag([1, 2, 3, 4, 5, 6]) / 64 + 1 / 128
    return tw.ExactKPortfolioModel(np.array([2, 9, 4, 12, 3, 8]) / 32 + shift, sigma, 1.0, 2)


def least_objective(mu, sigma, lam, k):
    picks = map(list, itertools.combinations(range(len(mu)), k))
    return min(lam * sigma[np.ix_(pick, pick)].sum() - mu[pick].sum() for pick in picks)


def guess(model, request):
    return np.random.default_rng(request.seed).permutation(model.n) < model.k


GUESS = Method("guess", "One guess", guess)


class Counted:
    """A method that notes its seeds, and is interrupted on call number `stop`."""

    def __init__(self, stop=None):
        self.seeds, self.stop = [], stop
        self.method = Method("guess", "One guess", self)

    def __call__(self, model, request):
        if len(self.seeds) == self.stop:
            raise KeyboardInterrupt
        self.seeds.append(request.seed)
        return guess(model, request)


def untimed(rows):
    return [{name: value for name, value in row.items() if "seconds" not in name} for row in rows]


def read(path):
    with open(path, newline="", encoding="utf-8") as stream:
        return list(csv.DictReader(stream))
