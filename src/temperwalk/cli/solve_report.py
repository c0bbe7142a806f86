"""The result of ``temperwalk solve`` as text, JSON or a table in a file."""

import json
import math
from typing import Any

import attrs
import numpy as np

from temperwalk.cli.problem import Problem
from temperwalk.cli.terminal import printable, wait_for_code
from temperwalk.inputs.coefficients import labelled_pair
from temperwalk.inputs.groups import group_members
from temperwalk.inputs.items import Universe
from temperwalk.portfolio.results import Choice, Portfolio
from temperwalk.study.scoring import plain
from temperwalk.tables import Row, aligned, table_bytes

_FIGURES = ("selected", "objective", "expected_return", "variance", "volatility", "bought", "sold", "replacements")
_SETTINGS = ("lam", "risk_aversion", "min_weight", "max_weight", "min_variance", "repaired")
_SEARCH = ("optimal", "stop_reason", "method", "engine", "seed", "seconds", "compile_seconds")


@attrs.frozen(eq=False)
class Report:
    problem: Problem
    portfolio: Portfolio
    groups: dict[str, str] | None

    def as_json(self) -> str:
        problem, portfolio = self.problem, self.portfolio
        report = _figures(portfolio) | {name: getattr(portfolio, name) for name in (*_SETTINGS, *_SEARCH)}
        report |= {"k": len(portfolio.selected), "n_assets": len(portfolio.weights)}
        report |= {"runners_up": [_figures(each) for each in portfolio.runners_up]}
        report |= {"periods_per_year": problem.periods_per_year, "notes": problem.notes, "data": problem.data}
        return json.dumps(report)

    def as_file(self, path: str) -> bytes:
        return table_bytes(path, self._holdings(), file_columns(bool(self.groups)))

    def as_text(self) -> str:
        problem, portfolio = self.problem, self.portfolio
        heading = f"{len(portfolio.selected)} of {len(portfolio.weights)} assets; {problem.description}"
        lines = [heading, *problem.notes, "", *self._table(), "", *self._summary(), *self._runners_up()]
        return "\n".join(map(printable, lines))

    def _holdings(self) -> list[Row]:
        mu, sigma, labels = labelled_pair(self.problem.mu, self.problem.sigma, "mu", "sigma")
        groups, _ = group_members(self.groups or {}, Universe(labels or range(len(mu))))
        weights = self.portfolio.weights
        return [
            {"asset": name, "group": groups.get(i), "weight": weights[i], "expected_return": mu[i]}
            | {"volatility": math.sqrt(sigma[i, i]) if sigma[i, i] >= 0 else math.nan}
            for name, i in zip(self.portfolio.selected, np.flatnonzero(weights).tolist(), strict=True)
        ]

    def _rate(self, value: float) -> str:
        # Only prices tell us the unit. Other moments may already be in per cent, or not be returns at all.
        return "n/a" if math.isnan(value) else format(value, ".2%" if self.problem.periods_per_year else ".5g")

    def _table(self) -> list[str]:
        portfolio, labels = self.portfolio, 2 if self.groups else 1
        whole = {"asset": "Portfolio", "group": None, "weight": portfolio.weights.sum()}
        whole |= {"expected_return": portfolio.expected_return, "volatility": portfolio.volatility}
        rows = [[*["Asset", "Group"][:labels], "Weight", "Return", "Risk (volatility)"]]
        for row in [*self._holdings(), whole]:
            names = [printable(row["asset"]), printable(row["group"] or "")][:labels]
            rows.append([*names, f"{row['weight']:.2%}", *map(self._rate, (row["expected_return"], row["volatility"]))])
        header, *assets, total = aligned(rows, labels)
        return [header, "-" * len(header), *assets, "-" * len(header), total]

    def _summary(self) -> list[str]:
        portfolio, weighted = self.portfolio, self.portfolio.min_weight is not None
        risk = f"risk aversion {portfolio.risk_aversion:g}"
        risk = risk if weighted else f"lam {portfolio.lam:g}, {risk}"
        verdict = "proven optimal" if portfolio.optimal else "best found, with no proof that none is better"
        aim = "minimum variance" if portfolio.min_variance else risk
        lines = [f"Objective  {_objective(portfolio)} at {aim} ({verdict})"]
        if weighted:
            lines.append(f"Weights    from {portfolio.min_weight:g} to {portfolio.max_weight:g}")
        if portfolio.repaired:
            lines.append("Repaired   Sigma was indefinite, so the portfolio's risk is that of its repair")
        if portfolio.bought is not None and portfolio.sold is not None:
            lines.append(f"Replaced   {portfolio.replacements}: {_change(portfolio.sold, portfolio.bought)}")
        wait = wait_for_code(portfolio.compile_seconds, [portfolio.engine])
        return [
            *lines,
            f"Search     {portfolio.method}, {portfolio.engine} engine, seed {portfolio.seed}",
            f"Stopped    {portfolio.stop_reason}, in {portfolio.seconds:.2f} s{wait}",
        ]

    def _runners_up(self) -> list[str]:
        best, rows = self.portfolio, [["Rank", "Objective", "Return", "Risk"]]
        for rank, other in enumerate(best.runners_up, 2):
            rows.append([str(rank), _objective(other), self._rate(other.expected_return), self._rate(other.volatility)])
        names = ["Runners-up", *(" ".join(map(str, other.selected)) for other in best.runners_up)]
        return ["", *map("  ".join, zip(aligned(rows), names, strict=True))] if best.runners_up else []


def file_columns(grouped: bool) -> list[str]:
    return ["asset", "weight", *(["group"] if grouped else []), "expected_return", "volatility"]


def _figures(choice: Choice) -> dict[str, Any]:
    figures = {name: getattr(choice, name) for name in _FIGURES}
    weights = choice.weights[choice.weights != 0].tolist()
    figures["weights"] = dict(zip(map(str, choice.selected), weights, strict=True))
    return plain(figures)  # JSON has no NaN, which is the volatility of a negative variance.


def _objective(choice: Choice) -> str:
    return format(choice.objective, ".6f" if 0.01 <= abs(choice.objective) < 1e12 else ".7g")


def _change(sold: list[Any], bought: list[Any]) -> str:
    return "; ".join(
        f"{verb} {' '.join(map(str, names)) or 'nothing'}" for verb, names in (("sell", sold), ("buy", bought))
    )
