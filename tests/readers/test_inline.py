import pytest

from temperwalk.readers import parse_matrix, parse_vector


@pytest.mark.parametrize("text", ["-1,2e-1", " -1 , .2, ", "[-1, 0.2]", "−1 0.2"])
def test_vectors(text):
    assert parse_vector(text).tolist() == [-1, 0.2]


@pytest.mark.parametrize("text", ["1,-2;3,4", "1, -2; 3, 4;", "[[1, -2], [3, 4]]", "[1 -2; 3 4]", "1,-2\n3,4\n"])
def test_matrices(text):
    assert parse_matrix(text).tolist() == [[1, -2], [3, 4]]


@pytest.mark.parametrize(
    ("parse", "text", "message"),
    [
        (parse_vector, "", "mu has no numbers"),
        (parse_vector, "1,,2", "'' isn't a number"),
        (parse_vector, "0,1 0,2", "'1 0' isn't a number"),
        (parse_matrix, "1,2;3", "row 2 of 2 has length 1"),
        (parse_matrix, "1,2;3,x", "row 2 of sigma: 'x'"),
    ],
)
def test_faults_are_named(parse, text, message):
    with pytest.raises(ValueError, match=message):
        parse(text)
