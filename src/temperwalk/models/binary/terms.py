"""Terms and clauses as rows of uneven length, and how they are read from a caller's lists."""

import itertools
import numbers
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from temperwalk.models.binary.coefficients import MAX_NONZEROS, MAX_SPARSE_SIZE
from temperwalk.models.binary.couplings import read_only
from temperwalk.validation.coefficients import _is_finite_real
from temperwalk.validation.labels import Labels
from temperwalk.validation.scalars import whole_number

_KEYS = (tuple, frozenset, list, set, range, np.ndarray)


def _indices(values: np.ndarray) -> np.ndarray:
    return read_only(values.astype(np.uint32))  # Compiled code needn't ask whether these count from the end.


@attrs.frozen(eq=False)
class Rows:
    """Row i is ``members[starts[i]:starts[i + 1]]``. `weights` has a number for each row, or for each member."""

    starts: np.ndarray = attrs.field(converter=_indices)
    members: np.ndarray = attrs.field(converter=_indices)
    weights: np.ndarray = attrs.field(converter=read_only)

    @classmethod
    def of(cls, lengths: np.ndarray, members: np.ndarray, weights: np.ndarray) -> "Rows":
        return cls(np.concatenate([[0], np.cumsum(lengths)]), members, weights)

    def lengths(self) -> np.ndarray:
        return np.diff(self.starts).astype(np.int64)

    def owners(self) -> np.ndarray:
        """Return the row of each member."""
        return np.arange(len(self.starts) - 1).repeat(self.lengths())

    def chosen(self, mask: np.ndarray) -> "Rows":
        """Return some of the rows, which have a weight each."""
        return Rows.of(self.lengths()[mask], self.members[mask.repeat(self.lengths())], self.weights[mask])

    def restricted_to(self, is_kept: np.ndarray) -> "Rows":
        """Return all rows, with only the members that are marked in `is_kept`, and with no weights."""
        stays = is_kept[self.members]
        return Rows(np.concatenate([[0], np.cumsum(stays)])[self.starts], self.members[stays], np.zeros(0))

    def transposed(self, n: int, weights: np.ndarray | None = None) -> "Rows":
        """Return the rows that each of `n` members is in. `weights` has a number for each occurrence."""
        order = grouping(self.members)
        weights = np.zeros(0) if weights is None else weights[order]
        return Rows.of(np.bincount(self.members, minlength=n), self.owners()[order], weights)

    def without_repeats(self, cancel: bool = False) -> "Rows":
        """Sort each row, and keep a member once. With `cancel`, keep it only if it came an odd number of times."""
        cells, counts = np.unique(self.owners() << 32 | self.members, return_counts=True)
        cells = cells[counts % 2 == 1] if cancel else cells
        return Rows.of(np.bincount(cells >> 32, minlength=len(self.weights)), cells & 0xFFFFFFFF, self.weights)

    def merged(self) -> "Rows":
        """Add up the weights of equal rows, leave out those that come to 0, and put the shortest first."""
        lengths = [np.zeros(0, int)]
        members = [self.members[:0]]
        weights = [np.zeros(0)]
        for length, rows in self._by_length():
            table = self.members[self.starts[rows, None] + np.arange(length)]
            order = np.lexsort(table.T[::-1]) if length and len(rows) > 1 else np.arange(len(rows))
            table = table[order]
            firsts = np.flatnonzero(np.concatenate([[True], (table[1:] != table[:-1]).any(axis=1)]))
            sums = np.add.reduceat(self.weights[rows[order]], firsts)
            lengths.append(np.full(np.count_nonzero(sums), length))
            members.append(table[firsts[sums != 0]].ravel())
            weights.append(sums[sums != 0])
        return Rows.of(*map(np.concatenate, (lengths, members, weights)))

    def _by_length(self) -> Iterator[tuple[int, np.ndarray]]:
        lengths = self.lengths()
        order = grouping(lengths)
        for rows in np.split(order, np.flatnonzero(np.diff(lengths[order])) + 1) if len(order) else ():
            yield int(lengths[rows[0]]), rows


