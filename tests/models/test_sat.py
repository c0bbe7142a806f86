"""The SAT solver beside a search, against enumeration and against formulas whose answer is known."""

import itertools
import json
import math
import os
import signal
import sys
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import temperwalk as tw
from temperwalk.cli import main
from temperwalk.models.binary import sat, weighting
from temperwalk.models.binary.clauses import strengthened, support_of
from temperwalk.runtime.terminal import ProgressBar
from temperwalk.solvers.choice import solver_for
from tests.benchmarks.polynomial_cases import factoring
from tests.models.test_maxsat import BITS, LITERALS, N, broken
from tests.test_imports import imported_by

PRIMES = 251, 193  # with seven bits set, and with three


@pytest.fixture(autouse=True)
def _short_opening(monkeypatch):
    """Local search is slow in Python."""
    monkeypatch.setattr(weighting, "_MOST_FIRST_MOVES", 1000)
    monkeypatch.setattr(sat, "_LEAST_STEPS", 1000)


def pigeons(holes):
    """One more pigeon than there are holes. Showing that they don't fit takes a time that is exponential in those."""
    places = [[holes * pigeon + hole + 1 for hole in range(holes)] for pigeon in range(holes + 1)]
    pairs = [[-a, -b] for hole in zip(*places, strict=True) for a, b in itertools.combinations(hole, 2)]
    return places + pairs, [math.inf] * (len(places) + len(pairs))


def first_factor(state):
    return sum(int(bit) << place for place, bit in enumerate(state.x[:8]))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.lists(LITERALS, max_size=3), st.sampled_from([1, 3, math.inf, math.inf])), max_size=14))
def test_the_solver_ends_at_the_optimum_or_finds_that_there_is_none(rows):
    clauses, weights = [clause for clause, _ in rows], [weight for _, weight in rows]
    search = sat.SatSearch(tw.MaxSatModel(clauses, weights, n=N), is_exact=True)
    found = [broken(clauses, weights, state.x) for state in search.states(0, 10**6, None) if state is not None]
    feasible = {outcome for x in BITS if not (outcome := broken(clauses, weights, x))[0]}
    assert set(found) <= feasible
    assert bool(found) == bool(feasible)
    if search.is_exhausted:
        assert min(found, default=None) == min(feasible, default=None)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.lists(st.integers(-3, 3).filter(bool), min_size=2, max_size=3), max_size=10))
def test_strengthened_clauses_are_equivalent(clauses):
    model = tw.MaxSatModel(clauses, n=N)
    parts = list(strengthened(model.clauses))
    for state in map(model.make_state, BITS[::4]):
        assert all(support_of(part, state.x).all() for part in parts) == (model.cost(state) == 0)


def test_a_number_is_factored_and_the_cheaper_factor_is_found():
    for seed in range(3):
        result = tw.search(tw.MaxSatModel(*factoring(*PRIMES)), None, 3, 200, seed=seed, engine="python")
        assert first_factor(result.state) == 193
        assert "SAT solver" in result.diagnostics["shortcuts"]


def test_a_subclass_has_its_own_cost_and_violation():
    class Reversed(tw.MaxSatModel):
        def cost(self, state):
            return -first_factor(state)

    class Large(tw.MaxSatModel):
        def violation(self, state):
            return super().violation(state) + (first_factor(state) < 200)

    for kind, cost in (Reversed, -251), (Large, 7):
        result = tw.search(kind(*factoring(*PRIMES)), None, cost, 200, engine="python")
        assert (result.cost, first_factor(result.state)) == (cost, 251)


def test_a_subclass_that_allows_broken_clauses_is_not_refuted():
    class Lenient(tw.MaxSatModel):
        def violation(self, state):
            return super().violation(state) * (state.x.sum() < self.n)

    with pytest.raises(tw.NoFeasibleStateError, match="One may exist") as caught:
        tw.search(Lenient(*pigeons(5)), max_sweeps=20, engine="python")
    assert "SAT solver" in caught.value.diagnostics["shortcuts"]


