"""The optional hooks through which tabu search sees all of a model's moves."""

import abc
from typing import Any

import numpy as np

from temperwalk.markov.model import Model
from temperwalk.markov.shortcuts import bypasses


class ListingModel(Model):
    """A model that can evaluate all its moves, so that tabu search can take the best one.

    It arranges the moves in rows, and says which items each move changes. If a subclass changes the cost or the moves
    and doesn't define `best_transition` again, tabu search evaluates a random sample of moves instead. The built-in
    models still list their moves under a changed cost.
    """

    @abc.abstractmethod
    def listing_shape(self) -> tuple[int, int, int]:
        """Return the number of rows, of moves in a row, and of items."""

    @abc.abstractmethod
    def best_transition(
        self, state: Any, first: int, stop: int, breadth: int, free_at: np.ndarray, now: int, aspiration: float
    ) -> tuple[float, Any]:
        """Return the least cost difference among the allowed moves in rows `first` to `stop`, and that move.

        A move is allowed if ``free_at[item] <= now`` for each item that it changes, or if its cost difference is
        under `aspiration`. With none, return infinity and any transition. Where rows are slow to evaluate, it is
        enough to evaluate the `breadth` most promising.
        """

    @abc.abstractmethod
    def changed_items(self, state: Any, transition: Any) -> tuple[tuple[int, int], ...]:
        """Return each item that the move will change, paired with the size of the group that it then belongs to.

        An item stays tabu for fewer steps than its group has items, so that one of them is always free.
        """

    def listing_price(self) -> float:
        """Return how many steps of a scan take as long as one tabu move. With 0, tempering runs no tabu search."""
        return 0.0


def can_list(model: Model) -> bool:
    return isinstance(model, ListingModel) and not bypasses(model, "best_transition")
