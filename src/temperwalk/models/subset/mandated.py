"""Exact-K selection under mandates, which the moves keep."""

import math
from typing import Any

import attrs
import numpy as np

from temperwalk.markov.model import fixed
from temperwalk.models.cheapest import cheapest_partner, pop_first, rank_leavers
from temperwalk.models.subset.barriers import FRESH, GROUP_FULL, SHUT, price_all, price_some, toggle_full, withdraw
from temperwalk.models.subset.exact_k import Selection
from temperwalk.models.subset.portfolio import ExactKPortfolioModel
from temperwalk.models.subset.rules import Rules
from temperwalk.models.subset.swap_scan import outsider_under, place_of

_ANY, _ONLY_HELD, _NONE = range(3)  # the rows of `offers`
_STALE = -math.inf


@attrs.define(eq=False)
class MandatedSelection(Selection):
    """A feasible `Selection`. Required items end `selected` and banned ones end `unselected`, where no move looks.

    Attributes
    ----------
    counts : ndarray
        As `Rules.counts` returns them.
    barriers : ndarray
        For each item, the reasons that may keep it from entering.
    offers, lows : ndarray
        Rows of entry prices in groups with room: for any item, for those that aren't fresh, and for none. A row is
        filled when a leaver first needs it, and `lows` then holds its least price.
    """

    counts: np.ndarray = attrs.field(repr=False)
    barriers: np.ndarray = attrs.field(repr=False)
    offers: np.ndarray = attrs.field(repr=False)
    lows: np.ndarray = attrs.field(repr=False)


