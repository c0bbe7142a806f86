import numpy as np
import pytest

from temperwalk.readers import read_orlib

CLEAN = " 2\n .01 .2\n -.02 .3\n 1 1 1.0\n 1 2 -.5\n 2 2 1.0\n"


@pytest.fixture
def read(tmp_path):
    def read_text(text):
        (tmp_path / "port.txt").write_text(text)
        return read_orlib(tmp_path / "port.txt")

    return read_text


@pytest.mark.parametrize(
    "text",
    [CLEAN, "Two assets\n" + CLEAN.replace("\n", "\n\n"), CLEAN.replace("1 2", "2\t1"), CLEAN + "2 1 -.5 # again"],
)
def test_correlations_become_covariances(read, text):
    mu, sigma = read(text)
    assert mu.tolist() == [0.01, -0.02]
    np.testing.assert_allclose(sigma, [[0.04, -0.03], [-0.03, 0.09]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "starts with the number of assets"),
        ("20001\n", "size limit"),
        ("20000\n.1 .1\n", "only 1 follow"),
        (CLEAN.replace("-.02", "nan"), "line 3 .* a mean and a standard deviation"),
        (CLEAN.replace(" .3", ""), "line 3 .* a mean and a standard deviation"),
        (CLEAN.replace(".3", "-.3"), "line 3 .* negative"),
        (CLEAN.replace("1 2", "0 2"), "line 5 .* from 1 to 2"),
        (CLEAN.replace("-.5", "1.5"), "line 5 .* between -1 and 1"),
        (CLEAN.replace("2 2 1.0", "2 2 .09"), "line 6 .* with itself"),
        (CLEAN.replace("1 2 -.5", "1 1 1"), "assets 1 and 2 is missing"),
        (CLEAN + "2 1 .5", "different correlation"),
    ],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_a_published_file(shared):
    mu, sigma = read_orlib(shared / "data" / "orlib" / "port1.txt")
    assert sigma.shape == (31, 31)
    assert mu[0] == 0.001309
    assert sigma[1, 0] == pytest.approx(0.043208 * 0.040258 * 0.562289)
