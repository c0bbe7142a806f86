"""What all solvers promise: starts, top states, seeds and threads."""

import concurrent.futures
import functools
import json
import subprocess
import sys

import numpy as np
import pytest

import temperwalk as tw
from temperwalk.runtime import loop
from tests.toys import Spins, ground_state, random_terms, subset_costs

SOLVERS = {
    "tempering": tw.ParallelTempering,
    "annealing": tw.SimulatedAnnealing,
    "population": functools.partial(tw.PopulationAnnealing, population=20),
}


@pytest.fixture(params=SOLVERS)
def solver(request):
    return functools.partial(SOLVERS[request.param], engine="python")


def test_each_stops_by_itself_at_the_optimum_in_any_units(solver):
    for scale, shift in (1e-8, 0), (1e8, 0), (1, 1e6):
        model = Spins(6, scale=scale, shift=shift)
        result = solver(model).solve()
        assert (result.stop_reason, result.state.tolist()) == ("converged", ground_state(model).tolist())
        assert json.loads(json.dumps(result.diagnostics)) == result.diagnostics


def test_a_start_at_the_optimum_survives_a_hot_run(solver):
    model = Spins(14)
    best = ground_state(model)
    starts = [*(-np.eye(14, dtype=int) * 2 + 1), best.tolist()]
    result = solver(model, temperatures=[1e6]).solve(max_sweeps=2, starts=starts)
    assert (result.state.tolist(), result.cost) == (best.tolist(), model.cost(best))


@pytest.mark.parametrize("runs", [1, 3])
def test_the_top_states_are_the_best_distinct_ones(solver, runs):
    terms = random_terms(8, seed=1)
    costs = subset_costs(*terms, 3)
    result = solver(tw.ExactKQuadraticModel(*terms, 3), temperatures=[3.0], runs=runs).solve(max_sweeps=150, top=5)
    assert [tuple(each.state.members) for each in result.top] == sorted(costs, key=costs.get)[:5]
    assert [each.cost for each in result.top] == pytest.approx(sorted(costs.values())[:5])


def test_the_forms_of_a_start_agree_and_are_left_alone(solver):
    quadratic, linear = random_terms(6)
    model = tw.ExactKQuadraticModel(quadratic, dict(zip("ABCDEF", linear, strict=True)), 2)
    vector = np.array([0, 1, 0, 0, 1, 0])
    forms = ["B", "E"], vector, vector == 1, [4, 1]
    results = [solver(model, temperatures=[1.0]).solve(max_sweeps=3, starts=[form], top=4) for form in forms]
    assert len({tuple(each.cost for each in result.top) for result in results}) == 1
    assert vector.tolist() == [0, 1, 0, 0, 1, 0]
    for starts, cause in ([["A", "B", "C"]], "3 members"), ([10 * vector], "10"), (vector, r"starts=\[start\]"):
        with pytest.raises(ValueError, match=cause):
            solver(model).solve(starts=starts)
    with pytest.raises(ValueError, match="shape"):
        solver(Spins(4)).solve(starts=[[1, 1, 1]])


def test_the_trace_falls_to_the_result(solver):
    result = solver(Spins(30)).solve(max_sweeps=3)
    trace = result.trace
    assert (np.diff(trace.costs) <= 0).all() and (np.diff(trace.proposals) >= 0).all()
    assert (trace.costs[0] > trace.costs[-1] == result.cost) and trace.proposals[-1] == result.proposals


SEEDED = """
import numpy as np, temperwalk as tw
from temperwalk.runtime import loop
loop._THREADS_AFTER = 0
rng = np.random.default_rng(0)
model = tw.ExactKQuadraticModel(rng.normal(size=(150, 150)), rng.normal(size=150), 30)
for solver in tw.ParallelTempering, tw.SimulatedAnnealing, lambda *a, **k: tw.PopulationAnnealing(*a, 20, **k):
    for seed in 2**63, np.random.default_rng(5):
        result = solver(model, seed=seed, runs=3, workers={}, engine="compiled").solve(max_sweeps=300, top=3)
        print(result.seed, result.proposals, result.diagnostics, [each.state.members for each in result.top])
"""


def test_a_seed_fixes_the_result_in_any_process_with_any_workers():
    one, two = (subprocess.check_output([sys.executable, "-c", SEEDED.format(workers)]) for workers in (1, 2))
    assert one == two
    assert one.count(b"run_costs") == 6


def test_a_tiny_job_starts_no_threads(monkeypatch):
    monkeypatch.setattr(concurrent.futures, "ThreadPoolExecutor", None)
    monkeypatch.setattr(loop.time, "perf_counter", lambda: 0.0)
    model = tw.ExactKQuadraticModel(*random_terms(8), 3)
    assert tw.ParallelTempering(model, workers=8, engine="compiled").solve().stop_reason == "converged"


def test_runs_for_threads_share_no_scratch_space():
    model = Spins(4)
    model.scratch, model.couplings.flags.writeable = np.zeros(4), False
    solver = tw.SimulatedAnnealing(model, temperatures=[1], runs=2, workers=2)
    solver.solve(max_sweeps=1)
    first, second = (run.model for run in solver._runs)
    assert first is model and second.scratch is not model.scratch and second.couplings is model.couplings


class Thermometer(tw.Metropolis):
    def make_sweep(self):
        self.model.seen.append(self.temperature)
        super().make_sweep()


@pytest.mark.parametrize(
    ("options", "seen"),
    [
        ({"temperatures": [3, 1, 2], "restarts": 2}, [3, 1, 2, 3, 1, 2]),
        ({"temperatures": [1, 2], "sweeps": 4, "restarts": 1}, [2, 2, 1, 1]),
    ],
)
def test_a_given_schedule_is_followed(options, seen):
    model = Spins(4)
    model.seen = []
    result = tw.SimulatedAnnealing(model, walker=Thermometer, engine="python", **options).solve()
    assert (model.seen, result.stop_reason, result.proposals) == (seen, "completed", 4 * len(seen))


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (tw.SimulatedAnnealing, {"temperatures": [1, 0]}),
        (tw.SimulatedAnnealing, {"sweeps": 2, "temperatures": [3, 2, 1]}),
        (tw.SimulatedAnnealing, {"restarts": 0}),
        (tw.PopulationAnnealing, {"population": 0}),
        (tw.PopulationAnnealing, {"effective_share": 1}),
        (tw.PopulationAnnealing, {"temperatures": [2, 1, 3]}),
    ],
)
def test_a_bad_option_is_named(kind, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        kind(Spins(), **options)


def test_a_population_of_list_states_runs_in_python():
    class Listed(Spins):
        def random_state(self, rng):
            return super().random_state(rng).tolist()

        def cost(self, state):
            return super().cost(np.array(state))

    model = Listed(5)
    samples = tw.PopulationAnnealing(model, 300, sweeps=1, engine="python").sample(2.0)
    assert [model.cost(state) for state in samples.states] == pytest.approx(samples.costs)
    exact = np.log(np.mean([np.exp(-model.cost(state) / 2) for state in model.all_states()]))
    assert samples.log_z_ratio == pytest.approx(exact, abs=0.15)