@attrs.define(eq=False, slots=False)
class MandatedPortfolioModel(ExactKPortfolioModel):
    """`ExactKPortfolioModel` over the sets that `rules` allow. No state outside them is ever made.

    Parameters
    ----------
    mu, sigma, lam, k
        As for `ExactKPortfolioModel`.
    rules : Rules
    """

    rules: Rules = attrs.field(repr=False, on_setattr=fixed)
    leavers: int = attrs.field(init=False, repr=False)
    partners: int = attrs.field(init=False, repr=False)
    by_group: np.ndarray = attrs.field(init=False, repr=False)
    group_starts: np.ndarray = attrs.field(init=False, repr=False)

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        rules = self.rules
        if (rules.k, len(rules.group)) != (self.k, self.n):
            raise ValueError(f"the rules choose {rules.k} of {len(rules.group)} items, not {self.k} of {self.n}")
        self.leavers, self.partners = self.k - int(rules.required.sum()), self.n - self.k - int(rules.banned.sum())
        self.by_group = np.argsort(rules.group, kind="stable").astype(np.uint32)
        self.group_starts = np.searchsorted(rules.group[self.by_group], np.arange(len(rules.most) + 1))

    def sweep_size(self) -> int:
        return 2 * (self.leavers + self.partners) if self.leavers and self.partners else 0

    def draws_uniformly(self) -> bool:
        return self.rules.draws_uniformly()

    def random_state(self, rng: np.random.Generator) -> Selection:
        return self.selection(self.rules.random_members(rng))

    def make_state(self, start: Any) -> Selection:
        if isinstance(start, Selection) and len(start.x) == self.n:
            start = start.x != 0
        return super().make_state(start)

    def selection(self, indices: np.ndarray) -> Selection:
        """Return the state that holds `indices`, which must be feasible."""
        plain = attrs.asdict(super().selection(indices), recurse=False)
        counts, barriers = np.empty(len(self.rules.most) + 1, np.int64), np.empty(self.n, np.int8)
        offers, lows = np.full((3, self.n), math.inf), np.full(3, math.inf)
        state = MandatedSelection(**plain, counts=counts, barriers=barriers, offers=offers, lows=lows)
        self._fill_caches(state)
        return state

    def assign(self, state: Selection, indices: np.ndarray) -> None:
        if not self.rules.allows(indices):
            raise ValueError("the start breaks the mandate")
        super().assign(state, indices)
        if isinstance(state, MandatedSelection):  # The parent builds a plain state first.
            self._fill_caches(state)

    def _fill_caches(self, state: MandatedSelection) -> None:
        rules = self.rules
        for items, pinned in (state.selected, rules.required), (state.unselected, rules.banned):
            items[:] = items[np.argsort(pinned[items], kind="stable")]
        state.counts[:] = rules.counts(state.members)
        full = (state.counts[:-1] >= rules.most)[rules.group]
        state.barriers[:] = FRESH * rules.fresh + GROUP_FULL * full + SHUT * (state.x + rules.banned)
        state.lows[:_NONE] = _STALE

    def random_transition(self, state: Any, rng: np.random.Generator) -> tuple[Any, Any]:
        return rng.integers(self.leavers), rng.integers(self.partners)

    def cost_difference(self, state: Any, transition: tuple[int, int]) -> float:
        if not self.rules.allows_swap(state.counts, state.selected[transition[0]], state.unselected[transition[1]]):
            return math.inf
        return super().cost_difference(state, transition)

    def apply_transition(self, state: Any, transition: tuple[int, int]) -> None:
        rules, old, new = self.rules, state.selected[transition[0]], state.unselected[transition[1]]
        left, joined = rules.group[old], rules.group[new]
        if left != joined and state.counts[left] == rules.most[left]:
            toggle_full(state.barriers, self._items_of(left))
        rules.note_swap(state.counts, old, new)
        if left != joined and state.counts[joined] == rules.most[joined]:
            toggle_full(state.barriers, self._items_of(joined))
        state.barriers[old] ^= SHUT
        state.barriers[new] ^= SHUT
        state.lows[_ANY] = state.lows[_ONLY_HELD] = _STALE
        super().apply_transition(state, transition)

    def _items_of(self, group: int) -> np.ndarray:
        return self.by_group[self.group_starts[group] : self.group_starts[group + 1]]

    def _price_partners(self, state: Any, old: int) -> tuple[np.ndarray, float, np.ndarray]:
        """Return the entry prices of the partners of `old`, the least of them, and the items to `withdraw` afterwards.

        Those are its own group's, where that is at a bound, since the row doesn't offer them.
        """
        rules, own = self.rules, self.rules.group[old]
        may_buy, may_leave = (
            state.counts[-1] - rules.fresh[old] < rules.most_fresh,
            state.counts[own] > rules.least[own],
        )
        row, standing = (_ANY, SHUT) if may_buy else (_ONLY_HELD, SHUT | FRESH)
        row = row if may_leave else _NONE
        prices = state.offers[row]
        if state.lows[row] == _STALE:
            state.lows[row] = price_all(prices, state, self.diagonal, standing | GROUP_FULL)
        if may_leave and state.counts[own] < rules.most[own]:
            return prices, state.lows[row], self.by_group[:0]
        items = self._items_of(own)
        return prices, min(state.lows[row], price_some(prices, state, self.diagonal, standing, items)), items

    def scan_size(self) -> int:
        return self.leavers

    def next_accepted(
        self, state: Any, rng: np.random.Generator, temperature: float, position: int, stop: int
    ) -> tuple[int, tuple[int, int]]:
        """Scan as the plain model does, with +inf as the price of each forbidden partner."""
        while position < stop:
            old, new = state.selected[position], -1
            bar = state.gradient[old] - self.diagonal[old] + temperature * rng.standard_exponential()
            prices, least, lent = self._price_partners(state, old)
            if least - 2 * self.row_maxima[old] < bar:
                new = outsider_under(bar, prices, self.quadratic, old, rng.random())
            withdraw(prices, lent)
            if new >= 0:
                return position, (position, place_of(new, state.unselected))
            position += 1
        return stop, (0, 0)

    def listing_shape(self) -> tuple[int, int, int]:
        return self.leavers, self.partners, self.n

    def best_transition(
        self, state: Any, first: int, stop: int, breadth: int, free_at: np.ndarray, now: int, aspiration: float
    ) -> tuple[float, tuple[int, int]]:
        """List as the plain model does. A member with no partner doesn't count towards `breadth`."""
        ranks, best, leaving, entering = state.ranks[first:stop], math.inf, 0, 0
        rank_leavers(ranks, state.selected[first:stop], state.gradient, self.diagonal, free_at, now)
        rows = 0
        for _ in range(stop - first):
            position = first + pop_first(ranks, now)
            old = state.selected[position]
            prices, least, lent = self._price_partners(state, old)
            gain, free_by = state.gradient[old] - self.diagonal[old], now if free_at[old] <= now else -1
            if least - 2 * self.row_maxima[old] - gain < best:
                new = cheapest_partner(prices, self.quadratic[old], free_at, free_by, now, aspiration + gain)
                price = prices[new] - 2 * self.quadratic[old, new] - gain if new >= 0 else math.inf
                if price < best:
                    best, leaving, entering = price, position, new
            withdraw(prices, lent)
            rows += 1 if least < math.inf else 0
            if rows == breadth:
                break
        return best, (leaving, place_of(entering, state.unselected))

    def changed_items(self, state: Any, transition: tuple[int, int]) -> tuple[tuple[int, int], ...]:
        return (state.selected[transition[0]], self.partners), (state.unselected[transition[1]], self.leavers)
