"""The tempering baseline against a plain Python loop."""

from temperwalk.baselines import parallel_tempering_binary_baseline as baseline
from tests.benchmarks.instances import moments, prototype
from tests.benchmarks.measure import duration, header, least_seconds, row

CASES = [("port2", 10), ("port3", 10), ("port4", 10), ("port5", 10), ("sp500", 50)]


def run(options):
    plain_loop = prototype(options.data, "plain_loop")
    header("Instance", "Plain loop", "Compiled", "Times faster", "Python engine, times the loop")
    for problem, k in CASES:
        arguments = *moments(options.data, problem), 4.0, k
        ladder = baseline(*arguments, engine="compiled").diagnostics["temperatures"]
        plain = least_seconds(3, plain_loop.run, *arguments, ladder)
        compiled = least_seconds(3, baseline, *arguments, engine="compiled")
        python = least_seconds(3, baseline, *arguments, engine="python")
        row(f"{problem} K={k}", duration(plain), duration(compiled), f"{plain / compiled:.0f}", f"{python / plain:.2f}")
