"""The benchmark command: ``python -m tests.benchmarks --data DIR [SECTION ...]``. It prints Markdown tables."""

import argparse
import importlib
import os
import platform
from importlib.metadata import version
from pathlib import Path

SECTIONS = (
    "baseline",
    "cost_terms",
    "defaults",
    "exact_k",
    "frontiers",
    "hard",
    "large",
    "markets",
    "mandates",
    "orders",
    "planning",
    "polynomials",
    "programs",
    "proofs",
    "qubo",
    "reading",
    "sampling",
    "skfolio_scip",
    "startup",
    "studies",
    "subclasses",
    "user_models",
    "differences",
    "walkers",
)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(SECTIONS)} (default: all)")
    parser.add_argument("--data", type=Path, required=True, help="the instances, with reference/ beside the folder")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--only", default="", metavar="REGEX", help="run the instances whose names match")
    parser.add_argument("--seconds", type=float, default=10.0, help="the time limit of a run in planning and programs")
    parser.add_argument("--no-limit", action="store_true", help="run planning with no time limit and no peers")
    parser.add_argument("--processes", type=int, default=2, help="how many of their runs go on at once")
    parser.add_argument("--scip-seconds", type=float, nargs="+", metavar="S", help="time limits for skfolio_scip")
    parser.add_argument(
        "--against", type=Path, metavar="DIR", help="another checkout, whose compiling startup times too"
    )
    parser.add_argument("--retune", action="store_true", help="search again for the peers' best settings")
    parser.add_argument("--figure", type=Path, metavar="FILE.png", help="plot the races behind the headline")
    options = parser.parse_args(namespace=argparse.Namespace(races={}))
    options.data = options.data.resolve()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"there is no section {min(unknown)!r}")
    for library in "OMP", "OPENBLAS", "MKL":  # Everyone gets one thread, so this comes before NumPy is imported.
        os.environ[f"{library}_NUM_THREADS"] = "1"
    packages = ", ".join(f"{name} {version(name)}" for name in ("temperwalk", "numpy", "numba"))
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}, {packages}")
    for name in options.sections or SECTIONS:
        section = importlib.import_module(f"tests.benchmarks.{name}")
        print(f"\n## {section.__doc__.splitlines()[0].rstrip('.')}\n", flush=True)
        section.run(options)
    importlib.import_module("tests.benchmarks.headline").report(options.races, options.figure)


if __name__ == "__main__":
    main()
