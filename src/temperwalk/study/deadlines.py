"""The fixed-deadline runner: every method, budget and seed through `run_budgeted`."""

import time
from typing import Any, Unpack

from temperwalk.study import budget
from temperwalk.study.budget.trial import checked_budget
from temperwalk.study.core import StudyOptions, run_study
from temperwalk.study.design import Design, Trial, listed
from temperwalk.study.instances import instances_of
from temperwalk.study.results import Study
from temperwalk.study.rows import GAPS, PROBLEM, SUCCESS
from temperwalk.tables import Row

_TRIALS = (
    *(*PROBLEM, "method_id", "seed", "budget_seconds", "elapsed_seconds", "overrun_seconds", "status"),
    *("candidate", "objective", "candidate_seconds", *GAPS, "feasible", "solver_status", "error", "worker_exitcode"),
    *("invalid_candidates", "late_candidates", "timings", "compile_seconds", "solver_diagnostics", "incumbents"),
)
_SUMMARY = (
    *(*PROBLEM, "method_id", "budget_seconds", "seed_count", "feasible_rate", "error_count", "best_objective"),
    *("mean_objective", "std_objective", "reference_objective", "reference_kind", "target", *SUCCESS),
    *("mean_runtime_seconds", "compile_seconds", "best_selection_or_weights"),
)

_warmed: set[tuple[str, type]] = set()


def run_deadlines(
    models: Any,
    methods: Any,
    budgets: Any,
    seeds: Any = (0,),
    *,
    warm_up: bool = True,
    reference: Any = None,
    target: float = 1e-12,
    **options: Unpack[StudyOptions],
) -> Study:
    """Run every method under each deadline with every seed, each trial in a process of its own.

    Parameters
    ----------
    budgets : list of float
        Seconds for a whole trial, as `run_budgeted` counts them.
    warm_up : bool
        Fill the compile cache before a built-in method's first trial, so that all of its trials start alike.
    models, methods, seeds, reference, target, **options
        As for `compare`.

    Returns
    -------
    Study
        Its trials have the fields of `run_budgeted`'s result.
    """
    design = Design(
        runner="budget",
        instances=instances_of(models, reference),
        methods=methods,
        seeds=seeds,
        budgets=listed("budgets", budgets, checked_budget),
        options={"warm_up": bool(warm_up)},
        target=target,
        run_trial=_run_trial,
        trial_columns=_TRIALS,
        summary_columns=_SUMMARY,
    )
    return run_study(design, **options)


def _run_trial(model: Any, trial: Trial) -> Row:
    assert trial.budget is not None
    compiling, started, kind = 0.0, time.perf_counter(), (trial.method.id, type(model))
    if trial.options["warm_up"] and kind not in _warmed:
        if budget.warm_up(model, trial.method):
            compiling = time.perf_counter() - started
        _warmed.add(kind)
    result = budget.run_budgeted(model, trial.method, trial.budget, trial.seed)
    bits = None if result.candidate is None else "".join(map(str, result.candidate))
    times = {"runtime_seconds": result.elapsed_seconds, "compile_seconds": compiling}
    return result.to_dict() | times | {"selection_or_weights": bits}
