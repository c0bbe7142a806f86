"""Each plot shows the numbers that it was given."""

import attrs
import numpy as np
import pytest

import temperwalk as tw
from temperwalk import plots
from tests.toys import Ring, Spins

pyplot = pytest.importorskip("matplotlib.pyplot")
pyplot.switch_backend("agg")
TEMPERATURES = [0.5, 1.0, 2.0, 4.0]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def tempering(model=None, temperatures=TEMPERATURES):
    return tw.ParallelTempering(model or Spins(), temperatures=temperatures, engine="python")


@pytest.fixture(scope="module")
def samples():
    return tempering().sample(200, burn_in=10)


@pytest.fixture(scope="module")
def result():
    return tempering().solve(max_sweeps=20)


def test_a_replica_that_can_not_move_keeps_its_cost_along_its_path():
    class Stuck(Spins):
        def cost_difference(self, state, transition):
            return np.inf

    samples = tempering(Stuck()).sample(100, burn_in=3)
    by_replica = np.take_along_axis(samples.costs, np.argsort(samples.replicas), axis=1)
    assert (np.sort(samples.replicas) == np.arange(4)).all()
    assert np.ptp(samples.costs, axis=0).any()
    assert not np.ptp(by_replica, axis=0).any()


@pytest.mark.parametrize("against", ["seconds", "proposals"])
def test_convergence_draws_the_trace_on_the_given_axes(result, against):
    _, ax = pyplot.subplots()
    assert plots.convergence(result, ax, against=against) is ax
    assert ax.lines[0].get_ydata().tolist() == result.trace.costs.tolist()
    assert ax.lines[0].get_xdata()[-1] == getattr(result.trace, against)[-1]
    assert len(plots.convergence([result, result]).lines) == 2


def test_labels_stay_text(result):
    labels = [r"$5 \oops{ or $6", "_private", "50% & <b>"]
    ax = plots.convergence(dict.fromkeys(labels, result))
    ax.figure.canvas.draw()
    assert [text.get_text() for text in ax.get_legend().get_texts()] == labels


def test_the_ladder_has_a_dot_for_each_slot_and_a_bar_for_each_edge(result, samples):
    for source, rates in (result, result.diagnostics["exchange_rates"]), (samples, samples.exchange_rates):
        ax = plots.ladder(source)
        assert ax.lines[0].get_xdata().tolist() == TEMPERATURES
        assert [bar.get_height() for bar in ax.patches] == list(rates)


def test_histograms_hold_every_sample(samples):
    for patch, costs in zip(plots.cost_histograms(samples).patches, samples.costs.T, strict=True):
        shares, edges, _ = patch.get_data()
        assert shares.sum() == pytest.approx(1)
        assert shares @ (edges[1:] + edges[:-1]) / 2 == pytest.approx(costs.mean(), abs=np.diff(edges)[0] / 2)


def test_evenly_spread_whole_costs_give_a_flat_histogram(samples):
    even = attrs.evolve(samples, costs=np.tile(2.0 * np.arange(99)[:, None], 4))
    assert set(plots.cost_histograms(even).patches[0].get_data().values) == {3 / 99}


def test_a_path_follows_its_replica(samples):
    shown, slots = plots.replica_paths(samples, replicas=[2], last=50).lines[0].get_data()
    assert samples.replicas[shown, slots].tolist() == [2] * 50


@pytest.mark.parametrize("plot", [plots.ladder, plots.cost_histograms, plots.replica_paths])
def test_one_sample_at_one_temperature_is_drawn(plot):
    ax = plot(tempering(Ring([1.0, 1.0]), [1.0]).sample(1, burn_in=0))
    ax.figure.canvas.draw()
    assert ax.has_data()


def test_the_wrong_input_is_named(result, samples):
    with pytest.raises(TypeError, match="result of solve"):
        plots.convergence(samples)
    with pytest.raises(TypeError, match="not a Result"):
        plots.replica_paths(result)
    with pytest.raises(TypeError, match="ParallelTempering"):
        plots.ladder(tw.SimulatedAnnealing(Spins(), engine="python").solve(max_sweeps=1))
    with pytest.raises(ValueError, match="no ladder"):
        plots.ladder(tempering(temperatures=None).solve(time_limit=1e-9))
    assert pyplot.get_fignums() == []


def test_gap_against_budget_draws_medians_that_count_trials_without_an_answer():
    from temperwalk.study import Study

    gaps = {0.5: [0.2, None, None], 1.0: [0.1, 0.01, None], 2.0: [0.0, 0.0, 0.01]}
    trials = [
        {"dataset": "d", "method_id": "$a^$", "budget_seconds": t, "normalised_gap": gap, "feasible": gap is not None}
        for t in gaps
        for gap in gaps[t]
    ]
    ax = plots.gap_against_budget(Study(runner="budget", trials=trials, summary=[], record={}, resumed=0, files={}))
    ax.figure.canvas.draw()
    medians, crosses = ax.lines
    np.testing.assert_array_equal(medians.get_xydata(), [[0.5, np.nan], [1, 0.1], [2, 0]])
    assert list(crosses.get_xdata()) == [0.5]
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["$a^$", "no answer"]
    assert ax.get_ylim()[0] < 0 < 0.1 < ax.get_ylim()[1]
