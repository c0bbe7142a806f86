"""Ctrl-C, threads and second searches."""

import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

import temperwalk as tw
from tests.toys import Spins

pytestmark = pytest.mark.usefixtures("usual_handler")


@pytest.fixture
def usual_handler():
    """Start as a terminal's process does, and check that the search leaves things so."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


class Disturbed(Spins):
    """Calls `disturb` halfway through one move, when the state is not a valid one."""

    def __init__(self, disturb=None, move=0):
        super().__init__(12)
        self.disturb, self.move, self.visited = disturb, move, []

    def apply_transition(self, state, transition):
        spin, state[transition] = state[transition], 0
        if len(self.visited) + 1 == self.move:
            self.move = 0
            self.disturb()
        state[transition] = -spin
        self.visited.append(self.cost(state))


def ctrl_c():
    signal.raise_signal(signal.SIGINT)


def ctrl_c_twice():
    ctrl_c()
    ctrl_c()


def raise_interrupt():
    raise KeyboardInterrupt


def solver(model, **options):
    return tw.ParallelTempering(model, engine="python", **options)


def outcome(tempering):
    result = tempering.solve(max_sweeps=20)
    return result.state.tolist(), result.cost, result.stop_reason, result.proposals, result.diagnostics


@pytest.mark.parametrize("move", [2, 100], ids=["while tuning", "while tempering"])
@pytest.mark.parametrize("disturb", [ctrl_c, ctrl_c_twice, raise_interrupt])
def test_ctrl_c_gives_a_whole_state_and_the_solver_works_again(disturb, move):
    model, reported = Disturbed(disturb, move), []
    tempering = solver(model)
    result = tempering.solve(max_sweeps=5000, callback=lambda best: reported.append(best.cost))
    assert result.stop_reason == "interrupted"
    assert set(result.state) <= {-1, 1}
    assert result.cost == model.cost(result.state) <= min(model.visited if disturb is ctrl_c else reported)
    assert outcome(tempering) == outcome(solver(Disturbed()))


def test_an_error_in_a_model_or_a_callback_comes_through_and_the_solver_works_again():
    def fail(*_):
        raise LookupError("the user's own")

    tempering = solver(Disturbed(fail, 20))
    for callback in None, fail:
        with pytest.raises(LookupError, match="the user's own"):
            tempering.solve(max_sweeps=100, callback=callback)
    assert outcome(tempering) == outcome(solver(Disturbed()))


def test_an_applications_own_handler_gets_the_signal_and_stays():
    def handler(number, _):
        received.append(number)

    received = []
    usual = signal.signal(signal.SIGINT, handler)
    result = solver(Disturbed(ctrl_c, 2)).solve(max_sweeps=5)
    assert signal.signal(signal.SIGINT, usual) is handler
    assert (received, result.stop_reason) == ([signal.SIGINT], "max_sweeps")


def test_searches_in_threads_match_one_in_the_main_thread():
    model = Spins()
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(outcome, [solver(model), solver(model)])) == [outcome(solver(model))] * 2


@pytest.mark.parametrize("temperatures", [None, [0.5, 2.0]], ids=["tuned", "given"])
def test_a_second_search_repeats_the_first_and_shares_nothing_with_it(temperatures):
    tempering = solver(Spins(), temperatures=temperatures)
    first = outcome(tempering)
    tempering.solve(max_sweeps=3).state[:] = 0
    assert outcome(tempering) == first
