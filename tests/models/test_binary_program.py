import itertools
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, sparse

import temperwalk as tw
from temperwalk.models.binary import slack
from temperwalk.models.binary.clauses import support_of
from temperwalk.models.binary.covering import CoveringWalk, CoverWeighting, is_covering

INF = math.inf


class Program:
    """A small program, with the cost of each feasible vector by enumeration."""

    def __init__(self, q, a, lower, upper, soft_weights=INF, kind=tw.BinaryProgramModel, form=np.array):
        q, a = np.array(q, float), np.array(a, float)
        self.model = kind(form(q), form(a), lower, upper, offset=1.5, soft_weights=soft_weights)
        weights = np.broadcast_to(soft_weights, len(a))
        self.costs = {}
        for x in map(np.array, itertools.product([0, 1], repeat=len(q))):
            excess = np.maximum(np.maximum(lower - a @ x, a @ x - upper), 0)
            if (excess[weights == INF] < 1e-12).all():
                self.costs[tuple(x.tolist())] = 1.5 + x @ q @ x + weights[weights < INF] @ excess[weights < INF]
        self.least = min(self.costs.values(), default=INF)


def with_slack(**options):
    """Bits 4 to 7 are slack, with several settings for one sum. Row 1 is an inequality, and row 2 is soft."""
    q = np.diag([0, 0, 0, 0, 0.3, -0.2, 0.6, 0.1])
    q[:4, :4] = np.random.default_rng(1).normal(size=(4, 4)) / 2
    a = [[0.1, 0.2, -0.1, 0.3, 0.1, 0.2, 0.3, 0.1], [1, 1, 1, 1, 0, 0, 0, 0], [2.5, 0, -1, 1, 0, 0, 0, 0]]
    return Program(q, a, [0.5, 1, -INF], [0.5, 3, 0.5], [INF, INF, 0.4], **options)


def random_program(seed):
    rng = np.random.default_rng(seed)
    n, m = rng.integers(1, 8), rng.integers(4)
    q = rng.normal(size=(n, n)) * (rng.random((n, n)) < rng.random() ** 2) + np.diag(rng.normal(size=n))
    a = rng.integers(-3, 4, (m, n)) * (rng.random((m, n)) < 0.7) * rng.choice([1, 0.1, math.pi], (m, 1))
    met = a @ rng.integers(2, size=n)
    lower, upper = met - rng.choice([0, 0, 1, INF], m), met + rng.choice([0, 0, 0, INF], m)
    return Program(q, a, lower, upper, rng.choice([INF, INF, 0.7], m), form=sparse.csr_array if seed % 2 else np.array)


def check_search(program, solver=tw.SimulatedAnnealing, **options):
    result = solver(program.model, engine="python", **options).solve(max_sweeps=2000, target_cost=program.least + 1e-9)
    assert result.cost == pytest.approx(program.least)
    assert program.costs[tuple(result.state.x)] == pytest.approx(program.least)
    assert program.model.broken_constraints(result.state) == []


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 10**6))
def test_random_programs_match_enumeration(seed):
    program = random_program(seed)
    check_search(program)
    tw.testing.check_model(program.model, steps=12, walks=2)
    for x in itertools.product([0, 1], repeat=program.model.n):
        assert (not program.model.broken_constraints(np.array(x))) == (x in program.costs)


@pytest.mark.parametrize("solver", [tw.ParallelTempering, tw.PopulationAnnealing, tw.TabuSearch])
def test_other_solvers_find_the_optimum(solver):
    check_search(with_slack(), solver)


def test_slack_past_the_size_of_a_table_is_searched(monkeypatch):
    monkeypatch.setattr(slack, "_MOST_BITS", 2)
    check_search(with_slack())


def two_periods():
    """Each period holds 3 of 12 bits, or fewer with slack, so its row is long enough to reheat."""
    q = np.zeros((28, 28))
    q[:24, :24] = np.random.default_rng(2).normal(size=(24, 24))
    a = np.hstack([np.kron(np.eye(2), np.ones(12)), np.kron(np.eye(2), [1, 2])])
    return tw.BinaryProgramModel(q, a, 3, 3)


def course(engine="python", sweeps=40, settings=None, **options):
    result = tw.SimulatedAnnealing(two_periods(), engine=engine, **settings or {}).solve(max_sweeps=sweeps, **options)
    return result.cost, result.state.x.tolist(), result.diagnostics["moves"]


def test_both_engines_take_one_course():
    assert course("compiled") == course("python")


def test_threads_take_the_course_of_one():
    assert course("compiled", 400, {"runs": 2, "workers": 2}) == course("compiled", 400, {"runs": 2})


def test_a_resumed_search_takes_the_same_course(tmp_path):
    course(sweeps=15, checkpoint=tmp_path / "search.npz")
    assert course(checkpoint=tmp_path / "search.npz") == course()


