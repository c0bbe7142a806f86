"""A checkpoint of every built-in model in every solver that takes it, and of tempering's annealers at work.

``python -m tests.solvers.checkpoints.stored_models VERSION`` writes the archive of the present format. That of a
released format is never written again.
"""

import json
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pytest

import temperwalk as tw
from tests.solvers.checkpoints import stored
from tests.solvers.checkpoints.stored import FOLDER, TOP, moments, numbers
from tests.solvers.checkpoints.support import SOLVERS, ctrl_c_every
from tests.solvers.forms.support import diversity, spin_glass, start_at_once


class Bowl(tw.ContinuousModel):
    def random_state(self, rng):
        return rng.normal(size=3)

    def log_prior(self, state):
        return -(state @ state) / 2

    def cost(self, state):
        return ((state - 1) ** 2).sum()


def polynomial():
    terms = {(i, (i + 1) % 12, (i + 5) % 12): weight for i, weight in enumerate(numbers(12))}
    return tw.PolynomialModel(terms | {(0, 1): 0.5, (2,): -0.25}, squares=[(0.25, {0: 1, 1: 2, (): -1})])


def maxsat():
    clauses = [[i % 64 + 1, -((7 * i + 1) % 64 + 1), (-1) ** i * ((i * i + 3) % 64 + 1)] for i in range(200)]
    return tw.MaxSatModel([*clauses, *([-i] for i in range(1, 65)), [1, 2]], [*(1 + np.arange(264) % 5), np.inf])


FUND = {
    "k": (3, 5),
    "risk_aversion": 2,
    "min_weight": 0.125,
    "constraints": [tw.GroupWeight(list("abc") * 4, 0.0, 0.7)],
}


def fund(**changes):
    return tw.FundModel(tw.fund_problem(*moments(), **FUND | changes))


MODELS = {name: stored.MODELS[name] for name in ("quadratic", "portfolio", "factor", "weighted", "qubo", "ising")}
MODELS |= {"polynomial": polynomial, "maxsat": maxsat, "fund": fund, "continuous": Bowl}
MODELS |= {"potts": lambda: tw.PottsModel(numbers(8, 8), 3)}
ANNEALED = {"lanes": lambda: spin_glass(200, 330), "exact_k": lambda: diversity(40, 20)}
METHODS = SOLVERS | {"tabu": tw.TabuSearch, "oscillation": tw.StrategicOscillation}

# Each case is a model, a solver, a limit on sweeps, and the steps after which Ctrl-C ends the search, if any.
CASES = [(model, method, 10, 0) for model in MODELS for method in (*SOLVERS, "tabu")]
CASES += [("fund", "oscillation", 10, 0), ("fund", "oscillation", 100, 23), ("maxsat", "tempering", 100, 400)]
CASES += [(model, "tempering", sweeps, 0) for model in ANNEALED for sweeps in (170, 400)]
CASES += [(model, "tempering", 4000, 20_000) for model in ANNEALED]


def cases(version):
    """Format 3 changed only tempering and strategic oscillation, and `stored` has files of the other solvers."""
    return CASES if version == 2 else [case for case in CASES if case[1] in ("tempering", "oscillation")]


def name_of(case):
    return "-".join(map(str, case))


def solve(case, **options):
    """Return the solver and its result."""
    made = METHODS[case[1]]((MODELS | ANNEALED)[case[0]](), engine="python")
    return made, made.solve(top=TOP, **options)


def unpack(version, case, path):
    """Put a stored checkpoint at `path`, and return its record."""
    with zipfile.ZipFile(FOLDER / f"format-{version}-models.zip") as archive:
        path.write_bytes(archive.read(f"{name_of(case)}.npz"))
        return json.loads(archive.read(f"{name_of(case)}.json"))


def write(version):
    with zipfile.ZipFile(FOLDER / f"format-{version}-models.zip", "w", zipfile.ZIP_LZMA) as archive:
        for case in cases(version):
            model, _, sweeps, steps = case
            with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
                path = Path(folder, "search")
                if model in ANNEALED:
                    start_at_once(patch)
                with ctrl_c_every(steps or np.inf, patch):
                    held = stored.record(*solve(case, max_sweeps=sweeps, checkpoint=path))
                assert np.load(path)["temperwalk_checkpoint"] == version
                archive.writestr(f"{name_of(case)}.npz", path.read_bytes())
                archive.writestr(f"{name_of(case)}.json", json.dumps(held))


if __name__ == "__main__":
    write(int(sys.argv[1]))
