"""Every built-in model, with every walker, in every solver, on both engines, against costs written out again.

Any random walk finds the optimum of so small a problem. So the laws that steps, scans and tabu moves follow are
checked too, each with broken variants that must fail.

Each compiled program costs seconds, so by default only a few are run, with each walker, each solver and each
family of models (exact-K, dense, sparse) among them. Set TEMPERWALK_FULL_GRID=1 to compile them all, or
TEMPERWALK_GRID_TURN to a number to compile a share that depends on it.
"""

import itertools
import math
import os

import numpy as np
import pytest
from scipy import optimize, sparse

import temperwalk as tw
from examples.quadratic_assignment import QuadraticAssignment
from examples.travelling_salesman import TravellingSalesman, distances_between
from examples.uncompiled_model import CLASHES, Timetable
from temperwalk.markov.archive import Archive
from tests.models.weighted_support import best_over_faces
from tests.portfolio.support import mandate_of
from tests.toys import AlwaysAccept, random_terms

N, K = 7, 3
Q, C = random_terms(N, seed=3)
THIN, SIGMA, SPECIFIC = np.where(np.abs(Q) > 1, Q, 0), Q @ Q.T, np.linspace(0.1, 0.7, N)
FEES, GROUPS = np.linspace(4, -4, N), np.array([0, 0, 0, 1, 1, 2, 2])
BITS = np.array(list(itertools.product([0, 1], repeat=N)))
SUBSETS = BITS[BITS.sum(axis=1) == K]
RULES = mandate_of(range(N), K, exclude=[6], groups=dict(enumerate(GROUPS.tolist())), max_per_group={0: 2, 1: 1}).limits
MANDATED = [x for x in SUBSETS if not x[6] and x[:3].sum() <= 2 and x[3:5].sum() <= 1]
TERMS = {tuple(np.flatnonzero(row > 0).tolist()): row[0] for row in Q} | {(i,): C[i] for i in range(N)} | {(0, 1): 1.0}
CLAUSES = [[v] for v in range(1, N + 1)] + [[-v, -(v % N + 1), (v + 2) % N + 1][: 2 + v % 2] for v in range(1, N + 1)]
CLAUSES = CLAUSES, np.abs(Q[:2]).ravel()


def ising(j):
    return lambda x: C @ (2 * x - 1) + (2 * x - 1) @ j @ (2 * x - 1)


def portfolio(x):
    return 0.5 * x @ SIGMA @ x - C @ x


def factor(x):
    return portfolio(x) + 0.5 * SPECIFIC @ x


def weighted(x):
    return best_over_faces(0.5 * SIGMA[np.ix_(x == 1, x == 1)], -C[x == 1], 0.1, 0.6)


def polynomial(x):
    return sum(value * math.prod(x[list(key)]) for key, value in TERMS.items())


def unsatisfied(x):
    return sum(w for clause, w in zip(*CLAUSES, strict=True) if not any(x[abs(v) - 1] == (v > 0) for v in clause))


def own_term(x):
    """A fee for each item, and +inf for holding both of the last two."""
    return math.inf if x[N - 2] and x[N - 1] else (FEES * x).sum()


class FlipTerm:
    def cost(self, state):
        return super().cost(state) + own_term(state.x)

    def cost_difference(self, state, transition):
        x = state.x.copy()
        x[transition] = 1 - x[transition]
        return super().cost_difference(state, transition) + own_term(x) - own_term(state.x)


class SwapTerm:
    def cost(self, state):
        return super().cost(state) + own_term(state.x)

    def cost_difference(self, state, transition):
        x = state.x.copy()
        x[state.selected[transition[0]]], x[state.unselected[transition[1]]] = 0, 1
        return super().cost_difference(state, transition) + own_term(x) - own_term(state.x)


class OwnQubo(FlipTerm, tw.QuboModel):
    pass


class OwnIsing(FlipTerm, tw.IsingModel):
    pass


class OwnPolynomial(FlipTerm, tw.PolynomialModel):
    pass


class OwnMaxSat(FlipTerm, tw.MaxSatModel):
    pass


class OwnProgram(tw.BinaryProgramModel):
    def cost(self, state):
        return super().cost(state) + own_term(state.x)


class OwnPotts(tw.PottsModel):
    def cost(self, state):
        return super().cost(state) + own_term(state.x)


class OwnPortfolio(SwapTerm, tw.ExactKPortfolioModel):
    pass


