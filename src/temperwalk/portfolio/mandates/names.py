"""Finds the assets and groups that a mandate names, however it writes them."""

import difflib
import math
import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from temperwalk.inputs.placeholders import is_blank, is_cash_or_total

_LISTED = 6


def folded(name: Any) -> str:
    """Return a name without the differences that typing makes: letter case, and spaces."""
    return " ".join(str(name).split()).casefold()


def nearest(name: Any, known: Iterable[Any], cutoff: float = 0.0) -> Any:
    """Return the known name that is spelt most like `name`, or None if none reaches the `cutoff` of likeness."""
    spellings = {folded(each)[:80]: each for each in known}
    found = difflib.get_close_matches(folded(name)[:80], spellings, 1, cutoff)
    return spellings[found[0]] if found else None


def listed(names: Sequence[Any]) -> str:
    """Spell out the first few names for a message."""
    more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
    return ", ".join(map(repr, names[:_LISTED])) + more


def as_list(given: Any) -> list[Any]:
    """Return plain Python items. Nothing is no item, and a bare string or number is one."""
    if given is None:
        return []
    items = given if np.iterable(given) and not isinstance(given, str | bytes) else [given]
    return [item.item() if isinstance(item, np.generic) else item for item in items]


@attrs.define(eq=False)
class Universe:
    """The assets that may be named.

    Attributes
    ----------
    labels : sequence
        Their labels, or ``range(n)``.
    dropped : iterable
        Names that are right, but whose assets aren't on offer.
    """

    labels: Sequence[Any]
    dropped: list[Any] = attrs.field(factory=list, converter=as_list)
    _exact: dict[Any, int] = attrs.field(init=False)
    _loose: dict[str, int | None] = attrs.field(init=False)
    _gone: dict[str, Any] = attrs.field(init=False)
    _numbered: bool = attrs.field(init=False)

    def __attrs_post_init__(self) -> None:
        self._exact, self._loose = {label: i for i, label in enumerate(self.labels)}, {}
        for i, spelling in enumerate(map(folded, self.labels)):
            self._loose[spelling] = None if spelling in self._loose else i
        self._gone = {folded(name): name for name in self.dropped}
        self._numbered = any(isinstance(label, numbers.Number) or str(label).isdigit() for label in self.labels)

    def find(self, name: Any) -> int | None:
        """Return an asset's index. A whole number is an index, unless numbers serve as labels."""
        if isinstance(name, bool | list | set | dict | np.ndarray):
            return None
        if name in self._exact:
            return self._exact[name]
        if isinstance(name, int) and not self._numbered:
            return name if 0 <= name < len(self.labels) else None
        return None if name in self.dropped else self._loose.get(folded(name))

    def was_dropped(self, name: Any) -> bool:
        return folded(name) in self._gone

    def assets(self, option: str, given: Any, remedy: str = "") -> tuple[list[int], list[Any]]:
        """Read names, indices, a mask, or weights. Return the assets' indices, and the names of dropped ones."""
        found, gone = set(), {}
        for name in self._names(option, given):
            if (index := self.find(name)) is not None:
                found.add(index)
            elif self.was_dropped(name):
                gone[folded(name)] = self._gone[folded(name)]
            elif self._is_filler(option, name):
                continue
            elif isinstance(self.labels, range):
                raise ValueError(
                    f"{option} names {name!r}, but the assets have no labels: "
                    f"give indices from 0 to {len(self.labels) - 1}"
                )
            else:
                guess = nearest(name, [*self.labels, *self.dropped])
                raise ValueError(f"{option} names {name!r}, which isn't an asset; the nearest is {guess!r}{remedy}")
        return sorted(found), list(gone.values())

    def _is_filler(self, option: str, name: Any) -> bool:
        """Whether this is an empty cell, or a holding of cash, and no asset's name."""
        unknown = self.find(name) is None and not self.was_dropped(name)
        return unknown and (is_blank(name) or (option == "holdings" and is_cash_or_total(name)))

    def _names(self, option: str, given: Any) -> list[Any]:
        keyed = hasattr(given, "items")
        if hasattr(given, "columns"):
            raise ValueError(f"{option} must be names or a Series of weights, not a whole table")
        values = as_list(given.values() if isinstance(given, Mapping) else given)
        numeric = all(isinstance(value, numbers.Real) or self._is_gap(value) for value in values)
        whole = all(type(value) is int for value in values)
        keys = as_list(given.keys()) if keyed else []
        is_column = not numeric or (whole and keys == list(range(len(keys))))  # a Series of names or of indices
        if isinstance(given, Mapping) or (keyed and not is_column):
            return self._nonzero(option, keys, values)
        if not numeric or (whole and not self._is_mask(values)):
            return values
        if len(values) != len(self.labels):
            raise ValueError(f"{option} as a mask or weights must have length {len(self.labels)}, not {len(values)}")
        return self._nonzero(option, self.labels, values)

    def _is_gap(self, value: Any) -> bool:
        return is_blank(value) and not (isinstance(value, str) and value in self._exact)

    def _is_mask(self, values: list[int]) -> bool:
        return len(values) == len(self.labels) > len(set(values)) and set(values) <= {0, 1}

    def _nonzero(self, option: str, names: Sequence[Any], weights: list[Any]) -> list[Any]:
        pairs = [(name, weight) for name, weight in zip(names, weights, strict=True) if not is_blank(weight)]
        for name, weight in pairs:
            if not isinstance(weight, numbers.Real) or not math.isfinite(weight):
                raise ValueError(f"{option}[{name!r}] must be a finite weight, not {weight!r}")
            if option == "holdings" and weight < 0 and not self._is_filler(option, name):
                raise ValueError(f"holdings has a short position in {name!r}, and portfolios here are long only")
        return [name for name, weight in pairs if weight]
