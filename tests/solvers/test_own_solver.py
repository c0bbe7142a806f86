"""A solver that is written from public names alone gets all that the built-in ones have."""

import concurrent.futures
import math
import signal
import threading
from pathlib import Path

import attrs
import pytest

import temperwalk as tw
from examples import basin_hopping
from examples.basin_hopping import BasinHopping
from temperwalk.runtime import loop, runner
from tests.solvers.checkpoints.support import outcome
from tests.toys import Spins, ground_state


def hopping(n=10, **options):
    return BasinHopping(Spins(n), **{"engine": "python"} | options)


def test_the_example_is_the_one_in_the_manual():
    example = Path(basin_hopping.__file__)
    page = (example.parents[1] / "docs/models/writing-a-solver.md").read_text(encoding="utf-8")
    assert page.split("```python\n")[1].split("```")[0] in example.read_text(encoding="utf-8")


def test_it_stops_by_itself_at_the_optimum():
    result = hopping().solve()
    assert (result.stop_reason, result.state.tolist()) == ("converged", ground_state(Spins(10)).tolist())


def test_limits_and_callbacks_act():
    seen, least = [], Spins(10).cost(ground_state(Spins(10)))
    result = hopping().solve(target_cost=least, callback=lambda found: seen.append(found.cost))
    assert (result.stop_reason, result.cost, seen[-1]) == ("target_cost", least, least)
    result = hopping().solve(max_sweeps=250)
    assert (result.stop_reason, result.proposals, result.diagnostics["sweeps"]) == ("max_sweeps", 2500, 250)
    assert hopping().solve(time_limit=0.01).stop_reason == "time_limit"


def test_ctrl_c_returns_the_best_so_far():
    result = hopping().solve(time_limit=60, callback=lambda found: signal.raise_signal(signal.SIGINT))
    assert (result.stop_reason, result.cost) == ("interrupted", Spins(10).cost(result.state))


def test_its_course_does_not_depend_on_pauses_or_checkpoints(tmp_path, monkeypatch):
    whole = outcome(hopping(30, runs=2).solve(max_sweeps=80, top=3))
    monkeypatch.setattr(runner, "CHUNK_SECONDS", 0)  # a step at a time
    for sweeps in 1, 34, 35, 80:  # The first round ends after 34.
        resumed = hopping(30, runs=2).solve(max_sweeps=sweeps, top=3, checkpoint=tmp_path / "search")
    assert outcome(resumed) == whole
    with pytest.raises(tw.CheckpointError, match="kicks"):
        hopping(30, runs=2, kicks=5).solve(max_sweeps=90, top=3, checkpoint=tmp_path / "search")


def test_it_compiles_and_runs_on_threads(monkeypatch):
    threads, advance = set(), runner.ChunkedRunner.advance
    serial = hopping(30, runs=2).solve(max_sweeps=100)
    monkeypatch.setattr(loop, "_THREADS_AFTER", -math.inf)
    monkeypatch.setattr(
        runner.ChunkedRunner, "advance", lambda self: (threads.add(threading.current_thread()), advance(self))[1]
    )
    threaded = hopping(30, runs=2, workers=2, engine="compiled").solve(max_sweeps=100)
    assert threaded.engine == "compiled" and threads - {threading.main_thread()}
    assert threaded.diagnostics["run_costs"] == pytest.approx(serial.diagnostics["run_costs"])


@attrs.define
class Countdown(tw.Stage):
    rounds_left: int

    def after_round(self):
        self.rounds_left -= 1
        self.restart(self.walker)
        if not self.rounds_left:
            self.finish()

    def diagnostics(self):
        return {"rounds_left": self.rounds_left}


@attrs.define
class Rounds(tw.Solver):
    counts: list

    def first_stage(self, walker):
        return Countdown([walker, self.add_walker(walker, 2.0)], self.counts.pop(0))


def test_a_run_can_end_itself_after_rounds_that_double():
    with concurrent.futures.ThreadPoolExecutor(1) as executor:
        result = Rounds(Spins(128), [3], runs=1, engine="python", executor=executor).solve(max_sweeps=100)
    assert (result.stop_reason, result.proposals) == ("completed", 2 * 128 * (8 + 8 + 16))
    assert result.diagnostics["rounds_left"] == 0


def test_the_other_runs_go_on_when_one_has_ended():
    assert Rounds(Spins(4), [1, 99], runs=2, engine="python").solve().stop_reason == "converged"


class NoSuper(tw.Stage):
    def __init__(self, walker):
        self.own = walker


class TakesOurName(tw.Stage):
    def __init__(self, walker):
        super().__init__([walker])
        self.sweeps = 10


@pytest.mark.parametrize(
    ("first_stage", "cause"),
    [
        (lambda walker: None, "must return a temperwalk.Stage"),
        (tw.Stage, "list of walkers"),
        (NoSuper, r"super\(\).__init__"),
        (TakesOurName, "sets sweeps"),
        (lambda walker: tw.Stage([walker, tw.Metropolis()]), "add_walker"),
    ],
)
def test_a_broken_contract_is_named(first_stage, cause):
    solver = type("Faulty", (tw.Solver,), {"first_stage": staticmethod(first_stage)})(Spins())
    with pytest.raises(TypeError, match=cause):
        solver.solve()


def test_a_solver_that_skips_our_constructor_is_told():
    class Bare(BasinHopping):
        def __init__(self, model):
            self.model = model

    with pytest.raises(TypeError, match=r"Bare.__init__ must call super"):
        Bare(Spins()).solve()


def test_a_solver_may_give_its_options_everyday_names():
    solver = BasinHopping(Spins(), engine="python")
    solver.search, solver.stream, solver.walker_count = "wide", None, 4
    assert solver.solve(max_sweeps=2).stop_reason == "max_sweeps"


def test_differences_that_do_not_add_up_are_caught():
    class SlightlyOff(Spins):
        def cost_difference(self, state, transition):
            return 1.001 * super().cost_difference(state, transition)

    with pytest.raises(tw.ModelError, match="cost_difference"):
        BasinHopping(SlightlyOff(), engine="python").solve()
