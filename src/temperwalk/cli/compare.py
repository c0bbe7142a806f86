"""``temperwalk compare``: several methods on the same problems."""

import argparse
from typing import Any

from temperwalk.cli import study_options as flags
from temperwalk.cli.problem import add_problem_arguments, has_input, load_lam, load_model
from temperwalk.cli.reading import real_numbers
from temperwalk.study.comparison import compare


def add_parser(commands: Any) -> argparse.ArgumentParser:
    summary = "Run several methods with several seeds, on generated problems or on your own."
    parser = commands.add_parser("compare", help=summary, description=summary, allow_abbrev=False)
    add_problem_arguments(parser, generated=True)
    flags.add_trial_arguments(parser, target="1e-12")
    known = "the best known objective of each problem, where it is too large to enumerate"
    parser.add_argument("--reference", type=real_numbers, metavar="A,B", help=known)
    flags.add_study_arguments(parser)
    return parser


def run(arguments: argparse.Namespace) -> int:
    problems: dict[str, Any]
    if has_input(arguments):
        problems = {"models": dict([load_model(arguments)])}
    else:
        problems = {"asset_counts": arguments.asset_counts, "k": arguments.k, "lam": load_lam(arguments)}
    options = flags.trial_options(arguments) | flags.study_options(arguments)
    return flags.report(compare(**problems, reference=arguments.reference, **options))
