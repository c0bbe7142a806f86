"""The flags for a short side, a budget and a limit on concentration."""

import argparse
import re

from temperwalk.cli.attributes import Columns
from temperwalk.cli.flags import given
from temperwalk.cli.values import as_flag, share, size_or_range
from temperwalk.portfolio.problem.positions import Concentration, ShortSide

_SHORT_FLAGS = ("short_total", "short_min_weight", "short_max_weight", "borrow_cost")
_SEPARATOR = re.compile(r"(?<=[\d%ps])\s*(?:[-–:,/]|\.\.|to)", re.IGNORECASE)  # A sign has no number before it.


def add_position_arguments(parser: argparse.ArgumentParser) -> None:
    title = "short positions (sizes are positive; --k, --min-weight and --max-weight then describe the longs)"
    add = parser.add_argument_group(title).add_argument
    add("--short-k", type=size_or_range, metavar="K|LEAST,MOST", help="how many assets to sell short, such as 0-10")
    add("--short-total", type=_share_or_range, metavar="W|LEAST,MOST", help="their sum: 30%% for 130/30, or 0-30%%")
    add("--short-min-weight", metavar="W|COLUMN[=W]", help="the least size of a short, for all assets or for each")
    add("--short-max-weight", metavar="W|COLUMN[=W]", help="the most; an asset with 0 is never sold short")
    add("--borrow-cost", metavar="RATE|COLUMN[=RATE]", help="a year's with prices or returns, such as 40bp")
    add("--budget", type=share, metavar="W", help="what all weights sum to; 0 is dollar-neutral (default: 1)")


def short_side(arguments: argparse.Namespace, columns: Columns) -> ShortSide | None:
    if arguments.short_k is not None:
        by_asset = map(columns.by_asset, ("short_min_weight", "short_max_weight", "borrow_cost"))
        return ShortSide(arguments.short_k, arguments.short_total, *by_asset)
    if loose := list(given(arguments, _SHORT_FLAGS)):
        raise ValueError(f"{as_flag(loose[0])} needs --short-k, the number of assets to sell short")
    if arguments.budget is not None and arguments.budget <= 0:
        raise ValueError(f"--budget {arguments.budget:g} needs short positions: give --short-k")
    return None


def concentration(text: str) -> Concentration:
    """Read a threshold and the most that the weights above it may sum to."""
    if len(parts := _SEPARATOR.split(text)) != 2:
        raise argparse.ArgumentTypeError(f"{text!r} isn't a threshold and a total, such as 5%,40%")
    try:
        return Concentration(*map(share, parts))
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _share_or_range(text: str) -> float | tuple[float, float]:
    """Read 30%, or 20%-30%."""
    least, *others = map(share, _SEPARATOR.split(text, maxsplit=1))
    if others and least > others[0]:
        raise argparse.ArgumentTypeError(f"the range {text!r} must start with the least share, as in 20%-30%")
    return (least, others[0]) if others else least
