"""A dimod sampler. It needs the `dimod` extra."""

import time
from typing import Any

import numpy as np

from temperwalk.checks import real_number, whole_number
from temperwalk.engine import check_engine
from temperwalk.extras import require
from temperwalk.markov.model import Model
from temperwalk.markov.tabu import Tabu
from temperwalk.models.binary import IsingModel, QuboModel
from temperwalk.models.coefficients import check_size
from temperwalk.models.exact_k import ExactKQuadraticModel
from temperwalk.solvers.annealing import SimulatedAnnealing
from temperwalk.solvers.population import PopulationAnnealing
from temperwalk.solvers.solver import Solver
from temperwalk.solvers.tempering import ParallelTempering

dimod = require("dimod", "dimod")
sparse = require("scipy.sparse", "dimod")

MAX_READS = 1_000_000
_USUAL_SWEEPS = {"tempering": 200, "annealing": 1000, "population": 100, "tabu": 50}
_POPULATION, _ENDLESS = 32, 1 << 40
_LEAST_SECONDS = 0.01  # A read with less would hardly get past its set-up, and would return a random state.


class TemperwalkSampler(dimod.Sampler):  # type: ignore[name-defined]
    """Searches a binary quadratic model for low energies, with no temperatures to set."""

    @property
    def parameters(self) -> dict[str, list[str]]:
        """The options of `sample`, each with the properties that bear on it."""
        plain = ("num_reads", "seed", "time_limit", "k", "num_sweeps", "engine")
        return {"method": ["methods"], **{name: [] for name in plain}}

    @property
    def properties(self) -> dict[str, Any]:
        """The values that `method` takes."""
        return {"methods": list(_USUAL_SWEEPS)}

    def sample(
        self,
        bqm: Any,
        *,
        num_reads: int = 1,
        seed: int | None = None,
        time_limit: float | None = None,
        method: str = "tempering",
        k: int | None = None,
        num_sweeps: int | None = None,
        engine: str = "auto",
    ) -> Any:
        """Return the best state of each of some independent searches. Ctrl-C returns the reads so far.

        Parameters
        ----------
        bqm : dimod.BinaryQuadraticModel
        num_reads : int
        seed : int, optional
            Fixes the result, unless the clock ends a read. The default is a fresh seed, which ``info`` records.
        time_limit : float, optional
            Seconds for the whole call, apart from compiling. The reads share them, and those that don't fit are left
            out.
        method : {"tempering", "annealing", "population", "tabu"}
        k : int, optional
            Search only the states in which exactly this many variables are 1.
        num_sweeps : int, optional
            Sweeps of each walker in a read. By default a read uses its share of the time limit, or else is short.
        engine : {"auto", "python", "compiled"}

        Returns
        -------
        dimod.SampleSet
        """
        started = time.perf_counter()
        if not isinstance(bqm, dimod.BinaryQuadraticModel):
            raise TypeError(f"bqm must be a dimod.BinaryQuadraticModel, not a {type(bqm).__name__}")
        if method not in self.properties["methods"]:
            raise ValueError(f"method must be one of {', '.join(map(repr, _USUAL_SWEEPS))}, not {method!r}")
        num_reads, engine = whole_number("num_reads", num_reads, 1, MAX_READS), check_engine(engine)
        seed = whole_number("seed", np.random.SeedSequence().entropy if seed is None else seed, 0)
        k = None if k is None else whole_number("k", k, 0, bqm.num_variables)
        if num_sweeps is not None:
            num_sweeps = whole_number("num_sweeps", num_sweeps, 1, _ENDLESS)
        if time_limit is not None:
            time_limit = real_number("time_limit", time_limit, 0, strict=True)
        elif num_sweeps is None:
            num_sweeps = _USUAL_SWEEPS[method]
        real_number("the offset", float(bqm.offset))

        labels, compile_seconds = list(bqm.variables), 0.0
        reads = [] if labels else [np.zeros(0, np.int8)] * num_reads
        if labels:
            model, seeds = _model(bqm, labels, k), np.random.default_rng(seed)
        while len(reads) < num_reads:
            share, sweeps = None, num_sweeps
            if time_limit is not None:
                left = time_limit + compile_seconds - (time.perf_counter() - started)
                if reads and left < _LEAST_SECONDS / 2:
                    break
                share = left / (num_reads - len(reads))
                if share < _LEAST_SECONDS:
                    share, sweeps = min(max(left, 1e-9), _LEAST_SECONDS), sweeps or _USUAL_SWEEPS[method]
            solver = _solver(method, model, sweeps, seed=seeds, engine=engine, runs=1)
            result = solver.solve(time_limit=share, max_sweeps=sweeps)
            reads.append(result.state.x.astype(np.int8))
            compile_seconds += result.compile_seconds
            if result.stop_reason == "interrupted":
                break
        samples = 2 * np.array(reads) - 1 if bqm.vartype is dimod.SPIN else np.array(reads)
        info = {"seed": seed, "method": method, "compile_seconds": compile_seconds}
        return dimod.SampleSet.from_samples_bqm((samples, labels), bqm, info=info)


def _model(bqm: Any, labels: list[Any], k: int | None) -> Model:
    """Return a model that ranks states as `bqm` does. Float32 biases are widened before any are combined."""
    n = len(labels)
    if k is not None:
        check_size("a model with k", n)
    linear, (rows, columns, biases), _ = bqm.to_numpy_vectors(labels)
    linear, biases = np.asarray(linear, np.float64), np.asarray(biases, np.float64)
    for site in np.flatnonzero(~np.isfinite(linear))[:1]:
        raise ValueError(f"the bias of {labels[site]!r} must be finite, not {linear[site]}")
    for entry in np.flatnonzero(~np.isfinite(biases))[:1]:
        pair = labels[rows[entry]], labels[columns[entry]]
        raise ValueError(f"the bias of {pair!r} must be finite, not {biases[entry]}")
    matrix = sparse.coo_array((biases, (rows, columns)), shape=(n, n))
    if k is None:
        return (
            IsingModel(linear, matrix) if bqm.vartype is dimod.SPIN else QuboModel(matrix + sparse.diags_array(linear))
        )
    if bqm.vartype is dimod.SPIN:  # s = 2x − 1
        linear, matrix = 2 * (linear - matrix.sum(0) - matrix.sum(1)), 4 * matrix
    return ExactKQuadraticModel(matrix.toarray(), linear, k)


def _solver(method: str, model: Model, sweeps: int | None, **options: Any) -> Solver:
    if method == "tempering":
        return ParallelTempering(model, **options)
    if method == "population":
        return PopulationAnnealing(model, _POPULATION, **options)
    if method == "tabu":  # One unbroken walk, with a temperature only so that none is searched for.
        return SimulatedAnnealing(model, walker=Tabu, temperatures=[1.0], sweeps=_ENDLESS, **options)
    return SimulatedAnnealing(model, sweeps=sweeps, **options)