class OwnFactor(SwapTerm, tw.FactorPortfolioModel):
    pass


class OwnWeighted(SwapTerm, tw.WeightedPortfolioModel):
    pass


class Budget(tw.Constraint):
    def violation(self, members):
        return np.abs(FEES[members].sum()) - 3.0


class Problem:
    """A model, and the cost of each of its feasible 0/1 vectors."""

    def __init__(self, model, vectors, *terms):
        costs = {tuple(x.tolist()): sum(term(x) for term in terms) for x in vectors}
        self.model, self.costs = model, {x: cost for x, cost in costs.items() if cost < math.inf}
        self.best = min(self.costs, key=self.costs.get)

    def walker(self, kind, start, rng, temperature=1.0):
        """A walker that searches, as it would for a solver."""
        walker = kind(self.model, rng, temperature)
        walker.init(start)
        walker.join(Archive.like(self.model, walker.state()), searching=True)
        return walker

    def state(self, x):
        return self.model.make_state(np.array(x, bool))

    def least_deltas(self, x):
        """The least delta in each row of moves. A row is one flip, or all swaps of one item on the smaller side."""
        rows, side = {}, 0 if 2 * sum(x) < N else -1
        for y, cost in self.costs.items():
            changed = sorted(np.flatnonzero(np.subtract(x, y)), key=y.__getitem__)
            if len(changed) == 1 or (len(changed) == 2 and hasattr(self.model, "k")):
                rows.setdefault(changed[side], []).append(cost - self.costs[x])
        return np.array([min(row) for row in rows.values()])


