"""The flags that state a portfolio problem, for every command that takes one."""

import argparse
from pathlib import Path
from typing import Any

import attrs

from temperwalk.checks import real_number
from temperwalk.cli.study_options import whole_numbers
from temperwalk.models.portfolio import ExactKPortfolioModel
from temperwalk.portfolio import sample_moments
from temperwalk.portfolio.selection import DEFAULT_LAM
from temperwalk.readers import parse_matrix, parse_vector, read_json, read_orlib, read_prices


@attrs.frozen(eq=False)
class Problem:
    """Moments as `select_portfolio` takes them. `periods_per_year` is set if they were annualised from prices."""

    mu: Any
    sigma: Any
    description: str
    periods_per_year: float | None = None
    notes: list[str] = attrs.Factory(list)
    data: dict[str, Any] = attrs.Factory(dict)


def add_problem_arguments(parser: argparse.ArgumentParser, generated: bool = False, risk: bool = True) -> None:
    """Add the input flags, ``--k``, and ``--lam`` or ``--risk-aversion``. If `generated`, the input is optional."""
    inputs = parser.add_argument_group("input (give one)")
    source = inputs.add_mutually_exclusive_group()
    if generated:
        sizes = "generate a problem of each size (the default, with 4,6,8)"
        source.add_argument("--asset-counts", type=whole_numbers, metavar="N,N", help=sizes)
    source.add_argument("--prices", metavar="FILE.csv", help="a column of dates, and a column of prices for each asset")
    source.add_argument("--orlib", metavar="FILE", help="an OR-Library port file")
    source.add_argument("--input", metavar="FILE.json", help="a JSON object with the keys mu and sigma")
    source.add_argument("--mu", metavar="A,B", help="expected returns; goes with --sigma")
    inputs.add_argument("--sigma", metavar="'A,B;C,D'", help="the covariance matrix, row by row")
    objective = parser.add_argument_group("objective: minimise lam x'Sigma x - mu'x over 0/1 vectors x with K ones")
    held = "how many assets to hold" + (" (default: half of a generated problem's)" if generated else "")
    objective.add_argument("--k", type=int, required=not generated, help=held)
    if not risk:
        return
    weight = objective.add_mutually_exclusive_group()
    weight.add_argument("--lam", type=float, help="the weight of risk (default: 4)")
    weight.add_argument("--risk-aversion", type=float, metavar="A", help="the same on equal weights: lam = A / K")


def load_problem(arguments: argparse.Namespace) -> Problem:
    """Read whichever input the flags name."""
    if (arguments.mu is None) != (arguments.sigma is None):
        raise ValueError("--mu and --sigma go together")
    if arguments.prices is not None:
        prices = read_prices(arguments.prices)
        moments = sample_moments(prices)
        description = (
            f"{moments.n_returns} simple returns from {prices.index[0].date()} to {prices.index[-1].date()}, "
            f"annualised at {moments.periods_per_year:g} a year"
        )
        return Problem(moments.mu, moments.sigma, description, moments.periods_per_year)
    if arguments.orlib is not None:
        return Problem(*read_orlib(arguments.orlib), "the file's moments, not annualised")
    if arguments.input is not None:
        return Problem(*read_json(arguments.input), "the file's moments, not annualised")
    if arguments.mu is not None:
        return Problem(parse_vector(arguments.mu, "--mu"), parse_matrix(arguments.sigma, "--sigma"), "moments as typed")
    raise ValueError("give an input: --prices, --orlib, --input, or --mu with --sigma")


def has_input(arguments: argparse.Namespace) -> bool:
    return any(getattr(arguments, name) is not None for name in ("prices", "orlib", "input", "mu", "sigma"))


def load_lam(arguments: argparse.Namespace) -> float:
    if arguments.risk_aversion is None:
        return DEFAULT_LAM if arguments.lam is None else arguments.lam
    if arguments.k is None:
        raise ValueError("--risk-aversion needs --k, because lam = A / K")
    return real_number("risk_aversion", arguments.risk_aversion, 0) / max(arguments.k, 1)


def load_model(arguments: argparse.Namespace) -> tuple[str, ExactKPortfolioModel]:
    """Return what a study's tables call the input, and its model."""
    if arguments.k is None:
        raise ValueError("give --k, the number of assets to hold")
    problem, file = load_problem(arguments), arguments.prices or arguments.orlib or arguments.input
    model = ExactKPortfolioModel(problem.mu, problem.sigma, load_lam(arguments), arguments.k)
    return Path(file).stem if file else "inline", model
