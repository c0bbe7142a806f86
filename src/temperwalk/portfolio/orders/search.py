"""The search for the nearest positions in whole lots that keep every limit.

    repeat, until a list keeps the limits and opens or closes no more names:
        find the weights again, in fractions of shares, with costs and cash in mind
        for each name, from the dearest lot to the cheapest:
            round it, and find the weights of the rest again
        descend by changes to a few names at once, raising the penalty weights of the limits that stay broken

An account that has few lists has them all scored instead.
"""

import math

import numpy as np

from temperwalk.portfolio.orders.compliance import Compliance
from temperwalk.portfolio.orders.projection import project

_ROUNDS = 3  # The second starts from the trades that the first has opened or closed, and more seldom help.
_MOST_ENUMERATED = 50_000  # lists, which are scored in about 50 ms
_LINEARISATIONS = 3  # Only risk is curved, but a position stops at its holding, and goes on in the next.
_STAGES = 40  # Names are rounded in about this many groups, which bounds the time for a large fund.
_DIFFERENCE = 1e-7  # the change in a weight that slopes are measured over
_STIFFNESS = 1e7  # of a limit in the QP. It leaves a breach far under the value of a share.
_HELD = 1e-7  # A breach under this in the QP is that of its finite stiffness.
_EXACTNESS = 100.0  # the weight of a missed exact target in the distance, beside 1 for a name's weight
_AGAINST_DIRECTION = 0.02  # A trade that the target doesn't ask for is made before another weight is this far off.
_DESCENT_STEPS = 30  # in a round
_CELLS = 30_000  # lists times names in a step of the descent, which then takes about a millisecond
_MOST_LISTS = 2_000  # in a step, which is enough to cover the neighbours of a few names
_MOST_CHANGES = 4  # names that one move changes
_STRIDES = (1, 2, 5, 20)  # in lots
_BREACH_CHARGE = 1e-3  # It is added to any breach, so that the smallest is worth moving a lot for.
_PENALTY_GROWTH = (
    16.0  # A descent has few steps, so a limit that stays broken has to outweigh the rest within two or three.
)


