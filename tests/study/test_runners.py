"""What `validate`, `compare` and `run_deadlines` report."""

import json
import logging
import math
import os
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import temperwalk as tw
from temperwalk.study import Method, compare, comparison_model, run_deadlines, validate
from tests.study.runners import GUESS, guess, least_objective, problem, read, untimed

QUICK = {"engine": "python", "local_restarts": 1}


def test_validation_scores_the_documented_instances_against_enumeration():
    study = validate([GUESS])
    expected = [(n, draw, seed) for n in (4, 6, 8) for draw in (101, 202, 303) for seed in (0, 1, 2)]
    assert [(trial["n_assets"], trial["instance_seed"], trial["seed"]) for trial in study.trials] == expected
    for trial in study.trials:
        n, k = trial["n_assets"], trial["n_assets"] // 2
        rng = np.random.default_rng(np.random.SeedSequence([trial["instance_seed"], n]))
        mu, b = rng.uniform(0.04, 0.20, n), rng.normal(0, 0.08, (n, 3))
        sigma = b @ b.T + np.diag(rng.uniform(0.01, 0.05, n))
        x, best = np.array(list(trial["selection_or_weights"]), int), least_objective(mu, sigma, 4, k)
        gap = 4 * x @ sigma @ x - mu @ x - best
        normalised = gap / (4 * k**2 * np.abs(sigma).max() + k * mu.max())
        found = trial["reference_objective"], trial["absolute_gap"], trial["normalised_gap"]
        assert found == pytest.approx((best, gap, normalised), abs=1e-12)
        assert trial["target_hit"] == (normalised <= 1e-3)
    assert 0 < sum(row["success_count"] for row in study.summary) < 27


def test_a_comparison_repeats_the_baseline_on_the_documented_instance():
    study = compare(methods="anneal", asset_counts=[8], k=3, seeds=[5], **QUICK)
    rng = np.random.default_rng(131)
    mu, b = np.linspace(0.07, 0.18, 8) + rng.normal(0, 0.008, 8), rng.normal(0, 0.08, (8, 3))
    sigma = b @ b.T + np.diag(np.linspace(0.03, 0.09, 8))
    direct = tw.simulated_annealing_binary_baseline(mu, sigma, 4, 3, seed=5, restarts=1, engine="python")
    (trial,), w = study.trials, direct.candidate / 3
    assert (trial["notes"], trial["method"]) == (direct.message, "Classical simulated annealing")
    found = trial["objective"], trial["return"], trial["risk"]
    assert found == pytest.approx((direct.objective, mu @ w, math.sqrt(w @ sigma @ w)))


def unreliable(model, request):
    if request.seed == 0:
        raise RuntimeError("no qubits")
    x = {1: [1, 1, 1, 0, 0, 0], 2: [0, 1, 0, 1, 0, 0], 3: [1, 1, 0, 0, 0, 0]}[request.seed]
    return tw.ClassicalResult(np.array(x), -99.0, "optimal")


def test_claims_are_rescored_and_failures_stay_in_the_denominator(caplog):
    model = problem()
    study = compare(model, [Method("u", "U", unreliable)], seeds=range(4))
    (row,), best, worse = study.summary, least_objective(model.mu, model.sigma, 1, 2), (3 + 2) / 64 - 11 / 32
    assert [trial["objective"] for trial in study.trials] == [None, None, best, worse]
    assert [bool(trial["error"]) for trial in study.trials] == [True, True, False, False]
    assert (row["feasible_rate"], row["success_rate"], row["best_selection_or_weights"]) == (0.5, 0.25, "010100")
    assert (row["mean_objective"], row["std_objective"]) == pytest.approx(((best + worse) / 2, (worse - best) / 2))
    seconds = np.mean([trial["runtime_seconds"] for trial in study.trials])
    assert row["tts99_seconds"] == pytest.approx(seconds * math.log(0.01) / math.log(0.75))
    assert "no qubits" in caplog.text
    assert "1/4 [0.6, 80.6%]" in str(study)


def test_a_method_that_always_fails_still_has_its_row():
    (row,) = compare(comparison_model(80), [Method("u", "U", unreliable)], seeds=[0]).summary
    assert (row["success_rate"], row["best_objective"], row["tts99_seconds"]) == (0, None, math.inf)


def test_a_large_problem_is_scored_against_the_given_or_the_best_found_objective():
    model = comparison_model(80)
    plain = compare(model, [GUESS]).summary[0]
    best = plain["best_objective"]
    given, beaten = (compare(model, [GUESS], reference=best + step).summary[0] for step in (-1, 1e-3))
    scores = [
        (row["reference_kind"], row["reference_objective"], row["success_count"]) for row in (plain, given, beaten)
    ]
    assert scores == [("best found", best, 1), ("given", best - 1, 0), ("best found", best, 1)]


class Taxed(tw.ExactKPortfolioModel):
    def cost(self, state):
        return super().cost(state) + state.x[3]

    def cost_difference(self, state, transition):
        entering, leaving = state.unselected[transition[1]], state.selected[transition[0]]
        return super().cost_difference(state, transition) + (entering == 3) - (leaving == 3)


