"""OpenJij's higher-order annealer and PySAT's RC2, and the search for their best settings on one instance."""

import collections
import functools
import itertools
import math
import threading

import attrs
import numpy as np
import openjij
from pysat.examples.rc2 import RC2, RC2Stratified
from pysat.formula import WCNF

import temperwalk as tw
from tests.benchmarks.measure import timed

_BATCH_SECONDS, _TRIAL_SECONDS, _PASSES = 0.02, 2.0, 2
_FACTORS = {"penalty": 2, "hot": 1.6, "cold": 1.6, "sweeps": 3}


@attrs.define(eq=False)
class Case:
    """Terms over spins, or clauses with weights, and the best known cost. Any optimum keeps the `hard` clauses."""

    model: tw.Model
    target: float
    terms: dict | None = None
    clauses: list | None = None
    weights: list | None = None
    hard: list = attrs.field(factory=list)

    def polynomial(self, penalty):
        """Terms over spins for the unsatisfied weight, in which a hard clause weighs `penalty`."""
        terms = collections.defaultdict(float)
        for clause, weight, hard in zip(self.clauses, self.weights, self.hard, strict=True):
            for size in range(len(clause) + 1):
                for part in itertools.combinations(sorted(clause, key=abs), size):
                    sign = math.prod(-1 if literal > 0 else 1 for literal in part)
                    terms[tuple(abs(v) - 1 for v in part)] += sign * (penalty if hard else weight) / 2 ** len(clause)
        return dict(terms)


class Jij:
    """Anneals from `hot` to `cold`. Only its sampling is timed, and not the building of its model or its response."""

    def __init__(self, case, hot, cold, sweeps, penalty=None):
        self.case, self.terms = case, case.terms or case.polynomial(penalty)
        self.options = {"beta_min": 1 / hot, "beta_max": 1 / cold, "num_sweeps": max(round(sweeps), 2)}

    def true_cost(self, ones):
        """A state that breaks a hard clause is no solution, however low its energy."""
        model = self.case.model
        state = model.make_state(ones)
        return math.inf if self.case.clauses and model.violation(state) else model.cost(state)

    def reads(self, seed):
        """Yield the seconds that each read takes, and its true cost if its energy is low enough to matter."""
        seeds, count, model = np.random.default_rng(seed), 1, self.case.model
        while True:
            options = self.options | {"num_reads": count, "seed": int(seeds.integers(1 << 30))}
            response = openjij.SASampler().sample_hubo(self.terms, "SPIN", **options)
            seconds, costs = response.info["time"]["sample"], response.record.energy
            for spins, cost in zip(response.record.sample, costs, strict=True):
                ones = np.zeros(model.n, bool)
                ones[list(response.variables)] = spins > 0
                yield seconds / count, self.true_cost(ones) if cost <= self.case.target + 1e-6 else cost
            count *= 2 if seconds < _BATCH_SECONDS and count < 64 else 1

    def seconds(self, seed, limit):
        total = 0.0
        for seconds, cost in self.reads(seed):
            if (total := total + seconds) > limit or cost <= self.case.target:
                return total
        raise AssertionError

    def score(self):
        """The seconds for each hit, and then the mean of the lowest tenth of the costs."""
        total, costs, hits = 0.0, [], 0
        for seconds, cost in self.reads(1 << 20):
            total, hits = total + seconds, hits + (cost <= self.case.target)
            costs.append(cost)
            if total > _TRIAL_SECONDS or hits == 30:
                return total / hits if hits else math.inf, np.mean(sorted(costs)[: len(costs) // 10 + 1])
        raise AssertionError

    @classmethod
    def tuned(cls, case):
        """Scale each setting up or down in turn, for as long as that helps."""
        soft = [w for w, hard in zip(case.weights or [], case.hard, strict=True) if not hard]
        unit = float(np.abs(soft or list(case.terms.values())).mean())
        best = {"penalty": 2.0 * max(soft)} if any(case.hard) else {}
        best |= {"hot": unit * (0.5 if soft else 2.0), "cold": unit * (0.15 if soft else 0.6), "sweeps": 3000}
        score = functools.cache(lambda settings: cls(case, **dict(settings)).score())
        for _, name, power in itertools.product(range(_PASSES), list(best), (1, -1)):
            while True:
                trial = best | {name: float(f"{best[name] * _FACTORS[name] ** power:.3g}")}
                usable = trial["cold"] <= trial["hot"] and 2 <= trial["sweeps"] <= 100_000
                if not (usable and score(tuple(trial.items())) < score(tuple(best.items()))):
                    break
                best = trial
        return best


class CoreGuided:
    """RC2, which has no state to show until it has proved the optimum. It takes no seed, so a miss is run once."""

    def __init__(self, case, stratified, **options):
        self.case, self.options, self.formula, self.missed = case, options, WCNF(), False
        self.kind = RC2Stratified if stratified else RC2
        for clause, weight, hard in zip(case.clauses, case.weights, case.hard, strict=True):
            self.formula.append(clause, weight=None if hard else weight)

    def solve(self, formula, limit):
        with self.kind(formula, **self.options) as solver:
            timer = threading.Timer(limit, solver.interrupt)
            timer.start()
            found = solver.compute(expect_interrupt=True)
            timer.cancel()
            return solver.cost if found and not solver.interrupted else None

    def seconds(self, seed, limit):
        seconds, cost = (math.inf, None) if self.missed else timed(self.solve, self.formula.copy(), limit)
        assert cost in (None, self.case.target), f"RC2 proves {cost}"
        self.missed = cost is None
        return math.inf if self.missed else seconds

    @classmethod
    def tuned(cls, case, limit):
        """Try it plain and with its heuristics, stratified or not, on two SAT solvers."""
        best, full = None, {"adapt": True, "exhaust": True}
        layers = (
            (True, False)
            if len({w for w, hard in zip(case.weights, case.hard, strict=True) if not hard}) > 1
            else [False]
        )
        for stratified, solver, extras in itertools.product(layers, ("g3", "m22"), (full | {"minz": True}, full, {})):
            settings = {"stratified": stratified, "solver": solver} | extras
            seconds = cls(case, **settings).seconds(0, limit)
            if best is None or seconds < limit:
                best, limit = settings, min(seconds, limit)
        return best
