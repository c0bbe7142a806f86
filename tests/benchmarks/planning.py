"""Planning: models that state only costs and violations, against OR-Tools, SciPy and PyVRP."""

import contextlib
import math
import multiprocessing
import re
import statistics
import time
import traceback
from concurrent.futures import ProcessPoolExecutor

import attrs
import numpy as np

import temperwalk as tw
from tests.benchmarks import assignment_cases, sequence_cases
from tests.benchmarks.measure import header, row, timed

MOST_SEEDS = 3  # With more, the section takes over ten minutes in two processes.
LEAST_GAP = 0.001  # A smaller gap counts as this, since a single 0 would make the geometric mean 0.
GRAPH = "DSJC250.5"
COLOURS = 28  # The fewest that are known to colour that graph.
SEQUENCE_LENGTH = 10  # The mean number of items in a route or a bin, at every size.
EDGES_PER_VERTEX = 5  # With three colours some of them clash, so the search has work left at every size.


class Clash(tw.Term):
    def __init__(self, edges):
        self.scopes = edges

    def cost(self, values, index):
        return 1.0 if values[0] == values[1] else 0.0


class Loads(tw.SequenceModel):
    """Routes with distances, and bins without. The capacity is a little above the mean load."""

    def __init__(self, sizes, distances=None):
        super().__init__(items=len(sizes), sequences=len(sizes) // SEQUENCE_LENGTH, distances=distances)
        self.sizes = sizes
        self.capacity = 1.1 * SEQUENCE_LENGTH * sizes.mean()


class ChargedLoads(Loads):
    def sequence_cost(self, items, index):
        return max(sum(self.sizes[item] for item in items) - self.capacity, 0.0) ** 2


class LimitedLoads(Loads):
    def sequence_violation(self, items, index):
        return sum(self.sizes[item] for item in items) - self.capacity


def random_routes(items, rng, cls=ChargedLoads):
    points = rng.random((items + 1, 2))
    return cls(rng.uniform(1, 9, items), np.linalg.norm(points[:, None] - points, axis=2))


def random_limited_routes(items, rng):
    return random_routes(items, rng, LimitedLoads)


def random_bins(items, rng):
    return ChargedLoads(rng.uniform(1, 9, items))


def random_colouring(items, rng):
    first = rng.integers(items, size=EDGES_PER_VERTEX * items)
    second = (first + rng.integers(1, items, size=len(first))) % items
    return tw.AssignmentModel(items, 3, [Clash(np.column_stack([first, second]))])


SCALED = {
    "routes": (random_routes, 200),
    "limited-routes": (random_limited_routes, 200),
    "bins": (random_bins, 1000),
    "colouring": (random_colouring, 1000),
}


@attrs.frozen
class Outcome:
    """A checked cost, or None if nothing feasible came back, and the seconds that it took without compiling."""

    cost: float | None
    seconds: float


def all_cases(data):
    return {case.name: case for case in (*sequence_cases.cases(data), *assignment_cases.cases(data))}


@contextlib.contextmanager
def process_pool(processes):
    pool = ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)  # After an error or Ctrl-C, the jobs that are waiting would take minutes.


def search_case(data, name, seconds, seed):
    case = all_cases(data)[name]
    return search_outcome(case.make_model, case.check, seconds, seed)


def search_outcome(make_model, check, seconds, seed):
    """Search for `seconds`, or with no limit if that is None."""
    started = time.perf_counter()
    try:
        elapsed, result = timed(tw.search, make_model(), time_limit=seconds, seed=seed)
    except tw.NoFeasibleStateError:
        return Outcome(None, time.perf_counter() - started)
    except Exception:  # The run counts as infeasible, so that one error doesn't lose the whole section.
        traceback.print_exc()
        return Outcome(None, time.perf_counter() - started)
    return Outcome(check(result.state), elapsed - result.compile_seconds)


def run_peer(data, name, peer, seconds):
    elapsed, cost = timed(getattr(all_cases(data)[name], peer), seconds, 0)
    return Outcome(cost, elapsed)


def count_clashes(data, seconds, seed):
    (vertices, _), *pairs = np.loadtxt(data / "planning" / f"{GRAPH}.col", int)
    edges = np.array(pairs) - 1
    model = tw.AssignmentModel(int(vertices), COLOURS, [Clash(edges)])
    colours = tw.search(model, time_limit=seconds, seed=seed).state.x
    return int((colours[edges[:, 0]] == colours[edges[:, 1]]).sum())


def proposal_nanoseconds(family, seconds):
    """Return the time for each proposal at the family's size and at ten times that, from one process."""
    make_model, items = SCALED[family]
    models = [make_model(size, np.random.default_rng(0)) for size in (items, 10 * items)]
    results = [tw.search(model, time_limit=seconds, engine="compiled") for model in models]
    return [1e9 * result.seconds / max(result.proposals, 1) for result in results]


def gap(case, outcome):
    return math.inf if outcome.cost is None else outcome.cost / case.best_known - 1


