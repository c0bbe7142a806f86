"""``temperwalk solve``: choose exactly K assets."""

import argparse
import json
import math
from typing import Any

import numpy as np

from temperwalk.cli.problem import Problem, add_problem_arguments, load_problem
from temperwalk.cli.terminal import INTERRUPTED, can_draw_progress, printable
from temperwalk.portfolio import Portfolio, select_portfolio


def add_parser(commands: Any) -> argparse.ArgumentParser:
    summary = "Choose exactly K assets, held in equal weights."
    parser = commands.add_parser("solve", help=summary, description=summary, allow_abbrev=False)
    add_problem_arguments(parser)
    search = parser.add_argument_group("search")
    search.add_argument("--seed", type=int, default=0, help="the same seed gives the same result (default: 0)")
    search.add_argument("--time-limit", type=float, metavar="SECONDS", help="stop by then, with the best so far")
    search.add_argument("--engine", choices=("auto", "python", "compiled"), default="auto", help="(default: auto)")
    parser.add_argument("--json", action="store_true", help="print one JSON object in place of the table")
    return parser


def run(arguments: argparse.Namespace) -> int:
    problem = load_problem(arguments)
    portfolio = select_portfolio(
        problem.mu,
        problem.sigma,
        arguments.k,
        arguments.lam,
        risk_aversion=arguments.risk_aversion,
        seed=arguments.seed,
        time_limit=arguments.time_limit,
        engine=arguments.engine,
        progress=can_draw_progress(),
    )
    print(_as_json(problem, portfolio) if arguments.json else _as_text(problem, portfolio))
    return INTERRUPTED if portfolio.stop_reason == "interrupted" else 0


def _as_json(problem: Problem, portfolio: Portfolio) -> str:
    fields = (
        *("selected", "objective", "expected_return", "variance", "volatility", "lam"),
        *("optimal", "stop_reason", "method", "engine", "seed", "seconds", "compile_seconds"),
    )
    report = {name: getattr(portfolio, name) for name in fields}
    report |= {"k": len(portfolio.selected), "n_assets": len(portfolio.weights)}
    report |= {"periods_per_year": problem.periods_per_year}
    # JSON has no NaN, which is the volatility of a negative variance.
    return json.dumps({k: None if isinstance(v, float) and not math.isfinite(v) else v for k, v in report.items()})


def _as_text(problem: Problem, portfolio: Portfolio) -> str:
    def row(name: object, weight: float, mean: float, variance: float) -> tuple[str, ...]:
        # Only prices tell us the unit. Other moments may already be in per cent, or not be returns at all.
        style = ".2%" if problem.periods_per_year else ".5g"
        volatility = format(math.sqrt(variance), style) if variance >= 0 else "n/a"
        return printable(name), f"{weight:.2%}", format(mean, style), volatility

    mu = np.asarray(list(problem.mu.values()) if isinstance(problem.mu, dict) else problem.mu)
    variances = np.asarray(problem.sigma).diagonal()
    held = zip(portfolio.selected, np.flatnonzero(portfolio.weights), strict=True)
    rows = [("Asset", "Weight", "Return", "Risk (volatility)")]
    table = _aligned(
        [
            *rows,
            *(row(name, portfolio.weights[i], mu[i], variances[i]) for name, i in held),
            row("Portfolio", portfolio.weights.sum(), portfolio.expected_return, portfolio.variance),
        ]
    )
    rule = "-" * len(table[0])
    objective = portfolio.objective
    digits = ".6f" if 0.01 <= abs(objective) < 1e12 else ".7g"
    verdict = "proven optimal" if portfolio.optimal else "best found, with no proof that none is better"
    compiling = (
        f", after {portfolio.compile_seconds:.1f} s to prepare compiled code" if portfolio.compile_seconds else ""
    )
    return "\n".join(
        [
            f"{len(portfolio.selected)} of {len(mu)} assets; {problem.description}",
            "",
            *(table[0], rule, *table[1:-1], rule, table[-1]),
            "",
            f"Objective  {objective:{digits}} at lam {portfolio.lam:g} ({verdict})",
            f"Search     {portfolio.method}, {portfolio.engine} engine, seed {portfolio.seed}",
            f"Stopped    {portfolio.stop_reason}, in {portfolio.seconds:.2f} s{compiling}",
        ]
    )


def _aligned(rows: list[tuple[str, ...]]) -> list[str]:
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    return ["  ".join([name.ljust(first), *map(str.rjust, figures, others)]) for name, *figures in rows]
