"""Draws the two segments of a move: anywhere, or so that an item comes next to one of its neighbours.

The uniform draws are symmetric. A state always has the same number of nodes, and each draw of two nodes, two lengths
and two directions has one draw of equal probability that undoes it. The draws by neighbour serve only searches.
"""

import math

import numpy as np

from temperwalk.models.sequence.distances import Network, neighbour_of
from temperwalk.models.sequence.moves import Segment
from temperwalk.models.sequence.state import (
    AFTER,
    BEFORE,
    Sequences,
    before,
    beside,
    depot_of,
    item_count,
    size_of_sequence,
    walk,
)

Pair = tuple[Segment, Segment]

_LONGEST_SEGMENT = 12  # Longer ones are seldom accepted, and reversals and tails move those.
_NEAREST = 16  # The neighbours that an item is put next to. Good routes have hardly any other legs.
_REACH = 6  # times the root of a sequence's length. In a long schedule, most shorter moves leave the cost as it is.


def no_change() -> Pair:
    return Segment(0, 0, False), Segment(0, 0, False)


def _skewed(rng: np.random.Generator, count: int) -> int:
    """Draw a number under `count`, and favour the small ones."""
    return int(count * rng.random() ** 2)


def _coin(rng: np.random.Generator) -> bool:
    return rng.integers(2) == 1


def segment_length(rng: np.random.Generator) -> int:
    return 1 + _skewed(rng, _LONGEST_SEGMENT)


def in_order(state: Sequences, first: Segment, second: Segment) -> Pair:
    """Return two segments as a `Move` takes them, or no change if they overlap."""
    positions = state.positions
    if state.owners[first.anchor] != state.owners[second.anchor] or positions[first.last] <= positions[second.anchor]:
        return first, second
    return (second, first) if positions[second.last] <= positions[first.anchor] else no_change()


def uniform_exchange(state: Sequences, rng: np.random.Generator, length: int, other_length: int) -> Pair:
    """Exchange two segments of these lengths, if they fit where they are drawn."""
    first = _segment_after(state, int(rng.integers(len(state.owners))), length, _coin(rng))
    second = _segment_after(state, int(rng.integers(len(state.owners))), other_length, _coin(rng))
    if _size(state, first) + _size(state, second) < length + other_length:
        return no_change()
    return in_order(state, first, second)


def _segment_after(state: Sequences, anchor: int, length: int, reverse: bool) -> Segment:
    return Segment(anchor, walk(state, anchor, AFTER, length), reverse)


def _size(state: Sequences, segment: Segment) -> int:
    return state.positions[segment.last] - state.positions[segment.anchor]


def uniform_cut(state: Sequences, rng: np.random.Generator) -> Pair:
    return _reconnect(state, int(rng.integers(len(state.owners))), int(rng.integers(len(state.owners))), _coin(rng))


def _reconnect(state: Sequences, node: int, other: int, crosswise: bool) -> Pair:
    """Cut after two nodes. Reverse what lies between the cuts, or exchange the tails if they are in two sequences.

    Done `crosswise`, the two heads are joined to each other, and so are the two tails.
    """
    index = state.owners[node]
    other_index = state.owners[other]
    if index == other_index:
        if state.positions[other] < state.positions[node]:
            node, other = other, node
        return Segment(node, other, True), Segment(other, other, False)
    tail = Segment(node, before(state, depot_of(state, index)), crosswise)
    other_depot = depot_of(state, other_index)
    if crosswise:
        return tail, Segment(other_depot, other, True)
    return tail, Segment(other, before(state, other_depot), False)


def _item_and_neighbour(network: Network, state: Sequences, rng: np.random.Generator) -> tuple[int, int]:
    """With no distances, an item's neighbours are the items near it in its sequence."""
    item = int(rng.integers(item_count(state)))
    count = min(network.neighbours.shape[1], _NEAREST)
    if count == 0:
        reach = int(_REACH * math.sqrt(size_of_sequence(state, state.owners[item])))
        return item, walk(state, item, int(rng.integers(2)), 1 + int(rng.integers(reach)))
    return item, neighbour_of(network, item, _skewed(rng, count))


def near_exchange(network: Network, state: Sequences, rng: np.random.Generator, length: int, other_length: int) -> Pair:
    """Put a segment that ends in an item next to a neighbour of that item, in place of `other_length` items there."""
    item, neighbour = _item_and_neighbour(network, state, rng)
    own_side = int(rng.integers(2))
    side = int(rng.integers(2))
    first = _segment_beside(state, beside(state, item, 1 - own_side), own_side, length, own_side != side)
    second = _segment_beside(state, neighbour, side, other_length, other_length > 1 and _coin(rng))
    return in_order(state, first, second)


def _segment_beside(state: Sequences, node: int, side: int, length: int, reverse: bool) -> Segment:
    """Return up to `length` items on one side of a node."""
    end = walk(state, node, side, length)
    if side == BEFORE:
        return Segment(before(state, end), before(state, node), reverse)
    return Segment(node, end, reverse)


def near_cut(network: Network, state: Sequences, rng: np.random.Generator) -> Pair:
    """Draw a reversal or an exchange of tails that joins an item to a neighbour."""
    item, neighbour = _item_and_neighbour(network, state, rng)
    if state.owners[item] != state.owners[neighbour] and _coin(rng):
        return _reconnect(state, item, before(state, neighbour), False)
    if _coin(rng):
        return _reconnect(state, item, neighbour, True)
    return _reconnect(state, before(state, item), before(state, neighbour), True)
