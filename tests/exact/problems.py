"""Small seeded problems with awkward data, and the objective of every feasible set of each."""

import functools
import itertools
import math
import warnings

import attrs
import numpy as np

import temperwalk as tw
from temperwalk.portfolio.exact.proof import Proof
from temperwalk.portfolio.fund.model import FundModel

CONVEX = ("plain", "factors", "singular", "rounded", "tied", "riskless", "zero", "mixed")
KINDS = (*CONVEX, "indefinite", "negative", "hollow")


def moments(rng, n, kind):
    mu, loadings, specific = rng.normal(0.08, 0.06, n), rng.normal(0.05, 0.15, (n, 2)), rng.uniform(0.002, 0.05, n)
    if kind in ("singular", "rounded"):
        loadings, specific = rng.normal(0, 0.15, (n, rng.integers(1, 5))), np.zeros(n)
    elif kind == "tied":
        twins = rng.integers(rng.integers(1, 4), size=n)
        mu, loadings, specific = mu[twins], loadings[twins], specific[twins] * rng.integers(2)
    elif kind in ("riskless", "zero"):
        risky = rng.random(n) < (0.6 if kind == "riskless" else 0)
        mu, loadings, specific = mu * rng.integers(2), loadings * risky[:, None], specific * risky
    elif kind == "mixed":
        sizes = 10 ** rng.uniform(-4, 4, n) if rng.random() < 0.5 else 10 ** rng.uniform(-2, 0, n)
        mu, loadings, specific = mu * sizes, loadings * sizes[:, None], specific * sizes**2
    sigma, noise = loadings @ loadings.T + np.diag(specific), rng.normal(0, 0.03, (n, n))
    if kind == "rounded":  # Slightly indefinite, as a singular matrix is once it has been saved as text.
        sigma *= 1 + 1e-7 * (noise + noise.T)
    elif kind not in CONVEX:
        sigma = sigma * {"indefinite": 1, "negative": -1, "hollow": 0}[kind] + (noise + noise.T) * (1 - np.eye(n))
    return mu, sigma, tw.FactorCovariance(loadings, specific) if kind == "factors" else sigma


@attrs.frozen(eq=False)
class Case:
    """Keywords whose limits lie around a random portfolio, so that many bind and some clash."""

    kind: str
    options: dict
    sigma: np.ndarray
    rows: list  # values, lower, upper, and whether they are on names

    @classmethod
    def of(cls, seed, equal, n=None):
        rng, kinds = np.random.default_rng([seed, equal]), KINDS if equal else CONVEX
        kind, n = kinds[seed % len(kinds)], n or int(rng.integers(5, 14 if equal else 8))
        k, often = int(rng.integers(1 if equal else 2, min(n - 1, 6 if equal else 5))), rng.choice([0, 0.25, 0.5])
        mu, sigma, given = moments(rng, n, kind)
        unit = 10.0 ** rng.choice([0, 0, -8, -4, 4, 8]) if kind != "factors" else 1.0
        mu, sigma, near = mu * unit, sigma * unit, np.zeros(n)
        near[rng.permutation(n)[:k]] = 1 / k if equal else rng.dirichlet(np.full(k, 20))
        options = {"mu": mu, "sigma": given if kind == "factors" else sigma, "k": k}
        if rng.random() < 0.3:
            options["k"] = max(k - int(rng.integers(3)), 1), k + 1
        if not equal:
            shape = n if rng.random() < 0.5 else None
            options["min_weight"] = rng.uniform(0, 0.7 / k, shape)
            options["max_weight"] = np.minimum(rng.uniform(1.1 / k, 3 / k, shape), 1)
        if rng.random() < often:
            options["benchmark"] = rng.dirichlet(np.ones(n)) if rng.random() < 0.8 else near
        if rng.random() < often:
            options["holdings"] = holdings = (rng.random(n) < 0.3) * rng.dirichlet(np.ones(n)) / 2 + near / 2
            options["costs"] = rng.uniform(0, 0.03, n) * min(unit, 1) * rng.integers(2)
            if rng.random() < 0.5:
                options["max_turnover"] = min(np.abs(near - holdings).sum() / 2 + rng.uniform(-0.03, 0.3), 1)
            if rng.random() < 0.5:
                options["max_replacements"] = int(rng.integers(3))
        if rng.random() < often:
            options |= {"include": [int(near.argmax())], "exclude": [int(near.argmin())]}
        options |= [{"min_variance": True}, *({"risk_aversion": a} for a in (0.0, 1.0, 10.0, 300.0))][rng.integers(5)]
        rows, constraints, groups = [], [], np.arange(n) % 3
        if rng.random() < often:
            score = rng.uniform(20, 90, n) * 10.0 ** rng.integers(-6, 7)
            low, high = score @ near + score.std() * np.sort(rng.uniform(-0.3, 0.3, 2)) * (rng.random() < 0.8)
            rows, constraints = [(score, low, high, False)], [tw.Exposure(score, low, high)]
        if rng.random() < often:
            most = min(np.bincount(groups, near).max(), 1.0)
            rows += [(1.0 * (groups == group), 0, most, False) for group in range(3)]
            constraints.append(tw.GroupWeight(groups, None, most))
        if rng.random() < often:
            least, most = int(k >= 3 and rng.random() < 0.5), int(np.bincount(groups, near > 0).max())
            rows += [(1.0 * (groups == group), least, most, True) for group in range(3)]
            constraints.append(tw.GroupCount(groups, least, most))
        if rng.random() < often / 2:
            options["min_return"] = mu @ near
            rows.append((mu, mu @ near, math.inf, False))
        active = near - options.get("benchmark", 0) * (tracks := "benchmark" in options and rng.random() < 0.5)
        if rng.random() < often and (variance := active @ sigma @ active) > 1e-6 * unit:
            options["max_tracking_error" if tracks else "max_volatility"] = variance**0.5 * rng.uniform(0.8, 1.2)
        return cls(kind, options | {"constraints": constraints}, sigma, rows)

    def problem(self):
        with warnings.catch_warnings(action="ignore"):
            return tw.fund_problem(**self.options)

    def ranking(self, problem):
        """Return the objective and the weights of each feasible set, best first."""
        sizes = np.atleast_1d(self.options["k"])
        sets = np.vstack([_sets(len(self.sigma), size) for size in range(sizes[0], sizes[-1] + 1)])
        sets = sets[sets[:, self.options.get("include", [])].all(1) & ~sets[:, self.options.get("exclude", [])].any(1)]
        costs, weights = self._in_equal_weights(sets) if problem.equal else _in_best_weights(problem, sets)
        order = np.argsort(costs, kind="stable")
        return costs[order], weights[order]

    def _in_equal_weights(self, x):
        """This reads only the keywords, and shares no code with the product."""
        get, sizes = self.options.get, x.sum(1)
        w, holdings = x / sizes[:, None], get("holdings", np.zeros(x.shape[1]))
        variance, tracking = (np.einsum("si,ij,sj->s", a, self.sigma, a) for a in (w, w - get("benchmark", 0)))
        kept = np.abs(w - holdings).sum(1) / 2 <= get("max_turnover", 1) + 1e-12
        kept &= np.minimum(x @ (1 * (holdings == 0)), ~x @ (1 * (holdings > 0))) <= get("max_replacements", math.inf)
        kept &= (variance <= get("max_volatility", math.inf) ** 2) & (
            tracking <= get("max_tracking_error", np.inf) ** 2
        )
        for values, lower, upper, on_names in self.rows:
            level, rounding = (x if on_names else w) @ values, 1e-13 * np.abs(values).max()
            kept &= (lower - rounding <= level) & (level <= upper + rounding)
        costs = tracking if get("min_variance") else get("risk_aversion") * tracking - w @ get("mu")
        costs = costs + (np.abs(w - holdings) * get("costs", 0)).sum(1)
        return (costs * (1 if np.ndim(get("k")) else get("k") ** (1 + get("min_variance", 0))))[kept], w[kept]


