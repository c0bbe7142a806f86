import json
import sys

import attrs
import numpy as np
import pytest

import temperwalk as tw
from temperwalk.study import Method, Request, get_method, method_ids, methods, register_method
from tests.study.subclasses import Fees, MustHoldLast, moments, objective, portfolio, selections

BASELINES = ["parallel-tempering", "anneal"]
OTHERS = ["tuned-tempering", "tuned-anneal", "population-anneal", "random", "descent", "tabu"]


def quick(method, model, **options):
    limit = {"restarts": 1} if method in BASELINES else {"max_sweeps": 2 if method == "population-anneal" else 40}
    return get_method(method).run(model, Request(engine="python", **limit, **options))


@pytest.fixture(autouse=True)
def own_table(monkeypatch):
    monkeypatch.setattr(methods, "_TABLE", dict(methods._TABLE))


@pytest.mark.parametrize("method", [*BASELINES, *OTHERS, "exhaustive"])
def test_each_method_finds_the_optimum_and_reports_its_way_there(method):
    rng, seen = np.random.default_rng(1), []
    model = tw.ExactKQuadraticModel(rng.normal(size=(8, 8)), rng.normal(size=8), 3)
    result = quick(method, model, seed=5, candidate_callback=lambda x, details: seen.append((x, details)))
    costs = [objective(model, x) for x, _ in seen]
    assert result.objective == pytest.approx(min(objective(model, x) for x in selections(model)), abs=1e-12)
    assert costs == sorted(set(costs), reverse=True)
    assert seen[-1][0].tolist() == result.candidate.tolist()
    assert (result.status == "optimal") == (result.lower_bound is not None) == (method == "exhaustive")
    assert json.dumps(result.diagnostics, allow_nan=False) == json.dumps(quick(method, model, seed=5).diagnostics)
    if method != "exhaustive":
        assert get_method(method).first_start(model, 5).tolist() == seen[0][0].tolist()


@pytest.mark.parametrize("method", [*BASELINES, *OTHERS, "exhaustive"])
@pytest.mark.parametrize("k", [0, 4])
def test_a_lone_selection_is_returned_at_once(method, k):
    assert get_method(method).run(portfolio(4, k), Request(time_limit=1000)).candidate.sum() == k


@pytest.mark.parametrize(
    ("method", "function"),
    [("parallel-tempering", tw.parallel_tempering_binary_baseline), ("anneal", tw.simulated_annealing_binary_baseline)],
)
def test_a_baseline_gives_its_functions_numbers(method, function):
    direct = function(*moments(9), 3.7, 4, seed=3, restarts=2, engine="python")
    result = get_method(method).run(tw.ExactKPortfolioModel(*moments(9), 3.7, 4), Request(3, 2, engine="python"))
    assert (result.objective, result.message, result.status) == (direct.objective, direct.message, direct.status)


@pytest.mark.parametrize("method", [*BASELINES, *OTHERS, "exhaustive"])
def test_an_overridden_cost_counts(method):
    plain = quick("exhaustive", portfolio(8, 3))
    model = portfolio(8, 3, Fees, fees=np.where(plain.candidate, 0.5, 0.01))
    truth = min(objective(model, x) + (model.fees * x).max() for x in selections(model))
    result = quick(method, model)
    assert result.objective == pytest.approx(truth, abs=1e-12)
    assert result.candidate @ plain.candidate == 0


@pytest.mark.parametrize("method", OTHERS)
def test_a_models_own_starts_and_moves_count(method):
    mu, sigma = moments(8)
    mu[-1] = -1
    model = MustHoldLast(mu, sigma, 1.0, 3)
    truth = min(objective(model, x) for x in selections(model) if x[-1])
    assert quick(method, model).objective == pytest.approx(truth, abs=1e-12)


def test_a_method_refuses_a_subclass_that_it_would_misread():
    for method in BASELINES:
        with pytest.raises(ValueError, match=r"would ignore MustHoldLast\.random_state"):
            quick(method, portfolio(6, 2, MustHoldLast))
    with pytest.raises(ValueError, match=r"MustHoldLast\.random_state"):
        quick("exhaustive", portfolio(6, 2, MustHoldLast))


def test_a_registered_method_is_rescored():
    model = portfolio(4, 2)
    boast = tw.ClassicalResult([1.0, 0, 0, True], -99, "done", diagnostics={"shots": np.int64(3), "rate": np.nan})
    register_method("My.sampler", lambda model, request: boast, "Sampler")
    result = get_method("my.SAMPLER").run(model)
    assert method_ids()[-1] == "My.sampler"
    assert result.objective == pytest.approx(objective(model, [1, 0, 0, 1]))
    assert result.diagnostics == {"shots": 3, "rate": None}


@pytest.mark.parametrize("answer", [None, "1100", [1, 1, 1, 0], [1, 1], [2, 0, 0, 0], [[1], [1, 0]], [0.5] * 4])
def test_garbage_is_an_error_that_names_the_method(answer):
    with pytest.raises(ValueError, match=r"junk returned .* length 4 with 2 ones"):
        Method("junk", "Junk", lambda model, request: answer).run(portfolio(4, 2))


def test_a_method_cannot_end_the_process():
    with pytest.raises(RuntimeError, match="quitter called exit"):
        Method("quitter", "Quitter", lambda model, request: sys.exit(3)).run(portfolio(4, 2))


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="the nearest is 'tabu'"):
        get_method("taboo")
    with pytest.raises(ValueError, match="built-in"):
        register_method("Anneal", print)
    with pytest.raises(ValueError, match="id must be"):
        register_method("a,b", print)
    for name in attrs.fields_dict(Request):
        with pytest.raises(ValueError, match=name):
            Request(**{name: -1})
