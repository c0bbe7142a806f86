"""Several methods on the same problems, each with every seed."""

from typing import Any, Unpack

from temperwalk.study.core import StudyOptions, run_study
from temperwalk.study.design import Design, listed
from temperwalk.study.instances import comparison_model, instances_of
from temperwalk.study.results import Study
from temperwalk.study.rows import GAPS, PROBLEM, SUCCESS
from temperwalk.study.trials import run_trial, trial_options

BASELINES = ("parallel-tempering", "anneal")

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
    seeds : list of int
    asset_counts, k, lam : optional
        For generated problems: 4, 6 and 8 assets, half of them held, and lam = 4 by default.
    local_restarts, max_sweeps : int, optional
        Restarts, and a work limit, in place of each method's own.
    engine : {"auto", "python", "compiled"}
    reference : float, or a list or dict like `models`, optional
        The best known objective of a problem that is too large to enumerate. The default is the best of any trial.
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
        options=trial_options(local_restarts, max_sweeps, engine),
        target=target,
        run_trial=run_trial,
        trial_columns=_TRIALS,
        summary_columns=_SUMMARY,
    )
    return run_study(design, **options)
