"""Seeded long-short, UCITS and few-trades mandates on parts of the 476 stocks.

A `Book` states one of them three times: as our keywords, as a model for CPLEX, and as a check of any weights. The last
two use nothing of temperwalk's.
"""

import attrs
import numpy as np

import temperwalk as tw

SECTORS = 8  # The prices come with none, so they are drawn at random.
FLOOR = 0.01  # of a long or a short position
BORROW_COST = 0.004
THRESHOLD = 0.05  # with the next line and a cap of 0.1, the UCITS 5/10/40 rule
MOST_ABOVE_THRESHOLD = 0.4
HELD_NAMES = 25
MIN_TRADE = 0.005
TRADING_COST = 0.002
ROUNDING = 1e-8  # The check allows a breach of this size.


@attrs.frozen
class Case:
    """`k` and `shorts` are the most names on each side. The benchmark, if it is `active`, has equal weights."""

    name: str
    seed: int
    assets: int  # as many as CPLEX's free edition has room for
    k: int
    risk_aversion: float
    best_known: float  # the least objective that either solver has found
    cap: float = 0.1
    active: bool = False
    sector_band: float | None = None
    shorts: int = 0
    short_total: float = 0.0
    budget: float = 1.0
    ucits: bool = False
    max_trades: int | None = None


CASES = [
    Case("130/30-1", 1, 190, 20, 30, -0.06037148547, shorts=10, short_total=0.3),
    Case("130/30-2", 2, 190, 25, 50, -0.3043748325, shorts=10, short_total=0.3, active=True, sector_band=0.03),
    Case("neutral-1", 3, 190, 10, 10, -0.3677571561, cap=0.2, shorts=10, short_total=1.0, budget=0.0),
    Case(
        "neutral-2", 4, 190, 15, 20, -0.2719601936, cap=0.15, shorts=15, short_total=1.0, budget=0.0, sector_band=0.05
    ),
    Case("ucits-1", 5, 190, 20, 50, -0.2640532089, ucits=True, active=True),
    Case("ucits-2", 6, 190, 25, 100, -0.2402427697, ucits=True, active=True, sector_band=0.03),
    Case("trades-1", 7, 400, 30, 100, -0.1202252262, max_trades=10, active=True),
    Case("trades-2", 8, 400, 30, 200, -0.07266948888, max_trades=16, active=True, sector_band=0.05),
]


@attrs.frozen
class Piece:
    """One interval of one asset's weight."""

    asset: int
    lower: float
    upper: float


