"""What can't be saved or resumed gets an error that names the cause, and no file is harmed."""

import errno
import threading

import numpy as np
import pytest

import temperwalk as tw
from temperwalk.runtime.checkpoints import CheckpointError, container
from tests.solvers.checkpoints.support import Forgetful, outcome, solver
from tests.toys import Ring, Spins


def refused(resuming, path, cause, **options):
    before = path.read_bytes()
    with pytest.raises(CheckpointError, match=cause):
        resuming.solve(max_sweeps=4, checkpoint=path, **options)
    assert path.read_bytes() == before


def test_each_mismatch_is_named(method, path):
    solver(method).solve(max_sweeps=2, checkpoint=path)
    nudged = Spins(12)
    nudged.couplings[3, 7] = np.nextafter(nudged.couplings[3, 7], 9)
    refused(solver(method, nudged), path, r"another model \(model.couplings differs")
    refused(solver(method, Ring()), path, "another model .* was Spins, and is now Ring")
    refused(solver("annealing" if method == "tempering" else "tempering"), path, "another solver")
    refused(solver(method, walker=tw.RescoringMetropolis), path, "another walker")
    refused(solver(method, seed=1), path, "another seed .* was 0, and is now 1")
    refused(solver(method), path, "another top", top=2)
    refused(solver(method, temperatures=[1, 2]), path, "other temperatures")


@pytest.mark.parametrize(
    ("saved", "now", "cause"),
    [
        ({"walker": Forgetful(3)}, {"walker": Forgetful(4)}, "walker.tenure was 3, and is now 4"),
        ({}, {"scheduler": tw.ExchangeScheduler(2)}, "scheduler.interval"),
        ({"method": "population"}, {"method": "population", "population": 7}, "another population"),
        ({"method": "tabu"}, {"method": "tabu", "tenure": 3}, "another tenure"),
        ({"method": "own"}, {"method": "own", "kicks": 3}, "kicks was 2, and is now 3"),
    ],
)
def test_options_of_walkers_and_solvers_count(path, saved, now, cause):
    solver(**saved).solve(max_sweeps=2, checkpoint=path)
    refused(solver(**now), path, cause)


def test_data_outside_the_instance_counts(path):
    def model(weights):
        class Weighted(Spins):
            def random_transition(self, state, rng):
                return rng.choice(len(state), p=weights)

        return Weighted(2)

    solver(model=model([0.5, 0.5])).solve(max_sweeps=2, checkpoint=path)
    solver(model=model([0.5, 0.5])).solve(max_sweeps=3, checkpoint=path)
    refused(solver(model=model([0.4, 0.6])), path, "random_transition.weights")


def test_data_that_a_constraint_reads_counts(path):
    def model(banned):
        class Ban(tw.Constraint):
            def violation(self, members):
                return float(banned in members)

        return tw.ExactKQuadraticModel(np.eye(5), np.arange(5), 2, constraints=[Ban()])

    solver(model=model(1)).solve(max_sweeps=2, checkpoint=path)
    solver(model=model(1)).solve(max_sweeps=3, checkpoint=path)
    refused(solver(model=model(2)), path, r"constraints\.0\.violation\.banned was 1, and is now 2")


def test_a_change_in_the_cost_function_is_noticed(path, monkeypatch):
    solver().solve(max_sweeps=2, checkpoint=path)
    monkeypatch.setattr(Spins, "cost", lambda self, state: self.fields @ state)
    refused(solver(), path, "another model .* no longer cost")


def test_other_files_are_left_alone(path):
    np.savez(path, prices=np.arange(3))
    refused(solver(), path, "isn't a temperwalk checkpoint")
    for content in b"", b"my notes\n":
        path.write_bytes(content)
        refused(solver(), path, "isn't a .*checkpoint")


def test_truncated_damaged_and_newer_files(path, monkeypatch):
    solver().solve(max_sweeps=2, checkpoint=path)
    whole = path.read_bytes()
    for size in 3, 40, len(whole) // 2, len(whole) - 1:
        path.write_bytes(whole[:size])
        refused(solver(), path, "truncated")
    path.write_bytes(whole.replace(b'"proposals":', b'"proposalz":', 1))
    refused(solver(), path, "damaged")
    path.unlink()
    with monkeypatch.context() as patch:
        patch.setattr(container, "VERSION", container.VERSION + 1)
        solver().solve(max_sweeps=2, checkpoint=path)
    refused(solver(), path, "newer")


def test_a_class_that_the_caller_has_not_supplied_is_not_looked_for(path):
    solver().solve(max_sweeps=2, checkpoint=path)
    _, document, pools = container.read(path)
    document["objects"][document["history"][1]] = ["object", "argparse.Namespace", {}]
    container.write(path, document, pools)
    refused(solver(), path, "holds a argparse.Namespace")


def test_an_unwritable_path_is_refused_before_the_search(path):
    path.write_text("a file, not a folder")
    improvements = []
    for unwritable in path / "search.npz", path.parent:
        with pytest.raises(OSError, match=unwritable.name):
            solver().solve(checkpoint=unwritable, callback=improvements.append)
    assert improvements == []


def test_what_can_not_be_saved_is_named_at_the_start(path):
    class Locking(tw.Metropolis):
        def __init__(self):
            self.guard = threading.Lock()

    with pytest.raises(CheckpointError, match=r"Locking\.guard holds a lock"):
        solver(walker=Locking).solve(checkpoint=path, callback=pytest.fail)
    assert list(path.parent.iterdir()) == []


def test_a_model_may_hold_anything(path):
    for sweeps in 2, 4:
        model = Spins(12)
        model.guard, model.log, model.me = threading.Lock(), print, model
        resumed = solver(model=model).solve(max_sweeps=sweeps, checkpoint=str(path.parent / "new" / "folder" / "run"))
    assert outcome(resumed) == outcome(solver().solve(max_sweeps=4))


def test_a_full_disk_loses_neither_the_result_nor_the_file(path, monkeypatch):
    def no_space(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.warns(RuntimeWarning, match="wasn't updated.*No space"):
        result = solver().solve(
            max_sweeps=5, checkpoint=path, callback=lambda _: monkeypatch.setattr(np, "savez", no_space)
        )
    monkeypatch.undo()
    assert outcome(result) == outcome(solver().solve(max_sweeps=5, checkpoint=path))


@pytest.mark.parametrize("option", [{"checkpoint": True}, {"checkpoint_interval": -1}], ids=str)
def test_a_bad_option_is_named(option):
    with pytest.raises((TypeError, ValueError), match=next(iter(option))):
        solver().solve(**option)
