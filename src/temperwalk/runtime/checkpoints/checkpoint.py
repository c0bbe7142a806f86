"""When a search is saved, and which of its parts."""

import contextlib
import numbers
import os
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from temperwalk.markov.model import Model, ModelError
from temperwalk.runtime.checkpoints import container
from temperwalk.runtime.checkpoints.container import CheckpointError
from temperwalk.runtime.checkpoints.packing import Packer, identity
from temperwalk.runtime.checkpoints.setting import Setting
from temperwalk.runtime.checkpoints.unpacking import Unpacker
from temperwalk.runtime.run import Run
from temperwalk.runtime.seeds import FreshSeed


@attrs.define(eq=False)
class Checkpoint:
    """The file of one search. If there is none yet, `resume` finds no runs."""

    path: Path
    interval: float
    setting: Setting
    _saved_at: float = 0.0

    @classmethod
    def at(cls, path: Any, interval: float, solver: Any, top: int) -> "Checkpoint":
        if not isinstance(path, str | os.PathLike):
            raise TypeError(f"checkpoint must be the path of a file, not {path!r}")
        return cls(Path(path).expanduser().absolute(), interval, Setting(solver, top))

    @property
    def due(self) -> bool:
        return time.perf_counter() - self._saved_at >= self.interval

    def save(self, runs: list[Run], history: dict[str, Any]) -> None:
        """Write the runs, which are all between two chunks, and the search's own `history`."""
        setting, packer = self.setting, Packer(self.setting.classes)
        setting.watch(runs[0])
        packed = []
        for run in runs:
            packer.given = {identity(value): name for name, value in reversed(setting.given(run.model).items())}
            work = {path: value for path, value in setting.borrowed(run.model).items() if self._is_work(path, value)}
            packed.append(packer.pack((run, work), "a run"))
        document = {"setting": setting.digests, "changing": sorted(setting.changing), "seed": setting.solver.seed}
        document |= {"runs": packed, "history": packer.pack(history, "the best state")}
        container.write(self.path, document, packer.pools())
        self._saved_at = time.perf_counter()

    def save_or_warn(self, runs: list[Run], history: dict[str, Any]) -> None:
        """Save a search that is under way. An error now would lose its result as well as the file's update."""
        try:
            self.save(runs, history)
        except (CheckpointError, OSError) as error:
            self._saved_at = time.perf_counter()
            warnings.warn(f"the checkpoint {self.path} wasn't updated: {error}", RuntimeWarning, stacklevel=2)

    def _is_work(self, path: str, value: Any) -> bool:
        """Whether this is a counter or a scratch array, on which the moves to come may depend."""
        numeric = (
            value.dtype.kind in "biufc" if type(value) is np.ndarray else isinstance(value, int | float | np.number)
        )
        return numeric and path in self.setting.changing

    def resume(self, model_for: Callable[[list[Run]], Model]) -> tuple[list[Run], dict[str, Any]]:
        """Return the saved runs and history. `model_for` gives the model of the run that follows those so far."""
        runs: list[Run] = []
        if not self.path.exists():
            return runs, {}
        document, pools = container.read(self.path)
        setting, unpacker, works = self.setting, Unpacker(self.setting.classes, pools), []
        with self._explained():
            if isinstance(setting.solver.seed, FreshSeed):
                setting.adopt_seed(document["seed"])
            setting.check(document["setting"], document["changing"])
            for packed in document["runs"]:
                unpacker.given = setting.given(model_for(runs))
                run, work = unpacker.unpack(packed)
                runs.append(run)
                works.append(work)
            history = unpacker.unpack(document["history"])
        self._check_costs(runs[0])
        for run, work in zip(runs, works, strict=True):
            _put_back(work, setting.borrowed(run.model))
        return runs, history

    def _check_costs(self, run: Run) -> None:
        """Digests can't see a change in the model's code, but the costs of the saved states show it."""
        try:
            for replica in (*run.archive.ranked()[:1], *(walker.replica for walker in run.stage.active_walkers())):
                run.true_cost(replica)
        except ModelError as error:
            cause = "it was saved with another model (its states no longer cost what they did)"
            raise CheckpointError(f"the checkpoint {self.path} can't be resumed: {cause}") from error

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except CheckpointError as error:
            raise CheckpointError(f"the checkpoint {self.path} can't be resumed: {error}") from None
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise CheckpointError(f"the checkpoint {self.path} is damaged ({error!r})") from error


def _put_back(work: dict[str, Any], borrowed: dict[str, Any]) -> None:
    for path, value in work.items():
        holder, _, name = path.rpartition(".")
        present = borrowed.get(path)
        if isinstance(present, np.ndarray):
            if present.shape == np.shape(value) and present.flags.writeable:
                present[...] = value
        elif isinstance(present, numbers.Number):
            object.__setattr__(borrowed[holder], name, value)
