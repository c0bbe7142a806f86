import pytest

from temperwalk.readers import read_json


@pytest.fixture
def read(tmp_path):
    def read_text(text):
        (tmp_path / "moments.json").write_text(text)
        return read_json(tmp_path / "moments.json")

    return read_text


def test_lists_under_keys_in_any_case(read):
    mu, sigma = read('{"mu": [1, 2], "Sigma": [[3, 0], [0, 4]]}')
    assert mu.tolist() == [1, 2]
    assert sigma.tolist() == [[3, 0], [0, 4]]


def test_objects_align_by_name(read):
    mu, sigma = read('{"mu": {"A": 1, "B": 2}, "sigma": {"B": {"A": 0, "B": 4}, "A": {"B": 0, "A": 3}}}')
    assert list(mu.items()) == [("A", 1), ("B", 2)]
    assert sigma.tolist() == [[3, 0], [0, 4]]


def test_other_keys_are_not_ignored_silently(read):
    with pytest.warns(UserWarning, match="ignoring 'lam'"):
        read('{"mu": [1], "sigma": [[1]], "lam": 9}')


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "isn't valid JSON"),
        ("[1]", "one JSON object"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
        ('{"mu": [1], "cov": [[1]]}', "'sigma' is missing; found 'mu, cov'"),
        ('{"mu": {"A": 1, "A": 2}, "sigma": [[1]]}', "'A' appears more than once"),
        ('{"mu": [1], "sigma": [[NaN]]}', r"sigma\[0, 0\] is nan"),
        ('{"mu": {"A": 1}, "sigma": {"A": 1}}', r"sigma must have shape"),
    ],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_quoted_numbers_are_read(tmp_path):
    (path := tmp_path / "m.json").write_text('{"mu": ["0.1", -2], "sigma": [["4e-2", "0"], [0, 0.09]]}')
    mu, sigma = read_json(path)
    assert (mu.tolist(), sigma.tolist()) == ([0.1, -2], [[0.04, 0], [0, 0.09]])


def test_lists_beside_names_state_the_order_they_are_read_in(tmp_path):
    (path := tmp_path / "m.json").write_text('{"mu": {"B": 1, "A": 2}, "sigma": [[3, 0], [0, 4]]}')
    with pytest.warns(UserWarning, match="order of its names .'B, A'"):
        mu, sigma = read_json(path)
    assert (list(mu), sigma.diagonal().tolist()) == (["B", "A"], [3, 4])
