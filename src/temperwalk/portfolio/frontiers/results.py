"""What `frontier` returns."""

import os
from typing import Any

import attrs
import numpy as np

from temperwalk.files import atomic_writer
from temperwalk.portfolio.frontiers.tradeoff import costs, net_return
from temperwalk.portfolio.results import Portfolio
from temperwalk.tables import Row, check_table_path, preformatted, table_bytes

_FIGURES = ("risk_aversion", "expected_return", "volatility", "variance", "objective")


@attrs.frozen(eq=False, kw_only=True)
class Frontier:
    """The best portfolio at each of several risk aversions. It can be indexed and iterated like `points`.

    Attributes
    ----------
    points : list of Portfolio
        By rising ``risk_aversion``, which is infinite for pure minimum variance.
    labels : list
        Every asset's label or index, in the order of a point's ``weights``.
    interrupted : bool
        Whether Ctrl-C ended the sweep, so that points may be missing.
    branched : bool
        Whether `prove` asked for branch and bound. `rows` then has each point's bound and gap.
    seconds, compile_seconds : float
        The time spent sweeping, and apart from it the time spent compiling.
    """

    points: list[Portfolio] = attrs.field(repr=lambda points: f"[{len(points)} portfolios]")
    labels: list[Any] = attrs.field(repr=False)
    interrupted: bool
    branched: bool = attrs.field(default=False, repr=False)
    seconds: float
    compile_seconds: float

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, index: Any) -> Any:
        return self.points[index]

    def __str__(self) -> str:
        from temperwalk.portfolio.display import frontier_text

        return frontier_text(self)

    def _repr_html_(self) -> str:
        return preformatted(str(self))

    def _column(self, name: str) -> np.ndarray:
        return np.array([getattr(point, name) for point in self.points])

    @property
    def risk_aversions(self) -> np.ndarray:
        """Each point's risk aversion."""
        return self._column("risk_aversion")

    @property
    def expected_returns(self) -> np.ndarray:
        """Each point's μ'w."""
        return self._column("expected_return")

    @property
    def volatilities(self) -> np.ndarray:
        """Each point's square root of w'Σw."""
        return self._column("volatility")

    @property
    def net_returns(self) -> np.ndarray:
        """Each point's μ'w less its costs of trading and borrowing."""
        return np.array([net_return(point) for point in self.points])

    @property
    def tracking_errors(self) -> np.ndarray | None:
        """Each point's volatility of w − b, or None without a benchmark."""
        return None if self.points[0].tracking_error is None else self._column("tracking_error")

    @property
    def has_costs(self) -> bool:
        """Whether any point pays for trading or borrowing."""
        return any(map(costs, self.points))

    @property
    def weights(self) -> np.ndarray:
        """A row for each point, and a column for each asset."""
        return self._column("weights")

    def rows(self) -> list[Row]:
        """Return each point's figures, its names, and under ``weight:NAME`` every asset that any point holds."""
        held = {label for point in self.points for label in point.selected}
        columns = {f"weight:{label}": index for index, label in enumerate(self.labels) if label in held}
        optional = [name for name in ("tracking_error", "turnover") if getattr(self.points[0], name) is not None]
        optional += ["lower_bound", "gap"] * self.branched
        has_costs = self.has_costs
        paid = ["trading_cost"] + ["borrowing_cost"] * any(point.borrowing_cost for point in self.points)
        return [
            {name: getattr(point, name) for name in (*_FIGURES, *optional)}
            | ({name: getattr(point, name) for name in paid} | {"net_return": net_return(point)} if has_costs else {})
            | {"stop_reason": point.stop_reason, "selected": "; ".join(map(str, point.selected))}
            | {column: float(point.weights[index]) for column, index in columns.items()}
            for point in self.points
        ]

    def as_file(self, path: str | os.PathLike[str]) -> bytes:
        """Return what `to_csv` would write to `path`."""
        rows = self.rows()
        return table_bytes(path, rows, list(rows[0]))

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Write `rows` to a CSV file, or to a workbook if `path` ends in .xlsx, whole or not at all."""
        check_table_path("path", path)
        with atomic_writer(path, "wb") as stream:
            stream.write(self.as_file(path))
