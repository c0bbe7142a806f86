import os
import subprocess
import sys

import numpy as np
import pytest

import temperwalk as tw
from temperwalk.study import problem_id, rescore
from tests.solvers.checkpoints import stored
from tests.study.subclasses import Fees, MustHoldLast, moments, objective, portfolio


def charged(fee, doubled=False):
    class Charged(tw.ExactKPortfolioModel):
        calls = 0

        def cost(self, state):
            self.calls += 1
            return super().cost(state) + fee

    if doubled:
        Charged.random_transition = lambda self, state, rng: (0, 0)
    return portfolio(5, 2, Charged)


def test_any_change_to_a_problem_changes_its_id():
    mu, sigma = moments(5)
    changed = [(mu + 1e-15, sigma, 1, 2), (mu, 2 * sigma, 1, 2), (mu, sigma, 2, 2), (mu, sigma, 1, 3)]
    models = [tw.ExactKPortfolioModel(*each) for each in changed]
    models += [portfolio(5, 2), portfolio(5, 2, MustHoldLast), charged(1.0), charged(2.0), charged(1.0, doubled=True)]
    models += [portfolio(5, 2, Fees, fees=np.full(5, fee)) for fee in (1.0, 2.0)]
    assert len({problem_id(model) for model in models}) == len(models)


def test_an_id_ignores_labels_layout_and_rescoring():
    mu, sigma = moments(5)
    labelled = tw.ExactKPortfolioModel(dict(zip("abcde", mu, strict=True)), np.asfortranarray(sigma), 1, 2)
    assert problem_id(labelled) == problem_id(portfolio(5, 2))
    model = charged(1.0)
    rescore(model, [1, 1, 0, 0, 0])
    assert problem_id(model) == problem_id(charged(1.0))


def test_an_id_is_the_same_in_another_process():
    script = "from tests.study.test_scoring import *; print(problem_id(portfolio(5, 2, Fees, fees=np.ones(5))))"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert printed.strip() == problem_id(portfolio(5, 2, Fees, fees=np.ones(5)))


def test_rescoring_uses_the_models_own_cost():
    x = [0, 1, 0, 0, 1]
    plain = objective(portfolio(5, 2), x)
    assert rescore(portfolio(5, 2), x) == pytest.approx(plain)
    assert rescore(portfolio(5, 2, Fees, fees=np.arange(5.0)), x) == pytest.approx(plain + 4)
    assert rescore(charged(np.inf), x) is None
    assert rescore(portfolio(5, 2), [1, 1, 1, 0, 0]) is None


def test_ids_are_those_in_released_journals():
    assert (
        problem_id(stored.MODELS["quadratic"]()) == "5bdad0ae3c4e76f999c12e709cc55335cd6c1715f05ed223c34f54c5b2d7ec4c"
    )
    assert (
        problem_id(stored.MODELS["portfolio"]()) == "a0ba2166a96e90082151103f8b946abcf587266c9d24f16e4f6e35b31b8fe400"
    )

    class Marked(tw.ExactKPortfolioModel):
        """It has no code, since the digest of that depends on the version of Python."""

    model = stored.altered(Marked(*stored.moments(), 0.5, 4), fees=[1, 2.5])
    assert problem_id(model) == "f8fd9290e0d9122cd5b374cc352f46bedcb9acd68859b6829e4da1b404aee180"


def test_constraints_count_in_an_id():
    ids = [problem_id(stored.constrained(*options)) for options in [(), (1.0,), (2.0,)]]
    assert len(set(ids)) == 3
    assert ids[0] == problem_id(stored.MODELS["portfolio"]())
    assert ids[1] == problem_id(stored.constrained(1.0))


@pytest.mark.parametrize("nested", [False, True])
def test_the_code_of_a_constraint_counts_in_an_id(nested):
    class Outer(tw.Constraint):
        def __init__(self, inner):
            self.inner = [inner]

        def violation(self, members):
            return self.inner[0].violation(members)

    def id_with(violation):
        constraint = type("Inner", (tw.Constraint,), {"violation": violation})()
        return problem_id(portfolio(5, 2, constraints=[Outer(constraint) if nested else constraint]))

    first = id_with(lambda self, members: members[0] - 1.0)
    assert first == id_with(lambda self, members: members[0] - 1.0)
    assert first != id_with(lambda self, members: members[0] - 2.0)
