"""The one record that keywords, command-line flags and an estimator's parameters all become."""

from collections.abc import Callable, Iterator
from typing import Any

import attrs

from temperwalk.runtime.results import Improvement
from temperwalk.validation.items import as_list

DEFAULT_LAM = 4.0


def _iterators_as_lists(cls: type, fields: list[attrs.Attribute]) -> list[attrs.Attribute]:
    """An option may be read more than once, which would find an iterator empty."""

    def convert(value: Any) -> Any:
        return list(value) if value is not None and isinstance(value, Iterator) else value

    return [field.evolve(converter=field.converter or convert) for field in fields]


def _as_tuple(given: Any) -> tuple[Any, ...]:
    return tuple(as_list(given))


@attrs.frozen(eq=False, kw_only=True, field_transformer=_iterators_as_lists)
class Options:
    """All that `select_portfolio` takes beside μ and Σ, as it was given. That function describes each field."""

    # The objective
    k: int | tuple[int, int]
    lam: float | None = None
    risk_aversion: float | None = None
    min_variance: bool = False
    max_sharpe: bool = False
    risk_free_rate: float | None = None
    benchmark: Any = None
    repair: bool = False

    # Limits on weights, return and risk
    min_weight: Any = None
    max_weight: Any = None
    min_return: float | None = None
    max_volatility: float | None = None
    max_tracking_error: float | None = None
    short: Any = None
    budget: float | None = None
    constraints: Any = attrs.field(default=(), converter=_as_tuple)

    # Limits on names
    include: Any = None
    exclude: Any = None
    groups: Any = None
    max_per_group: Any = None
    min_per_group: Any = None
    dropped: Any = None

    # Trading
    holdings: Any = None
    costs: Any = None
    max_turnover: float | None = None
    max_replacements: int | None = None
    min_trade: Any = None
    max_trades: int | None = None

    # The search, which leaves the problem as it is
    top: int = 1
    starts: Any = None
    prove: bool | str = False
    seed: Any = 0
    time_limit: float | None = None
    target_cost: float | None = None
    max_sweeps: int | None = None
    callback: Callable[[Improvement], Any] | None = None
    progress: bool = False
    engine: str = "auto"
    runs: int | None = None
    workers: int | None = None
    executor: Any = None

    def keywords(self) -> dict[str, Any]:
        """Return the fields that aren't at their defaults, for `select_portfolio`, `frontier` or `fund_problem`."""
        values = {field: getattr(self, field.name) for field in attrs.fields(Options)}
        return {field.name: value for field, value in values.items() if value is not field.default}

    def for_solver(self) -> dict[str, Any]:
        """Return the keywords that a `Solver` takes."""
        return {name: getattr(self, name) for name in ("seed", "engine", "runs", "workers", "executor")}

    def for_solve(self) -> dict[str, Any]:
        """Return the keywords that `Solver.solve` takes."""
        names = "time_limit", "target_cost", "max_sweeps", "starts", "top", "callback", "progress"
        return {name: getattr(self, name) for name in names}
