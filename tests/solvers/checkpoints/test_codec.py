"""Values come back from JSON and flat arrays as they were."""

import collections
import json
import random

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from temperwalk.engine.fingerprints import digest
from temperwalk.runtime.checkpoints.codec import Decoder, Encoder
from tests.solvers.checkpoints.support import Bag, Flip, Side, Slotted

CLASSES = {cls.__name__: cls for cls in (Bag, Flip, Side, Slotted)}
KEYS = st.integers() | st.text(max_size=3) | st.tuples(st.integers(), st.booleans())
SCALARS = st.none() | st.floats() | st.binary(max_size=3) | st.complex_numbers() | st.fractions() | st.from_type(Side)
ARRAYS = arrays.arrays(
    st.sampled_from(["?", "i1", "u8", "f4", "c16", "U2"]), arrays.array_shapes(min_dims=0, min_side=0)
)
VALUES = st.recursive(
    KEYS | SCALARS | ARRAYS | st.sets(st.integers(0, 7)).map(sorted).map(set) | st.floats(width=32).map(np.float32),
    lambda inner: st.one_of(
        st.lists(inner, max_size=3),
        st.dictionaries(KEYS, inner, max_size=3),
        st.dictionaries(KEYS, inner, max_size=3).map(collections.OrderedDict),
        st.lists(inner, max_size=3).map(lambda items: collections.deque(items, 5)),
        st.builds(Flip, inner, inner),
        st.builds(Slotted, inner),
    ),
    max_leaves=8,
)


def round_trip(value):
    encoder = Encoder({cls: name for name, cls in CLASSES.items()})
    node, objects = json.loads(json.dumps([encoder.encode(value, "it"), encoder.objects], allow_nan=False))
    return Decoder(CLASSES, objects, encoder.pools()).decode(node)


@settings(max_examples=50, derandomize=True, deadline=None)
@given(VALUES)
def test_any_value_comes_back(value):
    back = round_trip(value)
    assert (repr(back), digest(back)) == (repr(value), digest(value))


def test_sharing_cycles_and_views_are_kept():
    table = np.arange(6).reshape(2, 3)
    bag = Bag([table, table[::-1, 1]], set(), {})
    bag.flips["me"] = bag
    back, spins = round_trip((bag, bag.spins))
    spins[0][0, 1] = 99
    assert back.flips["me"] is back
    assert back.spins is spins
    assert spins[1].tolist() == [4, 99]


def test_generators_go_on_where_they_were():
    for rng in np.random.default_rng(1), np.random.Generator(np.random.MT19937(1)), random.Random(1):
        rng.random()
        assert round_trip(rng).random() == rng.random()
