"""`FundModel` as a model: subclasses, other solvers, starts and checkpoints."""

import itertools

import numpy as np
import pytest

import temperwalk as tw
from tests.toys import boltzmann, total_variation

pytestmark = pytest.mark.filterwarnings("ignore::temperwalk.ConvergenceWarning")


def problem(n, k, **options):
    rng = np.random.default_rng(n)
    loadings = rng.normal(0.05, 0.1, (n, 3))
    sigma = loadings @ loadings.T + 0.02 * np.eye(n)
    return tw.fund_problem(rng.uniform(0.02, 0.2, n), sigma, k, risk_aversion=3, **options)


def all_states(model):
    sizes = range(model.least, model.most + 1)
    return [model.make_state(list(each)) for size in sizes for each in itertools.combinations(range(model.n), size)]


class Fees(tw.FundModel):
    def __init__(self, problem, fees):
        super().__init__(problem)
        self.fees = fees

    def cost(self, state):
        return super().cost(state) + self.fees[state.members].sum()

    def cost_difference(self, state, transition):
        sold, bought = transition
        change = (self.fees[bought] if bought >= 0 else 0.0) - (self.fees[sold] if sold >= 0 else 0.0)
        return super().cost_difference(state, transition) + change


@pytest.mark.parametrize("k", [3, (1, 3)])
def test_a_subclass_is_searched_by_its_own_cost(k):
    posed = problem(25, k)
    model = Fees(posed, np.maximum(posed.mu - 0.03, 0) * np.random.default_rng(0).uniform(0.5, 1.5, 25))
    result = tw.StrategicOscillation(model, engine="python").solve(max_sweeps=8)
    assert result.cost == pytest.approx(min(map(model.cost, all_states(model))))


def test_it_keeps_the_contract_of_models():
    tw.testing.check_model(tw.FundModel(problem(7, (2, 4), min_weight=0.1, max_weight=0.6)))


def test_its_moves_sample_a_range_of_sizes_exactly():
    model = tw.FundModel(problem(5, (1, 3), constraints=[tw.Exposure(np.arange(5), 1)]))
    states = all_states(model)
    samples = tw.ParallelTempering(model, temperatures=[0.1], engine="python").sample(4000, burn_in=10)
    places = {state.x.tobytes(): place for place, state in enumerate(states)}
    visits = [places[x.tobytes()] for x in np.asarray(samples.states)[:, 0]]
    costs = [model.cost(state) for state in states]
    assert total_variation(visits, boltzmann(costs, 0.1)) < 0.06 < total_variation(visits, boltzmann(costs, 0.05))


def test_a_resumed_search_takes_the_same_course(tmp_path):
    def solve(sweeps, **options):
        model = tw.FundModel(problem(12, (3, 5), min_weight=0.1, constraints=[tw.Exposure(np.arange(12), 8)]))
        return tw.StrategicOscillation(model, engine="python").solve(max_sweeps=sweeps, top=8, **options)

    solve(3, checkpoint=tmp_path / "search")
    resumed, whole = solve(16, checkpoint=tmp_path / "search"), solve(16)
    assert [each.cost for each in resumed.top] == [each.cost for each in whole.top]


def test_a_search_that_finds_nothing_feasible_raises():
    model = tw.FundModel(problem(12, 3, constraints=[tw.Exposure(np.arange(12), 10.5)]))
    seen = []
    with pytest.raises(tw.NoFeasibleStateError, match="no feasible state was found"):
        tw.StrategicOscillation(model, engine="python").solve(max_sweeps=3, callback=seen.append)
    assert not seen


@pytest.mark.parametrize(
    ("start", "cause"),
    [([0, 2], "k is from 3 to 4"), ([0, 1, 2], "holds 1, which is excluded"), ([2, 3, 4], "leaves out 0")],
)
def test_a_bad_start_names_its_fault(start, cause):
    with pytest.raises(ValueError, match=cause):
        tw.FundModel(problem(9, (3, 4), include=[0], exclude=[1])).make_state(start)


def test_the_limits_hold_in_a_model_of_equal_weights_and_are_refused_by_one_of_chosen_weights():
    limits = [tw.Exposure(np.arange(9), 5.5), tw.GroupCount(np.arange(9) // 3, None, 2)]
    posed = problem(9, 3, constraints=limits)
    arguments = posed.mu, posed.risk.matrix, 1.0, 3
    result = tw.ParallelTempering(tw.ExactKPortfolioModel(*arguments, constraints=limits), engine="python").solve(
        max_sweeps=20
    )
    fund = tw.FundModel(posed)
    assert result.cost == pytest.approx(min(map(fund.cost, all_states(fund))))
    with pytest.raises(ValueError, match="Exposure limits weights"):
        tw.WeightedPortfolioModel(*arguments, constraints=limits)