def test_a_subclass_is_scored_by_its_own_cost():
    model = problem()
    study = compare(Taxed(model.mu, model.sigma, 1.0, 2), ["tuned-tempering", "exhaustive"], max_sweeps=20, **QUICK)
    best = least_objective(model.mu - np.eye(6)[3], model.sigma, 1, 2)
    assert {(row["best_objective"], row["reference_objective"]) for row in study.summary} == {(best, best)}


def test_tables_do_not_depend_on_the_workers():
    def tables(**workers):
        study = validate(["descent", "tuned-tempering", GUESS], asset_counts=[7, 5], max_sweeps=2, **QUICK, **workers)
        return untimed(study.trials), untimed(study.summary)

    with ThreadPoolExecutor(3) as threads:
        assert tables() == tables(executor=threads) == tables(jobs=2)


def fatal(model, request):
    return os._exit(1) if request.seed else guess(model, request)


def test_a_trial_that_kills_its_workers_is_a_failure(tmp_path):
    study = compare(problem(), [Method("fatal", "F", fatal)], seeds=[1, 0], jobs=2, output=tmp_path / "s.csv")
    assert [trial["feasible"] for trial in study.trials] == [False, True]
    assert "died" in study.trials[0]["error"]
    assert read(tmp_path / "s.csv")[0]["feasible_rate"] == "0.5"


class BuiltIn(Method):
    compiled = True


def test_warming_up_is_timed_apart_and_never_calls_a_users_method():
    pytest.importorskip("numba")
    calls = []

    def slow_at_first(model, request):
        time.sleep(0 if calls else 0.3)
        calls.append(request.seed)
        return guess(model, request)

    first, second = compare(problem(), [BuiltIn("warm", "W", slow_at_first)], seeds=[7, 8]).trials
    assert first["runtime_seconds"] < 0.3 <= first["compile_seconds"]
    assert second["compile_seconds"] == 0
    calls.clear()
    compare(problem(), [Method("paid", "P", slow_at_first)], seeds=[7, 8])
    assert calls == [7, 8]


def test_code_that_can_not_be_compiled_runs_in_python_and_is_no_failure():
    def interpreted(model, request):
        if request.engine == "compiled" and model.n == 6:
            raise tw.CompileError("too dynamic")
        return guess(model, request)

    pytest.importorskip("numba")
    with pytest.warns(tw.FallbackWarning, match="too dynamic"):
        study = compare([comparison_model(4), problem()], [BuiltIn("dynamic", "D", interpreted)])
    assert [row["feasible_rate"] for row in study.summary] == [1, 1]


def test_compiling_inside_a_users_method_is_reported(caplog):
    pytest.importorskip("numba")

    class Fresh(tw.Metropolis):
        pass

    def compiling(model, request):
        solver = tw.SimulatedAnnealing(model, walker=Fresh, engine="compiled", temperatures=[1.0])
        return solver.solve(max_sweeps=2).state.x

    with caplog.at_level(logging.WARNING):
        study = compare(problem(), [Method("c", "C", compiling)], seeds=[0, 1])
    assert [trial["compile_seconds"] for trial in study.trials] == [None, 0]
    assert "runtime of 1 of the trials includes compiling" in caplog.text


def test_deadlines_give_a_row_for_each_trial_with_json_fields(tmp_path):
    model = problem()
    study = run_deadlines({"=six": model}, ["exhaustive"], [0.001, 30], [4], trials_output=tmp_path / "t.csv")
    late, timely = read(tmp_path / "t.csv")
    assert (late["status"], late["candidate"], late["target_hit"]) == ("time_limit", "", "False")
    assert (timely["status"], timely["method"], timely["dataset"]) == ("completed", "exhaustive", "'=six")
    assert json.loads(timely["candidate"]) == json.loads(timely["incumbents"])[-1]["candidate"] == [0, 1, 0, 1, 0, 0]
    assert "startup_seconds" in json.loads(timely["timings"])
    assert study.gaps() == {"exhaustive": [(0.001, [math.inf]), (30, [0])]}


@pytest.mark.parametrize(
    ("runner", "options", "message"),
    [
        (validate, {"asset_counts": [17]}, "from 2 to 16"),
        (validate, {"seeds": [1, 2, 1]}, "seeds lists 1 more than once"),
        (validate, {"seeds": []}, "at least one"),
        (validate, {"seeds": range(200_000)}, "the limit is 1,000,000"),
        (validate, {"methods": ["aneal"]}, "nearest is 'anneal'"),
        (validate, {"local_restarts": 0}, "local_restarts"),
        (validate, {"max_sweeps": 1.5}, "max_sweeps"),
        (validate, {"target": math.nan}, "target"),
        (validate, {"ouptut": "a.csv"}, "no option 'ouptut'"),
        (compare, {"asset_counts": [4], "k": 5}, "k must"),
        (compare, {"asset_counts": [10**6]}, "20,000"),
        (compare, {"models": problem(), "k": 3}, "generated problems"),
        (compare, {"models": [np.eye(2)]}, "model must be"),
        (compare, {"reference": [1.0]}, "each of 3 problems"),
        (compare, {"jobs": 2, "scheduler": "x"}, "only one"),
        (compare, {"plot": "a.doc"}, "must end in"),
    ],
)
def test_bad_options_are_refused_before_any_file_is_made(runner, options, message, tmp_path):
    with pytest.raises((ValueError, TypeError), match=message):
        runner(output=tmp_path / "s.csv", **options)
    assert not list(tmp_path.iterdir())
