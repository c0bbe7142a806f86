"""The flags for mandates and weight bounds, for every command that takes them."""

import argparse
import re
from typing import Any

from temperwalk import readers
from temperwalk.cli.problem import Problem
from temperwalk.cli.reading import names_a_file, read_file, read_list, warn_idle_flags
from temperwalk.cli.values import PerCent, pairs

_LISTS = ("include", "exclude", "holdings", "dropped")


def add_mandate_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags that `load_mandate` reads."""
    mandate = parser.add_argument_group("mandate (NAMES is a list such as A,B or a file with a name in each row)")
    names: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "NAMES"}
    bounds: dict[str, Any] = names | {"metavar": "N|GROUP=N"}
    mandate.add_argument("--include", help="assets that must be held", **names)
    mandate.add_argument("--exclude", help="assets that mustn't be held", **names)
    mandate.add_argument("--groups", metavar="FILE", help="rows of an asset's name and its group, such as a sector")
    mandate.add_argument("--max-per-group", help="the most assets from every group, or from named ones", **bounds)
    mandate.add_argument("--min-per-group", help="the fewest, likewise", **bounds)
    mandate.add_argument("--holdings", help="the assets held now, or weights such as A=60%%,B=40%%", **names)
    mandate.add_argument("--max-replacements", type=int, metavar="N", help="the most holdings to swap for new assets")
    mandate.add_argument("--dropped", help="holdings that aren't in the data, and count as sold", **names)
    files = parser.add_argument_group("reading a mandate's files (likewise for --include, --exclude and --dropped)")
    files.add_argument("--groups-column", metavar="NAME", help="the heading of the groups, if there are several")
    for name in _LISTS:
        text = "the heading of what is held, or the rows to read" if name == "holdings" else argparse.SUPPRESS
        files.add_argument(f"--{name}-column", action="append", metavar="NAME[=VALUE]", help=text)
    for name in ("groups", *_LISTS):
        text = "a workbook's sheet" if name in ("groups", "holdings") else argparse.SUPPRESS
        files.add_argument(f"--{name}-sheet", metavar="NAME", help=text)
    weights = parser.add_argument_group(
        "weights: with either bound, minimise A w'Sigma w - mu'w over names and weights"
    )
    weights.add_argument(
        "--min-weight", metavar="W|COLUMN", help="as 0.02 or 2%%, or for each asset (default: 0.01 / K)"
    )
    weights.add_argument("--max-weight", metavar="W|COLUMN", help="(default: 1)")
    weights.add_argument("--repair", action="store_true", help="replace an indefinite Sigma with a valid one")


def load_mandate(arguments: argparse.Namespace, problem: Problem) -> dict[str, Any]:
    """Return the keywords of `select_portfolio` that bound names, but for the holdings."""
    known = problem.names
    dropped = [*problem.data.get("dropped_assets", ()), *(read_list(arguments, "dropped", []) or ())]
    for flag in ("groups", *_LISTS):
        words = getattr(arguments, flag)
        if words is None or (flag != "groups" and not any(names_a_file(word, known) for word in words)):
            warn_idle_flags(arguments, [f"{flag}_column", f"{flag}_sheet"], f"there is no --{flag} file")
    if all(
        getattr(arguments, flag) is None
        for flag in ("groups", "include", "exclude", "holdings", "benchmark", "attributes")
    ):
        warn_idle_flags(arguments, ["dropped"], "no other flag names assets")
    options = {name: getattr(arguments, name) for name in ("max_replacements", "repair")}
    options |= {flag: read_list(arguments, flag, [*known, *dropped]) for flag in ("include", "exclude")}
    options |= {"dropped": dropped, "groups": None}
    if arguments.groups is not None:
        options["groups"] = read_file(arguments, "groups", readers.read_groups, arguments.groups, assets=known)
    options["max_per_group"] = _bounds("--max-per-group", arguments.max_per_group)
    options["min_per_group"] = _bounds("--min-per-group", arguments.min_per_group)
    return options


def _bounds(flag: str, words: list[str] | None) -> int | dict[str, int] | None:
    """Read ``2``, or ``Tech=2,Energy=1``. A group's name may hold commas."""
    if words is None:
        return None
    if re.fullmatch(r"\s*-?\d+\s*", text := ",".join(words)):
        return int(text)
    bounds = pairs(flag, words, example := "one whole number, or pairs such as Tech=2,Energy=1")
    if any(isinstance(bound, PerCent) or bound % 1 for bound in bounds.values()):
        raise ValueError(f"{flag} takes {example}; not {' '.join(words)!r}")
    return {name: int(bound) for name, bound in bounds.items()}
