"""From a mandate in names to `CountLimits` in indices. Every clash is named here, before any search."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from temperwalk.inputs.groups import group_bounds
from temperwalk.inputs.items import Universe
from temperwalk.inputs.messages import listed
from temperwalk.inputs.scalars import whole_number
from temperwalk.models.subset.limits import CountLimits

_FULLY_INVESTED = 1.01  # A file's weights are rounded.
_IF_GONE = ". If it has left the universe, name it in dropped too, and it counts as sold"


@attrs.frozen(eq=False)
class Mandate:
    """What a portfolio has to keep to.

    Attributes
    ----------
    limits : CountLimits
    labels : sequence
        The assets' labels, or ``range(n)``.
    held : list of int or None
        The present holdings that are in the universe, if holdings were given.
    gone : list
        The names of the other holdings.
    weights, gone_weights
        The weight of each asset and of each of those others, if the holdings are weights that sum to 1 or less.
    least : int
        The least names. ``limits.k`` is the most.
    """

    limits: CountLimits
    labels: Sequence[Any]
    held: list[int] | None
    gone: list[Any]
    weights: np.ndarray | None
    gone_weights: dict[Any, float]
    least: int

    @property
    def gone_weight(self) -> float:
        return float(sum(self.gone_weights.values()))

    @classmethod
    def of(
        cls,
        labels: Sequence[Any],
        k: int,
        *,
        least: int | None = None,
        include: Any = None,
        exclude: Any = None,
        groups: Any = None,
        max_per_group: Any = None,
        min_per_group: Any = None,
        holdings: Any = None,
        max_replacements: int | None = None,
        dropped: Any = None,
    ) -> "Mandate":
        """Read the keywords of `select_portfolio`, and raise ValueError unless some `k` of `labels` satisfy them."""
        n, universe = len(labels), Universe(labels, dropped)
        k = whole_number("k", k, 0, n)
        included, lost = universe.assets("include", include)
        if lost:
            raise ValueError(f"include names {listed(lost)}, which was dropped from the data")
        excluded, _ = universe.assets("exclude", exclude)
        shares, gone_shares = universe.weighted_assets("holdings", holdings, _IF_GONE)
        held, gone, weights, fewest = sorted(shares), list(gone_shares), None, k if least is None else least
        if holdings is not None and (total := sum(shares.values()) + sum(gone_shares.values())) <= _FULLY_INVESTED:
            whole = total if total > 1 + 1e-12 else 1.0
            weights = np.bincount(np.array(list(shares), int), list(shares.values()), n) / whole
            gone_shares = {name: share / whole for name, share in gone_shares.items()}
        names, group, floors, most = group_bounds(groups, min_per_group, max_per_group, universe, excluded)
        required, banned, kept = (np.bincount(np.array(each, int), minlength=n) for each in (included, excluded, held))
        mandate = cls(
            CountLimits(k, required, banned, group, floors, most, 1 - kept, k),
            labels,
            None if holdings is None else held,
            gone,
            weights,
            {} if weights is None else gone_shares,
            fewest,
        )
        mandate._check_names()
        if names:
            mandate._check_groups(names)
        if max_replacements is None:
            return mandate
        if holdings is None:
            raise ValueError("max_replacements needs holdings, the assets that are held now")
        limit = whole_number("max_replacements", max_replacements, 0)
        if fewest == k:
            mandate._check_replacements(limit)
        growth = max(k - len(held) - len(gone), 0)  # Names that only fill the portfolio up replace nothing.
        return attrs.evolve(mandate, limits=attrs.evolve(mandate.limits, most_fresh=min(limit + growth, k)))

    def changes(self, weights: np.ndarray) -> dict[str, Any]:
        """Return the fields of a `Choice` that say how it differs from the holdings."""
        if self.held is None:
            return {}
        changes: dict[str, Any] = dict(
            zip(("bought", "sold"), self.trades(np.flatnonzero(weights).tolist()), strict=True)
        )
        if self.weights is not None:
            trades = weights - self.weights
            changes |= {"trades": trades, "turnover": (float(np.abs(trades).sum()) + self.gone_weight) / 2}
        return changes

    def trades(self, members: Sequence[int]) -> tuple[list[Any], list[Any]]:
        """Return the names to buy and to sell. Each pair of a purchase and a sale is one replacement."""
        before, after = set(self.held or ()), set(members)
        bought, sold = ([self.labels[i] for i in sorted(each)] for each in (after - before, before - after))
        return bought, sold + self.gone

    def _named(self, mask: np.ndarray) -> str:
        return listed([self.labels[i] for i in np.flatnonzero(mask).tolist()])

    def _check_names(self) -> None:
        limits = self.limits
        if (both := limits.required & limits.banned).any():
            raise ValueError(f"include and exclude both name {self._named(both)}")
        if (count := limits.required.sum()) > limits.k:
            raise ValueError(f"include names {count} assets ({self._named(limits.required)}), but k is {limits.k}")
        if (count := len(self.labels) - limits.banned.sum()) < self.least:
            raise ValueError(f"exclude leaves {count} of the {len(self.labels)} assets, but k is {self.least}")

    def _check_groups(self, names: list[Any]) -> None:
        limits, k = self.limits, self.limits.k
        taken, offered = (
            np.bincount(limits.group[m == 1], None, len(limits.most)) for m in (limits.required, 1 - limits.banned)
        )
        for g, name in enumerate(names):
            least, most = limits.least[g], limits.most[g]
            if least > offered[g]:
                after = " after exclude" if limits.banned[limits.group == g].any() else ""
                raise ValueError(f"min_per_group asks for {least} from {name!r}, which has only {offered[g]}{after}")
            if least > most:
                raise ValueError(f"min_per_group asks for {least} from {name!r}, but max_per_group allows {most}")
            if taken[g] > most:
                which = self._named(limits.required & (limits.group == g))
                raise ValueError(f"include names {taken[g]} from {name!r} ({which}), but max_per_group allows {most}")
        if (count := np.maximum(limits.least, taken).sum()) > k:
            cause = "min_per_group and include together need" if count > limits.least.sum() else "min_per_group needs"
            raise ValueError(f"{cause} {count} assets, but k is {k}")
        if (count := np.minimum(limits.most, offered).sum()) < (k := self.least):
            after = " after exclude" if limits.banned.any() else ""
            groups = np.count_nonzero(offered[:-1])
            raise ValueError(f"max_per_group allows only {count} assets{after}, with {groups} groups, but k is {k}")

    def _check_replacements(self, limit: int) -> None:
        limits = self.limits
        bought, sold = self.trades(limits.greedy(np.argsort(limits.fresh, kind="stable")).tolist())
        if (fewest := min(len(bought), len(sold))) <= limit:
            return
        causes = [f"{listed(self.gone)} left the universe"] if self.gone else []
        if (sales := limits.banned & (1 - limits.fresh)).any():
            causes.append(f"exclude sells {self._named(sales)}")
        if (purchases := limits.required & limits.fresh).any():
            causes.append(f"include buys {self._named(purchases)}")
        ungrouped = attrs.evolve(limits, least=0 * limits.least, most=np.full(len(limits.most), limits.k))
        if limits.fresh[ungrouped.greedy(np.argsort(limits.fresh, kind="stable"))].sum() < len(bought):
            causes.append("the holdings don't fit min_per_group or max_per_group")
        raise ValueError(f"max_replacements is {limit}, but the mandate needs at least {fewest}: {'; '.join(causes)}")
