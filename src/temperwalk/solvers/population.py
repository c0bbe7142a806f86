"""Population annealing."""

import time
from typing import Any

import attrs
import numpy as np

from temperwalk.engine import StateBuffer
from temperwalk.inputs.scalars import real_number, whole_number
from temperwalk.markov.model import Model
from temperwalk.runtime.limits import Limits
from temperwalk.runtime.run import Run
from temperwalk.solvers.base import Solver, optional_count
from temperwalk.solvers.generations import PopulationRun
from temperwalk.solvers.pilot import COLDEST
from temperwalk.solvers.resampling import family_statistics
from temperwalk.solvers.samples import PopulationSamples, States
from temperwalk.solvers.temperatures import checked_schedule

MAX_POPULATION = 10_000_000
_SEARCHING_SHARE, _SAMPLING_SHARE, _SAMPLING_SWEEPS = 0.7, 0.95, 5


@attrs.define(eq=False, slots=False)
class PopulationAnnealing(Solver):
    """Many states that cool together. At each step the cheaper ones are copied in place of the dearer.

    Parameters
    ----------
    model : Model
    population : int, default 1000
    temperatures : sequence of float, optional
        The steps to take, from hot to cold, which are never changed. By default each is chosen for `effective_share`.
    effective_share : float, optional
        The effective sample size to keep in a step, over the population: 0.7 in a search and 0.95 in sampling.
    sweeps : int, optional
        Sweeps of each member at each temperature. Sampling makes 5. A search starts with 1, and doubles them for
        each new anneal.
    seed, walker, engine, runs, workers, executor
        As for every `Solver`.
    """

    population: int = 1000
    temperatures: np.ndarray | None = attrs.field(
        default=None, converter=attrs.converters.optional(checked_schedule), kw_only=True
    )
    effective_share: float | None = attrs.field(default=None, kw_only=True)
    sweeps: int | None = attrs.field(default=None, validator=optional_count, kw_only=True)

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        self.population = whole_number("population", self.population, 1, MAX_POPULATION)
        share = self.effective_share
        if share is not None and real_number("effective_share", share, 0, strict=True) >= 1:
            raise ValueError(f"effective_share must be under 1, not {share}")
        if self.temperatures is not None:
            if (np.diff(self.temperatures) >= 0).any():
                raise ValueError(f"temperatures must fall or rise strictly, not {self.temperatures.tolist()}")
            real_number("each of the temperatures", float(self.temperatures[-1]), COLDEST)

    def sample(self, temperature: float, *, progress: bool = False) -> PopulationSamples:
        """Anneal one population from infinite temperature to `temperature`.

        Returns
        -------
        PopulationSamples

        Raises
        ------
        ValueError
            Unless ``model.draws_uniformly()``. The first generation stands for infinite temperature.
        """
        if not self.model.draws_uniformly():
            raise ValueError(
                f"this {type(self.model).__name__} doesn't draw its random states uniformly, so a population and its "
                "log Z would be biased; ParallelTempering(model).sample needs no such draws"
            )
        started, temperature = time.perf_counter(), real_number("temperature", temperature, COLDEST)
        options = {"dwell": self.sweeps or _SAMPLING_SWEEPS, "share": self.effective_share or _SAMPLING_SHARE}
        run = self.scouting_run(PopulationRun, self.model, self.stream(0), [], 1, searching=False, **options)
        run.begin(self, temperature)
        search = self.search([run], Limits(finite=True), started, progress=progress)
        search.reason = None  # Even a lone state is sampled.
        if search.complete() == "interrupted":
            raise KeyboardInterrupt  # The population isn't at the temperature that was asked for.
        essences = [self.model.essence(run.stage.members.fetch(member).state) for member in range(self.population)]
        buffer = StateBuffer.like(essences[0], self.population)
        for member, essence in enumerate(essences):
            buffer.put(member, essence)
        return PopulationSamples(
            costs=run.costs.copy(),
            states=States(self.model, buffer, np.arange(self.population)),
            temperatures=np.array(run.path["temperatures"]),
            log_z_ratios=np.array(run.path["log_z_ratios"]),
            effective_shares=np.array(run.path["effective_shares"]),
            **family_statistics(run.families),
            **self.circumstances(search),
        )

    def steps_per_sweep(self, sweep_size: int) -> int:
        return sweep_size * self.population

    def make_run(self, model: Model, rng: np.random.Generator, starts: list[Any], top: int) -> Run:
        options = {"dwell": self.sweeps or 1, "share": self.effective_share or _SEARCHING_SHARE}
        run = self.scouting_run(PopulationRun, model, rng, starts, top, **options)
        if self.temperatures is not None:
            run.begin(self, float(self.temperatures[-1]))
        return run
