"""The flags that state a portfolio problem, for every command that takes one."""

import argparse
import functools
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import attrs

from temperwalk import readers
from temperwalk.cli.factors import FACTOR_FLAGS, load_factors, read_mu
from temperwalk.cli.flags import given
from temperwalk.cli.forecasts import typed_forecasts, with_forecasts
from temperwalk.cli.history import ESTIMATING, add_history_arguments, describe, load_history, notes_on
from temperwalk.cli.reading import READING, names_a_file, warn_idle_flags, whole_numbers
from temperwalk.cli.values import as_flag, size_or_range
from temperwalk.models.subset.exact_k import ExactKPortfolioModel
from temperwalk.portfolio.data.moments import Moments
from temperwalk.portfolio.data.screening.gaps import LONGEST_BREAK
from temperwalk.portfolio.options import DEFAULT_LAM
from temperwalk.validation.coefficients import labelled_pair
from temperwalk.validation.items import Universe
from temperwalk.validation.labels import split_matrix, split_vector
from temperwalk.validation.messages import listed
from temperwalk.validation.scalars import real_number

LISTS = ("include", "exclude", "holdings", "dropped")
"""The flags that take names, or files of them."""

_FLAGS_OF = {
    "prices": READING + ESTIMATING,
    "returns": (*READING, *ESTIMATING, "units"),
    "orlib": (),
    "input": (),
    "mu": ("column", "decimal", "sheet"),
}
_MU = ("mu", "mu_column", "mu_sheet")
INPUT_FLAGS = {
    "prices": (*_FLAGS_OF["prices"], *_MU, "holdout"),
    "returns": (*_FLAGS_OF["returns"], *_MU, "holdout"),
    "orlib": ("decimal",),
    "input": ("decimal",),
    "sigma": ("decimal", *_MU),
    "loadings": ("decimal", *_MU, *FACTOR_FLAGS),
}
"""The flags that give the risk, which exclude one another, each with the flags of any input that it can go with."""


@attrs.frozen(eq=False)
class Inputs:
    """Moments as `select_portfolio` takes them.

    `periods_per_year` is set if they were annualised here. `notes` tells a person what was used and dropped, and `data`
    says the same for JSON. `index` is the label of ``--track``, `later` has the moments of the holdout, `prices` is
    the frame of ``--prices``, and `estimated` has the moments that were estimated from prices or returns.
    """

    mu: Any
    sigma: Any
    description: str
    periods_per_year: float | None = None
    notes: list[str] = attrs.Factory(list)
    data: dict[str, Any] = attrs.Factory(dict)
    later: Moments | None = None
    prices: Any = None
    estimated: Moments | None = None
    index: Any = None

    @functools.cached_property
    def labels(self) -> Sequence[Any]:
        """In the order of a portfolio's weights; ``range(n)`` if the assets have no names."""
        values, labels = split_vector(self.mu)
        return labels or split_matrix(self.sigma, "sigma")[1] or range(len(values))

    @property
    def names(self) -> list[str]:
        return [] if isinstance(self.labels, range) else [str(label) for label in self.labels]

    @property
    def n_assets(self) -> int:
        return len(self.labels) - (self.index is not None)

    @property
    def last_prices(self) -> dict[str, float]:
        """Leaves out the assets whose prices stopped."""
        if self.prices is None:
            return {}
        return self.prices.iloc[-LONGEST_BREAK - 1 :].ffill().iloc[-1].dropna().to_dict()


def add_problem_arguments(
    parser: argparse.ArgumentParser, generated: bool = False, risk: bool = True, ranged: bool = False
) -> None:
    """Add the input flags, ``--k``, and ``--lam`` or ``--risk-aversion``.

    If `generated`, the input is optional. If `ranged`, K may be a range.
    """
    inputs = parser.add_argument_group("input (give one)")
    source = inputs.add_mutually_exclusive_group()
    if generated:
        sizes = "generate a problem of each size (the default, with 4,6,8)"
        source.add_argument("--asset-counts", type=whole_numbers, metavar="N,N", help=sizes)
    for kind in "prices", "returns":
        files = f"CSV or xlsx files of {kind}, joined on date"
        source.add_argument(f"--{kind}", nargs="+", action="extend", metavar="FILE", help=files)
    source.add_argument("--orlib", metavar="FILE", help="an OR-Library port file")
    source.add_argument("--input", metavar="FILE.json", help="a JSON object with the keys mu and sigma")
    source.add_argument("--sigma", metavar="FILE|'A,B;C,D'", help="the covariance matrix, row by row; goes with --mu")
    add = parser.add_argument_group("expected returns").add_argument
    forecasts = "with --sigma, in its units; with --prices or --returns, a year's forecasts in place of the means"
    add("--mu", metavar="FILE|COLUMN|A,B|NAME=R", help=forecasts)
    add("--mu-column", metavar="NAME", help="the heading of the returns, if the file has several")
    add("--mu-sheet", metavar="NAME", help="a workbook's sheet")
    add_history_arguments(parser)
    objective = parser.add_argument_group("objective: minimise lam x'Sigma x - mu'x over 0/1 vectors x with K ones")
    held = "how many assets to hold" + (" (default: half of a generated problem's)" if generated else "")
    held += ", or a range such as 15-25" if ranged else ""
    if ranged:  # It may come from the mandate file.
        objective.add_argument("--k", type=size_or_range, metavar="K|LEAST,MOST", help=held)
    else:
        objective.add_argument("--k", type=int, required=not generated, help=held)
    if not risk:
        return
    weight = objective.add_mutually_exclusive_group()
    weight.add_argument("--lam", type=float, help="the weight of risk (default: 4)")
    weight.add_argument("--risk-aversion", type=float, metavar="A", help="the same on equal weights: lam = A / K")


