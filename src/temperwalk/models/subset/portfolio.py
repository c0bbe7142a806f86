"""Mean-variance selection of exactly k assets."""

import attrs
import numpy as np

from temperwalk.inputs.coefficients import labelled_pair, symmetrised
from temperwalk.inputs.scalars import real_number, whole_number
from temperwalk.markov.model import fixed
from temperwalk.models.subset.exact_k import ExactKQuadraticModel


@attrs.define(eq=False, slots=False)
class ExactKPortfolioModel(ExactKQuadraticModel):
    """Minimise lam·x'Σx − μ'x over 0/1 vectors with exactly `k` ones.

    Parameters
    ----------
    mu : array_like, shape (n,)
        Expected returns.
    sigma : array_like, shape (n, n)
        Their covariance, which must be symmetric. Labelled inputs are aligned by label.
    lam : float
        The weight on risk. It multiplies the 0/1 vector, so it is the risk aversion on equal weights divided by `k`.
    k : int
    """

    quadratic: np.ndarray = attrs.field(init=False, repr=False, on_setattr=fixed)
    linear: np.ndarray = attrs.field(init=False, repr=False)
    mu: np.ndarray = attrs.field(repr=False, on_setattr=fixed)
    sigma: np.ndarray = attrs.field(repr=False, on_setattr=fixed)
    lam: float = attrs.field(on_setattr=fixed)
    k: int = attrs.field(on_setattr=fixed)

    def __attrs_post_init__(self) -> None:
        lam = real_number("lam", self.lam, 0)
        mu, sigma, labels = labelled_pair(self.mu, self.sigma, "mu", "sigma")
        k = whole_number("k", self.k, 0, len(mu))
        mu.flags.writeable = False
        for name, value in ("mu", mu), ("sigma", sigma), ("lam", lam):
            object.__setattr__(self, name, value)
        self._set_terms(symmetrised(sigma, lam, name="sigma", labels=labels, must_be_symmetric=True), -mu, k, labels)
