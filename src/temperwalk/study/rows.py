"""Turns the outcomes of trials into a study's two tables."""

import collections
import statistics
from collections.abc import Iterable
from typing import Any

from temperwalk.study.design import Design, Trial
from temperwalk.study.instances import Instance
from temperwalk.study.proving import branch_and_bound
from temperwalk.study.statistics import Estimate, success_rate, time_to_solution
from temperwalk.tables import Row

PROBLEM = ("dataset", "n_assets", "k", "method", "lambda", "problem_id")
GAPS = ("reference_objective", "reference_kind", "absolute_gap", "normalised_gap", "target", "target_hit")
SUCCESS = (
    *("trial_count", "success_count", "success_rate", "success_rate_low", "success_rate_high"),
    *("tts99_seconds", "tts99_low_seconds", "tts99_high_seconds", "mean_normalised_gap", "max_normalised_gap"),
)

_ROUNDING = 1e-12


def trial_rows(design: Design, trials: list[tuple[Instance, Trial]], outcomes: dict[int, Row]) -> list[Row]:
    """Return a row for each trial that has an outcome, with every field that any runner reports."""
    done = [(*trial, outcomes[number]) for number, trial in enumerate(trials) if number in outcomes]
    objectives = collections.defaultdict(list)
    for instance, _, outcome in done:
        objectives[instance].append(outcome.get("objective"))
    proven = {instance for instance, trial, outcome in done if _proves(trial, outcome)}
    references = {each: _reference(each, _known(found), each in proven) for each, found in objectives.items()}
    rows = []
    for instance, trial, outcome in done:
        feasible = outcome.get("objective") is not None
        name = trial.method.id if trial.budget else trial.method.title  # as `run_budgeted` has it
        row = instance.columns | {"method": name, "method_id": trial.method.id, "seed": trial.seed}
        row |= {"budget_seconds": trial.budget, "feasible": feasible, "feasible_rate": float(feasible)}
        row |= instance.return_and_risk(outcome.get("selection_or_weights")) | outcome | references[instance]
        rows.append(row | _gaps(row, instance, design.target))
    return rows


def _proves(trial: Trial, outcome: Row) -> bool:
    """A user's method may call its answer optimal too, but only our own proof is believed."""
    return trial.method.function is branch_and_bound and outcome.get("solver_status") == "optimal"


def _reference(instance: Instance, found: list[float], is_proven: bool) -> Row:
    """Choose the proven optimum, else the caller's figure unless a trial beat it, else the best of any trial."""
    best, given = min(found, default=None), instance.given_reference
    value: float | None
    if instance.optimum is not None:
        value, kind = instance.optimum, "optimum"
    elif is_proven:
        value, kind = best, "optimum"
    elif given is not None and (best is None or best >= given - _ROUNDING * abs(given)):
        value, kind = given, "given"
    else:
        value, kind = best, "best found"
    return {"reference_objective": value, "reference_kind": None if value is None else kind}


def _gaps(row: Row, instance: Instance, target: float) -> Row:
    if not row["feasible"]:
        return {"target": target, "target_hit": False}
    gap = max(row["objective"] - row["reference_objective"], 0.0)
    normalised = gap / (instance.scale or abs(row["reference_objective"]) or 1.0)
    return {"absolute_gap": gap, "normalised_gap": normalised, "target": target, "target_hit": normalised <= target}


def grouped(rows: list[Row]) -> list[list[Row]]:
    """Return the trials behind each row of the summary."""
    groups = collections.defaultdict(list)
    for row in rows:
        groups[row["dataset"], row["method_id"], row.get("budget_seconds")].append(row)
    return list(groups.values())


def summary_row(trials: list[Row]) -> Row:
    """Quality covers the feasible trials. Runtime, feasibility and success cover all."""

    def known(column: str) -> list[Any]:
        return _known(trial.get(column) for trial in trials)

    best = min((trial for trial in trials if trial["feasible"]), key=lambda t: t["objective"], default=trials[0])
    objectives, successes = known("objective"), sum(known("target_hit"))
    row: Row = best | {
        "seed_count": len(set(known("seed"))),
        "instance_count": len(set(known("problem_id"))),
        "trial_count": len(trials),
        "success_count": successes,
        "error_count": len(known("error")),
        "feasible_rate": len(objectives) / len(trials),
        "solver_status": ",".join(sorted(set(known("solver_status")))),
        "lower_bound": max(known("lower_bound"), default=None),
        "mip_gap": min(known("mip_gap"), default=None),
        "best_objective": best.get("objective"),
        "best_selection_or_weights": best.get("selection_or_weights"),
        "std_objective": statistics.pstdev(objectives) if objectives else None,
        "max_normalised_gap": max(known("normalised_gap"), default=None),
        "compile_seconds": sum(known("compile_seconds")),
    }
    for column in "objective", "return", "risk", "runtime_seconds", "absolute_gap", "normalised_gap":
        row[f"mean_{column}"] = statistics.mean(values) if (values := known(column)) else None
    row |= _spelled("success_rate{}", success_rate(successes, len(trials)))
    if seconds := row["mean_runtime_seconds"]:
        row |= _spelled("tts99{}_seconds", time_to_solution(seconds, successes, len(trials)))
    return row


def _known(values: Iterable[Any]) -> list[Any]:
    return [value for value in values if value is not None]


def _spelled(pattern: str, estimate: Estimate) -> Row:
    parts = {"": estimate.value, "_low": estimate.low, "_high": estimate.high}
    return {pattern.format(suffix): value for suffix, value in parts.items()}
