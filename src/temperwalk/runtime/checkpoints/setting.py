"""What a search is run with. A checkpoint doesn't store that, so it has to be the same when the search resumes."""

import math
import sys
import types
from typing import Any

import attrs
import numpy as np

from temperwalk.engine import StateBuffer, attributes, clone, for_another_thread
from temperwalk.markov.archive import Archive, Replica
from temperwalk.markov.model import Model, checked_cost, checked_difference
from temperwalk.markov.neighbourhoods import Listed
from temperwalk.markov.sweeps import Scan, StepByStep, Whole
from temperwalk.markov.tabu import Tabu
from temperwalk.markov.walker import AcceptanceStatistics
from temperwalk.runtime.checkpoints.container import CheckpointError
from temperwalk.runtime.checkpoints.packing import class_name
from temperwalk.runtime.checkpoints.survey import classes_in, digest, digests, members
from temperwalk.runtime.limits import StoppingRule
from temperwalk.runtime.results import Solution
from temperwalk.runtime.run import Run, Stage
from temperwalk.runtime.seeds import FreshSeed
from temperwalk.solvers.tempering.ladder import ExchangeStatistics

_FREE_OPTIONS = ("model", "walker", "engine", "runs", "workers", "executor")
_WALKER_WORK = {"model", "rng", "temperature", "archive", "replica", "acceptance", "sweep_position"}
_WALKER_WORK |= {"_ready", "_sweep", "_ordered", "_steps_per_sweep"}
_FACTORIES = {kind.__name__: kind for kind in (bool, int, float, list, set, dict)}
_CODE = (type, types.FunctionType, types.BuiltinFunctionType, np.ufunc)
_TRIAL_MOVES = 8


def _try_out(model: Model) -> list[Any]:
    """Call each method of a model, and return a state and some transitions."""
    rng = np.random.default_rng(0)
    state, moves = clone(model.random_state(rng)), []
    checked_cost(model, state)
    model.same_state(state, state)
    size = getattr(model, "sweep_size", 1)
    for _ in range(0 if (size() if callable(size) else size) == 0 else _TRIAL_MOVES):
        moves.append(model.random_transition(state, rng))
        if checked_difference(model, state, moves[-1]) < math.inf:
            model.apply_transition(state, moves[-1])
    return [state, moves]


def _walker_digests(walker: Any) -> dict[str, str]:
    own = object.__new__(type(walker))
    for name, value in attributes(walker).items():
        if name not in _WALKER_WORK:
            object.__setattr__(own, name, value)
    return digests(own, "walker")


def _differing(first: dict[str, str], second: dict[str, str]) -> set[str]:
    return {path for path in first.keys() & second.keys() if first[path] != second[path]}


@attrs.define(eq=False)
class Setting:
    """The solver's options, its model and its walker, as digests by dotted path.

    A path is `changing` once its value has been seen to change under the model's or the walker's own methods. It is
    then a counter or scratch space, and no part of the problem.
    """

    solver: Any
    top: int
    digests: dict[str, str] = attrs.field(init=False)
    changing: set[str] = attrs.field(init=False)
    classes: dict[str, type] = attrs.field(init=False)
    _before: dict[str, str] = attrs.field(init=False)
    _walker: dict[str, Any] = attrs.field(init=False)

    def __attrs_post_init__(self) -> None:
        solver = self.solver
        self._before = self._digests(solver.model)
        trial, blank = for_another_thread(solver.model, 0), solver.blank_walker()
        examples, walker = _try_out(trial), _walker_digests(blank)
        self.digests = {"solver": class_name(type(solver)), "top": digest(self.top)} | self._digests(trial) | walker
        self.changing = _differing(self._before, self.digests)
        self.changing |= _differing(walker, _walker_digests(solver.blank_walker()))
        self._walker = members(blank, "walker")
        self.classes = self._classes(examples, solver.new_walker(trial, np.random.default_rng(0), 1.0))

    def _options(self) -> dict[str, Any]:
        names = (field.name for field in attrs.fields(type(self.solver)))
        return {name: getattr(self.solver, name) for name in names if name not in _FREE_OPTIONS}

    def _digests(self, model: Model) -> dict[str, str]:
        found = digests(model, "model")
        for name, value in self._options().items():
            found |= digests(value, name)
        return found

    def _classes(self, *examples: Any) -> dict[str, type]:
        """Return the classes that a file may name: those of our runs, those seen in use, and their neighbours."""
        used = classes_in(*examples)
        ours: list[type] = [Run, Stage]
        for cls in ours:
            ours += cls.__subclasses__()
        ours += [
            Archive,
            Replica,
            Scan,
            StateBuffer,
            Solution,
            StepByStep,
            StoppingRule,
            AcceptanceStatistics,
            ExchangeStatistics,
            Whole,
        ]
        ours += [Listed, Tabu]
        # A walker's memory may start empty and come to hold a class that was defined beside it.
        homes = {base.__module__ for cls in used for base in cls.__mro__} - set(sys.stdlib_module_names)
        spaces = [vars(sys.modules[home]) for home in sorted(homes) if home in sys.modules] + [*map(vars, used)]
        nearby = [each for space in spaces for each in space.values() if isinstance(each, type)]
        nearby = [cls for cls in nearby if cls.__module__ in homes]
        return {class_name(cls): cls for cls in (types.SimpleNamespace, *nearby, *ours, *used)}

    def borrowed(self, model: Model) -> dict[str, Any]:
        """Return the caller's objects that a run with this copy of the model may refer to, by path."""
        found = members(model, "model")
        for name, value in self._options().items():
            found |= members(value, name)
        return found

    def given(self, model: Model) -> dict[str, Any]:
        """Return what a file refers to by name, instead of storing it."""
        functions = {path: value for path, value in self._walker.items() if isinstance(value, _CODE)}
        found = {path: value for path, value in self.borrowed(model).items() if not _is_constant(value)}
        return _FACTORIES | functions | {path: value for path, value in found.items() if path not in self.changing}

    def adopt_seed(self, seed: int) -> None:
        self.solver.seed = FreshSeed(seed)
        self.digests["seed"] = self._before["seed"] = digest(seed)

    def watch(self, run: Run) -> None:
        """Note what the search has changed."""
        self.changing |= _differing(self._before, self._digests(run.model))
        worked = _differing(self.digests, _walker_digests(run.stage.active_walkers()[0])) - {"walker"}  # its class
        # Each walker starts with the same options, whatever becomes of them. Only an array may start as noise.
        self.changing |= worked - {path for path, value in self._walker.items() if not isinstance(value, np.ndarray)}

    def check(self, saved: dict[str, str], changing: list[str]) -> None:
        """Raise unless a file's digests are ours. A value that only one side has is a cache."""
        self.changing |= set(changing)
        wrong = _differing(saved, self.digests) - self.changing
        for path in sorted(wrong, key=lambda path: (path != "solver", path.count("."), saved[path][0] == "#", path)):
            subject, then, now = path.partition(".")[0], saved[path], self.digests[path]
            detail = "differs" if "#" in (then[0], now[0]) else f"was {then}, and is now {now}"
            other = "other temperatures" if subject == "temperatures" else f"another {subject}"
            raise CheckpointError(f"it was saved with {other} ({path} {detail})")


def _is_constant(value: Any) -> bool:
    """Python shares equal constants as it likes, so their identity says nothing."""
    return value is None or isinstance(value, int | float | str | bytes | tuple | frozenset | np.generic)