class Book:
    """A case with its data."""

    def __init__(self, case, returns):
        rng = np.random.default_rng(case.seed)
        n = case.assets
        returns = returns[:, np.sort(rng.permutation(returns.shape[1])[:n])]
        self.case = case
        self.mu = 52 * returns.mean(0)
        self.sigma = 52 * np.cov(returns.T)
        self.sectors = rng.permutation(n) % SECTORS
        self.benchmark = np.full(n, case.active / n)
        self.holdings = np.zeros(n)
        self.rate = TRADING_COST if case.max_trades else 0.0
        if case.max_trades:
            sizes = rng.uniform(1, 2, HELD_NAMES)
            self.holdings[rng.permutation(n)[:HELD_NAMES]] = sizes / sizes.sum()

    def keywords(self):
        case = self.case
        options = {"mu": self.mu, "sigma": self.sigma, "k": (1, case.k), "risk_aversion": case.risk_aversion}
        options |= {"min_weight": FLOOR, "max_weight": case.cap, "budget": case.budget, "constraints": []}
        if case.active:
            options["benchmark"] = self.benchmark
        if band := case.sector_band:
            options["constraints"].append(tw.GroupWeight(self.sectors, -band, band, relative=case.active))
        if case.shorts:
            options["short"] = tw.ShortSide((1, case.shorts), case.short_total, FLOOR, case.cap, BORROW_COST)
        if case.ucits:
            options["constraints"].append(tw.Concentration(THRESHOLD, MOST_ABOVE_THRESHOLD))
        if case.max_trades:
            options |= {"holdings": self.holdings, "costs": self.rate}
            options |= {"min_trade": MIN_TRADE, "max_trades": case.max_trades}
        return options

    def checked_objective(self, weights):
        """Return the objective of these weights, and raise if they break a limit."""
        case = self.case
        longs = weights[weights > 0]
        shorts = -weights[weights < 0]
        active = weights - self.benchmark
        trades = np.abs(weights - self.holdings)
        made = trades[trades > ROUNDING]
        breaches = {
            "budget": abs(weights.sum() - case.budget),
            "names": max(len(longs) - case.k, len(shorts) - case.shorts),
            "floor": FLOOR - np.abs(weights[weights != 0]).min(),
            "cap": np.abs(weights).max() - case.cap,
            "short total": abs(shorts.sum() - case.short_total),
        }
        if case.sector_band:
            breaches["sectors"] = np.abs(np.bincount(self.sectors, active)).max() - case.sector_band
        if case.ucits:
            breaches["concentration"] = longs[longs > THRESHOLD + ROUNDING].sum() - MOST_ABOVE_THRESHOLD
        if case.max_trades:
            breaches["trades"] = max(len(made) - case.max_trades, MIN_TRADE - made.min(initial=1))
        if broken := [name for name, breach in breaches.items() if breach > ROUNDING]:
            raise AssertionError(f"the weights for {case.name} break {broken}")
        charges = self.rate * trades.sum() + BORROW_COST * shorts.sum()
        return case.risk_aversion * active @ self.sigma @ active - self.mu @ weights + charges

    def pieces(self, asset):
        cap = self.case.cap
        ends = [(FLOOR, cap)]
        if self.case.shorts:
            ends.append((-cap, -FLOOR))
        elif self.case.ucits:
            ends = [(FLOOR, THRESHOLD), (THRESHOLD, cap)]
        elif held := self.holdings[asset]:
            ends = [(held, held), (FLOOR, held - MIN_TRADE), (held + MIN_TRADE, cap)]
        return [Piece(asset, *each) for each in ends]

    def state_in(self, model):
        """Fill an empty CPLEX model with the convex hull of each asset's intervals. The weights come first.

        Each interval has an indicator and an amount. The amount in an asset's first interval is its weight less the
        other amounts, so it needs no variable, and the quadratic term stays on the weights alone.
        """
        case = self.case
        n = case.assets
        pieces = [piece for asset in range(n) for piece in self.pieces(asset)]
        asset, lower, upper = (np.array(column) for column in zip(*map(attrs.astuple, pieces), strict=True))
        is_later = np.diff(asset, prepend=-1) == 0
        unit = np.eye(n + len(pieces) + is_later.sum())
        weights, chosen, later = np.split(unit, [n, n + len(pieces)])
        amounts = np.zeros_like(chosen)
        amounts[is_later] = later
        amounts[~is_later] = weights - np.eye(n)[:, asset] @ amounts
        held = self.holdings[asset]
        is_short = upper < 0
        is_kept = lower == upper

        # A holding is charged for as if it were sold, and each of its intervals corrects that.
        trades = np.sign(lower - held) @ (amounts - held[:, None] * chosen) - held @ chosen
        pull = 2 * case.risk_aversion * self.sigma @ self.benchmark
        linear = -(self.mu + pull) @ weights + self.rate * trades - BORROW_COST * amounts[is_short].sum(0)
        is_binary = chosen.any(0)
        model.variables.add(
            obj=linear.tolist(),
            lb=np.where(is_binary, 0.0, min(lower.min(), 0)).tolist(),
            ub=np.where(is_binary, 1.0, case.cap).tolist(),
            types="".join(np.where(is_binary, "B", "C")),
        )
        model.objective.set_offset(self.benchmark @ pull / 2 + self.rate * self.holdings.sum())
        columns = [[list(range(n)), line] for line in (2 * case.risk_aversion * self.sigma).tolist()]
        model.objective.set_quadratic(columns + [[[], []]] * (len(unit) - n))

        def limit(line, sense, side):
            used = np.flatnonzero(line)
            model.linear_constraints.add([[used.tolist(), line[used].tolist()]], sense, [float(side)])

        limit(weights.sum(0), "E", case.budget)
        limit(chosen[~is_short].sum(0), "L", case.k)
        for place in range(len(pieces)):
            limit(amounts[place] - lower[place] * chosen[place], "G", 0)
            limit(amounts[place] - upper[place] * chosen[place], "L", 0)
        for each in np.unique(asset[is_later]):
            limit(chosen[asset == each].sum(0), "L", 1)
        for sector in range(SECTORS if case.sector_band else 0):
            members = self.sectors == sector
            limit(weights[members].sum(0), "G", self.benchmark[members].sum() - case.sector_band)
            limit(weights[members].sum(0), "L", self.benchmark[members].sum() + case.sector_band)
        if case.shorts:
            limit(chosen[is_short].sum(0), "L", case.shorts)
            limit(amounts[is_short].sum(0), "E", -case.short_total)
        if case.ucits:
            limit(amounts[lower == THRESHOLD].sum(0), "L", MOST_ABOVE_THRESHOLD)
        if case.max_trades:
            limit(chosen[held == 0].sum(0) - chosen[is_kept].sum(0), "L", case.max_trades - HELD_NAMES)
        return model
