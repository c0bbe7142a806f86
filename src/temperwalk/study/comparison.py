"""Several methods on the same problems, each with every seed: side by side, or against proven optima."""

from typing import Any, Unpack

from temperwalk.portfolio.exact.proof import MAX_ASSETS
from temperwalk.study.core import StudyOptions, run_study
from temperwalk.study.design import Design, listed, listed_methods
from temperwalk.study.instances import Instance, comparison_model, instances_of, validation_model
from temperwalk.study.proving import branch_and_bound
from temperwalk.study.results import Study
from temperwalk.study.rows import GAPS, PROBLEM, SUCCESS
from temperwalk.study.trials import WorkLimit
from temperwalk.validation.scalars import whole_number

BASELINES = ("parallel-tempering", "anneal")
MAX_INSTANCES = 10_000  # All problems are generated before the first trial, and kept in memory.
MAX_ENUMERATED = 16  # With this many assets, every K is enumerated in a moment.

_BOTH = (*PROBLEM, "feasible_rate", "solver_status", "lower_bound", "mip_gap", "notes")
_TRIALS = (
    *(*_BOTH, "seed", "objective", "return", "risk", "runtime_seconds", "selection_or_weights"),
    *("method_id", "variance", *GAPS, "feasible", "error", "compile_seconds", "solver_diagnostics"),
)
_SUMMARY = (
    *(*_BOTH, "seed_count", "best_objective", "mean_objective", "std_objective", "mean_return", "mean_risk"),
    *("mean_runtime_seconds", "best_selection_or_weights", "method_id", "reference_objective", "reference_kind"),
    *("target", *SUCCESS, "error_count", "compile_seconds"),
)
_VALIDATION_TRIALS = (
    *(*PROBLEM, "method_id", "instance_seed", "seed", "objective", *GAPS, "feasible", "error", "solver_status"),
    *("runtime_seconds", "compile_seconds", "selection_or_weights", "solver_diagnostics"),
)
_VALIDATION_SUMMARY = (
    *("dataset", "n_assets", "k", "method", "lambda", "method_id", "instance_count", "seed_count", "target"),
    *(*SUCCESS, "mean_absolute_gap", "feasible_rate", "error_count", "mean_runtime_seconds", "compile_seconds"),
)


def compare(
    models: Any = None,
    methods: Any = BASELINES,
    *,
    seeds: Any = (0, 1, 2),
    asset_counts: Any = None,
    k: int | None = None,
    lam: float | None = None,
    local_restarts: int | None = None,
    max_sweeps: int | None = None,
    engine: str = "auto",
    reference: Any = None,
    target: float = 1e-12,
    **options: Unpack[StudyOptions],
) -> Study:
    """Run every method with every seed on each problem, and score the answers independently.

    Parameters
    ----------
    models : Model, or a list or dict of them, optional
        A dict's keys name the problems. Without models, problems are generated.
    methods : list of str or Method
        Each is one of `method_ids`, or a `Method`.
    seeds : list of int
        Each gives one trial of every method on every problem.
    asset_counts, k, lam : optional
        For generated problems: 4, 6 and 8 assets, half of them held, and lam = 4 by default.
    local_restarts, max_sweeps : int, optional
        Restarts, and a work limit, in place of each method's own.
    engine : {"auto", "python", "compiled"}
    reference : float, or a list or dict like `models`, optional
        The best known objective of a problem that is too large to enumerate, unless "branch-and-bound" is among
        the methods and proves its optimum. The default is the best of any trial.
    target : float
        The largest normalised gap that counts as a success. The default allows only for rounding.
    **options
        Files and workers; see `StudyOptions`.

    Returns
    -------
    Study
    """
    if models is None:
        sizes = (4, 6, 8) if asset_counts is None else asset_counts
        made = listed("asset_counts", sizes, lambda n: comparison_model(n, k, 4 if lam is None else lam), lambda m: m.n)
        models = {f"synthetic-{model.n}": model for model in made}
    elif any(value is not None for value in (asset_counts, k, lam)):
        raise ValueError("asset_counts, k and lam describe generated problems, so they don't go with your own")
    design = Design(
        runner="compare",
        instances=instances_of(models, reference),
        methods=methods,
        seeds=seeds,
        procedure=WorkLimit(local_restarts, max_sweeps, engine),
        target=target,
        trial_columns=_TRIALS,
        summary_columns=_SUMMARY,
    )
    return run_study(design, **options)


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
        From 2 to 16, or more with "branch-and-bound" among the methods. The summary has a row for each count and
        method.
    instance_seeds : list of int
        Each gives one problem of each size.
    k : int, optional
        How many assets to hold; half of them by default.
    lam : float
        As for `ExactKPortfolioModel`.
    target : float
        The largest gap that counts as a success, as a share of ``|lam|·K²·max|Σ| + K·max|μ|``.
    methods, seeds, local_restarts, max_sweeps, engine, **options
        As for `compare`.

    Returns
    -------
    Study
    """
    methods = listed_methods(methods)
    most = MAX_ASSETS if any(method.function is branch_and_bound for method in methods) else MAX_ENUMERATED
    sizes = listed("asset_counts", asset_counts, lambda n: whole_number("an asset count", n, 2, most))
    draws = listed("instance_seeds", instance_seeds, lambda seed: whole_number("an instance seed", seed, 0))
    if len(draws) > MAX_INSTANCES:
        raise ValueError(f"instance_seeds may hold at most {MAX_INSTANCES:,} seeds, not {len(draws):,}")
    design = Design(
        runner="validate",
        instances=[Instance(f"random-{n}", validation_model(n, seed, k, lam), seed) for n in sizes for seed in draws],
        methods=methods,
        seeds=seeds,
        procedure=WorkLimit(local_restarts, max_sweeps, engine),
        target=target,
        trial_columns=_VALIDATION_TRIALS,
        summary_columns=_VALIDATION_SUMMARY,
    )
    return run_study(design, **options)
