"""``temperwalk validate``: methods against exhaustive search."""

import argparse
from typing import Any

from temperwalk.cli import study_options as flags
from temperwalk.cli.reading import whole_numbers
from temperwalk.study.comparison import validate


def add_parser(commands: Any) -> argparse.ArgumentParser:
    summary = "Check methods against exhaustive search, on small generated problems."
    parser = commands.add_parser("validate", help=summary, description=summary, allow_abbrev=False)
    problems = parser.add_argument_group("problems")
    problems.add_argument("--asset-counts", type=whole_numbers, metavar="N,N", help="from 2 to 16 (default: 4,6,8)")
    problems.add_argument("--instance-seeds", type=whole_numbers, metavar="S,S", help="(default: 101,202,303)")
    problems.add_argument("--k", type=int, help="how many assets to hold (default: half)")
    problems.add_argument("--lam", type=float, help="the weight of risk: the risk aversion / K (default: 4)")
    flags.add_trial_arguments(parser, target="0.001")
    flags.add_study_arguments(parser)
    return parser


def run(arguments: argparse.Namespace) -> int:
    problems = flags.given(arguments, "asset_counts", "instance_seeds", "k", "lam")
    return flags.report(validate(**problems, **flags.trial_options(arguments), **flags.study_options(arguments)))