def load_problem(arguments: argparse.Namespace) -> Inputs:
    """Read whichever input the flags name."""
    inputs = _read_input(arguments)
    if (track := getattr(arguments, "track", None)) is None:
        return inputs
    index = inputs.labels[Universe(inputs.labels).index("--track", track)]
    return attrs.evolve(inputs, index=index, data=inputs.data | {"track": index})


def _read_input(arguments: argparse.Namespace) -> Inputs:
    source = next(iter(given(arguments, _FLAGS_OF)), None)
    if factored := getattr(arguments, "loadings", None) is not None:
        if arguments.sigma is not None or source not in (None, "mu"):
            raise ValueError(f"--loadings and --{'sigma' if arguments.sigma else source} both give the risk; drop one")
        source = "mu"
    elif loose := list(given(arguments, FACTOR_FLAGS)):
        raise ValueError(f"{as_flag(loose[0])} goes with --loadings")
    elif source in ("orlib", "input") and arguments.mu is not None:
        raise ValueError(f"--mu and --{source} both give the expected returns; drop one")
    elif source in (None, "mu") and (arguments.mu is None) != (arguments.sigma is None):
        raise ValueError("--mu and --sigma go together, unless --prices, --returns or --loadings gives the risk")
    if not names_a_file(arguments.mu or ""):
        warn_idle_flags(arguments, ["mu_column", "mu_sheet"], "there is no --mu file")
    if source is None:
        raise ValueError("give an input: --prices, --returns, --orlib, --input, or --mu with --sigma")
    allowed = (*_FLAGS_OF[source], *(["decimal"] if _has_tables(arguments) else []))
    for name in given(arguments, _FLAGS_OF["returns"]):
        if name not in allowed:
            raise ValueError(f"{as_flag(name)} doesn't apply to --{'loadings' if factored else source}")
    if source in ("prices", "returns"):
        history = load_history(arguments)
        moments, data = history.moments, history.data
        mu = moments.mu
        notes = notes_on(data)
        if arguments.mu is not None:
            mu, remarks = with_forecasts(arguments, mu, list(data["dropped_assets"]))
            notes += remarks
            data = data | {"forecasts": arguments.mu}
        account = describe(data), moments.periods_per_year, notes, data
        return Inputs(mu, moments.sigma, *account, history.later, history.prices, moments)
    if getattr(arguments, "holdout", None) is not None:
        raise ValueError("--holdout needs dates, so it goes with --prices or --returns")
    if factored:
        mu, model, factors = load_factors(arguments)
        notes = [f"Read loadings from {arguments.loadings}: {listed(factors)}"]
        notes += ["There is no --mu, so every return is shown as 0"] if arguments.mu is None else []
        data = {"input": "factors", "files": [arguments.loadings], "factors": factors}
        return Inputs(mu, model, f"a {len(factors)}-factor risk model, not annualised", None, notes, data)
    if source == "mu":
        return _given_moments(arguments)
    _check_encoding(arguments)
    read = readers.read_orlib if source == "orlib" else readers.read_json
    return Inputs(*read(getattr(arguments, source)), "the file's moments, not annualised")


def _given_moments(arguments: argparse.Namespace) -> Inputs:
    sheets = arguments.sheet or [None]
    form = given(arguments, ("decimal", "encoding"))
    mu, sigma = arguments.mu, arguments.sigma
    files = [text for text in (mu, sigma) if os.path.exists(text) or re.search(r"\.[a-z]{2,7}$", text, re.IGNORECASE)]
    if mu in files:
        mu = read_mu(arguments)
    elif "=" in mu:
        mu = typed_forecasts(mu)
    else:
        mu = readers.parse_vector(mu, "--mu")
    sigma = (
        readers.read_matrix(sigma, sheet=sheets[-1], **form)
        if sigma in files
        else readers.parse_matrix(sigma, "--sigma")
    )
    if arguments.mu not in files:
        idle = ["column"] if files else ["column", "sheet"] if _has_tables(arguments) else _FLAGS_OF["mu"]
        warn_idle_flags(arguments, idle, "the numbers are typed in")
    if not files:
        _check_encoding(arguments)
        return Inputs(mu, sigma, "moments as typed")
    mu, sigma, labels = labelled_pair(mu, sigma, "mu", "sigma")
    named = dict(zip(labels, mu.tolist(), strict=True)) if labels else mu
    return Inputs(named, sigma, "the files' moments, not annualised", data={"input": "moments", "files": files})


def _check_encoding(arguments: argparse.Namespace) -> None:
    """Where the input takes no encoding, a mandate's files still may."""
    if not _has_tables(arguments):
        warn_idle_flags(arguments, ["encoding"], "there is no CSV file to read")


def _has_tables(arguments: argparse.Namespace) -> bool:
    """Whether the mandate has files."""
    words = [word for words in given(arguments, LISTS).values() for word in words]
    return bool(given(arguments, ("groups", "attributes", "benchmark"))) or any(map(names_a_file, words))


def has_input(arguments: argparse.Namespace) -> bool:
    """Whether the flags name an input. If not, warn of any that say how to read one."""
    if given(arguments, (*_FLAGS_OF, "sigma")):
        return True
    warn_idle_flags(arguments, [*_FLAGS_OF["returns"], "encoding"], "the problems are generated")
    return False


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
    inputs = load_problem(arguments)
    files = arguments.prices or arguments.returns or inputs.data.get("files")
    file = files[0] if files else arguments.orlib or arguments.input
    model = ExactKPortfolioModel(inputs.mu, inputs.sigma, load_lam(arguments), arguments.k)
    return Path(file).stem if file else "inline", model