@functools.cache
def _sets(n, size):
    return np.array([np.isin(np.arange(n), members) for members in itertools.combinations(range(n), size)])


def _in_best_weights(problem, sets):
    model = FundModel(problem)
    sets = sets[(model.least <= sets.sum(1)) & (sets.sum(1) <= model.most) & ~sets[:, problem.banned].any(1)]
    states = (model.selection(np.flatnonzero(x)) for x in sets)
    weights = np.reshape([model.weights(state) for state in states if model.is_feasible(state)], (-1, problem.n))
    return np.array([problem.objective(each) for each in weights]), weights


def faults(proof, costs, weights, sigma):
    """Return what the proof claims that isn't so, given the `costs` of all feasible sets."""
    problem, found = proof.problem, np.array([entry.cost for entry in proof.best.entries])
    if not len(costs):
        return ["an infeasible set"] * len(found)
    sizes = np.abs(weights) @ np.abs(problem.linear) + problem.risk_aversion * (weights**2 @ np.abs(sigma.diagonal()))
    sizes = np.maximum(np.abs(costs), 1e-3 * problem.multiple * sizes)
    reached = costs + (1e-11 if problem.equal else 1e-8) * sizes
    if problem.benchmark is not None:
        reached += 1e-15 * problem.multiple * problem.risk_aversion * np.abs(sigma).max()
    held = {np.sign(entry.state).astype(int).tobytes() for entry in proof.best.entries}
    outside = np.array([np.sign(each).astype(int).tobytes() not in held for each in weights])
    count = min(proof.best.size, len(costs))
    checks = {
        "a bound above the optimum": proof.lower_bound > reached[0],
        "a bound above a set that is left out": (proof.bound > reached[outside]).any(),
        "a set twice": len(held) < len(found),
        "an infeasible set": (~outside).sum() < len(held),
        "a false proof": proof.optimal
        and (len(found) < count or (found[:count] > (reached + 1.1e-6 * sizes)[:count]).any()),
    }
    return [name for name, failed in checks.items() if failed]


def started(problem, weights, rng):
    """Return a proof with no incumbent, the worst, some at random, or the best."""
    picks = [[], [-1], rng.integers(len(weights) or 1, size=3), [0]][rng.integers(4) if len(weights) else 0]
    return Proof.of(problem, [weights[pick] for pick in picks], int(rng.choice([1, 1, 1, 2, 5])))


def trial(seed, equal, engine="compiled", n=None):
    """Return the faults of a proof that is cut short, and then of one that runs to its end."""
    case, rng = Case.of(seed, equal, n), np.random.default_rng(seed)
    try:
        problem = case.problem()
    except ValueError as error:
        assert any(word in str(error) for word in ("min_weight", "max_weight", "include", "holdings")), error
        return []
    costs, weights = case.ranking(problem)
    found = []
    for work in 10 ** rng.uniform(3, 7.5), math.inf:
        proof = started(problem, weights, rng)
        proof.close(engine, work)
        found += faults(proof, costs, weights, case.sigma)
    # Where the objective is no larger than the rounding in Σ, chosen weights really are a problem that isn't convex.
    is_noise = case.kind == "rounded" and not equal and (np.abs(costs[:1]) < 1e-6 * np.abs(case.sigma).max()).any()
    return found + ["left open"] * (not proof.optimal and not is_noise)
