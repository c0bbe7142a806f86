"""Finds a swap that Metropolis accepts, by bounding all swaps of one member and solving the programmes of a few.

Let the member leave with weight w and outsider j enter with t. Let z be the gradient less the budget's multiplier. The
objective changes by z'd + d'Qd, and no member that stays can make its term of z'd negative. Without those terms and
those members' bounds, the best hedge has a closed form. So the change is at least −z·w for the member, plus the least

    z[j]·t + (residual[j]·t² + own·(hedge[j]·t − w)²) · curvature

over the feasible t. Handing w to j and moving nothing else gives an upper bound.
"""

from typing import Any

from temperwalk.engine import copy_record
from temperwalk.models.weighted.hedges import RIDGE
from temperwalk.models.weighted.kernels import blend, combine_rows
from temperwalk.models.weighted.programme import SLOPES, WEIGHTS, steepest_pair
from temperwalk.models.weighted.shortlist import Shortlist, fill_lower, fill_upper, likeliest, list_under
from temperwalk.models.weighted.terms import Terms

_MOST_TRIES = 8


def price(state: Any, terms: Terms) -> None:
    """Bring a state's hedges, gradient and multiplier up to date."""
    weights, slopes, shortlist = state.programme[WEIGHTS], state.programme[SLOPES], state.shortlist
    state.hedges.follow(state.selected, terms.sigma, terms.variances, 1 / terms.mean_variance)
    combine_rows(shortlist.slopes, weights, terms.sigma, state.selected)
    blend(shortlist.slopes, 2 * terms.risk, 1.0, terms.linear, 0.0)
    gainer, loser = steepest_pair(weights, slopes, terms.floor, terms.cap)
    shortlist.multiplier, state.priced = slopes[loser if loser >= 0 else max(gainer, 0)], True


def draw_up(state: Any, terms: Terms, slot: int, bar: float) -> Shortlist:
    """List the outsiders that might cost less than `bar` in place of the member in `slot`."""
    shortlist, hedges, weight = state.shortlist, state.hedges, state.programme[WEIGHTS, slot]
    curvature, own = terms.risk * terms.mean_variance, hedges.own_residual(slot)
    numbers = shortlist.multiplier, weight, own, curvature, terms.least, terms.most
    fill_lower(shortlist.lower, shortlist.slopes, hedges.table[slot][: len(state.x)], hedges.residuals, numbers)
    # The ridge adds RIDGE·|d|² to the variance of a change d, and |d|² is at most twice the largest weight.
    unhedged = curvature * (own * weight * weight - 2 * RIDGE * terms.most)
    shortlist.offset = unhedged - (state.programme[SLOPES, slot] - shortlist.multiplier) * weight
    shortlist.count = list_under(shortlist.items, shortlist.lower, bar - shortlist.offset, state.x)
    return shortlist


def bound_above(state: Any, terms: Terms, slot: int) -> None:
    """Set the upper bounds for the member whose shortlist was drawn up last."""
    shortlist, old, weight = state.shortlist, state.selected[slot], state.programme[WEIGHTS, slot]
    square = terms.risk * weight * weight
    leaving = square * terms.variances[old] - weight * shortlist.slopes[old] - shortlist.offset
    fill_upper(shortlist.upper, shortlist.slopes, terms.variances, terms.sigma[old], (weight, square, leaving))


def try_shortlist(state: Any, terms: Terms, slot: int, bar: float, draw: float) -> int:
    """Return an outsider that costs less than `bar`, with its programme in ``state.trial``; or −1.

    `draw` picks the first to try, so that none is ever shut out. The likeliest follow: each failure shows how far up
    between its bounds a cost can lie, and the next estimates go less far than that.
    """
    shortlist, share = state.shortlist, 1.0
    place = int(draw * shortlist.count)
    for attempt in range(min(_MOST_TRIES, shortlist.count)):
        new = shortlist.take(place)
        copy_record(state.programme, state.trial)
        objective = terms.swap(state.trial, state.selected, slot, new)
        if objective - state.objective < bar:
            state.trial_objective = objective
            return new
        if not shortlist.count:
            break
        if attempt == 0:
            bound_above(state, terms, slot)
        lower, upper = shortlist.lower, shortlist.upper
        rise, gap = objective - state.objective - shortlist.offset - lower[new], upper[new] - lower[new]
        share = min(share, max(rise, 0.0) / gap) if gap > 0 else share
        place, estimate = likeliest(shortlist.items[: shortlist.count], lower, upper, share * share)
        if estimate + shortlist.offset >= bar:
            break
    return -1
