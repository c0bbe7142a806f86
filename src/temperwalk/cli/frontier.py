"""``temperwalk frontier``: the best portfolio of exactly K assets at each of many risk aversions."""

import argparse
import json
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from temperwalk import plots
from temperwalk.cli.mandate_options import add_mandate_arguments, load_mandate
from temperwalk.cli.overwriting import refuse_overwriting
from temperwalk.cli.problem import Problem, add_problem_arguments, add_search_arguments, load_problem
from temperwalk.cli.reading import real_numbers, warn_idle_flags
from temperwalk.cli.terminal import INTERRUPTED, can_draw_progress, printable, wait_for_code
from temperwalk.extras import require
from temperwalk.files import atomic_writer
from temperwalk.plots.canvas import check_plot_path
from temperwalk.portfolio.frontiers.frontier import DEFAULT_POINTS, Frontier, frontier
from temperwalk.study.scoring import plain
from temperwalk.tables import aligned, check_table_path

_NAMES_SHOWN = 5


def add_parser(commands: Any) -> None:
    summary = "Trace portfolios of exactly K assets from maximum return to minimum variance."
    parser = commands.add_parser("frontier", help=summary, description=summary, allow_abbrev=False)
    add_problem_arguments(parser, risk=False)
    add_mandate_arguments(parser)
    sweep = parser.add_argument_group("sweep")
    where = sweep.add_mutually_exclusive_group()
    where.add_argument("--points", type=int, metavar="N", help=f"how many to spread out (default: {DEFAULT_POINTS})")
    where.add_argument("--risk-aversions", type=real_numbers, metavar="A,B", help="or these; inf is least variance")
    add_search_arguments(sweep, "for all the points together")
    output = parser.add_argument_group("output")
    output.add_argument(
        "--output", "--out", metavar="FILE.csv", help="a row for each point, with its weights; also .xlsx"
    )
    output.add_argument("--plot", metavar="FILE.png", help="return against volatility; also .pdf or .svg")
    output.add_argument("--json", action="store_true", help="print one JSON object in place of the table")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    paths = _checked_paths(arguments)
    problem = load_problem(arguments)
    options = {name: getattr(arguments, name) for name in ("points", "risk_aversions", "seed", "time_limit", "engine")}
    options |= load_mandate(arguments, problem)
    if arguments.max_replacements is None:
        warn_idle_flags(arguments, ["holdings"], "--max-replacements isn't given")
    with ExitStack() as picture:  # The files are opened first, so that a path that can't be written costs no search.
        canvas = picture.enter_context(atomic_writer(paths["plot"], "wb")) if "plot" in paths else None
        with ExitStack() as table:
            output = atomic_writer(paths["output"], "wb", keep_draft=True) if "output" in paths else None
            stream = table.enter_context(output) if output else None
            result = frontier(problem.mu, problem.sigma, arguments.k, progress=can_draw_progress(), **options)
            if stream is not None:
                stream.write(result.as_file(paths["output"]))
        if canvas is not None:
            figure = plots.frontier(result, percent=bool(problem.periods_per_year)).figure
            figure.savefig(canvas, format=Path(paths["plot"]).suffix[1:], dpi=150)
            require("matplotlib.pyplot", "plot").close(figure)
    print(_as_json(problem, result) if arguments.json else _as_text(problem, result, paths))
    return INTERRUPTED if result.interrupted else 0


def _checked_paths(arguments: argparse.Namespace) -> dict[str, str]:
    paths = {flag: path for flag in ("output", "plot") if (path := getattr(arguments, flag)) is not None}
    if "plot" in paths:
        check_plot_path("--plot", paths["plot"])
    if "output" in paths:
        check_table_path("--output", paths["output"])
    refuse_overwriting(arguments, list(paths))
    return paths


def _as_json(problem: Problem, result: Frontier) -> str:
    names = "risk_aversion", "expected_return", "volatility", "variance", "objective", "min_variance", "stop_reason"
    # JSON has no infinity for the risk aversion of minimum variance, and no NaN.
    points = [
        {name: plain(getattr(point, name)) for name in (*names, "selected", "weights")} for point in result.points
    ]
    report = {name: getattr(result, name) for name in ("labels", "interrupted", "seconds", "compile_seconds")}
    report |= {name: getattr(result[0], name) for name in ("min_weight", "max_weight", "repaired", "seed")}
    report |= {"k": len(result[0].selected), "periods_per_year": problem.periods_per_year, "data": problem.data}
    return json.dumps({"points": points} | report)


def _as_text(problem: Problem, result: Frontier, paths: dict[str, str]) -> str:
    first, style = result[0], ".2%" if problem.periods_per_year else ".5g"  # Only a history tells us the unit.
    rows, names = [("Risk aversion", "Return", "Volatility")], ["Largest holdings"]
    for point in result.points:
        volatility = format(point.volatility, style) if point.variance >= 0 else "n/a"
        rows.append((f"{point.risk_aversion:.4g}", format(point.expected_return, style), volatility))
        largest = (-point.weights).argsort(kind="stable")[: min(_NAMES_SHOWN, len(point.selected))]
        names.append(", ".join(f"{result.labels[index]} {point.weights[index]:.0%}" for index in largest))
    weights = f"weights from {first.min_weight:g} to {first.max_weight:g}" if first.max_weight else "equal weights"
    proof = "each proven optimal" if all(point.optimal for point in result.points) else "the best found, with no proof"
    compiling = wait_for_code(result.compile_seconds, [point.engine for point in result.points])
    lines = [
        f"{len(first.selected)} of {len(result.labels)} assets in {weights}; {problem.description}",
        *problem.notes,
        *(["Sigma was indefinite, and the figures are those of its repair."] if first.repaired else []),
        "",
        *(f"{figures}  {held}" for figures, held in zip(aligned(rows, labels=0), names, strict=True)),
        "",
        f"Points   {len(result)}{' before the interruption' if result.interrupted else ''} ({proof})",
        f"Search   seed {first.seed}, {result.seconds:.2f} s{compiling}",
        *(f"{'Table' if flag == 'output' else 'Plot':8} {path}" for flag, path in paths.items()),
    ]
    return "\n".join(map(printable, lines))