def grouping(keys: np.ndarray) -> np.ndarray:
    """Return the stable order of 32-bit keys. Sorting them with their places is far quicker than `argsort`."""
    return np.sort(keys.astype(np.int64) << 32 | np.arange(len(keys))) & 0xFFFFFFFF


def totals(places: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    """Add up the values at each place, from left to right."""
    return np.bincount(places, values, size).astype(np.float64, copy=False)


def flattened(rows: Sequence[Any], name: str) -> tuple[np.ndarray, list[Any]]:
    """Return the length of each row, and all their members in one list."""
    lengths = np.fromiter(map(len, rows), np.int64, len(rows))
    if (count := max(int(lengths.sum()), len(rows))) > MAX_NONZEROS:
        raise ValueError(f"{name} has {count:,} entries, over the size limit of {MAX_NONZEROS:,}")
    return lengths, list(itertools.chain.from_iterable(rows))


def are_integers(values: list[Any]) -> bool:
    return all(issubclass(kind, numbers.Integral) and kind is not bool for kind in set(map(type, values)))


def checked_size(needed: int, n: int | None) -> int:
    """Return the number of variables, given how many the input uses."""
    if needed > MAX_SPARSE_SIZE:
        raise ValueError(f"the model would have {needed:,} variables, over the size limit of {MAX_SPARSE_SIZE:,}")
    if n is None and not needed:
        raise ValueError("the model has no variables: name at least one, or pass n")
    if n is not None and whole_number("n", n, 1, MAX_SPARSE_SIZE) < needed:
        raise ValueError(f"n is {n}, but the input needs {needed} variables")
    return needed if n is None else int(n)


def real_numbers(values: Sequence[Any], describe: Callable[[int], str], *, infinite: bool = False) -> np.ndarray:
    """Return them as floats, which have to be finite, or else +inf if that is allowed."""
    if set(map(type, values)) <= {float, np.float64, np.int64}:
        suspects: Any = np.flatnonzero(~np.isfinite(np.array(values, np.float64))).tolist()
    else:
        suspects = range(len(values))
    for place in suspects:
        value = values[place]
        if not (_is_finite_real(value) or (infinite and isinstance(value, numbers.Real) and value == np.inf)):
            raise ValueError(f"{describe(place)} must be a finite number{' or inf' * infinite}, not {value!r:.40}")
    return np.array(values, np.float64)


def split_terms(terms: Any, name: str) -> tuple[list[Any], np.ndarray]:
    """Return the variables of each term, and the coefficients. A key that is no collection is one variable."""
    if isinstance(terms, Mapping):
        keys = list(terms)
        values = list(terms.values())
    else:
        try:
            pairs = [(key, value) for key, value in (terms.items() if hasattr(terms, "items") else terms)]
        except (TypeError, ValueError):
            raise ValueError(
                f"{name} must be a dict such as {{(0, 1, 2): 1.5}}, or pairs of variables and a coefficient"
            ) from None
        keys = [key for key, _ in pairs]
        values = [value for _, value in pairs]
    coefficients = real_numbers(values, lambda place: f"the coefficient of {keys[place]!r} in {name}")
    return [key if type(key) is tuple else _ordered(key) for key in keys], coefficients


def _ordered(key: Any) -> Any:
    if isinstance(key, set | frozenset):  # The order of a set of text differs between processes.
        return sorted(key, key=repr)
    return key if isinstance(key, _KEYS) else (key,)


def numbered(names: list[Hashable], n: int | None) -> tuple[np.ndarray, int, Labels | None]:
    """Return the position of each name, the number of variables and their labels, in order of first appearance."""
    if are_integers(names) and min(names, default=0) >= 0:  # type: ignore[type-var, operator]
        size = checked_size(int(max(names, default=-1)) + 1, n)  # type: ignore[type-var, call-overload]
        return np.array(names, np.int64), size, None
    try:
        positions = dict(zip(dict.fromkeys(names), itertools.count()))
    except TypeError as error:
        raise ValueError(f"a variable must be an integer or a hashable name: {error}") from None
    if checked_size(len(positions), n) != len(positions):
        raise ValueError(f"n is {n}, but the variables have names, and there are {len(positions)} of them")
    return np.fromiter(map(positions.__getitem__, names), np.int64, len(names)), len(positions), tuple(positions)