def test_long_rows_keep_the_contract():
    tw.testing.check_model(two_periods(), steps=60, walks=2)


def test_a_sampler_finds_the_mean_cost():
    program = with_slack()
    costs = np.array(list(program.costs.values()))
    samples = tw.ParallelTempering(program.model, temperatures=[1.0], engine="python").sample(1500)
    assert samples.costs.mean() == pytest.approx(np.average(costs, weights=np.exp(-costs)), abs=0.1)
    assert abs(samples.costs.mean() - costs.mean()) > 0.2


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(0, 10**6))
def test_clauses_stand_for_the_rows(seed):
    rng = np.random.default_rng(seed)
    a = rng.choice([0, 1, -1, 2.5], (2, 4), p=[0.4, 0.3, 0.2, 0.1])
    lower = np.minimum(a, 0).sum(axis=1) + rng.choice([-INF, 0.5, 1], 2)
    upper = np.maximum(np.maximum(a, 0).sum(axis=1) - rng.choice([-INF, 1, 2], 2), lower)
    program = Program(np.diag(rng.integers(-2, 3, 4)), a, lower, upper, rng.choice([INF, INF, 0.7], 2))
    vectors = np.array(list(itertools.product([0, 1], repeat=4)))
    activities = vectors @ a.T
    most_ruled_out = np.maximum((activities < lower).sum(axis=0), (activities > upper).sum(axis=0))
    clauses = program.model.as_clauses()
    assert (clauses is None) == (most_ruled_out > 2 ** (a == 0).sum(axis=1)).any()
    if clauses is not None:
        broken = {tuple(x.tolist()): clauses.weights[support_of(clauses, x) == 0].sum() for x in vectors}
        assert {x for x in broken if broken[x] < INF} == set(program.costs)
        assert len({round(cost - broken[x], 9) for x, cost in program.costs.items()}) <= 1


@pytest.mark.parametrize("is_packing", [True, False])
def test_covering_programs_reach_the_proven_optimum(is_packing, tmp_path):
    """A weighted independent set, or a set cover in which some sets are free."""
    rng = np.random.default_rng(0)
    a = np.array([rng.permutation(70) < (2 if is_packing else 5) for _ in range(150)], float)
    costs, bounds = (-rng.integers(1, 9, 70), (-INF, 1)) if is_packing else (rng.integers(20, size=70), (1, INF))
    least = optimize.milp(costs, constraints=(a, *bounds), bounds=(0, 1), integrality=1).fun
    model = tw.BinaryProgramModel(costs, a, *bounds)
    walk = CoveringWalk.at(model.random_state(rng).x, model.as_clauses(), rng)
    for _ in range(2000):
        walk.make_move()
    assert costs @ walk.best == pytest.approx(least)
    assert model.broken_constraints(walk.best) == []
    for sweeps in 1, 2:  # The second search resumes the first.
        result = tw.search(model, max_sweeps=sweeps, engine="python", checkpoint=tmp_path / "search.npz")
    assert result.cost == pytest.approx(least)
    assert "clause weighting" in result.diagnostics["shortcuts"]


def test_a_first_cover_is_reported_within_a_move_for_each_variable():
    """A search that stops soon afterwards would otherwise have nothing feasible, although the walk has."""
    n = 64
    edges = np.array(list(itertools.combinations(range(n), 2)))
    model = tw.BinaryProgramModel(-np.ones(n), np.eye(n)[edges].sum(axis=1), upper=1)
    solver = tw.ParallelTempering(model, engine="python")
    work = CoverWeighting().first_slice(solver.new_walker(model, np.random.default_rng(0), 1.0, np.ones(n, bool)))
    assert work.advance(10**6) <= n + 1
    assert model.broken_constraints(work.walk.best) == []


def test_a_cover_with_an_empty_row_is_infeasible():
    model = tw.BinaryProgramModel(np.ones(64), np.eye(65, 64), 1)
    with pytest.raises(tw.NoFeasibleStateError) as caught:
        tw.search(model, max_sweeps=2, engine="python")
    assert "constraint 64" in model.broken_constraints(caught.value.state)


def test_a_variable_that_clauses_need_both_ways_is_no_covering():
    def covers(costs, a):
        return is_covering(tw.BinaryProgramModel(costs, a, [1, 0]).as_clauses(), 3)

    assert covers([1, 1, -1], [[1, 1, 0], [0, 1, -1]])
    assert not covers([1, 1, 1], [[1, 1, 0], [0, 1, -1]])
    assert not covers([1, 0, 1], [[1, 1, 0], [0, -1, 1]])


class SlackFee(tw.BinaryProgramModel):
    def cost(self, state):
        return super().cost(state) - 3.0 * state.x[6] * state.x[7]


