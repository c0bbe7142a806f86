"""From a mandate in names to `CountLimits` in indices. Every clash is named here, before any search."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from temperwalk.inputs.items import Universe
from temperwalk.inputs.messages import listed
from temperwalk.inputs.scalars import whole_number
from temperwalk.models.subset.limits import CountLimits
from temperwalk.portfolio.mandates.groups import group_bounds

_IF_GONE = ". If it has left the universe, name it in dropped too, and it counts as sold"


@attrs.frozen(eq=False)
class Mandate:
    """What a portfolio has to keep to.

    Attributes
    ----------
    rules : CountLimits
    labels : sequence
        The assets' labels, or ``range(n)``.
    held : list of int or None
        The present holdings that are in the universe, if holdings were given.
    gone : list
        The names of the other holdings.
    """

    rules: CountLimits
    labels: Sequence[Any]
    held: list[int] | None
    gone: list[Any]

    @classmethod
    def of(
        cls,
        labels: Sequence[Any],
        k: int,
        *,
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
        held, gone = universe.assets("holdings", holdings, _IF_GONE)
        names, group, least, most = group_bounds(groups, min_per_group, max_per_group, universe, excluded)
        required, banned, kept = (np.bincount(np.array(each, int), minlength=n) for each in (included, excluded, held))
        mandate = cls(
            CountLimits(k, required, banned, group, least, most, 1 - kept, k),
            labels,
            None if holdings is None else held,
            gone,
        )
        mandate._check_names()
        if names:
            mandate._check_groups(names)
        if max_replacements is None:
            return mandate
        if holdings is None:
            raise ValueError("max_replacements needs holdings, the assets that are held now")
        limit = whole_number("max_replacements", max_replacements, 0)
        mandate._check_replacements(limit)
        growth = max(k - len(held) - len(gone), 0)  # Names that only fill the portfolio up replace nothing.
        return attrs.evolve(mandate, rules=attrs.evolve(mandate.rules, most_fresh=min(limit + growth, k)))

    def trades(self, members: Sequence[int]) -> tuple[list[Any], list[Any]]:
        """Return the names to buy and to sell. Each pair of a purchase and a sale is one replacement."""
        before, after = set(self.held or ()), set(members)
        bought, sold = ([self.labels[i] for i in sorted(each)] for each in (after - before, before - after))
        return bought, sold + self.gone

    def _named(self, mask: np.ndarray) -> str:
        return listed([self.labels[i] for i in np.flatnonzero(mask).tolist()])

    def _check_names(self) -> None:
        rules = self.rules
        if (both := rules.required & rules.banned).any():
            raise ValueError(f"include and exclude both name {self._named(both)}")
        if (count := rules.required.sum()) > rules.k:
            raise ValueError(f"include names {count} assets ({self._named(rules.required)}), but k is {rules.k}")
        if (count := len(self.labels) - rules.banned.sum()) < rules.k:
            raise ValueError(f"exclude leaves {count} of the {len(self.labels)} assets, but k is {rules.k}")

    def _check_groups(self, names: list[Any]) -> None:
        rules, k = self.rules, self.rules.k
        taken, offered = (
            np.bincount(rules.group[m == 1], None, len(rules.most)) for m in (rules.required, 1 - rules.banned)
        )
        for g, name in enumerate(names):
            least, most = rules.least[g], rules.most[g]
            if least > offered[g]:
                after = " after exclude" if rules.banned[rules.group == g].any() else ""
                raise ValueError(f"min_per_group asks for {least} from {name!r}, which has only {offered[g]}{after}")
            if least > most:
                raise ValueError(f"min_per_group asks for {least} from {name!r}, but max_per_group allows {most}")
            if taken[g] > most:
                which = self._named(rules.required & (rules.group == g))
                raise ValueError(f"include names {taken[g]} from {name!r} ({which}), but max_per_group allows {most}")
        if (count := np.maximum(rules.least, taken).sum()) > k:
            cause = "min_per_group and include together need" if count > rules.least.sum() else "min_per_group needs"
            raise ValueError(f"{cause} {count} assets, but k is {k}")
        if (count := np.minimum(rules.most, offered).sum()) < k:
            after = " after exclude" if rules.banned.any() else ""
            groups = np.count_nonzero(offered[:-1])
            raise ValueError(f"max_per_group allows only {count} assets{after}, with {groups} groups, but k is {k}")

    def _check_replacements(self, limit: int) -> None:
        rules = self.rules
        bought, sold = self.trades(rules.greedy(np.argsort(rules.fresh, kind="stable")).tolist())
        if (fewest := min(len(bought), len(sold))) <= limit:
            return
        causes = [f"{listed(self.gone)} left the universe"] if self.gone else []
        if (sales := rules.banned & (1 - rules.fresh)).any():
            causes.append(f"exclude sells {self._named(sales)}")
        if (purchases := rules.required & rules.fresh).any():
            causes.append(f"include buys {self._named(purchases)}")
        ungrouped = attrs.evolve(rules, least=0 * rules.least, most=np.full(len(rules.most), rules.k))
        if rules.fresh[ungrouped.greedy(np.argsort(rules.fresh, kind="stable"))].sum() < len(bought):
            causes.append("the holdings don't fit min_per_group or max_per_group")
        raise ValueError(f"max_replacements is {limit}, but the mandate needs at least {fewest}: {'; '.join(causes)}")
