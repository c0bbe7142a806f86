"""The sampler against dimod's own tests and its exact solver."""

import itertools
import unittest

import dimod
import dimod.testing
import numpy as np
import pytest

from temperwalk.integrations import dimod as adapter
from temperwalk.integrations.dimod import TemperwalkSampler

QUICK = {"engine": "python", "num_sweeps": 30, "seed": 0}


@dimod.testing.load_sampler_bqm_tests(TemperwalkSampler)
class TestDimodsOwn(unittest.TestCase):
    def test_api(self):
        dimod.testing.assert_sampler_api(TemperwalkSampler())


def problem(vartype, n=8):
    bqm = dimod.generators.gnp_random_bqm(n, 0.7, vartype, random_state=1, bias_generator=_normal)
    return bqm.relabel_variables({0: "z", 1: ("a", 1), 2: 0, 3: frozenset("x")}, inplace=False)


def _normal(size):
    return np.random.default_rng(size).normal(size=size)


@pytest.mark.parametrize("vartype", ["SPIN", "BINARY"])
@pytest.mark.parametrize("method", TemperwalkSampler().properties["methods"])
@pytest.mark.parametrize("k", [None, 0, 3])
def test_agrees_with_the_exact_solver(vartype, method, k):
    bqm = problem(vartype)
    exact = dimod.ExactSolver().sample(bqm).record
    samples = TemperwalkSampler().sample(bqm, method=method, k=k, num_reads=2, **QUICK)
    assert len(samples) == 2
    dimod.testing.assert_sampleset_energies(samples, bqm)
    if k is not None:
        exact = exact[(exact.sample == 1).sum(1) == k]
        assert ((samples.record.sample == 1).sum(1) == k).all()
    assert samples.first.energy == pytest.approx(exact.energy.min())


def test_reads_differ_and_the_recorded_seed_repeats_them():
    flat, options = dimod.BQM(40, "SPIN"), {"num_reads": 4, "num_sweeps": 1, "engine": "python"}
    first = TemperwalkSampler().sample(flat, **options)
    again = TemperwalkSampler().sample(flat, seed=first.info["seed"], **options)
    assert len(first.aggregate()) == 4
    assert (first.record.sample == again.record.sample).all()


def test_the_time_limit_is_shared_by_the_reads(monkeypatch):
    class Clock:
        perf_counter = itertools.count(0, 0.01).__next__

    monkeypatch.setattr(adapter, "time", Clock)
    assert len(TemperwalkSampler().sample(problem("SPIN"), num_reads=100, time_limit=0.048, engine="python")) == 4


def test_an_empty_model_gives_its_offset():
    assert TemperwalkSampler().sample(dimod.BQM({}, {}, 1.5, "SPIN"), num_reads=2).record.energy.tolist() == [1.5] * 2


@pytest.mark.parametrize(
    "option", [{"num_reeds": 1}, {"num_reads": 0}, {"k": 9}, {"method": "x"}, {"time_limit": 0}, {"seed": -1}]
)
def test_bad_options_are_named(option):
    with pytest.raises((TypeError, ValueError), match=next(iter(option))):
        TemperwalkSampler().sample(problem("SPIN"), **option)


def test_bad_biases_are_named():
    with pytest.raises(ValueError, match="'a' must be finite"):
        TemperwalkSampler().sample_ising({"a": np.nan}, {})
    with pytest.raises(ValueError, match=r"'[ab]', '[ab]'\) must be finite"):
        TemperwalkSampler().sample_ising({}, {("a", "b"): np.inf})
