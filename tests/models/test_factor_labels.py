"""Labels that could pass for something else."""

import numpy as np
import pandas as pd

import temperwalk as tw


def labelled(labels):
    rng = np.random.default_rng(0)
    mu, loadings = pd.Series(rng.random(4), labels), pd.DataFrame(rng.normal(size=(4, 2)), labels)
    return tw.FactorPortfolioModel(mu, loadings, pd.Series(0.1, labels), lam=1.0, k=2)


def test_sampled_states_match_their_costs_when_the_labels_are_numbers():
    model = labelled([2, 0, 3, 1])
    samples = tw.ParallelTempering(model, temperatures=[1, 2], engine="python").sample(20, burn_in=1)
    states = [samples.states[i, 0] for i in range(20)]
    np.testing.assert_allclose([model.cost(state) for state in states], samples.costs[:, 0])
    np.testing.assert_array_equal(np.asarray(samples.states)[:, 0], [state.x for state in states])


def test_a_start_may_have_the_label_x():
    model = labelled(list("wxyz"))
    assert model.make_state(pd.Series([1, 1, 0, 0], list("xzwy"))).members.tolist() == [1, 3]
