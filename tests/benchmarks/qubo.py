"""QUBO and Ising models: time to the best known value, threads, and a million spins."""

import math
import re
import resource
import statistics
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import dimod
import numpy as np
from dwave.samplers import SimulatedAnnealingSampler
from scipy import sparse

import temperwalk as tw
from tests.benchmarks.measure import duration, header, least_seconds, row, timed

LIMIT = 10.0
QUBO = {"bqp50-1": -2098, "bqp250-1": -45607, "bqp250-2": -44810, "bqp500-1": -116586, "bqp500-2": -128339}
CUTS = {"G1": 11624, "G6": 2178, "G11": 564, "G43": 6660}
PEER_SWEEPS = (100, 1000, 10_000)


def triangle(path):
    """The entries of a file that has a line of sizes, and then ``i j value`` counted from 1."""
    n = int(path.read_text().split(maxsplit=1)[0])
    rows, columns, values = np.loadtxt(path, skiprows=1, unpack=True)
    return sparse.coo_array((values, (rows.astype(int) - 1, columns.astype(int) - 1)), shape=(n, n))


def instance(data, name):
    """The model and its best known cost."""
    if name in QUBO:
        half = triangle(data / "qubo" / f"{name}.sparse")
        return tw.QuboModel(half + half.T - sparse.diags_array(half.diagonal())), QUBO[name]
    edges = triangle(data / "gset" / f"{name}.txt")
    return tw.IsingModel(0, edges), edges.sum() - 2 * CUTS[name]  # s'Js is the total weight less twice the cut


def lattice(side):
    """A ±1 spin glass on a square torus."""
    sites = np.arange(side * side).reshape(side, side)
    neighbours = np.concatenate([np.roll(sites, 1, axis).ravel() for axis in (0, 1)])
    signs = np.random.default_rng(0).choice([-1.0, 1.0], len(neighbours))
    return tw.IsingModel(0, sparse.coo_array((signs, (np.tile(sites.ravel(), 2), neighbours)), shape=(side**2,) * 2))


def our_seconds(solver, model, target, seed, **options):
    seconds, result = timed(solver(model, seed=seed, engine="compiled", **options).solve, LIMIT, target)
    return seconds if result.cost <= target else math.inf


def peer_seconds(bqm, target, seed, sweeps):
    """The time that dwave-samplers' annealer takes, in batches of reads that make its set-up small."""
    total, seeds = 0.0, np.random.default_rng(seed)
    while total < LIMIT:
        options = {"num_sweeps": sweeps, "num_reads": max(1, 2000 // sweeps), "seed": int(seeds.integers(1 << 30))}
        seconds, samples = timed(SimulatedAnnealingSampler().sample, bqm, **options)
        total += seconds
        if samples.first.energy <= target:
            return total
    return math.inf


def as_bqm(model):
    if isinstance(model, tw.QuboModel):
        return dimod.BQM(model.q.toarray(), "BINARY")
    return dimod.BQM(model.h, model.j.toarray(), 0, "SPIN")


def best_known(options):
    ours = [(tw.ParallelTempering, {}), (tw.SimulatedAnnealing, {}), (tw.SimulatedAnnealing, {"walker": tw.Tabu})]
    print(f"Median time, and the seeds that reach the value in {LIMIT:g} s. The peer gets its best anneal length.\n")
    header("Instance", "Tempering", "Annealing", "Tabu", "dwave-samplers annealing")
    for name in filter(re.compile(options.only).search, [*QUBO, *CUTS]):
        (model, target), seeds, columns = instance(options.data, name), range(options.seeds), []
        for solver, more in ours:
            solver(model, engine="compiled", **more).solve(max_sweeps=1)
            columns.append([our_seconds(solver, model, target, seed, **more) for seed in seeds])
        bqm = as_bqm(model)
        peers = ([peer_seconds(bqm, target, seed, sweeps) for seed in seeds] for sweeps in PEER_SWEEPS)
        columns.append(min(peers, key=statistics.median))
        row(name, *(f"{duration(statistics.median(c))} ({np.isfinite(c).sum()}/{len(c)})" for c in columns))


def threads():
    model, rates = lattice(64), []
    tw.ParallelTempering(model, engine="compiled").solve(max_sweeps=1)
    for workers in 1, 2:
        result = tw.ParallelTempering(model, engine="compiled", workers=workers).solve(time_limit=5)
        rates.append(result.proposals / result.seconds)
    print(f"\nOn 4,096 spins, two workers make {rates[1] / rates[0]:.2f} times the proposals a second of one.\n")


def large_lattice(side):
    """The seconds for one more sweep, and the process's peak gigabytes after a search with default settings."""
    model = lattice(side)

    def anneal(sweeps):
        return tw.SimulatedAnnealing(model, temperatures=[1.0], sweeps=sweeps, restarts=1, engine="compiled").solve()

    anneal(1)
    sweep = (least_seconds(2, anneal, 120) - least_seconds(2, anneal, 20)) / 100
    tw.ParallelTempering(model).solve()
    return sweep, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def scaling():
    header("Spins", "One sweep", "For each spin", "Peak memory")
    for side in 316, 1000:
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            sweep, peak = fresh.submit(large_lattice, side).result()
        row(f"{side**2:,}", duration(sweep), f"{1e9 * sweep / side**2:.1f} ns", f"{peak:.2f} GB")


def run(options):
    best_known(options)
    for part in threads, scaling:
        if re.search(options.only, part.__name__):
            part()
