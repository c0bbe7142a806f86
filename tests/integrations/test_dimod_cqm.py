"""Constrained quadratic models, against dimod's enumeration."""

import itertools

import dimod
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from temperwalk.integrations.dimod import TemperwalkSampler
from temperwalk.readers.problems.cqm import program_of

QUICK = {"engine": "python", "num_sweeps": 60, "seed": 0}
NUMBERS = st.sampled_from([-3, -1, -0.7, 0, 0.1, 0.2, 0.3, 1, 2.5])


@st.composite
def small_models(draw):
    cqm = dimod.CQM()
    for label in draw(st.lists(st.sampled_from(["z", 0, ("a", 1), "b"]), min_size=1, unique=True)):
        vartype = draw(st.sampled_from(["BINARY", "SPIN", "INTEGER"]))
        least = draw(st.integers(-2, 2))
        bounds = {"lower_bound": least, "upper_bound": least + draw(st.integers(0, 3))} if vartype == "INTEGER" else {}
        cqm.add_variable(vartype, label, **bounds)
    labels = list(cqm.variables)
    bits = [v for v in labels if cqm.vartype(v) is not dimod.INTEGER]
    pairs = [(u, v) for u, v in itertools.combinations_with_replacement(labels, 2) if u != v or u not in bits]
    cqm.set_objective([(*term, draw(NUMBERS)) for term in [(), *zip(labels), *pairs]])
    for index in range(draw(st.integers(0, 3))):
        # dimod allows a quadratic penalty only on bits, and its older releases misjudge a row with no variable.
        penalty = draw(st.sampled_from([None, "linear", "quadratic"] if bits else [None, "linear"]))
        terms = [(), *zip(bits if penalty == "quadratic" else labels)]
        soft = {"weight": draw(st.sampled_from([0.5, 3])), "penalty": penalty} if penalty else {}
        sense = draw(st.sampled_from(["<=", ">=", "=="]))
        cqm.add_constraint([(*term, draw(NUMBERS)) for term in terms], sense, draw(NUMBERS), f"c{index}", **soft)
    return cqm


@given(small_models())
@settings(max_examples=100, derandomize=True, deadline=None)
def test_every_state_has_dimods_energy_and_feasibility(cqm):
    program = program_of(cqm)
    model = program.model
    bits = np.array(list(itertools.product((0, 1), repeat=model.n)))
    values = program.encoding.values(bits)
    exact = dimod.ExactCQMSolver().sample_cqm(cqm)
    rows = {tuple(row.sample[v] for v in cqm.variables): row for row in exact.data()}
    assert set(map(tuple, values)) == rows.keys()
    for x, value in zip(bits, values, strict=True):
        state = model.make_state(x)
        assert model.cost(state) == pytest.approx(rows[tuple(value)].energy, abs=1e-9)
        assert (model.violation(state) <= 0) == rows[tuple(value)].is_feasible
        assert (program.encoding.values(program.encoding.bits(value)) == value).all()


@given(small_models())
@settings(max_examples=20, derandomize=True, deadline=None)
def test_samples_are_optimal_and_as_dimod_describes_them(cqm):
    samples = TemperwalkSampler().sample_cqm(cqm, **QUICK)
    theirs = dimod.SampleSet.from_samples_cqm((samples.record.sample, samples.variables), cqm)
    assert samples.vartype is theirs.vartype and samples.info["constraint_labels"] == theirs.info["constraint_labels"]
    assert samples.first.energy == pytest.approx(theirs.first.energy)
    assert (samples.record.is_satisfied == theirs.record.is_satisfied).all()
    exact = dimod.ExactCQMSolver().sample_cqm(cqm).record
    assert samples.first.is_feasible == theirs.first.is_feasible == exact.is_feasible.any()
    if samples.first.is_feasible:
        assert samples.first.energy == pytest.approx(exact.energy[exact.is_feasible].min())


def colouring():
    cqm = dimod.CQM()
    for node in "abc":
        cqm.add_discrete([(node, colour) for colour in range(3)], label=node)
    clashes = [((u, colour), (v, colour), 5) for u, v in ("ab", "bc") for colour in range(3)]
    cqm.set_objective([*clashes, *((v, v[1]) for v in cqm.variables)])
    return cqm


@pytest.mark.parametrize("method", TemperwalkSampler().properties["methods"])
def test_one_hot_groups(method):
    first = TemperwalkSampler().sample_cqm(colouring(), method=method, **QUICK).first
    assert first.is_feasible and {v for v in first.sample if first.sample[v]} == {("a", 0), ("b", 1), ("c", 0)}


@pytest.mark.parametrize("coefficients", [np.arange(1.0, 41), np.random.default_rng(0).normal(size=40)])
def test_a_squared_violation_with_many_values_is_interpolated(coefficients):
    cqm = dimod.CQM()
    cqm.add_variables("BINARY", 40)
    cqm.add_constraint(enumerate(coefficients), "<=", -2, weight=2, penalty="quadratic")
    model = program_of(cqm).model
    for x in np.random.default_rng(1).random((20, 40)) < np.linspace(0, 1, 20)[:, None]:
        assert model.cost(model.make_state(x)) == pytest.approx(2 * max(coefficients @ x + 2, 0) ** 2, 1e-3, 1e-5)


def test_initial_states():
    cqm = dimod.CQM()
    cqm.set_objective(dimod.Integer("n", lower_bound=-3, upper_bound=9) + dimod.Spin("s"))
    starts = [{"s": -1, "n": 6}, {"s": 1, "n": -3}]
    samples = TemperwalkSampler().sample_cqm(cqm, initial_states=starts, num_sweeps=0)
    assert list(samples.samples(sorted_by=None)) == starts
    with pytest.raises(ValueError, match="'n' can't be 10"):
        TemperwalkSampler().sample_cqm(cqm, initial_states={"s": 1, "n": 10})


def test_a_model_with_no_variables():
    cqm = dimod.CQM()
    cqm.objective.offset = 2
    assert TemperwalkSampler().sample_cqm(cqm, num_reads=2, **QUICK).record.energy.tolist() == [2, 2]


def test_refusals():
    with pytest.raises(TypeError, match="cqm must be"):
        TemperwalkSampler().sample_cqm(dimod.BQM("SPIN"))
    with pytest.raises(ValueError, match="add a constraint"):
        TemperwalkSampler().sample_cqm(colouring(), k=1)
