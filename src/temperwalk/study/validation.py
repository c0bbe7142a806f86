"""Methods against exhaustive search, on small generated problems."""

from typing import Any, Unpack

from temperwalk.inputs.scalars import whole_number
from temperwalk.study.comparison import BASELINES
from temperwalk.study.core import StudyOptions, run_study
from temperwalk.study.design import Design, listed
from temperwalk.study.instances import Instance, validation_model
from temperwalk.study.results import Study
from temperwalk.study.rows import GAPS, PROBLEM, SUCCESS
from temperwalk.study.trials import run_trial, trial_options

MAX_INSTANCES = 10_000

_TRIALS = (
    *(*PROBLEM, "method_id", "instance_seed", "seed", "objective", *GAPS, "feasible", "error", "solver_status"),
    *("runtime_seconds", "compile_seconds", "selection_or_weights", "solver_diagnostics"),
)
_SUMMARY = (
    *("dataset", "n_assets", "k", "method", "lambda", "method_id", "instance_count", "seed_count", "target"),
    *(*SUCCESS, "mean_absolute_gap", "feasible_rate", "error_count", "mean_runtime_seconds", "compile_seconds"),
)


def validate(
    methods: Any = BASELINES,
    *,
    asset_counts: Any = (4, 6, 8),
    instance_seeds: Any = (101, 202, 303),
    seeds: Any = (0, 1, 2),
    k: int | None = None,
    lam: float = 4.0,
    local_restarts: int | None = None,
    max_sweeps: int | None = None,
    engine: str = "auto",
    target: float = 1e-3,
    **options: Unpack[StudyOptions],
) -> Study:
    """Run every method with every seed on each generated problem, and measure its gap to the optimum.

    Parameters
    ----------
    asset_counts : list of int
        From 2 to 16. The summary has a row for each count and method.
    instance_seeds : list of int
        Each gives one problem of each size.
    k : int, optional
        How many assets to hold; half of them by default.
    lam : float
    target : float
        The largest gap that counts as a success, as a share of |lam|·K²·max|Σ| + K·max|μ|.
    methods, seeds, local_restarts, max_sweeps, engine, **options
        As for `compare`.

    Returns
    -------
    Study
    """
    sizes = listed("asset_counts", asset_counts, lambda n: whole_number("an asset count", n, 2, 16))
    draws = listed("instance_seeds", instance_seeds, lambda seed: whole_number("an instance seed", seed, 0))
    if len(draws) > MAX_INSTANCES:
        raise ValueError(f"instance_seeds may hold at most {MAX_INSTANCES:,} seeds, not {len(draws):,}")
    design = Design(
        runner="validate",
        instances=[Instance(f"random-{n}", validation_model(n, seed, k, lam), seed) for n in sizes for seed in draws],
        methods=methods,
        seeds=seeds,
        options=trial_options(local_restarts, max_sweeps, engine),
        target=target,
        run_trial=run_trial,
        trial_columns=_TRIALS,
        summary_columns=_SUMMARY,
    )
    return run_study(design, **options)
