import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import temperwalk as tw


def model_of(labels, k):
    return tw.ExactKQuadraticModel(np.eye(len(labels)), dict.fromkeys(labels, 1.0), k=k)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(1, 7).flatmap(lambda n: st.tuples(st.permutations(range(n)), st.integers(0, n))))
def test_every_form_of_a_start_gives_the_same_state(choice):
    order, k = choice
    labels, indices = list("ABCDEFG"[: len(order)]), order[:k]
    model, names = model_of(labels, k), [labels[i] for i in indices]
    x = np.isin(range(len(order)), indices).astype(int)
    forms = [
        *(form(items) for form in (list, tuple, set, np.array, pd.Index) for items in (indices, names)),
        *(x, x.tolist(), x.astype(bool), x.astype(float)),
        pd.Series(x, labels).iloc[order],
        dict.fromkeys(names, True),
        model.make_state(x),
    ]
    for form in forms:
        assert model.make_state(form).x.tolist() == x.tolist(), form


@pytest.mark.parametrize("start", [pd.Series(["D", "B"]), pd.Series([3, 1])], ids=["labels", "indices"])
def test_a_column_of_members_is_a_start(start):
    assert model_of("ABCD", 2).make_state(start).x.tolist() == [0, 1, 0, 1]


def test_numbers_that_are_labels_count_as_labels():
    assert model_of([700, 5, 0, 1], 2).make_state([700, 1]).x.tolist() == [1, 0, 0, 1]


def test_all_the_numbered_labels_are_a_start_when_k_is_n():
    assert model_of([700, 5, 3], 3).make_state([5, 3, 700]).x.tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    ("start", "message"),
    [
        ([0, 1, 2], "3 members, but k is 2"),
        (["A"], "1 members, but k is 2"),
        ([1, 1, 1, 0], "3 members, but k is 2"),
        ([10, 0, 1, 0], "only 0 and 1, not 10"),
        ([np.nan, 0, 1, 1], "only 0 and 1, not nan"),
        ([True, True], "length 4"),
        ([0, 10], "10, which isn't an index"),
        ([0, -1], "-1, which isn't an index"),
        ([0, 1.5], "1.5, which isn't an index"),
        ([1, 1], "twice"),
        (["A", "A"], "twice"),
        (["A", "Z"], "'Z'"),
        ({"A": 1, "Z": 1}, "'Z'"),
        ([[0, 1]], "flat"),
        ("AB", "flat"),
        (model_of("ABC", 2).make_state([0, 1]), "2 of 3 items, not 2 of 4"),
    ],
    ids=str,
)
def test_an_invalid_start_is_named(start, message):
    with pytest.raises(ValueError, match=message):
        model_of("ABCD", 2).make_state(start)


def test_a_state_of_another_model_gets_this_models_gradient():
    other = tw.ExactKQuadraticModel(np.ones((3, 3)), [5, 6, 7], k=1).make_state([1])
    assert model_of("ABC", 1).make_state(other).gradient.tolist() == [1, 3, 1]
    assert other.gradient.tolist() == [7, 8, 9]


@pytest.mark.parametrize("start", [[3, 0], [1, 0, 0, 1], [True, False, False, True]], ids=str)
def test_a_walk_leaves_the_callers_start_untouched(start):
    array, walker = np.array(start), tw.Metropolis(model_of("ABCD", 2), np.random.default_rng(0))
    walker.init(array)
    walker.make_step()
    assert walker.state().x.tolist() != [1, 0, 0, 1]
    assert array.tolist() == start


def test_a_series_of_bits_goes_by_label_and_a_filtered_column_by_its_values():
    model, bits = model_of([3, 2, 1, 0], 2), pd.Series({0: 0, 1: 1, 2: 0, 3: 1})
    assert model.make_state(bits).x.tolist() == [1, 0, 1, 0]
    assert tw.select_portfolio(dict.fromkeys([3, 2, 1, 0], 1), np.eye(4), 2, include=bits).selected == [3, 1]
    assert model.make_state(pd.Series([3, 2, 1, 0])[1:3]).x.tolist() == [0, 1, 1, 0]
    with pytest.raises(ValueError, match="'w'"):
        model.make_state(bits.set_axis(list("wxyz")))
