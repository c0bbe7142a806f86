"""Finds each peer's best settings for each instance. They are kept in a file, because that takes half an hour."""

import json
import math
import statistics
from pathlib import Path

import numpy as np

from temperwalk.files import atomic_writer
from tests.benchmarks.peers import Annealer, JijAnnealer, Tabu

SETTINGS = Path(__file__).with_name("peer_settings.json")
PEERS = {"D-Wave annealing": Annealer, "OpenJij": JijAnnealer, "D-Wave tabu": Tabu}
_LEAST_HITS, _LONGEST_READ, _TABU_SEEDS, _TABU_LIMIT = 4, 0.25, 9, 1.0


def stored_settings(path, name, retune, tune):
    """Return an instance's settings for each peer, from the file or else from `tune`, which are then saved."""
    known = json.loads(path.read_text()) if path.exists() else {}
    if retune or name not in known:
        known[name] = tune()
        with atomic_writer(path) as file:
            file.write("{\n" + ",\n".join(f"{json.dumps(k)}: {json.dumps(v)}" for k, v in known.items()) + "\n}\n")
    return known[name]


def tuned_peers(name, problem, retune):
    """Return the peers by name, ready to run."""

    def tune():
        annealing = _tune_annealer(problem)
        found = annealing, _tune_openjij(problem, annealing), _tune_tabu(problem, annealing["penalty"])
        return dict(zip(PEERS, found, strict=True))

    return {peer: PEERS[peer](problem, **each) for peer, each in stored_settings(SETTINGS, name, retune, tune).items()}


def _descend(score, start, factors):
    """Multiply and divide one setting at a time, for as long as that helps. Return the score and the settings."""
    scores = {}

    def scored(settings):
        key = tuple(settings.values())
        if key not in scores:
            scores[key] = score(settings)
        return scores[key]

    best, before = start, None
    while best != before:
        before = best
        for name, factor in factors.items():
            for step in factor, 1 / factor:
                while True:
                    value = best[name] * step
                    trial = best | {name: math.ceil(value) if type(best[name]) is int else float(f"{value:.2g}")}
                    if not scored(trial) < scored(best):
                        break
                    best = trial
    return scored(best), best


def _annealing_score(peer, seconds):
    """The median time that the rate of hits implies, and how good the better reads are where hits are too rare."""
    reads = int(np.clip(max(seconds, 4 * peer.first) / max(peer.each, 1e-6), 12, 400))
    costs = peer.costs(reads, 1)
    hits = int((costs <= peer.problem.target).sum())
    needed = max(1, math.log(0.5) / math.log1p(-min(max(hits, 1) / reads, 0.99)))
    median = peer.first + (needed - 1) * peer.each if hits >= _LEAST_HITS else math.inf
    return median, np.sort(costs)[reads // 6], -np.isfinite(costs).sum()


def _tune_annealer(problem):
    def score(settings):
        return _annealing_score(Annealer(problem, **settings), 0.15)

    factors = {"hot": 1.6, "cold": 1.6} | ({} if problem.k is None else {"penalty": 1.6})
    penalties = [0.0] if problem.k is None else [0.5, 2.0, 8.0]
    grid = [{"penalty": p, "hot": t, "cold": t / 10, "sweeps": 16} for p in penalties for t in (4.0, 16.0, 64.0)]
    settings, found = min(grid, key=score), []
    while True:
        (seconds, *_), settings = _descend(score, settings, factors)
        found.append((seconds, -settings["sweeps"], settings))
        peer = Annealer(problem, **settings)
        if 4 * peer.each > min(_LONGEST_READ, 2 * min(each[0] for each in found)):
            return min(found, key=lambda each: each[:2])[2]
        settings = settings | {"sweeps": 4 * settings["sweeps"]}


def _tune_openjij(problem, annealing):
    """The algorithm is the same, so the temperatures and the penalty carry over."""
    lengths = [max(1, round(annealing["sweeps"] * factor)) for factor in (1, 0.5, 2)]
    sparse = min((True, False), key=lambda sparse: sum(_costs_of(JijAnnealer(problem, sparse, **annealing))))
    choices = [annealing | {"sweeps": sweeps, "sparse": sparse} for sweeps in lengths]
    return min(choices, key=lambda settings: _annealing_score(JijAnnealer(problem, **settings), 0.5)[0])


def _costs_of(peer):
    return peer.first, peer.each


def _tune_tabu(problem, penalty):
    quickest = _TABU_LIMIT

    def score(settings):
        nonlocal quickest
        peer, times = Tabu(problem, **settings), []
        while len(times) < _TABU_SEEDS and times.count(math.inf) <= _TABU_SEEDS // 2:
            times.append(peer.seconds(1000 + len(times), min(_TABU_LIMIT, 2 * quickest)))
        quickest = min(quickest, statistics.median(times))
        return statistics.median(times)

    factors = ({"penalty": 1.6} if penalty else {}) | {"tenure": 2, "restart": 4}
    return _descend(score, {"penalty": penalty, "tenure": 20, "restart": 2500}, factors)[1]
