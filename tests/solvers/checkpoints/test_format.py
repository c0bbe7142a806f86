"""Every later release has to open the files of this one, so what they hold changes only on purpose."""

import itertools
import shutil

import pytest

import temperwalk as tw
from temperwalk.runtime.checkpoints import container
from tests.solvers.checkpoints import stored
from tests.solvers.checkpoints.support import SOLVERS, solver
from tests.toys import Spins, random_terms

# After a change here, run `python -m tests.solvers.checkpoints.stored`. If the format is released, raise its version
# first. A new field with a default needs no more; any other change needs code that converts older files.
FIELDS = {
    "Anneal": "archive begun climbs limit schedule sweeps until walker",
    "AnnealingRun": "anneals archive finished model proposals rng rounds scale searching stage starts",
    "Archive": "alert alert_cost bar best_cost copy_bytes credit entries model",
    "Bits": "field key values",
    "Generation": "archive limit member members size sweeps until walker",
    "Ladder": "archive exchange_rounds limit passes_since_exchange rng scheduler slot sweeps traffic until walkers",
    "Listed": "breadth first free_at size steps_per_sweep window",
    "Metropolis": "_ordered _ready _steps_per_sweep _sweep archive model replica rng sweep_position tally temperature",
    "Polish": "archive limit moves_left paused sweeps until walker",
    "PopulationRun": "anneals archive coldest dwell families filled finished model path proposals rng rounds scale"
    " searching share stage starts",
    "Replica": "cost state",
    "RescoringMetropolis": "_ordered _ready _steps_per_sweep _sweep archive model replica rng sweep_position tally"
    " temperature",
    "Sampled": "candidates costs free_at size steps_per_sweep",
    "Scan": "",
    "Scout": "_blocks _last_cost _mean_move _moves _quiet_blocks _tries archive cold cold_rate hot hot_rate limit"
    " quench_sweeps sweeps until walker",
    "Selection": "gradient members prices ranks selected unselected x",
    "Shelf": "arrays floats integers irregular template",
    "Solution": "cost state",
    "Spins": "field key values",
    "StepByStep": "",
    "StoppingRule": "agreed best improved_at",
    "Tabu": "_improved_at _kicks_left _ordered _patience _ready _share _steps_per_sweep _sweep _tenure archive breadth"
    " clock model neighbourhood patience record replica rng steps_left sweep_position tally temperature tenure",
    "Tally": "accepts climbs largest_change proposals",
    "TemperingRun": "adaptive archive credited_cost finished model polish_moves polish_share polishes proposals"
    " rng rounds scale searching stage starts unfilled",
    "Traffic": "accepts attempts heading rejection replica_at round_trips",
    "Whole": "",
}
HISTORY = "best earlier_seconds judged_rounds points rule verdict"


class OwnSweep(tw.Metropolis):
    def make_sweep(self):
        self.make_step()


def our_objects(node):
    if isinstance(node, list) and node[:1] == ["object"] and node[1].startswith("temperwalk."):
        yield node[1].removeprefix("temperwalk."), " ".join(sorted(node[2]))
    if isinstance(node, list | dict):
        for part in node.values() if isinstance(node, dict) else node:
            yield from our_objects(part)


CASES = [
    (stored.model(), tw.Metropolis),
    (Spins(), tw.RescoringMetropolis),
    (Spins(), OwnSweep),
    (tw.ExactKQuadraticModel(*random_terms(132), 128), tw.Metropolis),
    (Spins(), tw.Tabu),
    (tw.QuboModel(random_terms(5)[0]), tw.Tabu),
    (tw.IsingModel(*random_terms(5)[::-1]), tw.Metropolis),
]


def test_the_stored_classes_and_fields_are_those_listed(tmp_path):
    found = set()
    for method, (model, walker), limit in itertools.product(SOLVERS, CASES, [{"time_limit": 1e-9}, {"max_sweeps": 8}]):
        solver(method, model, walker=walker).solve(checkpoint=tmp_path / "search", **limit)
        document, _ = container.read(tmp_path / "search")
        found |= set(our_objects(document))
        (tmp_path / "search").unlink()
    assert found == set(FIELDS.items())
    assert sorted(document["history"][1]) == HISTORY.split()


@pytest.mark.parametrize("version", range(1, container.VERSION + 1))
def test_stored_files_resume(method, version, path):
    shutil.copy(stored.FOLDER / f"{method}-{version}.npz", path)
    if version == container.VERSION:
        assert set(our_objects(container.read(path)[0])) <= set(FIELDS.items())
    model = stored.model()
    saved = solver(method, model).solve(time_limit=1e-9, top=2, checkpoint=path)
    assert saved.diagnostics["sweeps"] == stored.SWEEPS
    resumed = solver(method, model).solve(max_sweeps=20, top=2, checkpoint=path)
    assert (resumed.diagnostics["sweeps"], len(resumed.top)) == (20, 2)
    assert resumed.cost == model.cost(resumed.state) <= saved.cost


def test_a_field_that_is_newer_than_the_file_gets_its_default(path):
    solver().solve(max_sweeps=2, checkpoint=path)
    document, pools = container.read(path)
    del document["runs"][0][1][0][2]["finished"]
    container.write(path, document, pools)
    assert solver().solve(max_sweeps=4, checkpoint=path).stop_reason == "max_sweeps"
