"""Models and walkers with all sorts of memory, and ways to pause and compare searches."""

import collections
import contextlib
import dataclasses
import enum
import functools
import signal

import attrs
import numpy as np

import temperwalk as tw
from temperwalk.engine import Binding
from tests.toys import Spins

SOLVERS = {
    "tempering": tw.ParallelTempering,
    "annealing": tw.SimulatedAnnealing,
    "population": functools.partial(tw.PopulationAnnealing, population=6),
}
NEWER_SOLVERS = {
    "tabu": lambda model, **options: tw.TabuSearch(model, **options),
    "own": lambda model, **options: basin_hopping()(model, **options),
}


def solver(method="tempering", model=None, **options):
    return (SOLVERS | NEWER_SOLVERS)[method](model or Spins(12), **{"engine": "python"} | options)


def outcome(result):
    """All of a result that doesn't depend on the clock."""
    top = [(entry.cost, repr(entry.state)) for entry in result.top]
    return result.cost, repr(result.state), result.stop_reason, result.proposals, result.diagnostics, top, result.seed


class Side(enum.Enum):
    UP, DOWN = 1, -1


Flip = collections.namedtuple("Flip", "site side")


@dataclasses.dataclass
class Bag:
    spins: list
    ups: set
    flips: dict
    last: tuple = ()


@attrs.define
class Slotted:
    spins: np.ndarray
    total: float = 0.0


class BagSpins(Spins):
    def random_state(self, rng):
        spins = super().random_state(rng).tolist()
        return Bag(spins, {site for site, spin in enumerate(spins) if spin > 0}, {})

    def cost(self, state):
        return super().cost(np.array(state.spins))

    def random_transition(self, state, rng):
        return super().random_transition(state.spins, rng)

    def cost_difference(self, state, transition):
        return super().cost_difference(np.array(state.spins), transition)

    def apply_transition(self, state, transition):
        state.spins[transition] *= -1
        state.ups ^= {transition}
        state.flips[transition] = state.flips.get(transition, 0) + 1
        state.last = Flip(transition, Side(state.spins[transition]))

    def same_state(self, first, second):
        return first.spins == second.spins


class SlottedSpins(BagSpins):
    def random_state(self, rng):
        return Slotted(Spins.random_state(self, rng))

    def apply_transition(self, state, transition):
        state.spins[transition] *= -1
        state.total += 0.5

    same_state = tw.Model.same_state


class Counting(Spins):
    """Visits the spins in turn by a counter of its own, and works in a scratch array that starts as noise."""

    def __init__(self):
        super().__init__(12)
        self.calls, self.scratch = 0, np.random.default_rng().normal(size=12)

    def random_transition(self, state, rng):
        self.calls += 1
        return self.calls % len(state)

    def cost_difference(self, state, transition):
        self.scratch[:] = self.couplings[transition] * state
        return -2 * state[transition] * (self.fields[transition] + self.scratch.sum())


class Forgetful(tw.Metropolis):
    """Won't flip a spin that it flipped lately."""

    def __init__(self, tenure=3):
        self.tenure, self.recent, self.visits = tenure, collections.deque(maxlen=tenure), collections.defaultdict(int)
        self.discount = lambda visits: 0.001 * visits / tenure

    def make_step(self):
        site = self.model.random_transition(self.state(), self.rng)
        difference = self.model.cost_difference(self.state(), site)
        if all(flip.site != site for flip in self.recent) and self.accept(
            difference + self.discount(self.visits[site])
        ):
            self.move(site, difference)
            self.recent.append(Flip(site, Side.UP))
            self.visits[site] += 1


def basin_hopping():
    """Return a solver of the user's own. Each call makes new classes of the same names, as a notebook's cell does."""

    @dataclasses.dataclass
    class Count:
        hops: int = 0

    class Hops(tw.Stage):
        def __init__(self, walker, solver):
            super().__init__([walker])
            self.solver, self.home, self.count = solver, walker.replica.copy(), Count()

        def after_sweep(self):
            walker = self.walker
            if walker.cost() < self.home.cost + walker.rng.standard_exponential():
                self.home.copy_from(walker.replica)
                self.count.hops += 1
            walker.replica.copy_from(self.home)
            for _ in range(self.solver.kicks):
                move = walker.model.random_transition(walker.state(), walker.rng)
                walker.move(move, walker.model.cost_difference(walker.state(), move))

        def diagnostics(self):
            return {"hops": self.count.hops}

    class BasinHopping(tw.Solver):
        def __init__(self, model, kicks=2, **options):
            super().__init__(model, **options)
            self.kicks = kicks

        def first_stage(self, walker):
            walker.set_temperature(0.01)
            return Hops(walker, self)

    return BasinHopping


@contextlib.contextmanager
def ctrl_c_every(steps, monkeypatch):
    """Press Ctrl-C after so many steps in Python, made in chunks of five so that pauses fall inside sweeps."""
    call, made = Binding.__call__, 0

    def short_chunk(binding, _):
        nonlocal made
        made += (count := call(binding, 5))
        if made >= steps:
            made = 0
            signal.raise_signal(signal.SIGINT)
        return count

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with monkeypatch.context() as patch:
        patch.setattr(Binding, "__call__", short_chunk)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, before)