def test_a_subclass_may_put_a_cost_on_slack():
    program = with_slack(kind=SlackFee)
    best = min(program.costs, key=program.costs.get)
    program.costs = {x: cost - 3.0 * x[6] * x[7] for x, cost in program.costs.items()}
    program.least = min(program.costs.values())
    assert program.costs[best] > program.least
    check_search(program)
    tw.testing.check_model(program.model, steps=24, walks=2)


class CheapestSlack(tw.BinaryProgramModel):
    def random_transition(self, state, rng):
        return super().random_transition(state, rng)._replace(share=0.0)


class NoChains(tw.BinaryProgramModel):
    def random_transition(self, state, rng):
        return self.propose(state, rng, int(rng.integers(2)))


def sampling_error(program, steps):
    """The total variation distance of one long chain from the Boltzmann distribution."""
    walker = tw.Metropolis(program.model, np.random.default_rng(0))
    walker.init(np.array(next(iter(program.costs))))
    visits = dict.fromkeys(program.costs, 0)
    for _ in range(steps):
        walker.make_step()
        visits[tuple(walker.state().x.tolist())] += 1
    weights = np.exp(-np.array(list(program.costs.values())))
    return np.abs(np.array(list(visits.values())) / steps - weights / weights.sum()).sum() / 2


def test_sampling_is_exact_over_the_slack_bits():
    assert sampling_error(with_slack(), 15_000) < 0.08
    assert sampling_error(with_slack(kind=CheapestSlack), 3000) > 0.2


def test_sampling_joins_states_that_differ_in_more_than_two_bits():
    terms = np.full((3, 3), 0.05), [[1, 1, -2]], 0, 0
    assert sampling_error(Program(*terms), 5000) < 0.06
    assert sampling_error(Program(*terms, kind=NoChains), 500) > 0.2


def test_activities_never_drift():
    rng = np.random.default_rng(0)
    model = tw.BinaryProgramModel(np.ones((9, 9)), rng.normal(size=(3, 9)) * 10.0 ** rng.integers(-8, 8, (3, 9)), 0)
    state = model.random_state(rng)
    for _ in range(500):
        model.apply_transition(state, model.random_transition(state, rng))
    assert state.activities.tolist() == model.make_state(state).activities.tolist()


@pytest.mark.parametrize(
    ("row", "bound", "holds"),
    [
        ([0.1, 0.2], 0.3, True),
        ([1e-13, 2e-13], 3e-13, True),
        ([1e-13, 2e-13], 2e-13, False),
        ([1e12 / 3, 0.1], 1e12 / 3 + 0.1, True),
        ([1e12, 0.5], 1e12, False),
        ([1e14, 1e14 + 1], 2e14, False),
        ([0.333333333333, 0.666666666666], 1, True),
    ],
)
def test_the_tolerance_suits_the_row(row, bound, holds):
    model = tw.BinaryProgramModel([0, 0], [row], bound, bound, names=["sum"])
    assert model.broken_constraints([1, 1]) == ([] if holds else ["sum"])


def test_an_infeasible_program_names_its_constraint():
    model = tw.BinaryProgramModel([1, 1], [[1, 1], [1, -1], [0, 0]], [3, None, 1], names=["enough", "free", "empty"])
    with pytest.raises(tw.NoFeasibleStateError, match="enough") as caught:
        tw.search(model, max_sweeps=50, engine="python")
    assert model.broken_constraints(caught.value.state) == ["enough", "empty"]


def test_labelled_inputs_are_aligned():
    a = pd.DataFrame({"y": [1, 0], "x": [0, 1]}, index=["needs y", "bars x"])
    lower = pd.Series({"bars x": -INF, "needs y": 1})
    model = tw.BinaryProgramModel(pd.Series({"x": -1, "y": 2}), a, lower, [None, 0])
    assert model.broken_constraints({"x": 0, "y": 1}) == []
    assert model.broken_constraints({"x": 1, "y": 0}) == ["needs y", "bars x"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"q": []}, "q must be a non-empty"),
        ({"q": [1, math.nan]}, "q must be finite"),
        ({"a": [[1, 2, 3]]}, "2 columns"),
        ({"a": [[1, INF]]}, r"a\[0, 1\] is inf"),
        ({"a": sparse.csr_array([[1, INF]])}, r"a\[0, 1\] is inf"),
        ({"a": [[1e308, 1e308]]}, "so large"),
        ({"lower": [0, 1]}, "each of the 1 rows"),
        ({"lower": 2, "names": ["cap"]}, "bounds of cap"),
        ({"upper": math.nan}, "no NaN"),
        ({"upper": "1"}, "real numbers"),
        ({"names": ["a", "b"]}, "names must have"),
        ({"soft_weights": -1}, "at least 0"),
        ({"offset": INF}, "offset"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(ValueError, match=message):
        tw.BinaryProgramModel(**{"q": [1, 2], "a": [[1, 1]], "upper": 1} | changes)