BUDGET, IN_BUDGET = {"constraints": [Budget()]}, SUBSETS[np.abs(SUBSETS @ FEES) <= 3]
WEIGHTED = C, SIGMA, 0.5, K, 0.1, 0.6
PROGRAM = Q, [np.ones(N), FEES], [2, -3], [4, 3]
IN_PROGRAM = BITS[(abs(BITS.sum(axis=1) - 3) <= 1) & (np.abs(BITS @ FEES) <= 3)]
MODELS = {
    "exact_k": Problem(tw.ExactKQuadraticModel(Q, C, K), SUBSETS, lambda x: x @ Q @ x + C @ x),
    "portfolio": Problem(tw.ExactKPortfolioModel(C, SIGMA, lam=0.5, k=K), SUBSETS, portfolio),
    "mandated": Problem(tw.ExactKPortfolioModel(C, SIGMA, 0.5, K, constraints=[RULES]), MANDATED, portfolio),
    "factor": Problem(tw.FactorPortfolioModel(C, Q, SPECIFIC, 0.5, K), SUBSETS, factor),
    "weighted": Problem(tw.WeightedPortfolioModel(*WEIGHTED), SUBSETS, weighted),
    "mandated_weighted": Problem(tw.WeightedPortfolioModel(*WEIGHTED, constraints=[RULES]), MANDATED, weighted),
    "qubo": Problem(tw.QuboModel(Q), BITS, lambda x: x @ Q @ x),
    "sparse_qubo": Problem(tw.QuboModel(sparse.csr_array(THIN + np.diag(C))), BITS, lambda x: x @ THIN @ x + C @ x),
    "ising": Problem(tw.IsingModel(C, Q), BITS, ising(Q)),
    "sparse_ising": Problem(tw.IsingModel(C, sparse.csr_array(THIN)), BITS, ising(THIN)),
    "polynomial": Problem(tw.PolynomialModel(TERMS), BITS, polynomial),
    "squares": Problem(
        tw.PolynomialModel(TERMS, spins=True, squares=[(0.1, dict(enumerate(FEES)))]),
        BITS,
        lambda x: polynomial(2 * x - 1) + 0.1 * (FEES @ (2 * x - 1)) ** 2,
    ),
    "maxsat": Problem(tw.MaxSatModel(*CLAUSES), BITS, unsatisfied),
    "program": Problem(tw.BinaryProgramModel(*PROGRAM), IN_PROGRAM, lambda x: x @ Q @ x),
    "own_program": Problem(OwnProgram(*PROGRAM), IN_PROGRAM, lambda x: x @ Q @ x, own_term),
    "own_potts": Problem(OwnPotts(Q, 2), BITS, lambda x: Q[x[:, None] == x].sum(), own_term),
    "own_polynomial": Problem(OwnPolynomial(TERMS), BITS, polynomial, own_term),
    "own_maxsat": Problem(OwnMaxSat(*CLAUSES), BITS, unsatisfied, own_term),
    "own_qubo": Problem(OwnQubo(Q), BITS, lambda x: x @ Q @ x, own_term),
    "own_ising": Problem(OwnIsing(C, Q), BITS, ising(Q), own_term),
    "own_portfolio": Problem(OwnPortfolio(C, SIGMA, 0.5, K), SUBSETS, portfolio, own_term),
    "own_factor": Problem(OwnFactor(C, Q, SPECIFIC, 0.5, K), SUBSETS, factor, own_term),
    "own_weighted": Problem(OwnWeighted(*WEIGHTED), SUBSETS, weighted, own_term),
    "mandated_factor": Problem(tw.FactorPortfolioModel(C, Q, SPECIFIC, 0.5, K, constraints=[RULES]), MANDATED, factor),
    "constrained": Problem(tw.ExactKPortfolioModel(C, SIGMA, 0.5, K, **BUDGET), IN_BUDGET, portfolio),
    "constrained_factor": Problem(tw.FactorPortfolioModel(C, Q, SPECIFIC, 0.5, K, **BUDGET), IN_BUDGET, factor),
    "constrained_weighted": Problem(tw.WeightedPortfolioModel(*WEIGHTED, **BUDGET), IN_BUDGET, weighted),
    "own_constrained": Problem(OwnPortfolio(C, SIGMA, 0.5, K, **BUDGET), IN_BUDGET, portfolio, own_term),
    "most_items": Problem(tw.ExactKPortfolioModel(C, SIGMA, 0.5, N - K), 1 - SUBSETS, portfolio),
    "own_most_items": Problem(OwnFactor(C, Q, SPECIFIC, 0.5, N - K), 1 - SUBSETS, factor, own_term),
}
SCANNING = [name for name in MODELS if "program" not in name]
LISTING = [name for name in SCANNING if "weighted" not in name]
WALKERS = {"metropolis": tw.Metropolis, "rescoring": tw.RescoringMetropolis, "tabu": tw.Tabu}
SOLVERS = {
    "tempering": (tw.ParallelTempering, {}, 40),
    "annealing": (tw.SimulatedAnnealing, {}, 200),
    "population": (tw.PopulationAnnealing, {"population": 12}, 25),
}
GRID = list(itertools.product(MODELS, WALKERS, SOLVERS))
COVER = [
    ("portfolio", "metropolis", "population"),
    ("qubo", "rescoring", "tempering"),
    ("sparse_ising", "tabu", "annealing"),
]
TURNS = 31  # It is prime, so that each turn has a mix of models, walkers and solvers.
COMPILED = COVER
if "TEMPERWALK_GRID_TURN" in os.environ:
    COMPILED = GRID[int(os.environ["TEMPERWALK_GRID_TURN"]) % TURNS :: TURNS]
if os.environ.get("TEMPERWALK_FULL_GRID") == "1":
    COMPILED = GRID
EXAMPLES = {
    "tour": TravellingSalesman(distances_between(Q[:, :2])),
    "shortest_tour": TravellingSalesman(distances_between(Q[:3, :2])),
    "assignment": QuadraticAssignment(Q, THIN),
    "timetable": Timetable(CLASHES, "ABC"),
}


def case_id(case):
    return "-".join([*case, "both_engines"] if case in COMPILED else case)


@pytest.mark.parametrize("case", GRID, ids=case_id)
def test_every_search_finds_the_optimum(case):
    problem, walker, (solver, options, sweeps) = MODELS[case[0]], WALKERS[case[1]], SOLVERS[case[2]]
    least, outcomes = problem.costs[problem.best], []
    for engine in ("python", "compiled") if case in COMPILED else ("python",):
        target = None if case in COMPILED else least + 1e-9  # Engines are compared over a whole search.
        search = solver(problem.model, walker=walker, engine=engine, **options)
        result = search.solve(target_cost=target, max_sweeps=sweeps, top=3)
        assert result.engine == engine
        assert result.cost == pytest.approx(least)
        for found in result, *result.top:
            assert found.cost == pytest.approx(problem.costs[tuple(found.state.x)])
        outcomes.append((result.cost, result.proposals, [found.state.x.tolist() for found in result.top]))
    assert outcomes[0] == outcomes[-1]


