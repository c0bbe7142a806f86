"""Checks on what a caller gives a solver: the seed, counts, temperatures and starts."""

import math
import warnings
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from temperwalk.engine.binding import callers_level
from temperwalk.markov.archive import Replica, replica_of
from temperwalk.markov.model import Model, cost_or_inf
from temperwalk.validation.scalars import whole_number


def warn_of_no_effect(option: str, cause: str) -> None:
    warnings.warn(f"{option} has no effect, because {cause}", stacklevel=callers_level())


def warn_if_given(options: Mapping[str, object], cause: str) -> None:
    """Warn that each of these options has no effect, unless it is None."""
    for option, value in options.items():
        if value is not None:
            warn_of_no_effect(option, cause)


def optional_count(solver: object, field: "attrs.Attribute[int | None]", value: object) -> None:
    """Validate an option that is None or a count."""
    if value is not None:
        whole_number(field.name, value, 1, 1 << 40)


class AvailableCores(int):
    """A number of workers that nobody asked for. A search uses those that it can, and doesn't warn of the others."""


def requested_workers(workers: int | None) -> int:
    """Return the number of workers that the caller expects to be used."""
    return 1 if workers is None or isinstance(workers, AvailableCores) else workers


class FreshSeed(int):
    """A seed that the caller left to chance, so that a checkpoint's may take its place."""


def checked_seed(seed: Any) -> int:
    """Reduce any seed to one integer, which a result can record."""
    if seed is None or isinstance(seed, np.random.Generator | np.random.SeedSequence):
        drawn = int.from_bytes(np.random.default_rng(seed).bytes(16))
        return FreshSeed(drawn) if seed is None else drawn
    return seed if isinstance(seed, FreshSeed) else whole_number("seed", seed, 0)


def _checked_temperatures(temperatures: Any) -> np.ndarray:
    try:
        values = np.array(temperatures)
    except ValueError:
        values = np.array([])
    if values.dtype.kind not in "iuf" or values.ndim != 1 or len(values) == 0:
        raise ValueError(f"temperatures must be a list of numbers, not {temperatures!r}")
    wrong = values[~(np.isfinite(values) & (values > 0))]
    if len(wrong):
        raise ValueError(f"temperatures must be positive and finite, but one is {wrong[0]}")
    return values.astype(float)


def checked_ladder(temperatures: Any) -> np.ndarray:
    """Return a copy of `temperatures`, which must be strictly increasing."""
    ladder = _checked_temperatures(temperatures)
    if not (np.diff(ladder) > 0).all():
        raise ValueError(f"temperatures must be strictly increasing, not {ladder.tolist()}")
    return ladder


def checked_schedule(temperatures: Any) -> np.ndarray:
    """Return a copy of `temperatures` in the order to visit them. A ladder, which only rises, is run from its top."""
    schedule = _checked_temperatures(temperatures)
    return schedule[::-1].copy() if (np.diff(schedule) > 0).all() else schedule


def checked_starts(model: Model, starts: Any) -> list[Replica]:
    """Return a state and a cost for each feasible start, best first."""
    if starts is None:
        return []
    starts = [0] if isinstance(starts, str | Mapping) or not np.iterable(starts) else list(starts)
    if any(np.isscalar(start) for start in starts):
        raise ValueError("starts must be a list of starting states, so write a single one as starts=[start]")
    states = [model.make_state(start) for start in starts]
    if states and type(model).make_state is Model.make_state:
        template = model.random_state(np.random.default_rng(0))
        states = [_shaped_like(template, state) for state in states]
    replicas = [replica_of(model, state, cost_or_inf(model, state)) for state in states]
    if infeasible := [index for index, start in enumerate(replicas) if start.cost == math.inf]:
        others = f", like {len(infeasible) - 1} more," if infeasible[1:] else ""
        warn_of_no_effect(f"starts[{infeasible[0]}]{others}", "it costs +inf and so is infeasible")
    return sorted((start for start in replicas if start.cost < math.inf), key=lambda start: start.cost)


def starts_of_run(starts: list[Replica], index: int) -> list[Any]:
    """Return the states of the starts, in an order in which each run begins with another."""
    return [starts[(index + place) % len(starts)].state for place in range(len(starts))]


def _shaped_like(template: Any, start: Any) -> Any:
    if not isinstance(template, np.ndarray):
        if type(start) is not type(template):
            raise ValueError(f"a start must be a {type(template).__name__}, not a {type(start).__name__}")
        return start
    values = np.asarray(start)
    if values.shape != template.shape:
        raise ValueError(f"a start must have the shape of a state, {template.shape}, not {values.shape}")
    if template.dtype.kind in "biu" and not np.array_equal(values, values.astype(template.dtype)):
        raise ValueError(f"a start must hold {template.dtype} values, as a state does")
    return values.astype(template.dtype)
