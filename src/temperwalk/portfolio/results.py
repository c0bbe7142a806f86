"""What `select_portfolio` returns."""

import math
from typing import Any

import attrs
import numpy as np

from temperwalk.extras import require
from temperwalk.portfolio.analysis import Analysis
from temperwalk.tables import preformatted

_ROUNDING = 1e-12  # A slack this small would make pandas print its whole column with exponents.
_MOST_SHOWN = 30  # names in a repr


def _first_names(names: list[Any]) -> str:
    return repr(names) if len(names) <= _MOST_SHOWN else f"{repr(names[:_MOST_SHOWN])[:-1]}, ...]"


@attrs.frozen(eq=False, kw_only=True)
class Choice:
    """Some assets, their weights and their figures. It is the base of `Portfolio`, and each runner-up is one.

    Attributes
    ----------
    selected : list
        Labels if the input had them, else indices from 0; in the order of `mu`.
    objective : float
        ``lam x'Σx − μ'x`` for the 0/1 vector x; with weight bounds, ``risk_aversion w'Σw − μ'w``.
        A benchmark, costs or another goal change it, as `select_portfolio` says.
    weights : ndarray
        The vector w, with an entry for every asset, in the order of `mu`. Without weight bounds it is ``x / K``.
    expected_return, variance : float
        ``μ'w`` and ``w'Σw``, in the input's units.
    bought, sold : list or None
        The names that enter and leave, if holdings were given.
    trades, turnover : ndarray or None, float or None
        ``w − h`` and half the sum of its sizes, if the holdings h were given as weights. Turnover also counts the sale
        of holdings that were dropped.
    trading_cost, borrowing_cost : float
        What the trades cost, and what holding the shorts does.
    tracking_error : float or None
        The volatility of ``w − b``, if there is a benchmark.
    """

    selected: list[Any] = attrs.field(repr=_first_names)
    objective: float
    weights: np.ndarray = attrs.field(repr=False)
    expected_return: float
    variance: float
    bought: list[Any] | None = attrs.field(default=None, repr=False)
    sold: list[Any] | None = attrs.field(default=None, repr=False)
    trades: np.ndarray | None = attrs.field(default=None, repr=False)
    turnover: float | None = attrs.field(default=None, repr=False)
    trading_cost: float = attrs.field(default=0.0, repr=False)
    borrowing_cost: float = attrs.field(default=0.0, repr=False)
    tracking_error: float | None = attrs.field(default=None, repr=False)
    _analysis: Analysis = attrs.field(alias="_analysis", repr=False)

    @property
    def volatility(self) -> float:
        """The square root of `variance`; NaN if an indefinite Σ made that negative."""
        return math.sqrt(self.variance) if self.variance >= 0 else math.nan

    @property
    def replacements(self) -> int | None:
        """How many sales are paired with a purchase, if holdings were given."""
        return None if self.bought is None or self.sold is None else min(len(self.bought), len(self.sold))

    def to_frame(self) -> Any:
        """Return a row for each name that is held, was held, or is in the benchmark. This needs the ``data`` extra.

        Returns
        -------
        pandas.DataFrame
            By asset, with ``weight`` and ``risk_contribution``, which sums to `volatility`. Holdings given as weights
            add ``before`` and ``trade``. A benchmark adds ``benchmark``, ``active`` and ``tracking_contribution``,
            which sums to `tracking_error`.
        """
        rows = self._analysis.positions()
        columns = None if rows else ["asset", "weight", "risk_contribution"]
        return require("pandas", "data").DataFrame(rows, columns=columns).set_index("asset")

    @property
    def limits(self) -> Any:
        """A data frame by limit, with ``value``, ``lower``, ``upper``, ``slack`` and ``shadow_price``.

        A shadow price is the change in `objective` for each unit that the binding bound rises. It holds for the chosen
        names and for small changes. It is 0 for a limit with slack, and NaN for a count, for a constraint of your own,
        and for equal weights. This needs the ``data`` extra.
        """
        pd = require("pandas", "data")
        readings = self._analysis.readings
        rows = [(each.value, each.lower, each.upper, each.slack * (each.slack > _ROUNDING)) for each in readings]
        index = pd.Index([each.name for each in readings], name="limit")
        frame = pd.DataFrame(rows, index, ["value", "lower", "upper", "slack"], float)
        return frame.assign(shadow_price=self._analysis.shadow_prices)

    def __str__(self) -> str:
        from temperwalk.portfolio.display import choice_text

        return choice_text(self)

    def _repr_html_(self) -> str:
        return preformatted(str(self))


@attrs.frozen(eq=False, kw_only=True)
class Portfolio(Choice):
    """The result of `select_portfolio`. It also has all that a `Choice` has, such as `selected` and `weights`.

    Attributes
    ----------
    runners_up : list of Choice
        The next best, in order: at most ``top − 1``, all distinct and feasible.
    lam, risk_aversion : float
        The weight of risk in both forms: ``risk_aversion = lam * K``.
    min_weight, max_weight : float, ndarray or None
        The bounds that were applied, for all assets or for each; None for equal weights.
    at_stand_in_floor : list
        The long assets that were given no `min_weight`, and whose weight is at the small default floor.
    min_variance : bool
        Whether the objective leaves μ out.
    repaired : bool
        Whether Σ was indefinite, so that the figures are those of its repair.
    lower_bound : float or None
        No portfolio that keeps the limits has a lower objective. It is None under a constraint of your own, unless
        every set was scored.
    stop_reason : str
        "optimal", or why the search ended.
    method : str
        "enumeration", "tempering" or "oscillation"; or "branch and bound" if no search was needed, or none succeeded.
    engine : str
        "python" or "compiled". Enumeration runs in NumPy, and reports "python".
    seed
        The seed of the search.
    seconds, compile_seconds : float
        The time spent searching and proving, and apart from it the time spent compiling.
    """

    runners_up: list[Choice] = attrs.field(factory=list, repr=False)
    lam: float
    risk_aversion: float
    min_weight: float | np.ndarray | None = attrs.field(default=None, repr=False)
    max_weight: float | np.ndarray | None = attrs.field(default=None, repr=False)
    at_stand_in_floor: list[Any] = attrs.field(factory=list, repr=False)
    min_variance: bool = attrs.field(default=False, repr=False)
    repaired: bool = attrs.field(default=False, repr=False)
    lower_bound: float | None = None
    stop_reason: str
    method: str
    engine: str
    seed: Any
    seconds: float
    compile_seconds: float

    @property
    def gap(self) -> float | None:
        """`objective` less `lower_bound`."""
        return None if self.lower_bound is None else self.objective - self.lower_bound

    @property
    def optimal(self) -> bool:
        """Whether it is proven that no portfolio is better by more than 1e-6, relative, and likewise for runners-up."""
        return self.stop_reason == "optimal"


def gap_text(portfolio: Portfolio) -> str:
    """Return the gap, with its share of the objective where that has one."""
    gap = max(portfolio.gap or 0.0, 0.0)
    return f"{gap:.3g} ({100 * gap / abs(portfolio.objective):.3g}%)" if gap and portfolio.objective else f"{gap:.3g}"
