"""Tests that a walker leaves the Boltzmann distribution unchanged."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from temperwalk.markov.metropolis import Metropolis
from temperwalk.markov.model import Model, cost_or_inf, random_start
from temperwalk.solvers.tempering.solver import ParallelTempering
from temperwalk.testing.state_space import StateSpace
from temperwalk.validation.scalars import real_number, whole_number

_LEAST_STEPS = 12  # From each draw, so that a bias in single steps builds up enough to show.


def check_invariance(
    model: Model,
    walker: Any = Metropolis,
    *,
    temperature: float | None = None,
    states: Iterable[Any] | None = None,
    draws: int = 3000,
    sweeps: int | None = None,
    false_alarm_rate: float = 1e-6,
    seed: int = 0,
) -> None:
    """Start walkers from exact Boltzmann draws, and check that they end in the same distribution.

    The draws are independent, so the test is exact however slowly the walker mixes.

    Parameters
    ----------
    model : Model
        It has at most 2,048 states. The fewer they are, the smaller the bias that shows.
    walker : Walker subclass, instance or factory
    temperature : float, optional
        The default is a third of the gap from the least cost to the median of the others.
    states : iterable, optional
        All the states, in any form that ``model.make_state`` takes. By default they are found by walking the model.
    draws : int
        The number of walkers to start. More of them reveal a smaller bias.
    sweeps : int, optional
        The sweeps made from each draw. The default makes at least 12 steps.
    false_alarm_rate : float
        A bound on the chance that a right walker fails.
    seed : int

    Raises
    ------
    AssertionError
        If the walker changes the distribution, leaves the given states or never moves.
    """
    solver = ParallelTempering(model, walker=walker).for_sampling()
    rng = np.random.default_rng(seed)
    model = solver.model
    draws = whole_number("draws", draws, 1)
    sweeps = None if sweeps is None else whole_number("sweeps", sweeps, 1)
    if real_number("false_alarm_rate", false_alarm_rate, 0, strict=True) >= 1:
        raise ValueError(f"false_alarm_rate must be under 1, not {false_alarm_rate}")
    space = _state_space(model, states, rng)
    excess = space.costs - space.costs.min()
    if temperature is None:
        temperature = float(np.median(excess[excess > 0])) / 3 if excess.any() else 1.0
    temperature = real_number("temperature", temperature, 0, strict=True)
    name = f"{type(solver.blank_walker()).__name__} on {type(model).__name__} at temperature {temperature:.4g}"

    ends: list[int] = []
    moved = False
    while len(ends) < draws:
        weights = np.exp((space.costs.min() - space.costs) / temperature)
        start = int(rng.choice(len(weights), p=weights / weights.sum()))
        chain = solver.new_walker(model, rng, temperature, space.states[start])
        for _ in range(sweeps or math.ceil(_LEAST_STEPS / max(chain.steps_per_sweep(), 1))):
            chain.make_sweep()
        if (end := space.find(chain.state())) is not None:
            ends.append(end)
            moved |= end != start or chain.acceptance.accepts > 0
        elif states is not None or cost_or_inf(model, chain.state()) == math.inf:
            raise AssertionError(f"{name} reached {chain.state()!r}, which is forbidden or missing from the states")
        else:  # The walk missed a state, so the draws so far weren't exact.
            space.explore(chain.state(), rng)
            ends.clear()
    if not moved:
        raise AssertionError(f"{name} never moved, so nothing was tested")
    if bias := _bias(space, weights / weights.sum(), ends, false_alarm_rate):
        raise AssertionError(
            f"{name} doesn't keep the Boltzmann distribution: {bias}. See that the walker's accept has detailed "
            "balance, and that the model's log_proposal_ratio makes up for any uneven proposals."
        )


def _state_space(model: Model, states: Iterable[Any] | None, rng: np.random.Generator) -> StateSpace:
    space = StateSpace(model)
    if states is None:
        space.explore(random_start(model, rng)[0], rng)
    else:
        for state in map(model.make_state, states):
            if cost_or_inf(model, state) != math.inf:
                space.add(state)
    if not space.states:
        raise ValueError("states must hold a state of finite cost")
    return space


def _bias(space: StateSpace, exact: np.ndarray, ends: list[int], rate: float) -> str | None:
    """Describe the event whose frequency is least plausible, if chance can't explain it.

    The events are each state and each set of cheapest states. By Chernoff's bound, the frequency f of an event of
    probability p in n draws has P(n KL(f, p) > t) <= 2 exp(−t), and these chances add up to at most `rate`.
    """
    size = len(exact)
    order = space.costs.argsort()
    counts = np.bincount(ends, minlength=size)
    seen = np.concatenate([counts, counts[order].cumsum()]) / len(ends)
    expected = np.concatenate([exact, exact[order].cumsum()])
    f, p = (np.clip(share, 1e-15, 1 - 1e-15) for share in (seen, expected))
    surprise = len(ends) * (f * np.log(f / p) + (1 - f) * np.log((1 - f) / (1 - p)))
    worst = int(surprise.argmax())
    if surprise[worst] <= math.log(2 * len(surprise) / rate):
        return None
    event = f"state {space.states[worst]!r}" if worst < size else f"the cheapest {worst - size + 1} of {size} states"
    return f"{seen[worst]:.2%} of {len(ends):,} walks ended in {event}, where {expected[worst]:.2%} should"
