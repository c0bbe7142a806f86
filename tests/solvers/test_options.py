"""An option that would have no effect is refused, or warns at the caller's line."""

import concurrent.futures

import pytest

import temperwalk as tw
from tests.toys import Spins, random_terms

pytestmark = pytest.mark.filterwarnings("error", "ignore::temperwalk.ConvergenceWarning")
SPINS, QUBO = Spins(4), tw.QuboModel(random_terms(70)[0])


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("workers", lambda: tw.SimulatedAnnealing(SPINS, runs=2, workers=2, engine="python")),
        ("workers", lambda: tw.TabuSearch(SPINS, workers=2).solve(max_sweeps=1)),
        ("checkpoint_interval", lambda: tw.TabuSearch(SPINS).solve(max_sweeps=1, checkpoint_interval=5)),
        ("temperature", lambda: tw.ParallelTempering(SPINS, walker=tw.Metropolis(temperature=3))),
        ("model", lambda: tw.ParallelTempering(SPINS, walker=tw.Metropolis(QUBO))),
        ("polish", lambda: tw.ParallelTempering(SPINS, polish=True)),
        ("polish", lambda: tw.ParallelTempering(QUBO, polish=True, temperatures=[1, 2])),
        ("polish", lambda: tw.ParallelTempering(QUBO, polish=True, walker=tw.RescoringMetropolis)),
        ("polish", lambda: tw.ParallelTempering(QUBO, polish=True, engine="python").sample(1, burn_in=0)),
        ("scheduler", lambda: tw.ParallelTempering(SPINS, temperatures=[1], scheduler=tw.ExchangeScheduler(2))),
        ("runs", lambda: tw.PopulationAnnealing(SPINS, 2, runs=2).sample(1.0)),
        ("workers", lambda: tw.ParallelTempering(SPINS, workers=2).sample(1, burn_in=0)),
        ("workers", lambda: tw.PopulationAnnealing(SPINS, 2, workers=2).sample(1.0)),
        ("executor", lambda: tw.ParallelTempering(SPINS, executor=concurrent.futures.ThreadPoolExecutor()).sample(1)),
        ("effective_share", lambda: tw.PopulationAnnealing(SPINS, temperatures=[2, 1], effective_share=0.5)),
        ("breadth", lambda: tw.TabuSearch(SPINS, breadth=2)),
        ("breadth", lambda: tw.SimulatedAnnealing(SPINS, walker=tw.Tabu(breadth=2))),
    ],
)
def test_an_idle_option_warns(name, call):
    with pytest.warns(UserWarning, match=f"{name} has no effect") as caught:
        call()
    assert [each.filename for each in caught if each.category is not tw.ConvergenceWarning] == [__file__]


def test_options_that_act_are_silent(tmp_path):
    tw.ParallelTempering(QUBO, polish=True, walker=tw.Metropolis(QUBO), scheduler=tw.ExchangeScheduler(2))
    tw.ParallelTempering(SPINS, polish=False, temperatures=[1], runs=1, workers=1).sample(1)
    tw.TabuSearch(QUBO, breadth=2)
    tw.TabuSearch(SPINS, runs=2, workers=2).solve(max_sweeps=1, checkpoint=tmp_path / "search", checkpoint_interval=5)


def test_a_checkpoint_overrules_runs_aloud(tmp_path):
    tw.TabuSearch(SPINS, runs=2).solve(max_sweeps=1, checkpoint=tmp_path / "search")
    with pytest.warns(UserWarning, match="runs has no effect"):
        tw.TabuSearch(SPINS, runs=3).solve(max_sweeps=1, checkpoint=tmp_path / "search")


@pytest.mark.parametrize("options", [{"temperatures": [1]}, {"walker": tw.Metropolis}, {"tenure": 0}])
def test_tabu_search_refuses_what_it_cannot_use(options):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        tw.TabuSearch(SPINS, **options)
