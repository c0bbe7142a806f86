"""A search that is saved and resumed takes the course of one that never paused."""

import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import temperwalk as tw
from temperwalk.runtime import loop
from temperwalk.runtime.checkpoints import container
from tests.solvers.checkpoints.stored import MODELS, NEWER_MODELS, record
from tests.solvers.checkpoints.support import (
    NEWER_SOLVERS,
    BagSpins,
    Counting,
    Forgetful,
    SlottedSpins,
    ctrl_c_every,
    outcome,
    solver,
)
from tests.toys import Spins, ground_state, random_terms


def qubo():
    return tw.QuboModel(random_terms(8)[0])


def test_twelve_resumes_are_one_search(method, path):
    for sweeps in range(8, 105, 8):
        resumed = solver(method, runs=2).solve(max_sweeps=sweeps, top=3, checkpoint=path)
    assert outcome(resumed) == outcome(solver(method, runs=2).solve(max_sweeps=104, top=3))


@pytest.mark.parametrize("limit", [{"max_sweeps": 40}, {}], ids=["to a limit", "by the stopping rule"])
def test_pauses_inside_sweeps_change_nothing(method, path, monkeypatch, limit):
    whole, calls, inside = solver(method).solve(top=3, **limit), 0, 0
    with ctrl_c_every(whole.proposals // 13, monkeypatch):
        while calls < 20:
            paused, calls = solver(method), calls + 1
            if (resumed := paused.solve(top=3, checkpoint=path, **limit)).stop_reason != "interrupted":
                break
            inside += any(walker.mid_sweep() for run in paused._runs for walker in run.stage.active_walkers())
    assert calls >= 13
    assert inside >= 3
    assert outcome(resumed) == outcome(whole)
    assert outcome(solver(method).solve(top=3, checkpoint=path, **limit)) == outcome(whole)


@pytest.mark.parametrize(
    ("model", "walker"),
    [
        (BagSpins, tw.Metropolis),
        (SlottedSpins, tw.Metropolis),
        (Counting, tw.Metropolis),
        (Spins, Forgetful),
        (Spins, tw.Tabu),
        (qubo, tw.Tabu),
        (qubo, tw.Metropolis),
    ],
    ids=lambda maker: maker.__name__,
)
def test_users_own_states_and_memories_carry_on(method, path, model, walker):
    for sweeps in (3, 7, 12):
        resumed = solver(method, model(), walker=walker).solve(max_sweeps=sweeps, top=2, checkpoint=path)
    assert outcome(resumed) == outcome(solver(method, model(), walker=walker).solve(max_sweeps=12, top=2))


def test_one_solver_and_model_can_resume_again_and_again(path):
    reused = solver(model=Counting())
    for sweeps in (3, 7, 12):
        resumed = reused.solve(max_sweeps=sweeps, checkpoint=path)
    assert outcome(resumed) == outcome(solver(model=Counting()).solve(max_sweeps=12))


def test_engines_and_threads_can_change_at_each_resume(path, monkeypatch):
    model, write, saves = tw.ExactKQuadraticModel(*random_terms(30), 6), container.write, []
    whole = solver(model=model, runs=3, engine="compiled").solve(max_sweeps=3000, top=3)

    def write_and_keep(*arguments):
        write(*arguments)
        if any(thread.name.startswith("temperwalk") for thread in threading.enumerate()):
            saves.append(path.read_bytes())

    monkeypatch.setattr(loop, "_THREADS_AFTER", 0)
    monkeypatch.setattr(container, "write", write_and_keep)
    for sweeps, engine, workers in (5, "python", 1), (1500, "compiled", 2), (1505, "python", 2), (3000, "compiled", 3):
        paused = solver(model=model, runs=3, engine=engine, workers=workers)
        resumed = paused.solve(max_sweeps=sweeps, top=3, checkpoint=path, checkpoint_interval=0)
        assert resumed.engine == engine
    assert outcome(resumed) == outcome(whole)
    path.write_bytes(saves[len(saves) // 2])
    assert outcome(solver(model=model, engine="compiled").solve(max_sweeps=3000, top=3, checkpoint=path)) == outcome(
        whole
    )


KILLED = """
import os, signal, sys
import numpy as np
from tests.solvers.checkpoints.support import solver

savez, saves = np.savez, []
def die_in_the_fifth(file, **members):
    savez(file, **members)
    saves.append(file.tell())
    if len(saves) == 5:
        file.truncate(saves[-1] // 2)
        os.kill(os.getpid(), signal.SIGKILL)
np.savez = die_in_the_fifth
solver(sys.argv[1]).solve(max_sweeps=40, checkpoint=sys.argv[2], checkpoint_interval=0)
"""


def test_the_last_checkpoint_survives_a_kill_while_saving(method, path):
    done = subprocess.run([sys.executable, "-c", KILLED, method, path], cwd=Path(__file__).parents[3], timeout=60)
    assert done.returncode == -signal.SIGKILL
    assert container.read(path)[1]["objects"][0][2]["proposals"] > 0
    assert outcome(solver(method).solve(max_sweeps=40, checkpoint=path)) == outcome(solver(method).solve(max_sweeps=40))


def test_time_counts_for_each_call_and_the_trace_for_all(path):
    first = solver(runs=2).solve(time_limit=0.1, checkpoint=path)
    with pytest.warns(UserWarning, match="the checkpoint holds 2"):
        second = solver(runs=5).solve(time_limit=0.05, checkpoint=path)
    assert (second.stop_reason, second.diagnostics["runs"]) == ("time_limit", 2)
    assert second.proposals > first.proposals
    assert second.seconds >= 0.15
    assert second.trace.seconds[: len(first.trace.seconds) - 1].tolist() == first.trace.seconds[:-1].tolist()
    assert (np.diff(second.trace.seconds) >= 0).all()


def test_a_search_with_a_limit_can_go_on_under_the_stopping_rule(method, path):
    solver(method, runs=3).solve(max_sweeps=100, checkpoint=path)
    assert solver(method).solve(checkpoint=path).stop_reason == "converged"


def test_limits_that_are_met_already_cost_no_work(path):
    first = solver().solve(max_sweeps=20, top=3, checkpoint=path)
    assert outcome(solver().solve(max_sweeps=10, top=3, checkpoint=path)) == outcome(first)
    again = solver().solve(target_cost=first.cost, top=3, checkpoint=path)
    assert (again.stop_reason, again.proposals, len(again.top)) == ("target_cost", first.proposals, 3)


def test_a_seed_left_to_chance_comes_from_the_file(path):
    first = solver(seed=None).solve(max_sweeps=5, checkpoint=path)
    resumed = solver(seed=None).solve(max_sweeps=10, checkpoint=path)
    assert outcome(resumed) == outcome(solver(seed=first.seed).solve(max_sweeps=10))


def test_a_resumed_result_is_no_worse_than_a_new_start(path):
    model, best = Spins(12), ground_state(Spins(12))
    assert solver(temperatures=[50.0]).solve(max_sweeps=1, checkpoint=path).cost > model.cost(best)
    assert solver(temperatures=[50.0]).solve(max_sweeps=1, starts=[best], checkpoint=path).cost == model.cost(best)


def test_a_lone_state_is_resumed(method, path):
    model = tw.ExactKQuadraticModel(*random_terms(4), 4)
    results = [outcome(solver(method, model).solve(checkpoint=path)) for _ in range(2)]
    assert results == [outcome(solver(method, model).solve())] * 2


@pytest.mark.parametrize("newer", NEWER_SOLVERS)
@pytest.mark.parametrize("model", [Spins, qubo])
def test_tabu_search_and_a_users_solver_resume(newer, model, path):
    for sweeps in (3, 7, 12):
        resumed = solver(newer, model(), runs=2).solve(max_sweeps=sweeps, top=2, checkpoint=path)
    assert outcome(resumed) == outcome(solver(newer, model(), runs=2).solve(max_sweeps=12, top=2))


@pytest.mark.parametrize("name", sorted({*MODELS, *NEWER_MODELS} - {"bag", "slotted", "counting"}))
def test_every_built_in_model_resumes_exactly(name, path):
    for sweeps in (2, 5, 9):
        paused = solver(model=(MODELS | NEWER_MODELS)[name]())
        resumed = record(paused, paused.solve(max_sweeps=sweeps, top=2, checkpoint=path))
    whole = solver(model=(MODELS | NEWER_MODELS)[name]())
    assert resumed | {"trace": None} == record(whole, whole.solve(max_sweeps=9, top=2)) | {"trace": None}