class LotSearch:
    """Minimises the distance from the account's `wanted` positions, under the limits of a `Compliance`."""

    def __init__(self, compliance: Compliance) -> None:
        self.compliance = compliance
        self.account = compliance.account
        self.rng = np.random.default_rng(0)
        self.penalties = np.ones(len(compliance.names))
        self.broken = np.zeros(len(compliance.names), bool)  # by the descent's latest list
        self.best: np.ndarray | None = None
        self.least_distance = math.inf
        limits, misses = compliance.levels(self.account.wanted[None], self.account.target)
        self.stiffness = np.repeat([_STIFFNESS, _EXACTNESS], [limits.size, misses.size])
        self.multipliers = np.zeros(len(self.stiffness))

    def run(self) -> np.ndarray | None:
        """Return the nearest list that was found to keep the limits, if there was one."""
        if (lists := self.compliance.all_lists(_MOST_ENUMERATED)) is not None:
            self._score(lists)
            if self.best is not None:  # Otherwise the descent shows which limits are in the way.
                return self.best
        shares = self.account.wanted
        weights = self.account.target
        for _ in range(_ROUNDS):
            names = shares != 0
            shares = self._descend(self._dive(shares, weights))
            weights = self.compliance.weights(shares)
            if self.best is not None and np.array_equal(names, shares != 0):
                break
        return self.best

    def obstacles(self) -> list[str]:
        """Return the limits that a descent couldn't repair, those that it most often left broken first."""
        order = np.argsort(-self.penalties, kind="stable")
        return list(dict.fromkeys(self.compliance.names[i] for i in order if self.penalties[i] > 1 or self.broken[i]))

    def _dive(self, shares: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Round the names in turn, within the intervals that `weights` lie in. Cheaper lots make up for dearer ones."""
        account = self.account
        anchor = shares
        for _ in range(_LINEARISATIONS):
            low, high = self.compliance.intervals(anchor, weights, account.cost(shares))
            shares, _, is_feasible = self._refit(shares, weights, low, high)
        order = np.argsort(-account.lot * account.unit, kind="stable")
        order = order[(low < high)[order]]
        for group in np.array_split(order, np.clip(len(order), 1, _STAGES)):
            nearest = account.rounded(shares)
            if not is_feasible:
                break
            other = np.clip(nearest + account.lot * np.sign(shares - nearest), low, high)
            outcomes = []
            for rounded in nearest, other:
                low[group] = high[group] = rounded[group]
                outcomes.append(self._refit(shares, weights, low, high))
                if outcomes[-1][2]:
                    break
            shares = min(outcomes, key=lambda outcome: outcome[1])[0]
            low[group] = high[group] = shares[group]
        return account.rounded(shares)

    def _refit(
        self, shares: np.ndarray, weights: np.ndarray, low: np.ndarray, high: np.ndarray
    ) -> tuple[np.ndarray, float, bool]:
        """Return the nearest fractions of shares under linearised limits, their penalised distance, and if those hold.

        Costs and turnover have a kink at the holding. So a rise and a fall are separate unknowns, which stop there.
        """
        account = self.account
        shares = np.clip(shares, low, high)
        gap = (account.before - shares) * account.unit
        top = np.where(gap > _DIFFERENCE, np.minimum(high, account.before), high)
        bottom = np.where(gap < -_DIFFERENCE, np.maximum(low, account.before), low)
        room = np.array([top - shares, shares - bottom]) * account.unit
        falls, names = np.nonzero(room > _DIFFERENCE)
        signs = 1 - 2 * falls
        steps = np.zeros((len(names), len(shares)))
        steps[np.arange(len(names)), names] = signs / account.unit[names]
        probes = np.vstack([shares, shares + _DIFFERENCE * steps])
        levels = np.hstack(self.compliance.levels(probes, weights))
        charges = _AGAINST_DIRECTION * account.against_direction(probes).sum(1)
        errors = (shares - account.wanted) * account.unit
        slopes = signs * errors[names] + (charges[1:] - charges[0]) / _DIFFERENCE
        rows = (levels[1:] - levels[0]).T / _DIFFERENCE
        moves, self.multipliers, value = project(
            slopes, room[falls, names], rows, levels[0], self.stiffness, self.multipliers
        )
        holds = (levels[0] + rows @ moves)[self.stiffness == _STIFFNESS].max() < _HELD
        return shares + moves @ steps, value + errors @ errors / 2 + charges[0], bool(holds)

    def _descend(self, shares: np.ndarray) -> np.ndarray:
        """Take the best of many moves at each step. Stop at a local minimum that keeps the limits."""
        for _ in range(_DESCENT_STEPS):
            lists = self._neighbours(shares)
            distances, breaches = self._score(lists)
            is_broken = breaches > 0
            chosen = (distances + (breaches + _BREACH_CHARGE * is_broken) @ self.penalties).argmin()
            if chosen == 0 and not is_broken[0].any():
                break
            self.broken = is_broken[chosen]
            if chosen == 0:
                self.penalties[self.broken] *= _PENALTY_GROWTH
            shares = lists[chosen]
        return shares

    def _score(self, lists: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each list's distance and breaches, and keep the best that has none."""
        account = self.account
        breaches, misses = self.compliance.breaches(lists)
        squares = (((lists - account.wanted) * account.unit) ** 2).sum(1) + _EXACTNESS * (misses**2).sum(1)
        distances = squares / 2 + _AGAINST_DIRECTION * account.against_direction(lists).sum(1)
        feasible_distances = np.where(breaches.any(1), np.inf, distances)
        if feasible_distances.min() < self.least_distance:
            self.least_distance = feasible_distances.min()
            self.best = lists[feasible_distances.argmin()]
        return distances, breaches

    def _neighbours(self, shares: np.ndarray) -> np.ndarray:
        """Return this list, those that change one name, and a seeded sample of those that change several."""
        account = self.account
        strides = (np.array(_STRIDES)[:, None] - 1) * account.lot + 1
        rises = account.rounded_up(shares + strides)
        falls = account.rounded_down(shares - strides)
        options = np.vstack([rises[0], falls[0], *self.compliance.jumps(), rises[1:], falls[1:]])
        options = np.where(self.compliance.allows(options), options, shares)
        count = min(_CELLS // len(shares), _MOST_LISTS)
        kinds, names = np.nonzero(options != shares)
        if not len(names):
            return shares[None]
        singles = self.rng.permutation(len(names))[:count]
        # Squaring favours the first options, which are the steps of one lot.
        picks = (self.rng.random((count, _MOST_CHANGES)) ** 2 * len(names)).astype(int)
        is_unused = np.arange(_MOST_CHANGES) >= self.rng.integers(2, _MOST_CHANGES + 1, (count, 1))
        moves = np.vstack([singles[:, None].repeat(_MOST_CHANGES, 1), np.where(is_unused, picks[:, :1], picks)])
        lists = np.tile(shares, (len(moves) + 1, 1))
        lists[1 + np.arange(len(moves))[:, None], names[moves]] = options[kinds[moves], names[moves]]
        return lists