def percent(share):
    return "infeasible" if share == math.inf else f"{share:.2%}"


def geometric_mean(gaps):
    return statistics.geometric_mean(max(each, LEAST_GAP) for each in gaps)


def submit_case(pool, case, options, seeds):
    """Return the futures of our runs, and those of the case's peers by name."""
    ours = [pool.submit(search_case, options.data, case.name, options.seconds, seed) for seed in seeds]
    peers = [peer for peer in ("peer", "pyvrp") if getattr(case, peer)]
    return ours, {peer: pool.submit(run_peer, options.data, case.name, peer, options.seconds) for peer in peers}


def report_gaps(cases, jobs):
    medians = {}
    peer_gaps = {"peer": {}, "pyvrp": {}}
    outcomes = []
    header("Instance", "Best known", "Median gap", "Each seed", "General peer", "PyVRP")
    for case, (ours, peers) in zip(cases, jobs, strict=True):
        outcomes += [job.result() for job in ours]
        gaps = [gap(case, job.result()) for job in ours]
        medians[case.name] = statistics.median(gaps)
        for peer, job in peers.items():
            peer_gaps[peer][case.name] = gap(case, job.result())
        peer_cells = [percent(each[case.name]) if case.name in each else "" for each in peer_gaps.values()]
        row(case.name, case.best_known, percent(medians[case.name]), ", ".join(map(percent, gaps)), *peer_cells)

    feasible = sum(outcome.cost is not None for outcome in outcomes)
    longest = max(outcome.seconds for outcome in outcomes)
    print(f"\n{feasible} of {len(outcomes)} runs are feasible (target: all). The longest took {longest:.1f} s.")
    mean = percent(geometric_mean(medians.values()))
    print(f"The geometric mean of the {len(medians)} median gaps is {mean} (target: at most 1.5%).\n")
    header("Peer", "We are no worse on", "It is feasible on", "Our mean there", "Its mean", "Ratio")
    compare_with("General (targets: 14 of 16, and a ratio of 0.5)", medians, peer_gaps["peer"])
    compare_with("PyVRP", medians, peer_gaps["pyvrp"])


def compare_with(title, medians, peer_gaps):
    """The means leave out the instances that the peer didn't solve, where any gap of ours would be a ratio of 0."""
    if not peer_gaps:
        return
    wins = sum(medians[name] <= theirs and medians[name] < math.inf for name, theirs in peer_gaps.items())
    solved = [name for name, theirs in peer_gaps.items() if theirs < math.inf]
    means = ["", "", ""]
    if solved:
        ours = geometric_mean(medians[name] for name in solved)
        theirs = geometric_mean(peer_gaps[name] for name in solved)
        means = [percent(ours), percent(theirs), f"{ours / theirs:.2f}"]
    row(title, f"{wins} of {len(peer_gaps)}", len(solved), *means)


def report_clashes(jobs):
    counts = [job.result() for job in jobs]
    median = statistics.median(counts)
    print(f"\n{GRAPH} in {COLOURS} colours ends with {counts} clashes, a median of {median:g} (target: at most 5).")


def report_scaling(jobs):
    print("\nNanoseconds for each proposal, with setting up included, where sequences and scopes keep their length.\n")
    header("Model", "Items", "At that size", "At ten times the items", "Ratio (target: at most 2)")
    for family, job in jobs.items():
        small, large = job.result()
        row(family, SCALED[family][1], f"{small:.0f}", f"{large:.0f}", f"{large / small:.2f}")


def report_unlimited(cases, options, seeds):
    print(f"Each run has no limit and one thread, {options.processes} at a time (target: feasible, within 60 s).\n")
    header("Instance", "Gap of each seed", "Seconds")
    with process_pool(options.processes) as pool:
        jobs = [[pool.submit(search_case, options.data, case.name, None, seed) for seed in seeds] for case in cases]
        for case, runs in zip(cases, jobs, strict=True):
            gaps = [percent(gap(case, job.result())) for job in runs]
            row(case.name, ", ".join(gaps), ", ".join(f"{job.result().seconds:.1f}" for job in runs))


def run(options):
    seeds = range(min(options.seeds, MOST_SEEDS))
    cases = [case for name, case in all_cases(options.data).items() if re.search(options.only, name)]
    if options.no_limit:
        report_unlimited(cases, options, seeds)
        return
    families = [family for family in SCALED if re.search(options.only, f"scaling-{family}")]
    colouring_seeds = seeds if re.search(options.only, GRAPH) else ()
    print(f"Each run gets {options.seconds:g} s on one thread, {options.processes} at a time. Peers run once.\n")
    with process_pool(options.processes) as pool:
        jobs = [submit_case(pool, case, options, seeds) for case in cases]
        colourings = [pool.submit(count_clashes, options.data, options.seconds, seed) for seed in colouring_seeds]
        timings = {each: pool.submit(proposal_nanoseconds, each, options.seconds) for each in families}
        if jobs:
            report_gaps(cases, jobs)
        if colourings:
            report_clashes(colourings)
        if timings:
            report_scaling(timings)
