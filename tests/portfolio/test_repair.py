import numpy as np
import pandas as pd
import pytest

from temperwalk.portfolio import repair_covariance

DEVIATIONS = np.array([0.1, 20.0, 0.003])


def equicorrelated(correlation):
    return np.where(np.eye(3), 1, correlation) * np.outer(DEVIATIONS, DEVIATIONS)


def test_three_assets_can_be_no_more_opposed_than_minus_a_half():
    assert repair_covariance(equicorrelated(-0.9)) == pytest.approx(equicorrelated(-0.5), rel=1e-12)


def test_a_valid_matrix_stays_as_it_is():
    assert repair_covariance(equicorrelated(0.3)) == pytest.approx(equicorrelated(0.3), rel=1e-12)


def test_the_result_is_valid_and_keeps_the_variances():
    sigma = np.random.default_rng(0).uniform(-1, 1, (30, 30))
    sigma += sigma.T
    np.fill_diagonal(sigma, np.arange(30) / 10)  # The first asset is riskless.
    before, repaired = sigma.copy(), repair_covariance(sigma)
    assert np.linalg.eigvalsh(repaired)[0] > -1e-12
    assert (repaired == repaired.T).all()
    assert (repaired.diagonal() == sigma.diagonal()).all()
    assert (sigma == before).all()


def test_a_frame_is_aligned_by_label():
    frame = pd.DataFrame(equicorrelated(-0.9), list("ABC"), list("ABC"))
    repaired = repair_covariance(frame[["C", "A", "B"]])
    assert list(repaired.columns) == list(repaired.index) == list("ABC")
    assert repaired.to_numpy() == pytest.approx(equicorrelated(-0.5))


def test_a_negative_variance_is_named():
    with pytest.raises(ValueError, match=r"sigma\['B', 'B'\] is -1"):
        repair_covariance({"A": {"A": 1, "B": 0}, "B": {"A": 0, "B": -1}})
