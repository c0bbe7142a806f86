"""``temperwalk solve``: choose exactly K assets."""

import argparse
from contextlib import nullcontext
from typing import Any

from temperwalk.cli.mandate_options import add_mandate_arguments, load_mandate
from temperwalk.cli.overwriting import keep_copy, needs_copy, refuse_overwriting
from temperwalk.cli.problem import add_problem_arguments, add_search_arguments, load_problem
from temperwalk.cli.solve_report import Report, file_columns
from temperwalk.cli.terminal import INTERRUPTED, can_draw_progress
from temperwalk.files import atomic_writer
from temperwalk.portfolio import select_portfolio
from temperwalk.tables import check_table_path


def add_parser(commands: Any) -> None:
    summary = "Choose exactly K assets under a mandate, in equal weights or in weights within bounds."
    parser = commands.add_parser("solve", help=summary, description=summary, allow_abbrev=False)
    add_problem_arguments(parser)
    add_mandate_arguments(parser)
    search = parser.add_argument_group("search")
    search.add_argument("--min-variance", action="store_true", help="leave returns out, and minimise risk alone")
    search.add_argument("--top", type=int, default=1, metavar="N", help="list the N best portfolios (default: 1)")
    add_search_arguments(search, "stop by then, with the best so far")
    parser.add_argument("--json", action="store_true", help="print one JSON object in place of the table")
    parser.add_argument(
        "--out", metavar="FILE.csv", help="write the portfolio too, with a row for each asset; also .xlsx"
    )
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    if (out := arguments.out) is not None:
        check_table_path("--out", out)
    problem = load_problem(arguments)
    mandate = load_mandate(arguments, problem)
    search = {name: getattr(arguments, name) for name in ("min_variance", "top", "seed", "time_limit", "engine")}
    risk = {"lam": arguments.lam, "risk_aversion": arguments.risk_aversion}
    refuse_overwriting(arguments, ["out"], replaceable="holdings")  # as when rebalancing in place
    groups = mandate["groups"]
    if mandate["max_per_group"] is None and mandate["min_per_group"] is None:
        mandate["groups"] = None  # They only label the rows of the table.
    copy = needs_copy(arguments, file_columns(bool(groups)))
    # The file is opened first, so that a path that can't be written costs no search.
    with nullcontext() if out is None else atomic_writer(out, "wb", keep_draft=True) as stream:
        portfolio = select_portfolio(
            problem.mu, problem.sigma, arguments.k, progress=can_draw_progress(), **risk, **mandate, **search
        )
        report = Report(problem, portfolio, groups)
        if stream is not None:
            stream.write(report.as_file(out))
            if copy:
                keep_copy(out)
    print(report.as_json() if arguments.json else report.as_text())
    return INTERRUPTED if portfolio.stop_reason == "interrupted" else 0