def test_clauses_that_cannot_hold_end_the_search_and_its_resumption(tmp_path):
    for _ in range(2):
        with pytest.raises(tw.NoFeasibleStateError, match="This is certain") as caught:
            tw.search(tw.MaxSatModel(*pigeons(4)), 200, engine="python", checkpoint=tmp_path / "search.npz")
        assert caught.value.certain
        assert caught.value.circumstances["stop_reason"] == "infeasible"


def test_the_command_says_that_there_is_no_solution(tmp_path, capsys):
    path = tmp_path / "pigeons.wcnf"
    path.write_text("".join(f"h {' '.join(map(str, clause))} 0\n" for clause in pigeons(4)[0]))
    assert main(["search", str(path), "--engine", "python", "--json"]) == 1
    printed = capsys.readouterr()
    assert json.loads(printed.out)["stop_reason"] == "infeasible"
    assert "certain" in printed.err


def test_without_pysat_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pysat.solvers", None)
    with pytest.raises(tw.NoFeasibleStateError, match=r"One may exist.*\[sat\]"):
        tw.search(tw.MaxSatModel(*pigeons(4)), max_sweeps=40, engine="python")


def test_an_easy_search_does_not_import_pysat():
    model = "tw.MaxSatModel([[v, v + 1] for v in range(1, 70)] + [[-1], [-2]], [float('inf')] * 69 + [1, 1])"
    assert "pysat" not in imported_by(f"import temperwalk as tw\ntw.search({model}, max_sweeps=20, engine='python')")


def test_limits_and_ctrl_c_end_a_slice_that_would_never_end(monkeypatch):
    monkeypatch.setattr(sat, "_CALL_CONFLICTS", 5000)
    monkeypatch.setattr(sat.SatSolving, "_end_slice", None)
    monkeypatch.setattr(sat, "SatSlice", lambda kind=sat.SatSlice, **fields: kind(**fields | {"budget": 1 << 60}))
    model = tw.MaxSatModel(*pigeons(14))
    with pytest.raises(tw.NoFeasibleStateError, match="One may exist"):
        tw.search(model, 0.3, engine="python")
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        tw.search(model, 1000, engine="python")


def test_the_progress_bar_moves_within_a_slice(monkeypatch):
    events = []
    solve = sat.SatSearch._solve
    monkeypatch.setattr(sat, "_YIELD_PROPAGATIONS", 0)
    monkeypatch.setattr(sat.SatSearch, "_solve", lambda *given: events.append("call") or solve(*given))
    monkeypatch.setattr(ProgressBar, "show", lambda *_: events.append("bar"))
    with pytest.raises(tw.NoFeasibleStateError, match="This is certain"):
        tw.search(tw.MaxSatModel(*pigeons(7)), 200, engine="python", progress=True)
    assert events.count("call") > 1
    assert ("call", "call") not in itertools.pairwise(events)


def test_runs_do_not_divide_the_time_of_the_solver(monkeypatch):
    served = set()
    monkeypatch.setattr(sat, "_FIRST_BUDGET", 20_000)
    end = sat.SatSolving._end_slice
    monkeypatch.setattr(sat.SatSolving, "_end_slice", lambda own, run, search: served.add(run) or end(own, run, search))
    with pytest.raises(tw.NoFeasibleStateError, match="This is certain"):
        tw.search(tw.MaxSatModel(*pigeons(7)), 200, engine="python", runs=2)
    assert len(served) == 1


def test_a_large_formula_with_hard_clauses_gets_the_solver():
    clauses, weights = pigeons(3)
    model = tw.MaxSatModel(clauses, weights, n=1_000_000)
    assert solver_for(model) is tw.ParallelTempering
    assert isinstance(model.own_heuristics()[-1], sat.SatSolving)


def test_a_search_that_is_saved_within_a_slice_takes_the_same_course(tmp_path):
    def solve(**options):
        return tw.search(tw.MaxSatModel(*factoring(*PRIMES)), max_sweeps=12, top=2, engine="python", **options)

    whole = solve()
    assert solve(target_cost=7, checkpoint=tmp_path / "search.npz").diagnostics["sweeps"] == 0
    resumed = solve(checkpoint=tmp_path / "search.npz")
    assert [first_factor(each.state) for each in resumed.top] == [first_factor(each.state) for each in whole.top]
    assert (resumed.proposals, resumed.diagnostics) == (whole.proposals, whole.diagnostics)