class UniformDraws(np.random.Generator):
    def standard_exponential(self):
        return self.random()


class UniformThresholds(tw.Metropolis):
    """It passes for Metropolis, so it takes every shortcut."""

    def set_rng(self, rng):
        self.rng = UniformDraws(rng.bit_generator)

    def threshold_table(self):
        return -np.expm1(-super().threshold_table())


class NoThreshold(tw.Metropolis):
    def draw_threshold(self):
        return math.inf


def check_cold_search(problem, solver, walker):
    """With room for two states, the result shows whether any walker has left the optimum."""
    cold = problem.least_deltas(problem.best).min() / 50
    once = {"restarts": 1} if solver is tw.SimulatedAnnealing else {}
    search = solver(problem.model, walker=walker, temperatures=[cold], engine="python", **once)
    result = search.solve(max_sweeps=1, starts=[problem.state(problem.best)], top=2)
    assert [tuple(found.state.x) for found in result.top] == [problem.best], "it climbed"


@pytest.mark.parametrize("solver", [tw.ParallelTempering, tw.SimulatedAnnealing])
@pytest.mark.parametrize("name", MODELS)
def test_a_cold_search_never_climbs(name, solver):
    for walker in tw.Metropolis, tw.RescoringMetropolis:
        check_cold_search(MODELS[name], solver, walker)
    for broken in AlwaysAccept, NoThreshold:
        with pytest.raises(AssertionError, match="it climbed"):
            check_cold_search(MODELS[name], solver, broken)


def check_steps(problem, walker):
    states = [problem.state(x) for x in problem.costs]
    assert [problem.model.cost(state) for state in states] == pytest.approx(list(problem.costs.values()))
    tw.testing.check_invariance(problem.model, walker, states=states, draws=200, sweeps=1, false_alarm_rate=1e-4)


@pytest.mark.parametrize("name", MODELS)
def test_steps_keep_the_boltzmann_distribution(name):
    check_steps(MODELS[name], tw.Metropolis)
    with pytest.raises(AssertionError, match="doesn't keep"):
        check_steps(MODELS[name], AlwaysAccept)


def check_scan(problem, kind, draws=400):
    """A scan stays at the optimum if each row's least delta is over its threshold. We make that an even chance."""
    deltas = problem.least_deltas(problem.best)
    temperature = optimize.brentq(lambda t: np.prod(1 - np.exp(-deltas / t)) - 0.5, 1e-9, 1e9)
    walker = problem.walker(kind, problem.state(problem.best), np.random.default_rng(0), temperature)
    size = walker.steps_per_sweep()
    stays = sum(problem.model.scan(walker.state(), walker, 0, size)[0] == size for _ in range(draws))
    assert "scan" in walker.shortcuts()
    assert abs(stays - draws / 2) < 4 * math.sqrt(draws / 4), "it climbs at another rate"


@pytest.mark.parametrize("name", SCANNING)
def test_scans_climb_at_the_metropolis_rate(name):
    check_scan(MODELS[name], tw.Metropolis)
    with pytest.raises(AssertionError, match="another rate"):
        check_scan(MODELS[name], UniformThresholds)


class HalfListed(tw.Tabu):
    def init(self, state=None):
        super().init(state)
        self.neighbourhood.window = self.neighbourhood.size // 2


def check_listing(problem, kind):
    for x, cost in problem.costs.items():
        walker = problem.walker(kind, problem.state(x), np.random.default_rng(0))
        walker.make_step()
        assert "listing" in walker.shortcuts()
        reached = problem.costs[tuple(walker.state().x)]
        assert reached == pytest.approx(cost + problem.least_deltas(x).min()), "there was a better move"


@pytest.mark.parametrize("name", LISTING)
def test_tabu_search_makes_the_best_move(name):
    check_listing(MODELS[name], tw.Tabu)
    with pytest.raises(AssertionError, match="a better move"):
        check_listing(MODELS[name], HalfListed)


def test_the_compiled_cases_cover_every_walker_and_solver():
    assert set(COMPILED) <= set(GRID)
    assert {name for case in COMPILED for name in case} >= {*WALKERS, *SOLVERS}


@pytest.mark.parametrize("name", [*MODELS, *EXAMPLES])
def test_models_keep_the_contract(name):
    tw.testing.check_model(EXAMPLES[name] if name in EXAMPLES else MODELS[name].model, steps=24, walks=2)
