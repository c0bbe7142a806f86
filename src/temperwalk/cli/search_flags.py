"""The flags of every command that runs a search."""

from typing import Any


def add_search_flags(search: Any, time_limit: str) -> None:
    """Add them to a group of arguments. `time_limit` is the help for that flag."""
    search.add_argument("--seed", type=int, default=0, help="the same seed gives the same result (default: 0)")
    search.add_argument("--time-limit", type=float, metavar="SECONDS", help=time_limit)
    search.add_argument("--engine", choices=("auto", "python", "compiled"), default="auto", help="(default: auto)")
