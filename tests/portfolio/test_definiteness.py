import tracemalloc

import numpy as np
import pytest

from temperwalk.validation.definiteness import EXACT_SIZE, is_indefinite

pytestmark = pytest.mark.filterwarnings("error")
SIZES = [30, EXACT_SIZE + 100]


def singular(n, samples=10):
    rng = np.random.default_rng(n)
    return np.cov(rng.normal(size=(samples, n)) * 10 ** rng.uniform(-3, 1, n), rowvar=False)


@pytest.mark.parametrize("n", SIZES)
@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
def test_semidefinite_matrices_pass(n, scale):
    with_cash = singular(n)
    with_cash[3] = with_cash[:, 3] = 0
    for sigma in singular(n), with_cash, np.eye(n), np.ones((n, n)), np.zeros((n, n)):
        assert not is_indefinite(scale * sigma)


@pytest.mark.parametrize("n", SIZES)
@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
@pytest.mark.parametrize(
    "block", [[[-0.01]], [[1, 1.01], [1.01, 1]], [[0, 0.1], [0.1, 1]], [[1, 0.9, 0.9], [0.9, 1, -0.9], [0.9, -0.9, 1]]]
)
def test_one_bad_block_is_found(n, scale, block):
    sigma = np.eye(n) + 1e-4 * singular(n) / singular(n).max()
    sigma[7 : 7 + len(block), 7 : 7 + len(block)] = block
    assert np.linalg.eigvalsh(sigma)[0] < -1e-3
    assert is_indefinite(scale * sigma)


def test_a_covariance_that_overflows_the_factorisation_is_found():
    sigma = np.full((3, 3), 1e300)
    np.fill_diagonal(sigma, 1e-300)
    assert is_indefinite(sigma)


def test_a_large_matrix_is_not_copied():
    sigma = np.eye(3000)
    tracemalloc.start()
    assert not is_indefinite(sigma)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < sigma.nbytes / 5
